"""Sifts a round of an exploration: a few units of each symptom are kept, and all else is counted.

A common fault must not hide a rare one with the same symptom. So a failure is also kept if its case lacks a
feature that all before it had. Each such case leaves fewer shared features, which bounds their number.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from opfarm_orchestrator.planning.kernel_cases import scopes_of
from opfarm_orchestrator.planning.shards import cut
from opfarm_results.analysis.symptoms import symptom_of
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Batch, Result, Run, Scope, Status
from opfarm_results.records.statuses import FAILURES, STATUSES, among
from opfarm_results.store import Store
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import units
from opfarm_suites.tensor import Array

KEPT = dict.fromkeys(FAILURES, 5) | {Status.ERROR: 1, Status.INCONCLUSIVE: 1}
"""How many results of one symptom are kept, by their status."""
_SIZES = (2**4, 2**8, 2**12, 2**16)


@dataclass(frozen=True)
class Round:
    run: Run
    """The unlisted run that measures it. It lacks the targets that were away."""
    cases: tuple[Case, ...]


class Sieve:
    """A round's results on all of the exploration's targets. Those that were away have `missing`."""

    def __init__(self, store: Store, parent: Run, round_: Round) -> None:
        self._store, self._parent, self._round = store, parent, round_
        cases = round_.cases
        self._units = [range(*ends) for ends in pairwise((0, *accumulate(map(len, units(cases)))))]
        self._status = {t.id: np.full(len(cases), STATUSES.index(Status.MISSING)) for t in parent.targets}
        self._planned = {target.id: np.ones(len(cases), bool) for target in parent.targets}
        for scope in scopes_of(cases, parent.targets, store.blob):
            self._planned |= dict.fromkeys(scope.targets, np.isin(np.arange(len(cases)), scope.cases))
        self._symptoms: defaultdict[int, list[tuple[str, Status]]] = defaultdict(list)
        if round_.run.targets:
            self._read(Matrix.load(store, [round_.run]))

    def lapsed(self) -> set[str]:
        """The ids of the targets that left a result missing."""
        return {id for id in self._status if self._missing(id).any()}

    def answered(self, targets: Collection[str]) -> int:
        """How many of the first units have all their results from these targets."""
        gaps = (np.flatnonzero(self._missing(id)) for id in targets)
        first = min((int(gap[0]) for gap in gaps if gap.size), default=len(self._round.cases))
        return sum(unit.stop <= first for unit in self._units)

    def keep(self, before: Ledger, count: int, seconds: float) -> Ledger:
        """Adds the first `count` units to the exploration, and returns its new ledger."""
        kept, repeats = Counter(before.kept), Counter(before.repeats)
        shared = {symptom: set(features) for symptom, features in before.shared.items()}
        chosen: list[int] = []
        for unit in self._units[:count]:
            shown = [(position, *each) for position in unit for each in self._symptoms.get(position, ())]
            is_news = any(kept[symptom] < KEPT[status] for _, symptom, status in shown)
            for position, symptom, status in shown:
                if status in FAILURES:
                    features = set(_features(self._round.cases[position]))
                    is_news |= not shared.setdefault(symptom, features) <= features
                    shared[symptom] &= features
            if is_news:
                chosen += unit
            (kept if is_news else repeats).update(symptom for _, symptom, _ in shown)
        cases = sum(map(len, self._units[:count]))
        after = Ledger(
            units=before.units + count,
            cases=before.cases + cases,
            seconds=seconds,
            counted=self._counted(before, np.setdiff1d(np.arange(cases), chosen)),
            kept=kept,
            repeats=repeats,
            shared={symptom: tuple(sorted(features)) for symptom, features in shared.items()},
        )
        self._extend(chosen, before, after)
        return after

    def _read(self, matrix: Matrix) -> None:
        position_of = {case.id: position for position, case in enumerate(self._round.cases)}
        positions = [position_of[case.id] for case in matrix.cases]
        for index, (column, line) in enumerate(zip(matrix.columns, matrix.grid, strict=True)):
            self._status[column.target.id][positions] = line["status"]
            for entry in matrix.entries(index, np.flatnonzero(among(line["status"], list(KEPT))).tolist()):
                self._symptoms[position_of[entry.case.id]].append((symptom_of(entry), entry.status))

    def _missing(self, target: str) -> Array:
        return among(self._status[target], (Status.MISSING,)) & self._planned[target]

    def _counted(self, before: Ledger, positions: Array) -> dict[str, dict[Status, int]]:
        counted = {}
        for target, status in self._status.items():
            codes = status[positions][self._planned[target][positions]].tolist()
            counted[target] = dict(Counter(before.counted.get(target)) + Counter(STATUSES[c] for c in codes))
        return counted

    def _extend(self, chosen: Sequence[int], before: Ledger, after: Ledger) -> None:
        run = self._store.run(self._parent.id)
        sizes = self._store.shard_sizes(run.id)
        moved = {position: new for new, position in enumerate(chosen, sum(sizes))}
        scopes = []
        for scope in run.scopes:
            gained = (moved[position] for position in chosen if self._planned[scope.targets[0]][position])
            scopes.append(Scope(targets=scope.targets, cases=(*scope.cases, *gained)))
        shards = cut([self._round.cases[position] for position in chosen])
        numbers = [number for number, shard in enumerate(shards, len(sizes)) for _ in shard]
        batches = self._batches(moved, dict(zip(chosen, numbers, strict=True))) if chosen else ()
        self._store.extend(run.model_copy(update={"scopes": tuple(scopes)}), shards, batches, before, after)

    def _batches(self, moved: Mapping[int, int], shard_of: Mapping[int, int]) -> Iterator[Batch]:
        """The kept results, at their new positions. What ran before one is known only if it is kept too."""
        for batch in self._store.batches(self._round.run.id):
            results: defaultdict[int, list[Result]] = defaultdict(list)
            for result in batch.results:
                if (shard := shard_of.get(result.case)) is not None:
                    earlier, previous = result.previous, None
                    if earlier is not None and shard_of.get(earlier) == shard:
                        previous = moved[earlier]
                    place = {"case": moved[result.case], "previous": previous}
                    results[shard].append(result.model_copy(update=place))
            for shard, some in results.items():
                whose = {"id": f"{batch.id}.{shard}", "run": self._parent.id, "shard": shard}
                yield batch.model_copy(update=whose | {"results": tuple(some)})


def _features(case: Case) -> Iterator[str]:
    """What a fault may need of a case, as far as that can be told without making its inputs."""
    yield "several steps" if len(case.steps) > 1 else "one step"
    yield "ordinary" if case.ordinary else "extreme"
    yield from (f"over {size} elements" for size in _SIZES if case.size > size)
    if case.sequence:
        yield "in a sequence"
    for step in case.steps:
        yield step.operator
        yield from (f"{step.operator}.{name}" for name in (*step.named, *step.options))
        yield from (f"{step.operator}.{name}={value}" for name, value in step.options.items())
    for tensor in case.inputs.values():
        yield f"rank {len(tensor.shape)}"
        yield f"layout {tensor.layout}"
        yield "a constant" if tensor.constant else "a variable"
