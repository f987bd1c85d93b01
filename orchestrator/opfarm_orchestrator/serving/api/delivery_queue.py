"""Back-pressure: what happens when results come faster than they can be stored.

First no more jobs are sent. If the jobs that are already out still fill the queue, a further delivery is
told at once when to come back, and its batch stays in its worker's spool. So no delivery holds a worker's
connection for long, which its heartbeats need too.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import HTTPException

from opfarm_worker.link.https import LONGEST_WAIT_SECONDS, TURN_SECONDS

IN_HAND = 6
"""Some batches are checked while others are written."""
CONGESTED = 32
"""With so many in the queue, jobs wait. That many keep the checker and the disk busy until jobs go again."""
FULL = 128
"""About half a second of work. A worker delivers one batch at a time, so a small farm has far fewer."""
FULL_SECONDS = TURN_SECONDS / 2
"""On a slow machine a congested queue is full sooner, before heartbeats tire of waiting behind it."""
_SMOOTHING = 0.02


class DeliveryQueue:
    """Only the event loop may take a turn."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.length = 0
        """With those in hand."""
        self.deferred = 0
        """How often a delivery was told to come back."""
        self._clock = clock
        self._in_hand = asyncio.Semaphore(IN_HAND)
        self._seconds_each = 0.005
        """A running mean of the time from one stored batch to the next, while there is no lack of them."""
        self._booked_until = -math.inf

    def is_congested(self) -> bool:
        return self.length >= CONGESTED

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self._is_full():
            self.deferred += 1
            detail = "the farm is storing other results; send these again later"
            raise HTTPException(503, detail, {"Retry-After": str(self._book())})
        self.length += 1
        try:
            async with self._in_hand:
                began = self._clock()
                yield
                if self.length >= IN_HAND:
                    each = (self._clock() - began) / IN_HAND
                    self._seconds_each += _SMOOTHING * (each - self._seconds_each)
        finally:
            self.length -= 1

    def _is_full(self) -> bool:
        is_slow = self.length * self._seconds_each > FULL_SECONDS
        return self.length >= FULL or (self.is_congested() and is_slow)

    def _book(self) -> int:
        """The seconds until the next free moment, so that batches come back as fast as they are stored."""
        now = self._clock()
        wait = min(max(self._booked_until - now, 0) + self._seconds_each, LONGEST_WAIT_SECONDS)
        self._booked_until = now + wait
        return math.ceil(wait)
