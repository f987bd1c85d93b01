"""Tells the coordinator of this worker's condition, and installs the upgrade that it orders, if allowed."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opfarm_orchestrator.access.conditions import Condition, Failure, Instructions, UpgradeOrder
from opfarm_orchestrator.joining.condition import own_condition, recent_errors
from opfarm_orchestrator.joining.versions import Versions
from opfarm_suites.errors import OpfarmError
from opfarm_worker.link.https import HttpsUplink
from opfarm_worker.protocol.environments import Permission
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, PROTOCOL
from opfarm_worker.protocol.uplink import Outdated, Refused, Unreachable

log = logging.getLogger(__name__)

STARTED_AS = "OPFARM_STARTED_AS"
"""A worker that `restarts.py` has started finds the name of its version's folder in this variable."""


class Upkeep:
    def __init__(
        self, home: Path, uplink: HttpsUplink, allowed: Callable[[], Collection[Permission]]
    ) -> None:
        self.restart = False
        """Whether the worker has ended in order to be started again."""
        self._versions = Versions(home)
        self._uplink = uplink
        self._allowed = allowed
        self._own = own_condition().model_copy(update={"failure": self._versions.state.failure})
        self._told: Condition | None = None

    @contextmanager
    def beside(self, end: Callable[[], None]) -> Iterator[None]:
        """For a worker that the farm has taken, and that has started. `end` makes way for a new version."""
        if self._on_trial():
            self._versions.change(current=os.environ[STARTED_AS], candidate="", failure=None)
            self._own = self._own.model_copy(update={"failure": None})
        stopping = threading.Event()

        def keep_up() -> None:
            while not stopping.is_set():
                self._own = self._own.model_copy(update={"errors": recent.errors})
                with suppress(Unreachable, Refused):  # Heartbeats meet the same, and log it.
                    self._exchange()
                if self.restart:
                    end()
                    return
                stopping.wait(self._uplink.interval)

        with recent_errors() as recent:
            thread = threading.Thread(target=keep_up, name="upkeep", daemon=True)
            thread.start()
            try:
                yield
            finally:
                stopping.set()
                thread.join(2)

    def await_upgrade(self, refusal: Outdated) -> None:
        """Waits until this worker can speak the farm's protocol. One that takes no upgrade raises."""
        if self._on_trial() or not self._upgradable():
            raise refusal
        log.warning("waiting for `opfarm workers upgrade`", extra={"cause": str(refusal)})
        while not self.restart:
            time.sleep(HEARTBEAT_SECONDS)
            if not self._upgradable():
                raise refusal
            with suppress(Unreachable):
                if self._exchange().protocol == PROTOCOL:  # The coordinator has gone back.
                    self.restart = True

    def _on_trial(self) -> bool:
        return bool(candidate := self._versions.state.candidate) and candidate == os.environ.get(STARTED_AS)

    def _upgradable(self) -> bool:
        return Permission.UPGRADES in self._allowed()

    def _exchange(self) -> Instructions:
        """A worker that takes no upgrades has nothing to ask, and speaks only when it has news."""
        condition = self._own.model_copy(update={"upgradable": self._upgradable()})
        if condition == self._told and not condition.upgradable:
            return Instructions()
        instructions = Instructions.model_validate_json(self._uplink.upkeep(condition))
        self._told = condition
        if instructions.upgrade:
            self._install(instructions.upgrade)
        return instructions

    def _install(self, order: UpgradeOrder) -> None:
        try:
            self._require_permission()
            log.info("installing an upgrade", extra={"wheel": order.wheel})
            self._versions.install(order, self._uplink.farm_wheel())
            self._require_permission()
            base = self._versions.state.base if STARTED_AS in os.environ else ""
            self._versions.change(base=base or self._own.version, candidate=order.id)
            self.restart = True
        except (OpfarmError, OSError) as error:
            log.warning("an upgrade failed", extra={"cause": str(error)})
            failure = Failure(order=order.id, reason=f"it could not install {order.wheel}: {error}")
            self._own = self._own.model_copy(update={"failure": failure})
            with suppress(OSError):  # The disk may be full.
                self._versions.change(failure=failure)

    def _require_permission(self) -> None:
        if not self._upgradable():
            raise OpfarmError("its owner does not allow upgrades")
