"""Checks the batches that arrive. That is half of a busy coordinator's work, so a large farm has help."""

import asyncio
import logging
import time

from opfarm_orchestrator.serving.api.checker import Checker, CheckerDied, check
from opfarm_results.store.encoding import PackedBatch

log = logging.getLogger(__name__)

LARGE_FARM = 100
RESTART_SECONDS = 10.0
"""A checker that keeps dying is started no more often than this."""
FROZEN_SECONDS = 10.0
"""One that takes longer over a batch is replaced. The batch's worker waits twice as long for its answer."""


class Intake:
    """Only the event loop may call it. Without its checker it does the same work, and only takes longer."""

    def __init__(self) -> None:
        self._workers: set[str] = set()
        self._checker: Checker | None = None
        self._next_start = 0.0

    def expect(self, worker_id: str) -> None:
        """Called at each heartbeat, so that a checker is started before batches come, and after a death."""
        self._workers.add(worker_id)
        if len(self._workers) >= LARGE_FARM and not self._checker and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + RESTART_SECONDS
            try:
                self._checker = Checker()
            except OSError as error:
                log.warning("cannot start a process to check results", extra={"cause": str(error)})

    async def check(self, body: bytes) -> PackedBatch:
        if checker := self._checker:
            try:
                return await asyncio.wait_for(asyncio.to_thread(checker.check, body), FROZEN_SECONDS)
            except (CheckerDied, TimeoutError) as error:
                if checker is self._checker:
                    fate = "died" if isinstance(error, CheckerDied) else "does not answer"
                    log.warning("the process that checks results %s; another will be started", fate)
                    self._checker = None
                    checker.close()
        return check(body)
