"""Who runs what next. There is no I/O here, and no clock: the caller says what time it is.

A backlog is a target's plan less its stored results. A job is a lease on part of one, which lasts only
while its worker's heartbeats list it, so a job that Celery loses or repeats costs time and nothing else.
A pool's backlog has several members, and a lone target's has one.
"""

import math
import uuid
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from opfarm_results.records.records import Batch, Run, Target
from opfarm_results.store.encoding import PackedBatch
from opfarm_worker.protocol.environments import Environment
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Ticket

ARRIVAL_SECONDS = 12.0
"""A job that no heartbeat has listed by then was lost on the way."""
SPARE_JOBS = 2
"""So many jobs beyond one per slot hide a round trip, and do not keep an urgent run waiting."""
MAX_DEATHS = 3
"""A worker that has died so often with one shard does not get it again."""
MAX_VICTIMS = 5
"""A shard that so many members have died with is given up, before it has gone through a whole pool."""


@dataclass(eq=False)
class Backlog:
    """What one target still owes to one run."""

    run: Run
    target: Target
    members: dict[str, Target]
    """The targets that do the work, by worker id."""
    owed: dict[int, tuple[int, ...]]
    """The positions that have no stored result, by shard."""
    free: OrderedDict[int, None]
    """The owed shards that nobody holds. One that comes back goes to the front."""
    left: int
    leases: dict[int, "Lease"] = field(default_factory=dict)
    deaths: dict[int, Counter[str]] = field(default_factory=dict)
    """How often each worker has died while holding an owed shard, by shard."""
    able: Mapping[str, int] = field(default_factory=dict)
    """The slots of each member that can work now."""
    slots: int = 0
    gathering: bool = False
    """A member has yet to tell a restarted coordinator which shards it holds, so none is given out."""
    stalled_since: float | None = None

    @cached_property
    def environment(self) -> Environment | None:
        return Environment.of(self.target)

    def count_on(self, able: Mapping[str, int]) -> None:
        self.able, self.slots = able, sum(able.values())

    def free_shard(self, worker_id: str) -> int | None:
        return next((shard for shard in self.free if not self._bars(shard, worker_id)), None)

    def shuns(self, worker_id: str) -> bool:
        """Whether all that is left has killed this member too often."""
        return all(self._bars(shard, worker_id) for shard in self.owed)

    def has_share_for(self, worker_id: str, slots: int, holds: int) -> bool:
        """Whether a member that holds so many of its shards has less than its part of them."""
        if self.able and worker_id not in self.able:
            # It may try again, but not with a shard that the end of the run would wait for.
            return len(self.free) > self.slots
        return holds * self.slots < len(self.owed) * slots

    def can_spare(self, slots: int, jobs: int) -> bool:
        """Whether a shard may queue behind so many jobs: enough are left to keep the others as busy."""
        return len(self.free) * slots > jobs * (self.slots - slots)

    def hopeless(self) -> list[int]:
        """The owed shards that nobody is to try again."""
        return [shard for shard in self.deaths if all(self._bars(shard, id) for id in self.members)]

    def _bars(self, shard: int, worker_id: str) -> bool:
        if (victims := self.deaths.get(shard)) is None:
            return False
        return victims[worker_id] >= MAX_DEATHS or len(victims) >= MAX_VICTIMS


@dataclass(eq=False)
class Lease:
    ticket: Ticket
    backlog: Backlog
    member: Target
    sent: float
    arrived: bool = False

    @property
    def suspect(self) -> bool:
        return self.ticket.shard in self.backlog.deaths


