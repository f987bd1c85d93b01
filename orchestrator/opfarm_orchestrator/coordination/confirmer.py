"""Classifies a run's failures before the run ends, in a thread beside the coordinator's loop."""

import logging
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeAlias

from opfarm_orchestrator.coordination import inquiry
from opfarm_orchestrator.coordination.companion import Companion, Stopped
from opfarm_orchestrator.coordination.failures import Seen, history, judged
from opfarm_orchestrator.coordination.inquiry import Answers, Inquiry, Round, SecondOpinion, Suspect
from opfarm_orchestrator.coordination.trials import as_job, plan_trial
from opfarm_orchestrator.coordination.unexplained import MAX_MODELS, narrow, unexplained
from opfarm_orchestrator.planning.plan import Plan
from opfarm_results.records.case_info import CaseInfo, CaseTable
from opfarm_results.records.confirmation import Confirmation, Nature
from opfarm_results.records.records import Run, Status, Target
from opfarm_results.store import Store
from opfarm_results.store.run_cases import RunCases
from opfarm_worker.protocol.inventory import KERNEL
from opfarm_worker.protocol.kernel_rules import MAX_HANGS
from opfarm_worker.registry import IN_BROWSER

log = logging.getLogger(__name__)

_TRIALS_AT_ONCE = 64
"""Each trial holds a file open."""
_POLL = 0.05

_Trials: TypeAlias = Generator[Plan, Sequence[tuple[Target, Answers]], None]
"""Yields one trial after another, and is sent the results of each."""
_Found: TypeAlias = tuple[Confirmation, str | None]
"""It comes with its symptom, if later runs may take it over."""


class Runs(Protocol):
    """What the coordinator does for a confirmer."""

    def start(self, plan: Plan) -> None: ...

    def cancel(self, run_id: str) -> bool: ...

    def progress(self, run_id: str) -> object | None: ...

    def reachable(self, target: Target) -> bool: ...


class _Witness(NamedTuple):
    """Failures of a column, and the one machine that showed them."""

    target: Target
    member: Target
    inquiry: Inquiry
    peer: Target | None
    """Another member of its pool."""


class _Question(NamedTuple):
    asked: Round
    target: Target
    member: Target
    learner: Inquiry | SecondOpinion


