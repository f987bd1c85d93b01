"""Checks the batches that arrive. That is half of a busy coordinator's work, so a large farm has help."""

import asyncio
import logging

from opfarm_orchestrator.serving.api.checker import Checker, CheckerDied, check
from opfarm_results.store.encoding import PackedBatch

log = logging.getLogger(__name__)

LARGE_FARM = 100


class Intake:
    """For the event loop. Without its checker it does the same work, and only takes longer."""

    def __init__(self) -> None:
        self._workers: set[str] = set()
        self._checker: Checker | None = None

    def expect(self, worker_id: str) -> None:
        """Called at each heartbeat, so that the checker has started by the time that batches come."""
        if worker_id not in self._workers:
            self._workers.add(worker_id)
            if len(self._workers) == LARGE_FARM:
                try:
                    self._checker = Checker()
                except OSError as error:
                    log.warning("cannot start a process to check results", extra={"cause": str(error)})

    async def check(self, body: bytes) -> PackedBatch:
        if self._checker:
            try:
                return await asyncio.to_thread(self._checker.check, body)
            except CheckerDied:
                self._do_without_checker()
        return check(body)

    def _do_without_checker(self) -> None:
        if checker := self._checker:
            log.warning("the process that checks results died; going on without it")
            self._checker = None
            checker.close()
