"""The targets that are unfit for work. Each is started again from time to time, until it answers."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from opfarm_results.records.records import Target
from opfarm_worker.backend import Setup
from opfarm_worker.jobs.instance import Instance, Unhealthy
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Quarantine
from opfarm_worker.protocol.uplink import Refused, Unreachable
from opfarm_worker.service.turns import turn

log = logging.getLogger(__name__)

RECHECK_SECONDS = 2 * HEARTBEAT_SECONDS
_CHECK_TIMEOUT = 60.0


class Quarantines:
    """`setup_of` gives None for a target that is no more, and `changed` is called when there is news."""

    def __init__(self, setup_of: Callable[[Target], Setup | None], changed: Callable[[], None]) -> None:
        self._setup_of = setup_of
        self._changed = changed
        self._entries: dict[str, tuple[Target, str]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._tend, name="quarantine", daemon=True)
        self._thread.start()

    def __contains__(self, target: Target) -> bool:
        return target.id in self._entries

    def add(self, target: Target, reason: str) -> None:
        log.warning("quarantined", extra={"target": target.spec, "cause": reason})
        self._entries[target.id] = target, reason
        self._changed()

    def listed(self) -> tuple[Quarantine, ...]:
        entries = list(self._entries.values())
        return tuple(Quarantine(target=target.id, spec=target.spec, reason=why) for target, why in entries)

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def _tend(self) -> None:
        while not self._stopping.wait(RECHECK_SECONDS):
            for target, _ in list(self._entries.values()):
                try:
                    self._check(target)
                except Unhealthy as reason:
                    self._entries[target.id] = target, str(reason)
                except (Interrupted, OSError, Refused, Unreachable):
                    pass
                else:
                    log.info("out of quarantine", extra={"target": target.spec})
                    del self._entries[target.id]
                    self._changed()

    def _check(self, target: Target) -> None:
        if setup := self._setup_of(target):
            with turn(target, self._stopping.is_set), closing(Instance(target, setup)) as instance:
                instance.distrust()
                instance.ready(_CHECK_TIMEOUT, self._stopping.is_set)
