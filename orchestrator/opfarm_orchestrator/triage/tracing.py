"""Traces a run's failures to their causes: shrinks one, finds the others that it explains, and goes on."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.triage.axes import SMALL
from opfarm_orchestrator.triage.culprit import Culprit, culprit_at
from opfarm_orchestrator.triage.cuts import Cuts, can_cut
from opfarm_orchestrator.triage.oracle import Isolation, Oracle, OutOfTime
from opfarm_orchestrator.triage.shrink import NotAgain, shrink_confirmed
from opfarm_results.analysis.causes import Showing, showings_of, untraced
from opfarm_results.analysis.signatures import (
    PRIMED,
    is_message,
    is_named,
    lies_in,
    may_cause,
    needs_of,
    operators_of,
    signature_of,
)
from opfarm_results.analysis.symptoms import gist_of, message_of, symptom_of
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.reduction import Reduction, Signature
from opfarm_results.wording.evidence import explain
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.packing import pack, unpack
from opfarm_suites.cases.recipes import Values
from opfarm_suites.errors import BadInput, OpfarmError
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.tensor import DType

_SHARE = 4
"""Shrinking one failure may take this fraction of the whole time."""
_ROUND = 100


@dataclass(eq=False)
class _Failure:
    column: int
    index: int
    position: int
    entry: Entry
    case: Case

    @cached_property
    def signature(self) -> Signature:
        return signature_of((self.case,), self.entry)

    @cached_property
    def singles(self) -> list[Case]:
        """Each step alone, on the right values of its operands."""
        if len(self.case.steps) == 1:
            return [self.case]
        return list(filter(None, Cuts(self.case).singles())) if can_cut(self.case) else []


def trace(farm: Farm, matrix: Matrix, seconds: float, tell: Callable[[str], None]) -> list[Showing]:
    """Gives all that is known of one run's causes. Each new one is stored as soon as it is found."""
    (run,) = matrix.runs
    reductions = matrix.store.reductions(run.id)
    spots = untraced(matrix, showings_of(matrix, reductions))
    if spots and seconds:
        tell(f"Tracing {len(spots):,} failing results to their causes, for up to {seconds:,.0f} s.")
        _Tracer(farm, matrix, reductions, spots, seconds).run(tell)
    return showings_of(matrix, reductions)


class _Tracer:
    def __init__(
        self,
        farm: Farm,
        matrix: Matrix,
        reductions: list[Reduction],
        spots: Sequence[tuple[int, int]],
        seconds: float,
    ) -> None:
        self._farm, self._matrix, self._reductions = farm, matrix, reductions
        self._each, self._deadline = seconds / _SHARE, time.monotonic() + seconds
        self._open = _in_turn(matrix, spots)

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def run(self, tell: Callable[[str], None]) -> None:
        while self._open and self._left > 0:
            failure = self._open[0]
            try:
                self._trace(failure)
            except OpfarmError as error:
                tell(f"Cannot trace the failures of {failure.entry.column.label}: {error}")
                self._open = [other for other in self._open if other.column != failure.column]

    def _trace(self, failure: _Failure) -> None:
        culprit = culprit_at(self._matrix, failure.column, failure.index)
        reduction = self._reduce(failure, culprit)
        explained = {failure}
        with suppress(OutOfTime):
            explained.update(self._explained(reduction, failure.column, culprit) if reduction.nature else ())
        positions = tuple(sorted(each.position for each in explained))
        reduction = reduction.model_copy(update={"explains": positions})
        self._farm.keep_reduction(culprit.run.id, reduction)
        self._reductions.append(reduction)
        self._open = [other for other in self._open if other not in explained]

    def _reduce(self, failure: _Failure, culprit: Culprit) -> Reduction:
        oracle = Oracle(self._farm, culprit, min(self._each, self._left))
        unit: Unit = (failure.case,)
        entry, finished = failure.entry, True
        nature: Nature | None = Nature.STEADY
        try:
            if borrowed := self._borrowed(failure, oracle):
                unit, entry = borrowed
            else:
                shrunk = shrink_confirmed(oracle, culprit)
                unit, entry, finished = shrunk.unit, shrunk.entry, shrunk.finished
                if len(unit) > 1 or shrunk.repeats > 1:
                    nature = Nature.ORDER_DEPENDENT if len(unit) > 1 else Nature.FLAKY
        except NotAgain:
            nature = None
        signature = signature_of(unit, entry)
        # Plainer values may have left little of a gross error.
        changes: dict[str, object] = {"slight": signature.slight and failure.signature.slight}
        if is_named(signature) and not finished:
            changes["needs"] = tuple(need for need in signature.needs if need == PRIMED)
        reliable = nature in (Nature.STEADY, Nature.ORDER_DEPENDENT) and len(unit) <= 2
        if reliable and entry.status is not Status.TIMEOUT and not is_named(signature):
            changes["dtypes"] = self._types(unit, signature, culprit)
        return Reduction(
            target=culprit.target.id,
            case=failure.position,
            explains=(),
            signature=signature.model_copy(update=changes),
            unit=pack(unit),
            observed=message_of(entry) or explain(entry, culprit.profile),
            nature=nature,
            finished=finished,
        )

    def _borrowed(self, failure: _Failure, oracle: Oracle) -> tuple[Unit, Entry] | None:
        """Where another target failed the same case, its small case may serve this one too."""
        theirs = (each for each in self._reductions if each.nature is Nature.STEADY and each.finished)
        other = next((each for each in theirs if failure.position in each.explains), None)
        if other and other.signature.status is failure.entry.status:
            (entry,) = oracle.verify([unit := unpack(other.unit)])
            if oracle.fails(entry) and lies_in(signature_of(unit, entry), failure.signature):
                return unit, entry
        return None

    def _oracle(self, culprit: Culprit, isolation: Isolation = Isolation.NONE) -> Oracle:
        """What is asked of it is worth a little overtime, since it saves shrinking the same fault again."""
        oracle = Oracle(self._farm, culprit, max(self._left, 0) + self._each)
        oracle.isolation = isolation
        return oracle

    def _types(self, unit: Unit, signature: Signature, culprit: Culprit) -> tuple[DType, ...]:
        """Every type in which the small case fails, so that a later run in another finds it known."""
        (own,) = signature.dtypes
        twins: dict[DType, Unit] = {}
        for dtype in (dtype for dtype in DType if dtype is not own):
            twin = tuple(filter(None, (_retyped(case, own, dtype) for case in unit)))
            if len(twin) == len(unit):
                twins[dtype] = twin
        oracle = self._oracle(culprit, Isolation.RESET if len(unit) > 1 else Isolation.NONE)
        failing = {
            dtype
            for dtype, entry in zip(twins, oracle.ask(list(twins.values())), strict=True)
            if (entry.status, gist_of(entry)) == (signature.status, signature.gist)
        }
        return tuple(dtype for dtype in DType if dtype is own or dtype in failing)

    def _explained(self, reduction: Reduction, column: int, culprit: Culprit) -> Iterator[_Failure]:
        """A failure must have all that the cause needs. A graph's step must also fail alone."""
        known, fused = reduction.signature, len(unpack(reduction.unit)[-1].steps) > 1
        suspects = [
            each
            for each in self._open
            if each.column == column
            and each.entry.status is known.status
            and may_cause(known, operators_of(each.case))
        ]
        if reduction.nature is Nature.ORDER_DEPENDENT:
            suspects = [each for each in suspects if lies_in(known, _primed(each.signature))]
            asked = [(each, each.case) for each in suspects]
            answers = _answers(self._oracle(culprit, Isolation.RESET), asked)
            yield from (each for each, _, entry in answers if entry.status is Status.PASS)
        elif known.status is not Status.FAIL or reduction.nature is Nature.FLAKY or fused:
            yield from (each for each in suspects if lies_in(known, each.signature))
        else:
            lone = [each for each in suspects if len(each.case.steps) == 1]
            yield from (each for each in lone if lies_in(known, each.signature))
            steps = (
                (each, single)
                for each in suspects
                if len(each.case.steps) > 1
                for single in each.singles
                if operators_of(single) == known.operators and needs_of(single).issuperset(known.needs)
            )
            for each, single, entry in _answers(self._oracle(culprit), list(steps)):
                if entry.status is Status.FAIL and lies_in(known, signature_of((single,), entry)):
                    yield each


