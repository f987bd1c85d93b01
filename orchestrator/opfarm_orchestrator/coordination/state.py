"""What the parts of a coordinator share."""

import threading
from collections.abc import Callable

from opfarm_orchestrator.coordination.active_run import ActiveRun
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.coordination.installs import Wishes
from opfarm_orchestrator.coordination.schedule import Schedule
from opfarm_worker.protocol.environments import Environment
from opfarm_worker.protocol.uplink import Dismissed


class State:
    """Whoever reads or changes it holds `lock`, which is notified at each heartbeat."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.lock = threading.Condition()
        self.fleet: dict[str, Presence] = {}
        self.schedule = Schedule()
        self.wishes = Wishes(self.schedule)
        self.active: dict[str, ActiveRun] = {}

    def presence(self, worker_id: str) -> Presence:
        if presence := self.fleet.get(worker_id):
            return presence
        raise Dismissed("this worker was removed from the farm. To come back, join with a new invite.")

    def wished_of(self, presence: Presence) -> tuple[Environment, ...]:
        """A worker is spared what it would decline, and so never learns of those wheels."""
        wishes = self.wishes.of(presence.id, self.now())
        return tuple(each for each in wishes if each.needs in presence.inventory.allows)
