"""Reduces a failure: brings it about again, searches for a smaller one, and verifies that."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.culprit import Culprit
from opfarm_orchestrator.triage.oracle import Isolation, Oracle, OutOfTime
from opfarm_orchestrator.triage.search import Neighbour, Search
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Status
from opfarm_results.wording.evidence import fault
from opfarm_suites.errors import OpfarmError

_MOST_REPEATS = 64
_MISS = 0.005
"""The accepted chance that all tries of a flaky candidate pass."""


class NotAgain(OpfarmError):
    """The failure could not be brought about again."""


@dataclass(frozen=True)
class Shrunk:
    unit: Unit
    """The last case fails, and any before it prime it."""
    entry: Entry
    """The result of the last case, as it failed in a new process."""
    neighbour: Neighbour | None
    """The next smaller size, which passed."""
    passes_alone: bool
    repeats: int
    finished: bool
    """Whether shrinking ended before its time ran out."""


def shrink(oracle: Oracle, culprit: Culprit, tell: Callable[[Unit], None]) -> Shrunk:
    """`tell` hears of each step forward."""
    start, first = _reproduce(oracle, culprit)
    # Candidates may have failed one another. Then the result does not hold, and they are kept further apart.
    for isolation in (each for each in Isolation if each >= oracle.isolation):
        if shrunk := _attempt(oracle, culprit, start, first, tell, isolation):
            return shrunk
    return Shrunk(start, first, None, passes_alone=len(start) > 1, repeats=oracle.repeats, finished=False)


def shrink_confirmed(oracle: Oracle, culprit: Culprit) -> Shrunk:
    """As `shrink`, but it spares the new process that would show again that a steady failure fails alone."""
    found, start = culprit.entry.confirmation, (culprit.case,)
    if found and found.nature is Nature.STEADY:
        if shrunk := _attempt(oracle, culprit, start, culprit.entry, _tell_nobody, Isolation.NONE):
            return shrunk
        oracle.isolation, oracle.fault = Isolation.RESET, fault(culprit.entry)
    return shrink(oracle, culprit, _tell_nobody)


def _tell_nobody(unit: Unit) -> None:
    pass


def _attempt(
    oracle: Oracle,
    culprit: Culprit,
    start: Unit,
    first: Entry,
    tell: Callable[[Unit], None],
    isolation: Isolation,
) -> Shrunk | None:
    oracle.isolation = isolation
    search, finished = Search(oracle, culprit, start, first, tell), False
    with suppress(OutOfTime):
        search.run()
        finished = True
    return _verified(oracle, search, finished)


def _reproduce(oracle: Oracle, culprit: Culprit) -> tuple[Unit, Entry]:
    """Finds how the failure comes about, and sets the oracle to match."""
    case, found = culprit.case, culprit.entry.confirmation
    nature = found.nature if found else None
    if found and nature is Nature.FLAKY:
        oracle.repeats = min(_MOST_REPEATS, math.ceil(math.log(_MISS) / math.log1p(-min(found.rate, 0.9))))
    if nature is not Nature.ORDER_DEPENDENT and oracle.fails(alone := oracle.verify([(case,)])[0]):
        oracle.isolation = Isolation.NONE
        return (case,), alone
    for before in filter(None, (culprit.before, (case,))):
        primed, after_reset = oracle.verify([(*before, case), (case,)])
        if oracle.fails(primed):
            oracle.isolation = Isolation.PROCESS if oracle.fails(after_reset) else Isolation.RESET
            return (*before, case), primed
    if nature is None and culprit.entry.status is Status.FAIL:  # It may be flaky, and was not confirmed.
        oracle.repeats, oracle.isolation = _MOST_REPEATS, Isolation.NONE
        if oracle.fails(seldom := oracle.verify([(case,)])[0]):
            return (case,), seldom
    raise NotAgain(
        f"{case.id} did not fail again on {culprit.target.spec}, alone or after what ran before it."
    )


def _verified(oracle: Oracle, search: Search, finished: bool) -> Shrunk | None:
    unit, neighbour = search.best, search.neighbour() if finished else None
    controls = ([neighbour.unit] if neighbour else []) + ([unit[-1:]] if len(unit) > 1 else [])
    entry, *others = oracle.verify([unit, *controls])
    if not oracle.fails(entry):
        return None
    passed = [other.status is Status.PASS for other in others]
    neighbour = neighbour if neighbour and passed[0] else None
    return Shrunk(unit, entry, neighbour, len(unit) > 1 and passed[-1], oracle.repeats, finished)
