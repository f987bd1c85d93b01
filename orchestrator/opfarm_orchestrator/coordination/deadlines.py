"""Ends every wait: for a job that never arrived, a worker that is gone, or a target that cannot go on."""

import logging
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opfarm_orchestrator.coordination.availability import check_members
from opfarm_orchestrator.coordination.dispatch import REST_SECONDS, Dispatcher
from opfarm_orchestrator.coordination.fleet import Obstacle, Presence
from opfarm_orchestrator.coordination.schedule import Backlog, Schedule
from opfarm_results.records.records import Batch, Outcome, Result
from opfarm_results.store import Store
from opfarm_results.store.database import StorageError
from opfarm_worker.protocol.environments import InstallState
from opfarm_worker.protocol.messages import Ticket

log = logging.getLogger(__name__)

_LASTING = (Obstacle.DIES, Obstacle.CHANGED, Obstacle.DECLINED, Obstacle.REMOVED)


@dataclass(frozen=True)
class Deadlines:
    """It shares the coordinator's state, and is called with the coordinator's lock held."""

    store: Store
    fleet: Mapping[str, Presence]
    schedule: Schedule
    dispatcher: Dispatcher
    quarantine_patience: float

    def watch_workers(self, now: float) -> int:
        """Returns how many jobs were found lost on their way."""
        lost = 0
        for worker_id, presence in self.fleet.items():
            if not self.schedule.backlogs_of(worker_id):
                presence.trouble = None  # or it would count against the next run
            for lease in self.schedule.lost(worker_id, now, presence.interval):
                lost += 1
                self.schedule.release(lease)
                if presence.heard > lease.sent + presence.interval:
                    presence.trouble = Obstacle.NO_JOBS
            if not presence.online(now):
                self._reclaim(presence)
        return lost

    def watch_backlog(self, backlog: Backlog, now: float) -> None:
        """Offers its free shards again, and closes it once it has stalled for too long."""
        self._give_up_hopeless(backlog)
        if not backlog.owed or backlog.hopeless():
            return  # It has ended, or its errors wait for room on the disk.
        if backlog.free:
            for worker_id in backlog.members:
                self.dispatcher.feed(worker_id)
        if (stall := check_members(backlog, self.fleet, now)) is None:
            backlog.stalled_since = None
            return
        member, obstacle = stall.member, stall.obstacle
        if backlog.stalled_since is None:
            backlog.stalled_since = now
        waited = now - backlog.stalled_since
        if obstacle is Obstacle.HANDS_BACK:
            # Only up to the last time that it did: the job that it has held since may just be long.
            waited = self.fleet[member.worker_id].rest_until - REST_SECONDS - backlog.stalled_since
        if obstacle is Obstacle.INSTALLING:
            backlog.stalled_since = None  # The worker is at work, and has its own limit for an install.
        elif obstacle is Obstacle.NOT_INSTALLED and backlog.environment:
            install = self.fleet[member.worker_id].inventory.install(backlog.environment)
            outcome = Outcome.UNSUPPORTED if install.state is InstallState.UNFIT else Outcome.ERROR
            self._give_up(backlog, backlog.owed, install.detail, outcome)
        elif obstacle is Obstacle.QUARANTINED:
            # Not while a batch is on its way: it holds the crash that led to the quarantine.
            if waited >= min(backlog.run.patience, self.quarantine_patience) and not backlog.leases:
                quarantine = self.fleet[member.worker_id].quarantine(member)
                self._give_up(
                    backlog, backlog.owed, f"the target is quarantined: {quarantine and quarantine.reason}"
                )
        elif obstacle in _LASTING or waited >= backlog.run.patience:
            log.warning(
                "results are missing",
                extra={"run": backlog.run.id, "target": backlog.target.id, "cause": obstacle},
            )
            self.dispatcher.poke(backlog.members)
            self.schedule.close(backlog)

    def blame(self, presence: Presence, tickets: Iterable[Ticket]) -> None:
        """This worker died holding these jobs."""
        for backlog, _ in self.schedule.blame(presence.id, tickets):
            self._give_up_hopeless(backlog)

    def _give_up_hopeless(self, backlog: Backlog) -> None:
        for shard in backlog.hopeless():
            victims = backlog.deaths[shard]
            who = backlog.members[min(victims)].worker if len(victims) == 1 else f"{len(victims)} workers"
            cause = f"{who} died {victims.total()} times while running its job (shard {shard})"
            self._give_up(backlog, [shard], f"given up: {cause}")

    def _reclaim(self, presence: Presence) -> None:
        """A pool does not wait for a member that is gone. Should its batch come after all, it counts."""
        if leases := [lease for lease in self.schedule.leases(presence.id) if len(lease.backlog.members) > 1]:
            for lease in leases:
                self.schedule.release(lease)
            # A shard that takes machines down for good must not go on from one to the next.
            died_with = presence.holding & {lease.ticket for lease in leases}
            presence.holding -= died_with
            self.blame(presence, died_with)

    def _give_up(
        self, backlog: Backlog, shards: Iterable[int], detail: str, outcome: Outcome = Outcome.ERROR
    ) -> None:
        """On a full disk the shards stay owed, and the next tick comes here again."""
        for shard in list(shards):
            results = tuple(Result(case=case, outcome=outcome, detail=detail) for case in backlog.owed[shard])
            batch = Batch(
                id=uuid.uuid4().hex,
                run=backlog.run.id,
                target=backlog.target.id,
                shard=shard,
                results=results,
            )
            try:
                self.store.add(batch)
            except StorageError:
                if not self.store.trouble:
                    raise
                return
            self.schedule.settle(batch)
        if outcome is Outcome.ERROR:
            about = {"run": backlog.run.id, "target": backlog.target.id, "cause": detail}
            log.error("giving up on jobs", extra=about)
