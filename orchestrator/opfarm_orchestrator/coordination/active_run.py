"""A run that this coordinator owns, with what it takes to make a job of a lease."""

from contextlib import ExitStack
from dataclasses import dataclass

from opfarm_orchestrator.coordination.schedule import Lease, Schedule
from opfarm_results.records.records import Run
from opfarm_results.store import Store
from opfarm_results.store.run_cases import RunCases
from opfarm_worker.protocol.inventory import GUEST
from opfarm_worker.protocol.messages import Job

Senders = dict[tuple[str, str | None], str]
"""The id of the one worker that may deliver a batch, by the batch's `target` and `member`."""


@dataclass(frozen=True)
class ActiveRun:
    run: Run
    ownership: ExitStack
    blobs: tuple[str, ...]
    tensors: dict[int, list[str]]
    """The hashes of the tensors that each shard needs, if any."""
    starts: tuple[int, ...]
    """The position of each shard's first case, and last the number of cases."""
    senders: Senders

    @classmethod
    def load(cls, store: Store, run: Run, ownership: ExitStack) -> "ActiveRun":
        """Takes the run's lock over from `ownership`."""
        starts = RunCases(store, run.id).starts
        blobs = tuple(store.shard_blob(run.id, index) for index in range(len(starts) - 1))
        return cls(run, ownership.pop_all(), blobs, store.needed_tensors(run.id), starts, senders_of(run))

    def job(self, lease: Lease, schedule: Schedule) -> Job:
        run, shard = self.run, lease.ticket.shard
        return Job(
            ticket=lease.ticket,
            target=lease.member,
            cases=self.blobs[shard],
            first=self.starts[shard],
            positions=lease.backlog.owed[shard],
            tensors=tuple(self.tensors.get(shard, ())),
            execution=run.execution,
            priority=run.priority,
            find_traits=run.listed,
            # A round's id starts with its exploration's, and a trial has an id of its own.
            exploration=run.parent if run.parent and run.id.startswith(run.parent) else None,
            guest_owes=_owed_by_guest(lease, schedule),
        )


def _owed_by_guest(lease: Lease, schedule: Schedule) -> int:
    member = lease.member
    if GUEST not in member.dimensions:
        return 0
    return sum(
        backlog.left
        for backlog in schedule.backlogs_of(member.worker_id)
        if backlog.run.id == lease.ticket.run and backlog.target.device == member.device
    )


def senders_of(run: Run) -> Senders:
    return {
        (target.id, None if member is target else member.id): member.worker_id
        for target in run.targets
        for member in run.members(target)
    }