class Confirmer(Companion):
    """It calls `done` whatever happens. A failure that it could not classify stays unconfirmed."""

    def __init__(self, run: Run, store: Store, runs: Runs, done: Callable[[], None]) -> None:
        super().__init__("confirmer", store)
        self._run, self._runs, self._done = run, runs, done
        self._cases = RunCases(store, run.id)
        self._unexplained: dict[tuple[str, int], Seen] = {}
        """The models to narrow, by target and position."""
        self._narrowings: list[_Trials] = []

    def run(self) -> None:
        try:
            with suppress(Stopped):
                self._confirm()
        except Exception:
            log.exception("could not confirm a run's failures", extra={"run": self._run.id})
        finally:
            self._done()

    def _confirm(self) -> None:
        witnesses = list(self._open())
        for number in (1, 2):
            present = (each for each in witnesses if self._runs.reachable(each.member))
            self._put(question for each in present for question in _questions(each, number))
            for each in witnesses:
                self._keep(each, [s for s in each.inquiry.suspects.values() if s.unvarying == (number == 1)])
        self._conduct(self._narrowings)

    def _open(self) -> Iterator[_Witness]:
        store, run = self._store, self._run
        cases = CaseTable(store.case_infos(run.id))
        known = {(each.target, each.case) for each in store.confirmations(run.id)}
        for target, failures, seconds in list(judged(store, run, cases, passes=False)):
            self._check()
            if (
                KERNEL in target.files
                and sum(seen.status is Status.TIMEOUT for seen in failures) >= MAX_HANGS
            ):
                continue  # Its worker has stopped it for the rest of the run.
            models = [
                seen for seen in unexplained(failures, cases) if (target.id, seen.position) not in known
            ]
            self._unexplained |= {(target.id, seen.position): seen for seen in models[:MAX_MODELS]}
            failures = [seen for seen in failures if (target.id, seen.position) not in known]
            suspects = [
                Suspect(cases[seen.position], seen, urgent=(target.id, seen.position) in self._unexplained)
                for seen in self._take_over(target, failures, cases)
            ]
            most = inquiry.MAX_FAILURES_IN_BROWSER if target.backend in IN_BROWSER else inquiry.MAX_FAILURES
            shown: defaultdict[str | None, list[Suspect]] = defaultdict(list)
            for suspect in inquiry.choose(suspects, most=most, run_seconds=seconds):
                shown[self._member_id(target, suspect.original)].append(suspect)
            for id, chosen in shown.items():
                asking = Inquiry(chosen, lambda seen: history(store, seen.serial, seen.position))
                member = run.member(target, id) or target
                peers = (peer for peer in run.members(target) if peer is not member)
                yield _Witness(target, member, asking, next(filter(self._runs.reachable, peers), None))

    def _member_id(self, target: Target, seen: Seen) -> str | None:
        return self._store.batch(seen.serial).member if target.id in self._run.pools else None

    def _take_over(self, target: Target, failures: list[Seen], cases: Sequence[CaseInfo]) -> list[Seen]:
        """Returns those that no earlier run has found steady with this very output."""
        steady = self._store.steady_symptoms(target.identity) if failures else set()
        taken, rest = [], []
        for seen in failures:
            if (symptom := _symptom(cases[seen.position], seen)) in steady:
                once = Confirmation(
                    target=target.id, case=seen.position, nature=Nature.STEADY, failed=1, tries=1
                )
                taken.append((once, symptom))
            else:
                rest.append(seen)
        self._record(target, taken)
        return rest

    def _put(self, questions: Iterable[_Question]) -> None:
        # Targets that fail alike share a trial, but one column cannot be in it twice.
        alike: defaultdict[tuple[Round, type], list[_Question]] = defaultdict(list)
        for question in questions:
            if question.asked:
                alike[question.asked, type(question.learner)].append(question)
        self._conduct([self._ask(asked, group) for (asked, _), group in alike.items()])

    def _ask(self, asked: Round, group: Sequence[_Question]) -> _Trials:
        jobs = [as_job(tuple(map(self._cases.at, stretch)) for stretch in job) for job in asked]
        results = yield plan_trial(self._run, [(q.target, q.member) for q in group], jobs, fresh=True)
        learners = {question.target.id: question.learner for question in group}
        for target, answers in results:
            learners[target.id].learn(asked, answers)

    def _conduct(self, waiting: list[_Trials]) -> None:
        going: dict[str, tuple[Run, _Trials]] = {}

        def start(plan: Plan, trials: _Trials) -> None:
            self._patiently(self._runs.start, plan)
            going[plan.run.id] = plan.run, trials

        try:
            while waiting or going:
                while waiting and len(going) < _TRIALS_AT_ONCE:
                    self._check()
                    if plan := next(trials := waiting.pop(), None):
                        start(plan, trials)
                self._check(_POLL)
                for ended in [id for id in going if self._runs.progress(id) is None]:
                    trial, trials = going.pop(ended)
                    with suppress(StopIteration):
                        start(trials.send(self._results(trial)), trials)
        finally:
            for trial_id in going:
                self._runs.cancel(trial_id)

    def _results(self, trial: Run) -> list[tuple[Target, Answers]]:
        cases = CaseTable(self._store.case_infos(trial.id))
        results = judged(self._store, trial, cases, passes=True)
        return [(target, {seen.position: seen for seen in answers}) for target, answers, _ in results]

    def _keep(self, witness: _Witness, suspects: Sequence[Suspect]) -> None:
        target, found = witness.target, []
        for suspect in suspects:
            if nature := suspect.nature:
                # One try elsewhere cannot tell whether a fault that comes and goes is there too.
                elsewhere = suspect.elsewhere if nature is Nature.STEADY else None
                confirmation = Confirmation(
                    target=target.id,
                    case=suspect.position,
                    nature=nature,
                    failed=sum(seen.failed for seen in suspect.tries),
                    tries=len(suspect.tries),
                    peer=witness.peer.worker if elsewhere and witness.peer else None,
                    peer_passed=elsewhere is not None and not elsewhere.failed,
                )
                lasting = suspect.unvarying and not confirmation.peer_passed
                found.append((confirmation, _symptom(suspect.case, suspect.original) if lasting else None))
        self._record(target, found)

    def _record(self, target: Target, found: Sequence[_Found]) -> None:
        """A model that is to be narrowed is stored only after that, so that resuming takes it up again."""
        ready = []
        for confirmation, symptom in found:
            seen = self._unexplained.get((target.id, confirmation.case))
            if seen and confirmation.nature is Nature.STEADY:
                self._narrowings.append(self._narrow(target, seen, (confirmation, symptom)))
            else:
                ready.append((confirmation, symptom))
        self._patiently(self._store.confirm, self._run.id, target.identity, ready)

    def _narrow(self, target: Target, seen: Seen, found: _Found) -> _Trials:
        confirmation, symptom = found
        member = self._run.member(target, self._member_id(target, seen)) or target
        if self._runs.reachable(member):
            places = yield from narrow(self._run, target, member, self._cases.at(seen.position), seen)
            confirmation = confirmation.model_copy(update={"narrowed": places})
        self._patiently(self._store.confirm, self._run.id, target.identity, [(confirmation, symptom)])


def _questions(witness: _Witness, number: int) -> Iterator[_Question]:
    target, member, own, peer = witness
    yield _Question(own.first_round() if number == 1 else own.second_round(), target, member, own)
    if peer and number == 1:
        opinion = SecondOpinion(own.suspects.values())
        yield _Question(opinion.round(), target, peer, opinion)


def _symptom(case: CaseInfo, seen: Seen) -> str | None:
    """A crash or a hang has no output by which to know it again."""
    return f"{case.digest}:{seen.output_hash:016x}" if seen.status is Status.FAIL else None
