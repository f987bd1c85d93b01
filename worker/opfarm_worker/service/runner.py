"""A worker's slots: each takes the most urgent job that has a free station, and runs it."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from opfarm_results.records.records import Batch, Outcome, Result, Target
from opfarm_worker.jobs.job import Interruption, run_job
from opfarm_worker.jobs.references import References
from opfarm_worker.jobs.station import Station, Unhealthy
from opfarm_worker.link.blobs import Blobs
from opfarm_worker.link.spool import Courier
from opfarm_worker.process.supervisor import Interrupted, Spares, Sweeper
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import Job, Quarantine, Ticket
from opfarm_worker.protocol.uplink import Refused, Unreachable
from opfarm_worker.service.naps import NapWatch
from opfarm_worker.service.turns import seat, turn

log = logging.getLogger(__name__)

IDLE_SECONDS = 120.0
"""A child that has had no work for this long ends, and gives its memory and its GPU back."""
RECHECK_SECONDS = 10.0
MAX_WARM = 12
_PROBE_TIMEOUT = 60.0


class _Place(NamedTuple):
    """Names a station. Number 0 is a target's own, and the further ones are its sweepers."""

    target: str
    number: int


class Runner:
    """`changed` is called when there is news for a heartbeat: a job handed back, or a quarantine."""

    def __init__(
        self,
        blobs: Blobs,
        spares: Spares,
        courier: Courier,
        inventory: Inventory,
        slots: int,
        changed: Callable[[], None],
    ) -> None:
        self._blobs = blobs
        self._spares = spares
        self._courier = courier
        self._inventory = inventory
        self._changed = changed
        self._naps = NapWatch()
        self._references = References()
        self._lock = threading.Condition()
        self._waiting: list[Job] = []
        self._running: dict[str, Job] = {}
        self._cancelled: set[str] = set()
        self._stations: dict[_Place, Station] = {}
        self._opened_under: dict[_Place, tuple[int, int]] = {}
        self._generation = 0
        self._busy: set[_Place] = set()
        self._quarantined: dict[str, Quarantine] = {}
        self._stopping = False
        self._threads = [threading.Thread(target=self._work, name="slot", daemon=True) for _ in range(slots)]
        self._threads.append(threading.Thread(target=self._tend, name="tender", daemon=True))
        for thread in self._threads:
            thread.start()

    def accept(self, job: Job) -> None:
        with self._lock:
            if job.ticket not in self.held():
                self._waiting.append(job)
                self._lock.notify_all()

    def held(self) -> list[Ticket]:
        with self._lock:
            return [job.ticket for job in (*self._waiting, *self._running.values())]

    def quarantined(self) -> tuple[Quarantine, ...]:
        with self._lock:
            return tuple(self._quarantined.values())

    def cancel(self, ids: tuple[str, ...]) -> None:
        with self._lock:
            self._waiting = [job for job in self._waiting if job.ticket.id not in ids]
            self._cancelled.update(self._running.keys() & ids)

    def renew(self, inventory: Inventory) -> None:
        """Software has changed: each target's next job gets a new process."""
        with self._lock:
            self._inventory = inventory
            self._generation += 1

    def stop(self) -> None:
        """Hands what has been measured to the courier, and ends every child."""
        with self._lock:
            self._stopping = True
            self._waiting.clear()
            self._lock.notify_all()
        deadline = time.monotonic() + 10
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for station in list(self._stations.values()):
            station.close()
        self._spares.close()
        self._naps.stop()

    def _work(self) -> None:
        while taken := self._next():
            job, place = taken
            try:
                try:
                    batch = self._run(job, place)
                finally:
                    self._vacate(place)  # first, so that another slot runs a job while this one is spooled
                self._courier.take(batch)
                if len(batch.results) < len(job.positions):
                    self._changed()
            finally:
                with self._lock:
                    del self._running[job.ticket.id]
                    self._cancelled.discard(job.ticket.id)
                    self._lock.notify_all()

    def _vacate(self, place: _Place) -> None:
        with self._lock:
            self._busy.discard(place)
            self._lock.notify_all()

    def _next(self) -> tuple[Job, _Place] | None:
        with self._lock:
            while not self._stopping:
                if free := [(job, place) for job in self._waiting if (place := self._place(job))]:
                    job, place = max(free, key=lambda pair: pair[0].priority)
                    self._waiting.remove(job)
                    self._running[job.ticket.id] = job
                    self._busy.add(place)
                    return job, place
                self._lock.wait()
            return None

    def _place(self, job: Job) -> _Place | None:
        """Where the job can run now, if anywhere."""
        if (guest := seat(job.target)) and any(seat(each.target) == guest for each in self._running.values()):
            return None
        places = (_Place(job.target.id, number) for number in (count(1) if job.pieces else (0,)))
        return next((place for place in places if place not in self._busy), None)

    def _run(self, job: Job, place: _Place) -> Batch:
        """Always ends in a batch. The cases that it lacks are thereby handed back."""
        ticket, naps = job.ticket, self._naps.count()
        interrupted = Interruption(
            asked=lambda: self._stopping or ticket.id in self._cancelled,
            napped=lambda: self._naps.count() != naps,
        )
        results: list[Result] = []
        traits = None
        try:
            if job.target.id not in self._quarantined and (station := self._station(job.target, place)):
                shard = self._blobs.shard(job.cases)
                with turn(job.target, interrupted):
                    for result in run_job(job, shard, station, self._references, interrupted):
                        results.append(result)
                    # After the cases, so that not even a backend with a faulty reset lets a probe change one.
                    if job.find_traits:
                        station.probe(job.execution.case_timeout, interrupted)
                traits = station.traits
        except Unhealthy as reason:
            if not interrupted():
                log.warning("quarantined", extra={"target": job.target.spec, "cause": str(reason)})
                self._quarantine(job.target, reason)
                self._changed()
        except (Interrupted, Unreachable, Refused) as cause:
            log.info("handing a job back", extra={"job": ticket.id, "cause": str(cause) or "interrupted"})
        except Exception as error:
            log.exception("a job failed", extra={"job": ticket.id})
            detail = f"the worker could not run this job: {type(error).__name__}: {error}"
            left = sorted(set(job.positions) - {result.case for result in results})
            results += (Result(case=position, outcome=Outcome.ERROR, detail=detail) for position in left)
        return Batch(
            id=ticket.id,
            run=ticket.run,
            target=ticket.target,
            member=None if job.target.id == ticket.target else job.target.id,
            shard=ticket.shard,
            results=tuple(results),
            traits=traits,
        )

    def _station(self, target: Target, place: _Place) -> Station | None:
        """The target's station, anew after a nap or an install. None if the target is no more."""
        with self._lock:
            setup = self._inventory.setup(target)
            now = (self._generation, self._naps.count())
            old = self._stations.get(place)
            if setup and old and old.target == target and self._opened_under[place] == now:
                return old
            if setup:
                spawn = Sweeper if place.number else partial(self._spares.take, target.backend)
                self._stations[place] = Station(target, setup, spawn, self._blobs)
                self._opened_under[place] = now
            else:
                self._stations.pop(place, None)
            new = self._stations.get(place)
            self._lock.notify_all()
        if old:
            old.close()
        return new

    def _quarantine(self, target: Target, reason: Unhealthy) -> None:
        with self._lock:
            self._quarantined[target.id] = Quarantine(target=target.id, spec=target.spec, reason=str(reason))

    def _tend(self) -> None:
        """Between jobs: checks quarantined targets again, and ends children that are not needed."""
        while True:
            with self._lock:
                if self._lock.wait_for(lambda: self._stopping, RECHECK_SECONDS / 5):
                    return
                idle = [pair for pair in self._stations.items() if pair[0] not in self._busy]
                idle.sort(key=lambda pair: pair[1].last_used, reverse=True)
            for rank, (place, station) in enumerate(idle):
                rested = time.monotonic() - station.last_used
                if station.target.id in self._quarantined and rested > RECHECK_SECONDS:
                    self._between_jobs(place, partial(self._recheck, station.target, place))
                elif station.warm and (rested > IDLE_SECONDS or rank >= MAX_WARM):
                    self._between_jobs(place, station.close)
            if not any(station.warm for _, station in idle) and not self._busy:
                self._references.clear()

    def _between_jobs(self, place: _Place, action: Callable[[], None]) -> None:
        with self._lock:
            if place in self._busy or self._stopping:
                return
            self._busy.add(place)
        try:
            action()
        finally:
            self._vacate(place)

    def _recheck(self, target: Target, place: _Place) -> None:
        try:
            if station := self._station(target, place):
                station.distrust()
                with turn(target, lambda: self._stopping):
                    station.ready(_PROBE_TIMEOUT, lambda: self._stopping)
        except Unhealthy as reason:
            self._quarantine(target, reason)
        except (Interrupted, OSError, Refused, Unreachable):
            pass
        else:
            log.info("out of quarantine", extra={"target": target.spec})
            with self._lock:
                del self._quarantined[target.id]
            self._changed()
