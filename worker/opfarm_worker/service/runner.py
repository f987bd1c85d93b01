"""A worker's queue of jobs, and a thread for each slot that takes them from it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from cachetools import TTLCache

from opfarm_results.records.records import Batch, Outcome, Result, Target
from opfarm_results.records.traits import Traits
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import OpfarmError
from opfarm_worker.backend import Kernel, Setup
from opfarm_worker.jobs.assignment import Share
from opfarm_worker.jobs.instance import IDLE_SECONDS
from opfarm_worker.link.blobs import Blobs
from opfarm_worker.link.spool import Spool
from opfarm_worker.link.tensor_cache import TensorCache
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.environments import Environment, Permission, host_options
from opfarm_worker.protocol.inventory import KERNEL, LIBRARY, MAX_OFFERS, Inventory
from opfarm_worker.protocol.kernel_rules import call_of
from opfarm_worker.protocol.messages import Job, Ticket
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Refused, Unreachable
from opfarm_worker.service import placement
from opfarm_worker.service.guest_jobs import GuestJobs
from opfarm_worker.service.hangs import Hangs
from opfarm_worker.service.installs import Installs
from opfarm_worker.service.naps import NapWatch
from opfarm_worker.service.quarantine import Quarantines
from opfarm_worker.service.slot import Slot
from opfarm_worker.service.turns import turn

log = logging.getLogger(__name__)

REFERENCE_BYTES = 384 * 2**20
MOST_INSTANCES = 12
"""The slots divide these two among them, so that more cores need little more memory."""
_CAP_SECONDS = 600.0


class Runner:
    """`changed` is called when there is news for a heartbeat: a job handed back, or a quarantine."""

    def __init__(
        self,
        blobs: Blobs,
        tensors: Shelf | TensorCache,
        spool: Spool,
        inventory: Inventory,
        installs: Installs,
        slots: int,
        changed: Callable[[], None],
    ) -> None:
        self._blobs = blobs
        self._tensors = tensors
        self._spool = spool
        self._inventory = inventory
        self._installs = installs
        self._environments: dict[str, Environment] = {}
        """What the targets that it has run need, by their identities."""
        self._changed = changed
        self._naps = NapWatch()
        self._hangs = Hangs()
        self._guest_jobs = GuestJobs()
        self.quarantines = Quarantines(self._setup_of, changed)
        self._lock = threading.Condition()
        self._waiting: list[Job] = []
        self._cancelled: set[str] = set()
        self._caps = TTLCache[str, int](MAX_OFFERS, _CAP_SECONDS)
        self._generation = 0
        self._stopping = False
        share = Share(reference_bytes=REFERENCE_BYTES // slots, instances=math.ceil(MOST_INSTANCES / slots))
        self._slots = [Slot(share, tensors.folder) for _ in range(slots)]
        self._slots[0].start()  # Its imports are then done by the time of the first job.
        self._threads = [
            threading.Thread(target=self._work, args=(slot,), name="slot", daemon=True)
            for slot in self._slots
        ]
        for thread in self._threads:
            thread.start()

    def accept(self, job: Job) -> None:
        with self._lock:
            if job.ticket not in (*self.held(), *self._spool.held()):
                self._waiting.append(job)
                self._lock.notify_all()

    def held(self) -> list[Ticket]:
        return [job.ticket for job in self._held_jobs()]

    def cancel(self, ids: tuple[str, ...]) -> None:
        with self._lock:
            self._waiting = [job for job in self._waiting if job.ticket.id not in ids]
            self._cancelled.update(ticket.id for ticket in self.held() if ticket.id in ids)

    def renew(self, inventory: Inventory) -> None:
        """Software has changed, so each slot's next job gets new processes."""
        with self._lock:
            self._inventory = inventory
            self._generation += 1

    def review(self) -> None:
        """An environment may have gone, so idle slots are to end the processes that ran in it."""
        with self._lock:
            self._lock.notify_all()

    def stop(self) -> None:
        """Hands what has been measured to the spool, and ends every process."""
        with self._lock:
            self._stopping = True
            self._waiting.clear()
            self._lock.notify_all()
        deadline = time.monotonic() + 10
        self.quarantines.stop()
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._naps.stop()

    def _held_jobs(self) -> list[Job]:
        with self._lock:
            return [job for job in (*self._waiting, *(slot.job for slot in self._slots)) if job]

    def _held_tensors(self) -> set[str]:
        return {hash for job in self._held_jobs() for hash in job.tensors}

    def _work(self, slot: Slot) -> None:
        started_under = 0, 0
        while not self._stopping:
            if (job := self._take(slot)) is None:
                slot.close()
                continue
            try:
                # A nap can cost a process its device, and an install changes what a new one would run.
                if started_under != (now := (self._generation, self._naps.count())):
                    slot.close()
                    started_under = now
                batch = self._run(slot, job)
                self._spool.take(batch)
                if not set(job.positions) <= set(batch.cases):
                    self._changed()
            finally:
                with self._lock:
                    slot.job, slot.failed = None, False
                    self._cancelled.discard(job.ticket.id)
                    self._lock.notify_all()
        slot.close()

    def _take(self, slot: Slot) -> Job | None:
        """Waits for the slot's next job. Returns None when the slot should end its processes."""
        with self._lock:
            free_since = needed_since = time.monotonic()
            while not self._stopping and (now := time.monotonic()) < free_since + IDLE_SECONDS:
                if any(map(self._has_lost_environment, slot.instances)):
                    break
                if job := placement.choose(slot, self._slots, self._waiting, now - needed_since, self._caps):
                    self._waiting.remove(job)
                    slot.job = job
                    self._lock.notify_all()
                    return job
                if self._waiting:
                    self._lock.wait(placement.START_SECONDS / 4)
                else:
                    self._lock.wait(free_since + IDLE_SECONDS - now)
                    needed_since = time.monotonic()
            return None

    def _run(self, slot: Slot, job: Job) -> Batch:
        """Always ends in a batch. The cases that it lacks are thereby handed back."""
        ticket = job.ticket
        results: list[Result] = []
        traits = None
        try:
            if options := self._forbidden_options(job.target):
                raise OpfarmError(
                    f"the option {options[0]} may name a file or an address, which its owner must allow "
                    "with `opfarm allow builds`"
                )
            if job.target not in self.quarantines and (setup := self._permitted_setup(job.target)):
                traits = self._measure(slot, job, setup, results)
        except (Interrupted, Unreachable, Refused) as cause:
            log.info("handing a job back", extra={"job": ticket.id, "cause": str(cause) or "interrupted"})
        except Exception as error:
            log.exception("a job failed", extra={"job": ticket.id})
            reason = error if isinstance(error, OpfarmError) else f"{type(error).__name__}: {error}"
            detail = f"the worker could not run this job: {reason}"
            left = job.unanswered(results)
            results += (Result(case=position, outcome=Outcome.ERROR, detail=detail) for position in left)
        results += self._hangs.refusals(job, results)
        return Batch(
            id=ticket.id,
            run=ticket.run,
            target=ticket.target,
            member=None if job.target.id == ticket.target else job.target.id,
            shard=ticket.shard,
            results=tuple(results),
            traits=traits,
        )

    def _measure(self, slot: Slot, job: Job, setup: Setup, results: list[Result]) -> Traits | None:
        naps, identity = self._naps.count(), job.target.identity

        def interrupted() -> bool:
            if self._hangs.is_stopped(job, results):
                return True
            if self._has_lost_environment(identity):
                return True
            return self._stopping or job.ticket.id in self._cancelled or self._naps.count() != naps

        if self._hangs.is_stopped(job, results):
            return None
        shard = self._blobs.shard(job.cases)
        if job.tensors and isinstance(self._tensors, TensorCache):
            self._tensors.provide(job.tensors, self._held_tensors, interrupted)
        with turn(job.target, interrupted), self._guest_jobs.watching(job, results, interrupted) as cut_short:
            finished = slot.run(job, shard, partial(self._with_files, job.target, setup), cut_short, results)
        if finished.unhealthy and not interrupted():
            self._failed_to_start(slot, job.target, finished.unhealthy)
        return finished.traits

    def _failed_to_start(self, slot: Slot, target: Target, reason: str) -> None:
        """A device may have room for only so many instances. It is unfit only if it has room for none."""
        with self._lock:
            slot.failed = True
            if others := sum(other.holds(target) for other in self._slots):
                self._caps[target.identity] = others
            else:
                self.quarantines.add(target, reason)

    def _setup_of(self, target: Target) -> Setup | None:
        setup = self._permitted_setup(target)
        return setup and self._with_files(target, setup)

    def _permitted_setup(self, target: Target) -> Setup | None:
        """Every target is opened through this, so none runs host code that its owner does not now allow."""
        if self._forbidden_options(target):
            return None
        if (environment := Environment.of(target)) is None:
            return self._inventory.setup(target)
        setup = self._installs.added_to(self._inventory).setup(target)
        if not setup or not (packages := self._installs.folder(environment)):
            return None
        self._environments[target.identity] = environment
        return setup.model_copy(update={"packages": packages})

    def _forbidden_options(self, target: Target) -> list[str]:
        options = host_options(Spec.parse(target.spec))
        return options if options and Permission.BUILDS not in self._installs.allows() else []

    def _has_lost_environment(self, identity: str) -> bool:
        environment = self._environments.get(identity)
        return environment is not None and self._installs.folder(environment) is None

    def _with_files(self, target: Target, setup: Setup) -> Setup:
        files = target.files.items()
        paths = {role: self._blobs.path(digest) for role, digest in files if role in (LIBRARY, KERNEL)}
        kernel = None
        if KERNEL in paths:
            operator, _, name = target.dimensions[KERNEL].partition("=")
            kernel = Kernel(call=call_of(operator, name), name=name, path=paths[KERNEL])
        return setup.model_copy(update={"library": paths.get(LIBRARY), "kernel": kernel})
