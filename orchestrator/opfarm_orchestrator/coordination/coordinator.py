"""The one loop: it takes in heartbeats and batches, watches deadlines, and sends jobs."""

import logging
import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable

from opfarm_orchestrator.coordination.active_run import senders_of
from opfarm_orchestrator.coordination.deadlines import Deadlines
from opfarm_orchestrator.coordination.dispatch import REST_SECONDS, Dispatcher
from opfarm_orchestrator.coordination.downloads import Downloads
from opfarm_orchestrator.coordination.explorer import is_round
from opfarm_orchestrator.coordination.fleet import Obstacle, Presence, heartbeat_interval
from opfarm_orchestrator.coordination.lifecycle import Lifecycle
from opfarm_orchestrator.coordination.losses import with_losses
from opfarm_orchestrator.coordination.roll_call import RollCall
from opfarm_orchestrator.coordination.state import State
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import WorkerView
from opfarm_results.records.records import Batch
from opfarm_results.store import Store
from opfarm_results.store.encoding import PackedBatch, unpack_batch
from opfarm_suites.errors import BadInput
from opfarm_worker.link.transport import Publisher
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Heartbeat, Orders
from opfarm_worker.protocol.uplink import Refused

log = logging.getLogger(__name__)

_TICK = 0.25
_CANCEL_SECONDS = 1.0
"""The store is asked this often whether another process has cancelled a run. Asking takes two file locks."""
_TICK_PER_WORKER = 0.001
"""A tick visits every worker, so a large farm has fewer of them."""


