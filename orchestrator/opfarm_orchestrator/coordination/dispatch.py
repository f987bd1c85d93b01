"""Turns backlogs into Celery messages."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from itertools import islice

from opfarm_orchestrator.coordination.fleet import Obstacle
from opfarm_orchestrator.coordination.schedule import SPARE_JOBS, Lease
from opfarm_orchestrator.coordination.state import State
from opfarm_worker.link.transport import BrokerDown, Publisher
from opfarm_worker.protocol.messages import Message

log = logging.getLogger(__name__)

REST_SECONDS = 1.0
"""The pause before more jobs go to a worker that handed one back, or that the broker failed."""
_WORKERS_AT_ONCE = 8
"""Serving more workers would keep heartbeats waiting, and let leases age before their jobs are sent."""
_PAUSE_SECONDS = 0.015
_MOST_PAUSES = 4
_BUSY_SHARE = 0.85
"""A process that uses this share of a core during a pause has no time to spare."""


class Dispatcher:
    """It publishes outside the coordinator's lock, since a broker may be slow."""

    def __init__(self, publisher: Publisher, state: State) -> None:
        self.publisher = publisher
        self.congested: Callable[[], bool] = lambda: False
        """Whether results come faster than they are stored. Until they do not, no job is sent."""
        self._state = state
        self._hungry: dict[str, None] = {}
        """The workers that have room for jobs, in the order in which they asked."""
        self._to_poke: dict[str, None] = {}
        self._work = threading.Event()

    def feed(self, worker_id: str) -> None:
        """This worker may have room for more jobs. Call it, like `poke`, with the lock held."""
        # Most heartbeats change nothing, and waking a thread costs more than they do.
        beat = presence.beat if (presence := self._state.fleet.get(worker_id)) else None
        has_room = beat and len(self._state.schedule.leases(worker_id)) < beat.slots + SPARE_JOBS
        if has_room and any(backlog.free for backlog in self._state.schedule.backlogs_of(worker_id)):
            self._hungry[worker_id] = None
            self.wake()

    def poke(self, worker_ids: Iterable[str]) -> None:
        """Asks these workers for a heartbeat now."""
        self._to_poke |= dict.fromkeys(id for id in worker_ids if id in self._state.fleet)
        self.wake()

    def wake(self) -> None:
        self._work.set()

    def wait(self, seconds: float) -> None:
        self._work.wait(seconds)
        self._work.clear()

    def dispatch(self) -> int:
        """Serves a few workers, and leaves the rest for the next call. Returns how many jobs were sent."""
        with self._state.lock:
            pokes = [self._to_poke.popitem()[0] for _ in range(min(len(self._to_poke), 2 * _WORKERS_AT_ONCE))]
            leases = [] if self.congested() else self._next_turn(self._state.now())
            jobs = [self._state.active[lease.ticket.run].job(lease, self._state.schedule) for lease in leases]
            if more := bool(self._hungry or self._to_poke):
                self.wake()
        messages = [(worker_id, Message().model_dump_json()) for worker_id in pokes]
        messages += [(job.target.worker_id, Message(job=job).model_dump_json()) for job in jobs]
        try:
            if messages:
                self.publisher.send(messages)
        except BrokerDown as error:
            log.warning("cannot publish jobs", extra={"cause": str(error)})
            self._take_back(leases, self._state.now())
            return 0
        if more:
            _give_way()
        return len(jobs)

    def _next_turn(self, now: float) -> list[Lease]:
        served = list(islice(self._hungry, _WORKERS_AT_ONCE))
        for worker_id in served:
            del self._hungry[worker_id]
        if not self._hungry:
            return [lease for worker_id in served for lease in self._assign(worker_id, now, math.inf)]
        # In a crowd, each worker gets its first job before any gets a spare.
        leases = [lease for worker_id in served for lease in self._assign(worker_id, now, 1)]
        self._hungry |= dict.fromkeys(lease.member.worker_id for lease in leases)
        return leases

    def _assign(self, worker_id: str, now: float, most: float) -> list[Lease]:
        presence = self._state.fleet.get(worker_id)
        if presence is None or presence.beat is None or now < presence.rest_until:
            return []
        leases = self._state.schedule.assign(
            worker_id, presence.beat.slots, lambda target: presence.barrier(target, now) is None, now, most
        )
        presence.holding.update(lease.ticket for lease in leases)
        return leases

    def _take_back(self, unsent: Iterable[Lease], now: float) -> None:
        with self._state.lock:
            for lease in unsent:
                self._state.schedule.release(lease)
                if presence := self._state.fleet.get(lease.member.worker_id):
                    presence.holding.discard(lease.ticket)
                    presence.trouble, presence.rest_until = Obstacle.NO_JOBS, now + REST_SECONDS


def _give_way() -> None:
    """Waits a little for this process to have time to spare: each message brings a request in return."""
    for _ in range(_MOST_PAUSES):
        used = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - used < _BUSY_SHARE * _PAUSE_SECONDS:
            return
