"""The search for a smaller failure: first what primes it, then its graph, its sizes and its values."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from opfarm_orchestrator.coordination.narrowing import Narrowing
from opfarm_orchestrator.coordination.rounds import rounds_of
from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage import simpler
from opfarm_orchestrator.triage.axes import SMALL, Axis, axes_of, resized
from opfarm_orchestrator.triage.culprit import Culprit
from opfarm_orchestrator.triage.cuts import Cuts, can_cut
from opfarm_orchestrator.triage.leaner import leaner
from opfarm_orchestrator.triage.oracle import Oracle
from opfarm_results.analysis.symptoms import gist_of
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.records import Status
from opfarm_results.wording.evidence import fault, witness
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Stored, Values
from opfarm_suites.cases.shelf import Shelf

_PASSES = 3
_ROUND_BYTES = 2**23
"""A round is full once its candidates hold this many bytes that no recipe makes."""
_DIVIDING = ("averagePool2d", "reduceMean", "resample2d")
"""What is exact for these at one size need not be at another."""


@dataclass(frozen=True)
class Neighbour:
    unit: Unit
    axis: Axis
    size: int


class _Edits(NamedTuple):
    axes_of: Callable[[Unit], list[Axis]]
    resized: Callable[..., Unit | None]
    values: Callable[..., Iterator[Case]]


def _edits_for(case: Case, shelf: Shelf) -> _Edits:
    if not case.model:
        return _Edits(axes_of, resized, simpler.values)
    from opfarm_orchestrator.triage.simpler_models import ModelEdits

    edits = ModelEdits(shelf)
    return _Edits(edits.axes_of, edits.resized, edits.values)


class Search:
    def __init__(
        self, oracle: Oracle, culprit: Culprit, start: Unit, entry: Entry, tell: Callable[[Unit], None]
    ) -> None:
        # A primer's own verdict does not matter.
        self.best: Unit = (*map(_judged_by_reference, start[:-1]), start[-1])
        self._entry, self._oracle, self._profile, self._tell = entry, oracle, culprit.profile, tell
        self._axes_of, self._resized, self._plainer = _edits_for(start[-1], oracle.shelf)

    def run(self) -> None:
        self._fewer_primers()
        case = self.best[-1]
        if case.exact or case.expected:
            self._take([self._ending(_judged_by_reference(case))])
        if can_cut(self.best[-1]):
            self._fewer_steps()
        while self._take(map(self._ending, simpler.contiguous(self.best[-1]))):
            pass
        if not self._resizable:
            return
        for _ in range(0 if case.model else _PASSES):
            shown = witness(self._entry, self._profile)
            if not self._take(map(self._ending, simpler.graphs(self.best[-1], shown))):
                break
        self._leaner()
        self._sizes()
        for _ in range(_PASSES):
            # Smaller sizes free some options, and fewer options some sizes.
            while self._leaner() and self._sizes(only_if_loose=True):
                pass
            if not self._values() or not (self._sizes(only_if_loose=True) or self._leaner()):
                break

    def neighbour(self) -> Neighbour | None:
        """On the longest axis of the failing case."""
        for axis in self._axes_of(self.best) if self._resizable else ():
            if len(self.best) - 1 in axis.members:
                for size in range(axis.size - 1, max(axis.size - 65, 0), -1):
                    if unit := self._resized(self.best, axis, size):
                        return Neighbour(unit, axis, size)
        return None

    @property
    def _resizable(self) -> bool:
        """A file's own baseline fits one input only, and so do the right answers under `--precision`."""
        case = self.best[-1]
        if model := case.model:
            return not (case.expected or model.reads_results)
        inexact = case.exact and any(step.operator in _DIVIDING for step in case.steps)
        return not (case.expected or inexact or any(primer.model for primer in self.best))

    def _ending(self, case: Case | None) -> Unit | None:
        return (*self.best[:-1], case) if case else None

    def _take(self, candidates: Iterable[Unit | None], *, parts: bool = False) -> bool:
        return self._first(candidates, parts=parts) is not None

    def _first(self, candidates: Iterable[Unit | None], *, parts: bool = False) -> int | None:
        """The first that fails becomes the best, and its index is returned. `parts` may fail in any way."""
        width = self._oracle.width + (3 if self._oracle.cheap else 0)
        for some in rounds_of(candidates, width, _share_of_round):
            for (index, unit), entry in zip(some.items(), self._oracle.ask([*some.values()]), strict=True):
                if self._oracle.fails(entry, by_any_finding=parts) and (parts or self._same_cause(entry)):
                    self.best, self._entry, self._oracle.fault = unit, entry, fault(entry)
                    self._tell(unit)
                    return index
        return None

    def _same_cause(self, entry: Entry) -> bool:
        """Another crash is another fault, or a runtime that rightly throws on what ONNX forbids."""
        cause = _cause if self.best[-1].model else gist_of
        return cause(entry) == cause(self._entry)

    def _fewer_steps(self) -> None:
        """Tries each step alone, and then looks for the fewest that fail together."""
        cuts = Cuts(self.best[-1])
        if self._take(map(self._ending, cuts.singles()), parts=True):
            return
        search = Narrowing(cuts.whole, self._oracle.width)
        while search.asked:
            first = self._first((self._ending(cuts.runnable(part)) for part in search.asked), parts=True)
            search.hear([index == first for index in range(len(search.asked))])

    def _leaner(self) -> bool:
        start = self.best
        while self._take(leaner(self.best)):
            pass
        return self.best is not start

    def _fewer_primers(self) -> None:
        """The likely ones alone, and then delta debugging (Zeller and Hildebrandt, 2002)."""
        *before, case = self.best
        likely = sorted(before, key=lambda other: other.operator == case.operator)[::-1]
        if len(before) > 1:
            self._take((other, case) for other in likely[: self._oracle.width])
        parts = 2
        while len(before := list(self.best[:-1])) > 1:
            cuts = np.linspace(0, len(before), min(parts, len(before)) + 1).astype(int).tolist()
            spans = list(pairwise(cuts))
            if self._take((*before[start:stop], case) for start, stop in spans):
                parts = 2
            elif self._take((*before[:start], *before[stop:], case) for start, stop in spans):
                parts = max(parts - 1, 2)
            elif parts < len(before):
                parts *= 2
            else:
                return

    def _sizes(self, *, only_if_loose: bool = False) -> bool:
        """Shrinks until no axis can lose one. With `only_if_loose`, an axis that cannot is not searched."""
        start = self.best
        if not only_if_loose:
            self._each_axis()
        while self._take(self._resized(self.best, axis, axis.size - 1) for axis in self._axes_of(self.best)):
            self._each_axis()
        return self.best is not start

    def _each_axis(self) -> None:
        done: set[object] = set()
        while axis := next((a for a in self._axes_of(self.best) if (a.slots, a.members) not in done), None):
            done.add((axis.slots, axis.members))
            size = self._least(axis, tail=False)
            if self._oracle.cheap and (self.best[-1].model or self.best[-1].size <= SMALL):
                self._least(Axis(size, axis.slots, axis.members), tail=True)

    def _least(self, axis: Axis, *, tail: bool) -> int:
        """A size that fails while the one below does not."""
        unit, passing, failing = self.best, 0, axis.size
        while failing - passing > 1:
            sizes = _between(passing, failing, self._oracle.width)
            first = self._first(self._resized(unit, axis, size, tail=tail) for size in sizes)
            failing = failing if first is None else sizes[first]
            passing = max([passing, *(size for size in sizes if size < failing)])
        return failing

    def _values(self) -> bool:
        start, thorough = self.best, self._oracle.cheap
        for member, case in enumerate(start):
            # Other values might have no exact answer.
            for name in () if case.exact else case.inputs:
                for _ in range(20 if thorough else 1):
                    unit = self.best
                    plainer = self._plainer(unit[member], name, thorough=thorough)
                    if not self._take((*unit[:member], each, *unit[member + 1 :]) for each in plainer):
                        break
        return self.best is not start


