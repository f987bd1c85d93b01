"""The one loop: it takes in heartbeats and batches, and starts and ends runs."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial

from opfarm_orchestrator.coordination.active_run import ActiveRun, senders_of
from opfarm_orchestrator.coordination.availability import check_members, progress_of
from opfarm_orchestrator.coordination.confirmer import Confirmer
from opfarm_orchestrator.coordination.deadlines import Deadlines
from opfarm_orchestrator.coordination.dispatch import REST_SECONDS, Dispatcher
from opfarm_orchestrator.coordination.explorer import Explorer, is_round
from opfarm_orchestrator.coordination.fleet import Obstacle, Presence
from opfarm_orchestrator.coordination.installs import Wishes
from opfarm_orchestrator.coordination.losses import with_losses
from opfarm_orchestrator.coordination.schedule import Schedule
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import WorkerProgress, WorkerState, WorkerView
from opfarm_results.records.records import Batch, Run, RunState, Target
from opfarm_results.store import Store
from opfarm_results.store.encoding import PackedBatch
from opfarm_suites.errors import BadInput
from opfarm_suites.reference.expected import NUMERICS_VERSION
from opfarm_worker.link import tensor_stream
from opfarm_worker.link.transport import Publisher
from opfarm_worker.protocol.environments import Environment
from opfarm_worker.protocol.inventory import Install, Inventory
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Heartbeat, Orders
from opfarm_worker.protocol.uplink import Dismissed, Refused

log = logging.getLogger(__name__)

_TICK = 0.25
_TICK_PER_WORKER = 0.001
"""A tick visits every worker, so a large farm has fewer of them."""
_ROLL_CALL_SECONDS = HEARTBEAT_SECONDS + 1
_SURVEY_SECONDS = 30.0


class Coordinator:
    """Any thread may call it. `quarantine_patience` is how long a sick target gets to recover."""

    def __init__(self, store: Store, publisher: Publisher, *, quarantine_patience: float) -> None:
        self.counts: Counter[str] = Counter()
        self._store = store
        self._lock = threading.Condition()
        self._fleet: dict[str, Presence] = {}
        self._schedule = Schedule()
        self._wishes = Wishes(self._schedule)
        self._active: dict[str, ActiveRun] = {}
        self._confirmers: dict[str, Confirmer] = {}
        self._explorers: dict[str, Explorer] = {}
        self._dispatcher = Dispatcher(publisher, self._lock, self._fleet, self._schedule, self._active)
        self._deadlines = Deadlines(store, self._fleet, self._schedule, self._dispatcher, quarantine_patience)
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, name="coordinator", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Runs that have not ended are left `interrupted`."""
        self._stopping = True
        self._dispatcher.wake()
        self._thread.join(10)
        with self._lock:
            for run_id in list(self._active):
                self._end(run_id, None)
            threads = [*self._confirmers.values(), *self._explorers.values()]
        for thread in threads:
            thread.join(10)
        self._dispatcher.publisher.close()

    # Workers

    def enroll(self, presence: Presence) -> None:
        with self._lock:
            presence.enrolled = time.monotonic()
            self._fleet[presence.id] = presence

    def dismiss(self, worker_id: str) -> None:
        with self._lock:
            self._fleet.pop(worker_id, None)
            self._schedule.release_all(worker_id)
        self._dispatcher.wake()

    def drain(self, worker_id: str, drained: bool) -> None:
        with self._lock:
            self._fleet[worker_id].drained = drained

    def inventory(self, worker_id: str) -> Inventory:
        """The inventory includes the devices that the worker has lost."""
        with self._lock:
            return self._presence(worker_id).inventory

    def forget_losses(self, worker_id: str) -> None:
        with self._lock:
            presence = self._presence(worker_id)
            presence.inventory = presence.inventory.model_copy(update={"lost": ()})

    def workers(self) -> list[WorkerView]:
        with self._lock:
            fleet = [(presence, len(self._schedule.leases(id))) for id, presence in self._fleet.items()]
        now = time.monotonic()
        return sorted((presence.view(jobs, now) for presence, jobs in fleet), key=lambda view: view.name)

    def worker(self, worker_id: str) -> WorkerView:
        with self._lock:
            return self._presence(worker_id).view(len(self._schedule.leases(worker_id)), time.monotonic())

    def machines(self) -> list[Machine]:
        """The workers as they last described themselves."""
        with self._lock:
            return [presence.machine for presence in self._fleet.values()]

    def roll_call(self) -> list[tuple[Machine, WorkerState]]:
        """Asks for fresh heartbeats first, so that a plan sees a build that was installed a moment ago.

        A drained worker is called drained even while it is offline, since no run expects it.
        """
        with self._lock:
            asked = time.monotonic()
            due = [p for p in self._fleet.values() if p.online(asked) or p.expected(asked)]
            self._dispatcher.poke(presence.id for presence in due)

            def answered() -> bool:
                while due and due[-1].heard >= asked and (due[-1].advertised or not due[-1].online(asked)):
                    due.pop()
                return not due

            self._lock.wait_for(answered, _ROLL_CALL_SECONDS)
            surveying = [p for p in self._fleet.values() if p.online(asked) and p.beat and p.beat.surveying]
            self._lock.wait_for(
                lambda: not any(p.beat and p.beat.surveying for p in surveying), _SURVEY_SECONDS
            )
            now = time.monotonic()
            fleet = sorted(self._fleet.values(), key=lambda presence: presence.name)
            return [(p.machine, WorkerState.DRAINED if p.drained else p.state(0, now)) for p in fleet]

    def provide(
        self, environments: Collection[Environment], worker_ids: Collection[str] | None = None
    ) -> list[tuple[Machine, Install]]:
        """Asks these workers, or all, for environments, and tells how far each that is online has come.

        Call it about once a second until none is `INSTALLING`, since a wish lapses. The wheels must be on
        the shelf by then. Afterwards, plan with `Inventory.install` and `Inventory.within` of a roll call.
        """
        with self._lock:
            asked = [p for p in self._fleet.values() if worker_ids is None or p.id in worker_ids]
            asked = [presence for presence in asked if not presence.drained]
            if sum(self._wishes.add(presence.id, environments, time.monotonic()) for presence in asked):
                self.roll_call()
            now = time.monotonic()
            online = sorted((p for p in asked if p.online(now)), key=lambda presence: presence.name)
            return [(p.machine, p.inventory.install(each)) for p in online for each in environments]

    def reachable(self, target: Target) -> bool:
        """A worker that has yet to install the target's environment again counts as within reach."""
        with self._lock:
            presence = self._fleet.get(target.worker_id)
            barrier = presence.barrier(target, time.monotonic()) if presence else Obstacle.REMOVED
            return barrier in (None, Obstacle.INSTALLING)

    def heartbeat(self, worker_id: str, beat: Heartbeat) -> Orders:
        with self._lock:
            now = time.monotonic()
            presence = self._presence(worker_id)
            if beat.inventory:
                beat = beat.model_copy(update={"inventory": with_losses(presence.inventory, beat.inventory)})
            if died_with := presence.hear(beat, now):
                log.warning("a worker died", extra={"worker": presence.name, "jobs": len(died_with)})
                self._schedule.release_all(worker_id)
                self._deadlines.blame(presence, died_with)
            unwanted = self._schedule.reconcile(worker_id, () if beat.leaving else beat.held, now)
            presence.holding &= {lease.ticket for lease in self._schedule.leases(worker_id)}
            if beat.held and presence.trouble is Obstacle.NO_JOBS:
                presence.trouble = None
            self._dispatcher.feed(worker_id)
            self._lock.notify_all()
            return Orders(
                cancel=tuple(unwanted),
                send_inventory=not presence.advertised and not beat.leaving,
                environments=self._wished_of(presence),
            )

    def deliver(self, worker_id: str, batch: Batch | PackedBatch) -> None:
        with self._lock:
            presence = self._presence(worker_id)
            active = self._active.get(batch.run)
        try:
            senders = active.senders if active else senders_of(self._store.run(batch.run))
            if senders.get((batch.target, batch.member)) != worker_id:
                raise Refused(
                    f"target {batch.target!r} of run {batch.run} is not {presence.name}'s to report"
                )
            added = self._store.add(batch)
        except BadInput as error:
            if is_round(batch.run) and batch.run not in self._active:
                return  # Its round was cut short and pruned, which is no fault of the worker's.
            raise Refused(str(error)) from None
        with self._lock:
            is_trial = active and active.run.parent and not is_round(batch.run)
            self.counts["results"] += 0 if is_trial else added
            self._schedule.settle(batch)
            presence.holding = {ticket for ticket in presence.holding if ticket.id != batch.id}
            if batch.cases:
                presence.trouble = None
            elif batch.run in self._active:
                presence.trouble, presence.rest_until = Obstacle.HANDS_BACK, time.monotonic() + REST_SECONDS
            if batch.run in self._active:
                self._end_if_done(batch.run)
            elif added and self._outcome(batch.run) is RunState.COMPLETE:
                self._store.set_state(batch.run, RunState.COMPLETE)
            self._dispatcher.feed(worker_id)

    def blob(self, worker_id: str, digest: str) -> bytes:
        """A worker may read only what its own unfinished work needs."""
        with self._lock:
            self._presence(worker_id)
            backlogs = self._schedule.backlogs_of(worker_id)
            needed = any(
                digest in self._active[backlog.run.id].blobs or digest in backlog.target.files.values()
                for backlog in backlogs
            )
        if not needed:
            raise Refused(f"no job of this worker needs the blob {digest!r}")
        return self._store.blob(digest)

    def wheel(self, worker_id: str, digest: str) -> Iterator[bytes]:
        """A worker may read only the wheels of the environments that it is asked for."""
        with self._lock:
            wished = self._wished_of(self._presence(worker_id))
        if not any(digest in environment.files.values() for environment in wished):
            raise Refused(f"no job of this worker needs the wheel {digest!r}")
        if self._store.shelf.lacking([digest]):
            raise Refused("the farm does not hold its wheels, which no bundle carries. Start a new run")
        return self._store.shelf.chunks(digest)

    def tensors(self, worker_id: str, hashes: Collection[str]) -> Iterator[bytes]:
        """As with blobs. A refusal does not tell whether the farm has the tensor."""
        with self._lock:
            self._presence(worker_id)
            runs = [
                self._active[id] for id in {each.run.id for each in self._schedule.backlogs_of(worker_id)}
            ]
        if unneeded := set(hashes).difference(*(shard for run in runs for shard in run.tensors.values())):
            raise Refused(f"no job of this worker needs the tensor {min(unneeded)!r}")
        self._store.shelf.gather(hashes)
        return tensor_stream.pack(self._store.shelf, hashes)

    # Runs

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
        with self._lock:
            former = self._explorers.get(run.id)
        if former and former.stopping.is_set():
            former.join()  # It may be adding a round to the run that was cancelled.
        with ExitStack() as ownership:
            ownership.enter_context(self._store.own(run.id))
            self._store.set_state(run.id, RunState.RUNNING)
            self._activate(run, ownership, errors=errors)

    def cancel(self, run_id: str) -> bool:
        """Returns False if the run is not this coordinator's."""
        with self._lock:
            if run_id not in self._active:
                return False
            self._end(run_id, RunState.CANCELLED)
            return True

    def progress(self, run_id: str) -> tuple[WorkerProgress, ...] | None:
        with self._lock:
            if (active := self._active.get(run_id)) is None:
                return None
            if explorer := self._explorers.get(run_id):
                active = self._active.get(explorer.current, active)
            backlogs, confirming = self._schedule.backlogs(active.run.id), run_id in self._confirmers
            return progress_of(active, backlogs, self._fleet, time.monotonic(), confirming=confirming)

    def is_measuring(self, run_id: str) -> bool:
        """Whether a target still owes the run a result, and has not been given up."""
        with self._lock:
            return not self._schedule.finished(run_id)

    def _activate(self, run: Run, ownership: ExitStack, *, errors: bool) -> None:
        pending = self._store.pending(run.id, errors=errors)
        ledger = self._store.ledger(run.id)
        active = ActiveRun.load(self._store, run, ownership)
        with self._lock:
            self._active[run.id] = active
            self._schedule.add(run, pending)
            log.info("run started", extra={"run": run.id, "targets": len(run.targets), "jobs": len(pending)})
            for backlog in self._schedule.backlogs(run.id):
                stall = check_members(backlog, self._fleet, time.monotonic())
                if backlog.environment and (stall or len(backlog.members) > 1):
                    self._dispatcher.poke(backlog.members)
            for worker_id in run.worker_ids:
                self._dispatcher.feed(worker_id)
            if ledger and not ledger.finished:
                done = partial(self._explored, run.id)
                self._explorers[run.id] = Explorer(run, ledger, self._store, self, done)
                self._explorers[run.id].start()
            self._end_if_done(run.id)

    def _end_if_done(self, run_id: str) -> None:
        busy = run_id in self._confirmers or run_id in self._explorers
        if busy or run_id not in self._active or not self._schedule.finished(run_id):
            return
        if (run := self._active[run_id].run).confirm:
            done = partial(self._confirmed, self._active[run_id])
            self._confirmers[run_id] = Confirmer(run, self._store, self, done)
            self._confirmers[run_id].start()
        else:
            self._end(run_id, self._outcome(run_id))

    def _explored(self, run_id: str) -> None:
        with self._lock:
            del self._explorers[run_id]
            self._end_if_done(run_id)

    def _confirmed(self, active: ActiveRun) -> None:
        with self._lock:
            del self._confirmers[active.run.id]
            if self._active.get(active.run.id) is active:  # and it was not cancelled and resumed meanwhile
                self._end(active.run.id, self._outcome(active.run.id))

    def _outcome(self, run_id: str) -> RunState:
        whole = self._store.summary(run_id).is_whole(self._store.ledger(run_id))
        return RunState.COMPLETE if whole else RunState.INCOMPLETE

    def _end(self, run_id: str, state: RunState | None) -> None:
        if explorer := self._explorers.get(run_id):
            explorer.stopping.set()
        if confirmer := self._confirmers.get(run_id):
            confirmer.stopping.set()
            if state and self._schedule.finished(run_id):
                state = self._outcome(run_id)  # All was measured, so a cancel ends only the confirming.
        if state:
            self._store.set_state(run_id, state)
            log.info("run ended", extra={"run": run_id, "state": state})
        for backlog in self._schedule.backlogs(run_id):
            self._dispatcher.poke(lease.member.worker_id for lease in backlog.leases.values())
        self._schedule.remove(run_id)
        self._active.pop(run_id).ownership.close()

    # The loop

    def _loop(self) -> None:
        next_tick = 0.0
        while not self._stopping:
            self._dispatcher.wait(_TICK)
            try:
                if (now := time.monotonic()) >= next_tick:
                    next_tick = now + max(_TICK, len(self._fleet) * _TICK_PER_WORKER)
                    with self._lock:
                        self._tick(now)
                self.counts["jobs"] += self._dispatcher.dispatch(time.monotonic)
            except Exception:
                log.exception("the coordinator stumbled, and goes on")
                time.sleep(REST_SECONDS)

    def _tick(self, now: float) -> None:
        self.counts["leases_lost"] += self._deadlines.watch_workers(now)
        for run_id in list(self._active):
            # Another process of this home cancels a run by saying so in the store.
            if self._store.summary(run_id).state is RunState.CANCELLED:
                self._end(run_id, RunState.CANCELLED)
                continue
            for backlog in self._schedule.backlogs(run_id):
                self._deadlines.watch_backlog(backlog, now)
            self._end_if_done(run_id)

    def _wished_of(self, presence: Presence) -> tuple[Environment, ...]:
        """A worker is spared what it would decline, and so never learns of those wheels."""
        wishes = self._wishes.of(presence.id, time.monotonic())
        return tuple(each for each in wishes if each.needs in presence.inventory.allows)

    def _presence(self, worker_id: str) -> Presence:
        if presence := self._fleet.get(worker_id):
            return presence
        raise Dismissed("this worker was removed from the farm. To come back, join with a new invite.")