class Coordinator:
    """Any thread may call it.

    `quarantine_patience` is how long a sick target gets to recover. Every deadline goes by `clock`.
    """

    def __init__(
        self,
        store: Store,
        publisher: Publisher,
        *,
        quarantine_patience: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._store = store
        self._state = state = State(clock)
        self._interval = HEARTBEAT_SECONDS
        self._dispatcher = Dispatcher(publisher, state)
        self._deadlines = Deadlines(store, state.fleet, state.schedule, self._dispatcher, quarantine_patience)

        self._runs = runs = Lifecycle(state, store, self._dispatcher)
        self.start, self.resume, self.cancel = runs.start, runs.resume, runs.cancel
        self.progress, self.is_measuring, self.reachable = runs.progress, runs.is_measuring, runs.reachable
        roll_call = RollCall(state, self._dispatcher)
        self.roll_call, self.provide = roll_call.take, roll_call.provide
        downloads = Downloads(state, store)
        self.blob, self.wheel, self.tensors = downloads.blob, downloads.wheel, downloads.tensors

        self._next_cancel_check = -math.inf
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, name="coordinator", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Runs that have not ended are left `interrupted`."""
        self._stopping = True
        self._dispatcher.wake()
        self._thread.join(10)
        self._runs.stop()
        self._dispatcher.publisher.close()

    def pace_by(self, congested: Callable[[], bool]) -> None:
        """No job is sent while this says that results are piling up."""
        self._dispatcher.congested = congested

    # Workers

    def enroll(self, presence: Presence) -> None:
        with self._state.lock:
            presence.enrolled = self._state.now()
            self._state.fleet[presence.id] = presence

    def dismiss(self, worker_id: str) -> None:
        with self._state.lock:
            self._state.fleet.pop(worker_id, None)
            self._state.schedule.release_all(worker_id)
        self._dispatcher.wake()

    def drain(self, worker_id: str, drained: bool) -> None:
        with self._state.lock:
            self._state.fleet[worker_id].drained = drained

    def inventory(self, worker_id: str) -> Inventory:
        """The inventory includes the devices that the worker has lost."""
        with self._state.lock:
            return self._state.presence(worker_id).inventory

    def forget_losses(self, worker_id: str) -> None:
        with self._state.lock:
            presence = self._state.presence(worker_id)
            presence.take_inventory(presence.inventory.model_copy(update={"lost": ()}))

    def workers(self) -> list[WorkerView]:
        with self._state.lock:
            fleet = [
                (presence, len(self._state.schedule.leases(id))) for id, presence in self._state.fleet.items()
            ]
        now = self._state.now()
        return sorted((presence.view(jobs, now) for presence, jobs in fleet), key=lambda view: view.name)

    def worker(self, worker_id: str) -> WorkerView:
        with self._state.lock:
            return self._state.presence(worker_id).view(
                len(self._state.schedule.leases(worker_id)), self._state.now()
            )

    def machines(self) -> list[Machine]:
        """The workers as they last described themselves."""
        with self._state.lock:
            return [presence.machine for presence in self._state.fleet.values()]

    def heartbeat(self, worker_id: str, beat: Heartbeat) -> Orders:
        with self._state.lock:
            now = self._state.now()
            presence = self._state.presence(worker_id)
            if beat.inventory:
                beat = beat.model_copy(update={"inventory": with_losses(presence.inventory, beat.inventory)})
            presence.interval = self._interval
            if died_with := presence.hear(beat, now):
                log.warning("a worker died", extra={"worker": presence.name, "jobs": len(died_with)})
                self._state.schedule.release_all(worker_id)
                self._deadlines.blame(presence, died_with)
            unwanted = self._state.schedule.reconcile(worker_id, () if beat.leaving else beat.held, now)
            presence.holding &= {lease.ticket for lease in self._state.schedule.leases(worker_id)}
            if beat.held and presence.trouble is Obstacle.NO_JOBS:
                presence.trouble = None
            self._dispatcher.feed(worker_id)
            self._state.lock.notify_all()
            return Orders(
                cancel=tuple(unwanted),
                send_inventory=not presence.advertised and not beat.leaving,
                environments=self._state.wished_of(presence),
                interval=presence.interval,
            )

    def deliver(self, worker_id: str, batch: Batch | PackedBatch) -> None:
        with self._state.lock:
            presence = self._state.presence(worker_id)
            active = self._state.active.get(batch.run)
        try:
            senders = active.senders if active else senders_of(self._store.run(batch.run))
            if senders.get((batch.target, batch.member)) != worker_id:
                raise Refused(
                    f"target {batch.target!r} of run {batch.run} is not {presence.name}'s to report"
                )
            added = self._store.add(batch) or self._add_repeat(batch)
        except BadInput as error:
            if is_round(batch.run) and batch.run not in self._state.active:
                return  # Its round was cut short and pruned, which is no fault of the worker's.
            raise Refused(str(error)) from None
        with self._state.lock:
            is_trial = active and active.run.parent and not is_round(batch.run)
            self.counts["results"] += 0 if is_trial else added
            self._state.schedule.settle(batch)
            presence.holding = {ticket for ticket in presence.holding if ticket.id != batch.id}
            if batch.cases:
                presence.trouble = None
            elif batch.run in self._state.active:
                presence.trouble, presence.rest_until = Obstacle.HANDS_BACK, self._state.now() + REST_SECONDS
            if batch.run in self._state.active:
                self._runs.end_if_done(batch.run)
            elif added:
                self._runs.take_late_results(batch.run)
            self._dispatcher.feed(worker_id)

    def _add_repeat(self, batch: Batch | PackedBatch) -> int:
        """A job that came twice may get further the second time, but the store takes its id only once."""
        with self._state.lock:
            if not self._state.schedule.is_owed(batch):
                return 0
        whole = batch if isinstance(batch, Batch) else unpack_batch(batch.details)
        return self._store.add(whole.model_copy(update={"id": uuid.uuid4().hex}))

    # The loop

    def _loop(self) -> None:
        next_tick = 0.0
        while not self._stopping:
            self._dispatcher.wait(_TICK)
            try:
                if (now := self._state.now()) >= next_tick:
                    next_tick = now + max(_TICK, len(self._state.fleet) * _TICK_PER_WORKER)
                    with self._state.lock:
                        self._tick(now)
                self.counts["jobs"] += self._dispatcher.dispatch()
            except Exception:
                log.exception("the coordinator stumbled, and goes on")
                time.sleep(REST_SECONDS)

    def _tick(self, now: float) -> None:
        self._interval = heartbeat_interval(sum(each.online(now) for each in self._state.fleet.values()))
        self.counts["leases_lost"] += self._deadlines.watch_workers(now)
        if now >= self._next_cancel_check:
            self._next_cancel_check = now + _CANCEL_SECONDS
            self._runs.end_cancelled()
        for run_id in list(self._state.active):
            for backlog in self._state.schedule.backlogs(run_id):
                self._deadlines.watch_backlog(backlog, now)
            self._runs.end_if_done(run_id)