def _judged_by_reference(case: Case) -> Case:
    return case.but(exact=False, expected={})


def _share_of_round(unit: Unit) -> float:
    tensors = unit[-1].inputs.values()
    stored = sum(x.nbytes for x in tensors if isinstance(x.recipe, Stored))
    return (stored + sum(len(x.recipe.data) for x in tensors if isinstance(x.recipe, Values))) / _ROUND_BYTES


def _cause(entry: Entry) -> str:
    """The first line of a crash, without the numbers that differ from size to size."""
    crash = entry.result.detail if entry.result and entry.status is Status.CRASH else ""
    return re.sub(r"0x\w+|\d", "", crash.partition("\n")[0])


def _between(low: int, high: int, count: int) -> list[int]:
    """Sizes strictly between, ascending. A limit tends to lie at a power of two, or to be known already."""
    if high - low <= count + 1:
        return list(range(low + 1, high))
    power = 1 << (high - 2).bit_length() - 1
    hints = [size for size in (1, high - 1, power, power + 1) if low < size < high][: count // 2]
    spread = np.geomspace if high > 4 * low else np.linspace
    sizes = spread(max(low, 1), high, count - len(hints) + 2).round().astype(int).tolist()
    return sorted({size for size in (*sizes[1:], *hints) if low < size < high})
