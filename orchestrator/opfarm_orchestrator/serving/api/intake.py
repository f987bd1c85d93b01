"""Checks and stores the batches that arrive. Checking is half the work, so a large farm has help."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from opfarm_orchestrator.serving.api.checker import Checker, CheckerDied, check
from opfarm_orchestrator.serving.api.delivery_queue import DeliveryQueue
from opfarm_results.store.encoding import PackedBatch
from opfarm_suites.errors import BadInput

log = logging.getLogger(__name__)

LARGE_FARM = 100
"""From so many workers on, a second process checks batches, so the coordinator then wants two cores."""
RESTART_SECONDS = 10.0
"""A checker that keeps dying is started no more often than this."""
FROZEN_SECONDS = 10.0
"""One that takes longer over a batch is replaced. The batch's worker waits twice as long for its answer."""
PROBE_SECONDS = 2.0
"""One that takes longer over an empty batch fails the health check."""


class Intake:
    """Only the event loop may call it. Without its checker it does the same work, and only takes longer."""

    def __init__(self, store: Callable[[str, PackedBatch], None], clock: Callable[[], float]) -> None:
        """`store` takes a worker's id and its batch, and is called in another thread."""
        self.queue = DeliveryQueue(clock)
        self._store = store
        self._workers: set[str] = set()
        self._checker: Checker | None = None
        self._next_start = 0.0
        self._probe: asyncio.Task[None] | None = None

    @property
    def lacks_checker(self) -> bool:
        return len(self._workers) >= LARGE_FARM and not self._checker

    def expect(self, worker_id: str) -> None:
        """Called at each heartbeat, so that a checker is started before batches come, and after a death."""
        self._workers.add(worker_id)
        if self.lacks_checker and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + RESTART_SECONDS
            try:
                self._checker = Checker()
            except OSError as error:
                log.warning("cannot start a process to check results", extra={"cause": str(error)})

    async def take(self, worker_id: str, body: bytes) -> None:
        async with self.queue.turn():
            batch = await self.check(body)
            await asyncio.to_thread(self._store, worker_id, batch)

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
        return await asyncio.to_thread(check, body)

    async def is_stuck(self) -> bool:
        """Whether a batch would now wait for a checker that does not answer.

        It asks, since an idle checker that is frozen shows nothing. Callers share one question, which goes on
        without them, and so has that checker replaced.
        """
        if not self._checker:
            return False
        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(self._check_nothing())
        _, unanswered = await asyncio.wait([self._probe], timeout=PROBE_SECONDS)
        return bool(unanswered)

    async def _check_nothing(self) -> None:
        with suppress(BadInput):
            await self.check(b"")
