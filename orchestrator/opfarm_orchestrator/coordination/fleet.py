"""What the coordinator knows of one worker's health, from its heartbeats."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import WorkerState, WorkerView
from opfarm_results.records.records import Target
from opfarm_worker.protocol.environments import Environment, InstallState
from opfarm_worker.protocol.inventory import OPFARM_VERSION, Inventory
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Heartbeat, Quarantine, Ticket
from opfarm_worker.registry import ON_REQUEST

MISSED_HEARTBEATS = 4
"""A worker that has been silent for so many intervals is offline."""
OFFLINE_SECONDS = MISSED_HEARTBEATS * HEARTBEAT_SECONDS
"""In a farm that is small enough for the shortest interval. No interval is as long as this."""
_WORKERS_A_STEP = 1000
_MOST_STEPS = 3


def heartbeat_interval(workers: int) -> float:
    """Five seconds for each thousand workers online, which makes 200 heartbeats a second.

    It stops growing at three thousand, so that a dead worker always shows within a minute.
    """
    return HEARTBEAT_SECONDS * min(max(1, math.ceil(workers / _WORKERS_A_STEP)), _MOST_STEPS)


class Obstacle(StrEnum):
    """Why a target's work is not moving. Those that are likelier to pass come first."""

    INSTALLING = "it is installing"
    HANDS_BACK = "it hands its jobs back"
    NO_JOBS = "jobs do not reach it through the broker"
    OFFLINE = "offline"
    DRAINED = "drained"
    QUARANTINED = "quarantined"
    DIES = "it dies on the jobs that are left"
    CHANGED = "its device, driver, library or opfarm has changed"
    NOT_INSTALLED = "it could not install what the run brought"
    DECLINED = "its owner does not allow what the run brought"
    REMOVED = "removed"


_OF_INSTALL = {
    InstallState.INSTALLING: Obstacle.INSTALLING,
    InstallState.READY: Obstacle.CHANGED,
    InstallState.DECLINED: Obstacle.DECLINED,
    InstallState.UNFIT: Obstacle.NOT_INSTALLED,
    InstallState.FAILED: Obstacle.NOT_INSTALLED,
}


@dataclass(eq=False)
class Presence:
    id: str
    name: str
    inventory: Inventory = field(default_factory=Inventory)
    drained: bool = False
    last_contact: datetime | None = None
    enrolled: float = float("-inf")
    beat: Heartbeat | None = None
    """The latest since this coordinator started."""
    heard: float = float("-inf")
    interval: float = HEARTBEAT_SECONDS
    """The time between heartbeats that it was last told to keep. Every wait for one is measured in this."""
    advertised: bool = False
    """Whether `inventory` came from the running worker, and not from storage."""
    holding: set[Ticket] = field(default_factory=set)
    """The jobs that it may have in hand, should it turn out to have died."""
    trouble: Obstacle | None = None
    rest_until: float = float("-inf")
    _provides: dict[str, tuple[Target, Obstacle | None]] = field(default_factory=dict)
    _described: WorkerView = field(init=False)
    """What follows from its inventory, worked out once, since a large farm is listed every few seconds."""

    def __post_init__(self) -> None:
        self.take_inventory(self.inventory)

    def take_inventory(self, inventory: Inventory) -> None:
        self.inventory, self._described = inventory, self._describe(inventory)
        self._provides.clear()

    def hear(self, beat: Heartbeat, now: float) -> set[Ticket]:
        """Takes in a heartbeat. Returns the jobs that the worker died with, if it has died."""
        reborn = self.beat is not None and self.beat.incarnation != beat.incarnation
        # What it still holds was spooled, so that job ran to its end.
        died_with = self.holding - set(beat.held) if reborn else set()
        if reborn or beat.leaving:
            self.holding.clear()
            self.advertised = False
        if not beat.leaving:
            self.holding.update(beat.held)
        if beat.inventory:
            self.take_inventory(beat.inventory)
            self.advertised = True
        self.beat, self.heard, self.last_contact = beat, now, datetime.now(UTC)
        return died_with

    def online(self, now: float) -> bool:
        if self.beat is None or self.beat.leaving:
            return False
        return now - self.heard < MISSED_HEARTBEATS * self.interval

    def expected(self, now: float) -> bool:
        """It, or this coordinator, has only just started, so its silence means nothing yet."""
        return self.beat is None and now - self.enrolled < 2 * self.interval

    def quarantine(self, target: Target) -> Quarantine | None:
        return next((q for q in self.beat.quarantined if q.target == target.id), None) if self.beat else None

    def barrier(self, target: Target, now: float) -> Obstacle | None:
        """What forbids sending it a job for this target."""
        if not self.online(now) or not self.advertised:
            return Obstacle.OFFLINE
        known = self._provides.get(target.id)
        if known is None or known[0] is not target:
            known = self._provides[target.id] = (target, self._why_lacking(target))
        if known[1]:
            return known[1]
        if self.quarantine(target):
            return Obstacle.QUARANTINED
        return Obstacle.DRAINED if self.drained else None

    def _why_lacking(self, target: Target) -> Obstacle | None:
        if self.inventory.setup(target):
            return None
        environment = Environment.of(target)
        return _OF_INSTALL[self.inventory.install(environment).state] if environment else Obstacle.CHANGED

    @property
    def machine(self) -> Machine:
        return Machine(self.id, self.name, self.inventory)

    def state(self, jobs: int, now: float) -> WorkerState:
        if not self.online(now):
            return WorkerState.OFFLINE
        if self.drained:
            return WorkerState.DRAINED
        return WorkerState.BUSY if jobs else WorkerState.IDLE

    def view(self, jobs: int, now: float) -> WorkerView:
        status = {
            "state": self.state(jobs, now),
            "last_contact": self.last_contact,
            "jobs": jobs,
            "quarantined": self.beat.quarantined if self.beat else (),
            "drained": self.drained,
        }
        return self._described.model_copy(update=status)

    def _describe(self, inventory: Inventory) -> WorkerView:
        return WorkerView(
            id=self.id,
            name=self.name,
            state=WorkerState.OFFLINE,
            last_contact=None,
            jobs=0,
            dimensions=inventory.machine | ({OPFARM_VERSION: inventory.version} if inventory.version else {}),
            targets=tuple(Machine(self.id, self.name, inventory).targets()),
            on_request=tuple(o for o in inventory.offers if not o.usual or o.backend in ON_REQUEST),
            quarantined=(),
            unavailable=inventory.unavailable,
            version=inventory.version or None,
            allows=inventory.allows,
            lost=tuple(offer.title for offer in inventory.lost),
        )