def _answers(
    oracle: Oracle, asked: Sequence[tuple[_Failure, Case]]
) -> Iterator[tuple[_Failure, Case, Entry]]:
    for start in range(0, len(asked), _ROUND):
        some = asked[start : start + _ROUND]
        for (failure, case), entry in zip(some, oracle.ask([(case,) for _, case in some]), strict=True):
            yield failure, case, entry


def _primed(signature: Signature) -> Signature:
    return signature.model_copy(update={"needs": (*signature.needs, PRIMED)})


def _in_turn(matrix: Matrix, spots: Sequence[tuple[int, int]]) -> list[_Failure]:
    """Those that may explain the most come first: a message that many share, and then the plainest cases.

    Each symptom or message gets one before any gets a second.
    """
    failures = []
    for column in sorted({column for column, _ in spots}):
        cases = [case for other, case in spots if other == column]
        for index, entry in zip(cases, matrix.entries(column, cases), strict=True):
            position = int(matrix.grid["position"][column, index])
            failures.append(_Failure(column, index, position, entry, matrix.stored_case(column, index)))
    failures.sort(key=lambda f: (len(f.case.steps), f.entry.faults != (Finding.INACCURATE,), f.case.size))
    messages = {f: f"{f.column} {gist}" for f in failures if is_message(gist := gist_of(f.entry))}
    counts = Counter(messages.values())
    seen: Counter[str] = Counter()
    turns = {}
    for failure in failures:
        seen[kind := messages.get(failure) or symptom_of(failure.entry)] += 1
        turns[failure] = seen[kind], -max(counts[kind], 1)
    return sorted(failures, key=lambda f: (f.entry.status is Status.TIMEOUT, turns[f]))


def _retyped(case: Case, old: DType, new: DType) -> Case | None:
    """The same case in another type, if that is valid and has about the same values."""
    if case.model:
        return None
    inputs = dict(case.inputs)
    for name, tensor in case.inputs.items():
        if tensor.dtype is old:
            if (changed := _converted(tensor, new)) is None:
                return None
            inputs[name] = changed
    with suppress(BadInput):
        resolve(twin := case.but(inputs=inputs, dtype=new))
        return None if case.exact or case.expected else twin
    return None


@np.errstate(all="ignore")
def _converted(tensor: Tensor, dtype: DType) -> Tensor | None:
    if tensor.size > SMALL * 16:
        return None
    before = tensor.make().astype(np.float64)
    after = before.astype(dtype.numpy)
    if not np.allclose(after.astype(np.float64), before, rtol=0.01, atol=0, equal_nan=True):
        return None
    return tensor.but(dtype=dtype, recipe=Values.of(after))
