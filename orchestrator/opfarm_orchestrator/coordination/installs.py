"""Which environments the coordinator asks each worker for."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opfarm_orchestrator.coordination.schedule import Schedule
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, Environment
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS

WISH_SECONDS = 4 * HEARTBEAT_SECONDS
"""A launch repeats its wish while it waits, so that of a command which was ended soon lapses."""


@dataclass
class Wishes:
    """What runs, and launches that are not yet planned, want. Use it with the coordinator's lock held."""

    schedule: Schedule
    _until: dict[str, dict[Environment, float]] = field(default_factory=dict)

    def add(self, worker_id: str, environments: Iterable[Environment], now: float) -> bool:
        """Returns whether any of them is news to the worker."""
        before = self.of(worker_id, now)
        self._until.setdefault(worker_id, {}).update(dict.fromkeys(environments, now + WISH_SECONDS))
        return self.of(worker_id, now) != before

    def of(self, worker_id: str, now: float) -> tuple[Environment, ...]:
        """Runs come first. What is past the limit waits for its turn."""
        lasting = {each: until for each, until in self._until.pop(worker_id, {}).items() if until > now}
        if lasting:
            self._until[worker_id] = lasting
        backlogs = self.schedule.backlogs_of(worker_id)
        of_runs = [backlog.environment for backlog in backlogs if backlog.environment]
        return tuple(dict.fromkeys((*of_runs, *lasting)))[:MAX_ENVIRONMENTS]
