"""Models that fail on a target though none of their nodes does, and the trials that narrow them."""

import time
from collections.abc import Generator, Sequence

from opfarm_orchestrator.coordination.failures import Seen
from opfarm_orchestrator.coordination.inquiry import Answers
from opfarm_orchestrator.coordination.narrowing import Narrowing
from opfarm_orchestrator.coordination.trials import as_job, plan_trial
from opfarm_orchestrator.planning.plan import Plan
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Run, Status, Target
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Place

MAX_MODELS = 8
MAX_TRIALS = 60
MIN_SECONDS = 120.0
_TIMES_THE_WHOLE = 20
"""A large model may take this many times its own first result, where that is longer."""
_WIDTHS = {Status.FAIL: 12, Status.CRASH: 3, Status.TIMEOUT: 1}
"""The parts in one trial. Each that crashes costs a process, and each that hangs a whole timeout."""


def unexplained(failures: Sequence[Seen], cases: Sequence[CaseInfo]) -> list[Seen]:
    """Those of one target's failures that are of a whole model, of which no node failed."""
    placed = [(seen, place) for seen in failures if (place := cases[seen.position].place)]
    explained = {(place.model, place.precision) for _, place in placed if place.node is not None}
    return [seen for seen, place in placed if (place.model, place.precision) not in explained]


def narrow(
    run: Run, target: Target, member: Target, whole: Case, seen: Seen
) -> Generator[Plan, Sequence[tuple[Target, Answers]], tuple[Place, ...]]:
    """Yields trials and is sent their results. At a bound, it returns the fewest nodes so far."""
    search = Narrowing(whole, _WIDTHS[seen.status])
    seconds = MIN_SECONDS if seen.status is Status.TIMEOUT else seen.seconds * _TIMES_THE_WHOLE
    deadline = time.monotonic() + max(MIN_SECONDS, seconds)
    for _ in range(MAX_TRIALS):
        if not search.asked or time.monotonic() > deadline:
            break
        job = as_job((part,) for part in search.asked)
        results = yield plan_trial(run, [(target, member)], [job], fresh=False)
        if not results:  # The worker has left.
            break
        ((_, answers),) = results
        alike = {position for position, answer in answers.items() if answer.status is seen.status}
        search.hear([position in alike for position in range(len(job))])
    return search.places
