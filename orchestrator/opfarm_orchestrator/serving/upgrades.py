"""Brings workers to the coordinator's version. Their draining is kept only in memory, so none stays so."""

import hashlib
import logging
import math
import secrets
import threading
import time
from dataclasses import dataclass
from importlib.metadata import version

from opfarm_orchestrator.access.conditions import (
    Condition,
    Conditions,
    Instructions,
    Stage,
    Upgrade,
    UpgradeOrder,
)
from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.access.roster import Roster
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.coordination.fleet import OFFLINE_SECONDS
from opfarm_orchestrator.joining.installer.wheel import Wheel
from opfarm_orchestrator.protocol import WorkerState
from opfarm_worker.protocol.messages import PROTOCOL

log = logging.getLogger(__name__)

LAPSE_SECONDS = 3600.0
"""No run expects a drained worker, so one that never comes back must not stay drained."""


@dataclass
class _Pending:
    worker: Member
    order: UpgradeOrder
    asked: float
    stage: Stage = Stage.DRAINING


class Upgrades:
    def __init__(self, roster: Roster, coordinator: Coordinator, wheel: Wheel) -> None:
        self.version = version("opfarm")
        self.conditions = Conditions(roster.database)
        self._roster = roster
        self._coordinator = coordinator
        self._wheel, self._digest = wheel.filename, hashlib.sha256(wheel.content).hexdigest()
        self._lock = threading.RLock()
        self._pending: dict[str, _Pending] = {}
        self._ended: dict[str, Upgrade] = {}
        self._heard: dict[str, float] = {}
        self._watcher: threading.Thread | None = None

    def start(self, worker: Member) -> Upgrade:
        with self._lock:
            if worker.id not in self._pending:
                if reason := self._reason_not_to(worker):
                    return reason
                order = UpgradeOrder(id=secrets.token_hex(8), wheel=self._wheel, digest=self._digest)
                self._coordinator.drain(worker.id, True)
                self._pending[worker.id] = _Pending(worker, order, time.monotonic())
                if not self._watcher:
                    self._watcher = threading.Thread(target=self._watch, name="upgrades", daemon=True)
                    self._watcher.start()
            return Upgrade(worker=worker.name, stage=self._pending[worker.id].stage)

    def progress(self) -> list[Upgrade]:
        """Each worker's latest since this coordinator started."""
        with self._lock:
            going = {id: Upgrade(worker=p.worker.name, stage=p.stage) for id, p in self._pending.items()}
            return list((self._ended | going).values())

    def hear(self, worker: Member, condition: Condition) -> Instructions:
        self.conditions.put(worker.id, condition)
        with self._lock:
            self._heard[worker.id] = time.monotonic()
            if pending := self._pending.get(worker.id):
                if condition.version == self.version:
                    self._end(worker, Stage.UPGRADED, f"it runs {self.version}")
                elif condition.failure and condition.failure.order == pending.order.id:
                    self._end(worker, Stage.FAILED, condition.failure.reason)
                elif not condition.upgradable:
                    self._end(worker, Stage.FAILED, "its owner no longer allows upgrades")
                elif not self._coordinator.worker(worker.id).jobs:
                    pending.stage = Stage.INSTALLING
                    return Instructions(protocol=PROTOCOL, upgrade=pending.order)
        return Instructions(protocol=PROTOCOL)

    def _reason_not_to(self, worker: Member) -> Upgrade | None:
        condition, view = self.conditions.get(worker.id), self._coordinator.worker(worker.id)
        if (view.version if view.state is not WorkerState.OFFLINE else condition.version) == self.version:
            return Upgrade(worker=worker.name, stage=Stage.CURRENT, detail=f"it runs {self.version}")
        # One with another protocol reads as offline, though it asks for its upgrade.
        if view.state is WorkerState.OFFLINE and self._silence(worker) > OFFLINE_SECONDS:
            return Upgrade(worker=worker.name, stage=Stage.SKIPPED, detail="it is offline")
        if not condition.upgradable:
            advice = "its owner has not allowed that. Add `upgrades` to `opfarm allow` there"
            return Upgrade(worker=worker.name, stage=Stage.SKIPPED, detail=advice)
        return None

    def _silence(self, worker: Member) -> float:
        return time.monotonic() - self._heard.get(worker.id, -math.inf)

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                members = {member.id for member in self._roster.members(workers=True)}
                for pending in list(self._pending.values()):
                    worker, age = pending.worker, time.monotonic() - pending.asked
                    if worker.id not in members:
                        self._end(worker, Stage.FAILED, "it was removed")
                    elif (
                        pending.stage is Stage.DRAINING and min(age, self._silence(worker)) > OFFLINE_SECONDS
                    ):
                        self._end(worker, Stage.FAILED, "it went offline")
                    elif age > LAPSE_SECONDS:
                        self._end(worker, Stage.FAILED, f"it was still {pending.stage} after an hour")
                if not self._pending:
                    self._watcher = None
                    return

    def _end(self, worker: Member, stage: Stage, detail: str) -> None:
        del self._pending[worker.id]
        self._ended[worker.id] = Upgrade(worker=worker.name, stage=stage, detail=detail)
        if (drained := self._roster.is_drained(worker)) is not None:
            self._coordinator.drain(worker.id, drained)
        log.info("an upgrade ended", extra={"worker": worker.name, "stage": stage, "detail": detail})
