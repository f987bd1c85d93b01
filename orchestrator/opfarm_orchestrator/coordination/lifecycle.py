"""A run from its start to its end, with the threads that explore for it and confirm its failures."""

import logging
from contextlib import ExitStack
from functools import partial

from opfarm_orchestrator.coordination.active_run import ActiveRun
from opfarm_orchestrator.coordination.availability import check_members, progress_of
from opfarm_orchestrator.coordination.confirmer import Confirmer
from opfarm_orchestrator.coordination.dispatch import Dispatcher
from opfarm_orchestrator.coordination.explorer import Explorer
from opfarm_orchestrator.coordination.fleet import Obstacle
from opfarm_orchestrator.coordination.state import State
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.protocol import WorkerProgress
from opfarm_results.records.records import Run, RunState, Target
from opfarm_results.store import Store
from opfarm_suites.errors import BadInput
from opfarm_suites.reference.expected import NUMERICS_VERSION
from opfarm_worker.protocol.environments import Environment

log = logging.getLogger(__name__)


class Lifecycle:
    def __init__(self, state: State, store: Store, dispatcher: Dispatcher) -> None:
        self._state = state
        self._store = store
        self._dispatcher = dispatcher
        self._confirmers: dict[str, Confirmer] = {}
        self._explorers: dict[str, Explorer] = {}

    def start(self, plan: Plan) -> None:
        with ExitStack() as ownership:
            ownership.enter_context(self._store.own(plan.run.id))
            self._store.create_run(plan.run, plan.shards, plan.ledger)
            self._activate(plan.run, ownership, errors=False)

    def resume(self, run: Run, *, errors: bool) -> None:
        """Runs what has no result yet; with `errors`, also what has an `error`."""
        if run.numerics != NUMERICS_VERSION:
            raise BadInput(f"run {run.id} was measured by another version of the reference. Start a new run.")
        for target in run.targets:
            for each in (target, *run.members(target)):
                Environment.of(each)  # An imported run may name one that no launch would have let through.
        with self._state.lock:
            former = self._explorers.get(run.id)
        if former and former.stopping.is_set():
            former.join()  # It may be adding a round to the run that was cancelled.
        with ExitStack() as ownership:
            ownership.enter_context(self._store.own(run.id))
            self._store.set_state(run.id, RunState.RUNNING)
            self._activate(run, ownership, errors=errors)

    def cancel(self, run_id: str) -> bool:
        """Returns False if the run is not this coordinator's."""
        with self._state.lock:
            if run_id not in self._state.active:
                return False
            self._end(run_id, RunState.CANCELLED)
            return True

    def progress(self, run_id: str) -> tuple[WorkerProgress, ...] | None:
        with self._state.lock:
            if (active := self._state.active.get(run_id)) is None:
                return None
            if explorer := self._explorers.get(run_id):
                active = self._state.active.get(explorer.current, active)
            backlogs, confirming = self._state.schedule.backlogs(active.run.id), run_id in self._confirmers
            return progress_of(active, backlogs, self._state.fleet, self._state.now(), confirming=confirming)

    def is_measuring(self, run_id: str) -> bool:
        """Whether a target still owes the run a result, and has not been given up."""
        with self._state.lock:
            return not self._state.schedule.finished(run_id)

    def reachable(self, target: Target) -> bool:
        """A worker that has yet to install the target's environment again counts as within reach."""
        with self._state.lock:
            presence = self._state.fleet.get(target.worker_id)
            barrier = presence.barrier(target, self._state.now()) if presence else Obstacle.REMOVED
            return barrier in (None, Obstacle.INSTALLING)

    def end_if_done(self, run_id: str) -> None:
        """Call it with the lock held."""
        busy = run_id in self._confirmers or run_id in self._explorers
        if busy or run_id not in self._state.active or not self._state.schedule.finished(run_id):
            return
        if (run := self._state.active[run_id].run).confirm:
            done = partial(self._confirmed, self._state.active[run_id])
            self._confirmers[run_id] = Confirmer(run, self._store, self, done)
            self._confirmers[run_id].start()
        else:
            self._end(run_id, self._outcome(run_id))

    def end_cancelled(self) -> None:
        """Another process of this home cancels a run by saying so in the store."""
        with self._state.lock:
            for run_id in list(self._state.active):
                if self._store.summary(run_id).state is RunState.CANCELLED:
                    self._end(run_id, RunState.CANCELLED)

    def take_late_results(self, run_id: str) -> None:
        """Results that come after a run has ended may make it whole."""
        if self._outcome(run_id) is RunState.COMPLETE:
            self._store.set_state(run_id, RunState.COMPLETE)

    def stop(self) -> None:
        """Runs that have not ended are left `interrupted`."""
        with self._state.lock:
            for run_id in list(self._state.active):
                self._end(run_id, None)
            threads = [*self._confirmers.values(), *self._explorers.values()]
        for thread in threads:
            thread.join(10)

    def _activate(self, run: Run, ownership: ExitStack, *, errors: bool) -> None:
        pending = self._store.pending(run.id, errors=errors)
        ledger = self._store.ledger(run.id)
        active = ActiveRun.load(self._store, run, ownership)
        with self._state.lock:
            self._state.active[run.id] = active
            self._state.schedule.add(run, pending)
            log.info("run started", extra={"run": run.id, "targets": len(run.targets), "jobs": len(pending)})
            for backlog in self._state.schedule.backlogs(run.id):
                stall = check_members(backlog, self._state.fleet, self._state.now())
                if backlog.environment and (stall or len(backlog.members) > 1):
                    self._dispatcher.poke(backlog.members)
            for worker_id in sorted(run.worker_ids):
                self._dispatcher.feed(worker_id)
            if ledger and not ledger.finished:
                done = partial(self._explored, run.id)
                self._explorers[run.id] = Explorer(run, ledger, self._store, self, done)
                self._explorers[run.id].start()
            self.end_if_done(run.id)

    def _explored(self, run_id: str) -> None:
        with self._state.lock:
            del self._explorers[run_id]
            self.end_if_done(run_id)

    def _confirmed(self, active: ActiveRun) -> None:
        with self._state.lock:
            del self._confirmers[active.run.id]
            # It may have been cancelled and resumed meanwhile.
            if self._state.active.get(active.run.id) is active:
                self._end(active.run.id, self._outcome(active.run.id))

    def _outcome(self, run_id: str) -> RunState:
        whole = self._store.summary(run_id).is_whole(self._store.ledger(run_id))
        return RunState.COMPLETE if whole else RunState.INCOMPLETE

    def _end(self, run_id: str, state: RunState | None) -> None:
        if explorer := self._explorers.get(run_id):
            explorer.stopping.set()
        if confirmer := self._confirmers.get(run_id):
            confirmer.stopping.set()
            if state and self._state.schedule.finished(run_id):
                state = self._outcome(run_id)  # All was measured, so a cancel ends only the confirming.
        if state:
            self._store.set_state(run_id, state)
            log.info("run ended", extra={"run": run_id, "state": state})
        for backlog in self._state.schedule.backlogs(run_id):
            self._dispatcher.poke(lease.member.worker_id for lease in backlog.leases.values())
        self._state.schedule.remove(run_id)
        self._state.active.pop(run_id).ownership.close()