class Schedule:
    def __init__(self) -> None:
        self._by_run: dict[str, dict[str, Backlog]] = {}
        self._by_worker: defaultdict[str, list[Backlog]] = defaultdict(list)
        self._held: defaultdict[str, list[Lease]] = defaultdict(list)

    def add(self, run: Run, pending: Mapping[tuple[str, int], tuple[int, ...]]) -> None:
        owed: defaultdict[str, dict[int, tuple[int, ...]]] = defaultdict(dict)
        for (target_id, shard), positions in pending.items():
            owed[target_id][shard] = positions
        backlogs = self._by_run[run.id] = {}
        for target in run.targets:
            if shards := owed.get(target.id):
                members = {member.worker_id: member for member in run.members(target)}
                left = sum(map(len, shards.values()))
                backlogs[target.id] = Backlog(
                    run, target, members, shards, OrderedDict.fromkeys(shards), left
                )
                for worker_id in members:
                    self._by_worker[worker_id].append(backlogs[target.id])

    def backlogs(self, run_id: str) -> list[Backlog]:
        return list(self._by_run.get(run_id, {}).values())

    def finished(self, run_id: str) -> bool:
        return not self._by_run.get(run_id)

    def backlogs_of(self, worker_id: str) -> list[Backlog]:
        return list(self._by_worker.get(worker_id, ()))

    def leases(self, worker_id: str) -> list[Lease]:
        return list(self._held.get(worker_id, ()))

    def remove(self, run_id: str) -> None:
        for backlog in self.backlogs(run_id):
            self.close(backlog)
        self._by_run.pop(run_id, None)

    def close(self, backlog: Backlog) -> None:
        if self._by_run.get(backlog.run.id, {}).pop(backlog.target.id, None):
            for lease in list(backlog.leases.values()):
                self.release(lease)
            for worker_id in backlog.members:
                self._by_worker[worker_id].remove(backlog)

    def assign(
        self, worker_id: str, slots: int, usable: Callable[[Target], bool], now: float, most: float = math.inf
    ) -> list[Lease]:
        """New leases for one worker: the highest priority first, and then the run that is nearest its end."""
        held = self.leases(worker_id)
        if len(held) >= slots + SPARE_JOBS or any(lease.suspect for lease in held):
            return []
        backlogs = [
            backlog
            for backlog in self.backlogs_of(worker_id)
            if not backlog.gathering and usable(backlog.members[worker_id])
        ]
        left: Counter[str] = Counter()
        for backlog in backlogs:
            left[backlog.run.id] += backlog.left
        holds = Counter(lease.backlog for lease in held)
        new: list[Lease] = []
        while len(new) < most and (jobs := len(held) + len(new)) < slots + SPARE_JOBS:
            free = [
                (backlog, shard)
                for backlog in backlogs
                if (shard := backlog.free_shard(worker_id)) is not None
                and backlog.has_share_for(worker_id, slots, holds[backlog])
            ]
            if not free:
                break
            # Targets advance side by side, so that they share the references of each shard.
            backlog, shard = min(
                free, key=lambda f: (-f[0].run.priority, left[f[0].run.id], holds[f[0]], f[1])
            )
            if jobs >= slots and not backlog.can_spare(slots, jobs):
                break  # It is for whoever is free first, and less urgent jobs must not keep them all busy.
            if shard in backlog.deaths and jobs:
                break  # It runs alone, so that the next death names the culprit and not its neighbours.
            ticket = Ticket(id=uuid.uuid4().hex, run=backlog.run.id, target=backlog.target.id, shard=shard)
            new.append(self._hold(Lease(ticket, backlog, backlog.members[worker_id], now)))
            holds[backlog] += 1
            if shard in backlog.deaths:
                break
        return new

    def reconcile(self, worker_id: str, held: Iterable[Ticket], now: float) -> list[str]:
        """Makes the leases agree with a heartbeat, and returns the jobs that the worker should drop."""
        tickets = dict.fromkeys(held)
        for lease in self.leases(worker_id):
            if lease.ticket in tickets:
                del tickets[lease.ticket]
                lease.arrived = True
            elif lease.arrived:
                self.release(lease)
        unwanted = []
        for ticket in tickets:
            backlog = self._by_run.get(ticket.run, {}).get(ticket.target)
            if backlog and worker_id in backlog.members and ticket.shard in backlog.free:
                self._hold(Lease(ticket, backlog, backlog.members[worker_id], now, arrived=True))
            else:
                unwanted.append(ticket.id)
        return unwanted

    def lost(self, worker_id: str, now: float, interval: float = HEARTBEAT_SECONDS) -> list[Lease]:
        """`interval` is the time between this worker's heartbeats."""
        leases, patience = self.leases(worker_id), ARRIVAL_SECONDS * interval / HEARTBEAT_SECONDS
        return [lease for lease in leases if not lease.arrived and now - lease.sent > patience]

    def release(self, lease: Lease) -> None:
        backlog, shard = lease.backlog, lease.ticket.shard
        if backlog.leases.get(shard) is lease:
            del backlog.leases[shard]
            self._held[lease.member.worker_id].remove(lease)
            backlog.free[shard] = None
            backlog.free.move_to_end(shard, last=False)

    def release_all(self, worker_id: str) -> None:
        for lease in self.leases(worker_id):
            self.release(lease)

    def blame(self, worker_id: str, tickets: Iterable[Ticket]) -> list[tuple[Backlog, int]]:
        """This worker died holding these. Returns the shards that nobody is to try again."""
        hopeless = []
        for run_id, target_id, shard in sorted({(each.run, each.target, each.shard) for each in tickets}):
            backlog = self._by_run.get(run_id, {}).get(target_id)
            if backlog and worker_id in backlog.members and shard in backlog.owed:
                backlog.deaths.setdefault(shard, Counter())[worker_id] += 1
                if shard in backlog.hopeless():
                    hopeless.append((backlog, shard))
        return hopeless

    def is_owed(self, batch: Batch | PackedBatch) -> bool:
        """Whether the batch has a result that is still waited for."""
        backlog = self._by_run.get(batch.run, {}).get(batch.target)
        return backlog is not None and not set(batch.cases).isdisjoint(backlog.owed.get(batch.shard, ()))

    def settle(self, batch: Batch | PackedBatch) -> None:
        """A batch was stored. It counts even if its lease had lapsed."""
        backlog = self._by_run.get(batch.run, {}).get(batch.target)
        if backlog is None or batch.shard not in backlog.owed:
            return
        stored = set(batch.cases)
        rest = tuple(position for position in backlog.owed[batch.shard] if position not in stored)
        backlog.left -= len(backlog.owed[batch.shard]) - len(rest)
        lease = backlog.leases.get(batch.shard)
        if lease and (lease.ticket.id == batch.id or not rest):
            self.release(lease)
        if rest:
            backlog.owed[batch.shard] = rest
        else:
            del backlog.owed[batch.shard], backlog.free[batch.shard]
            backlog.deaths.pop(batch.shard, None)
        if not backlog.owed:
            self.close(backlog)

    def _hold(self, lease: Lease) -> Lease:
        del lease.backlog.free[lease.ticket.shard]
        lease.backlog.leases[lease.ticket.shard] = lease
        self._held[lease.member.worker_id].append(lease)
        return lease
