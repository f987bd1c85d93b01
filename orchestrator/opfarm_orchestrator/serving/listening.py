"""The clock of a served farm's deadlines. It counts only time in which workers could be heard.

A worker's silence means nothing while the coordinator is stopped, swapped out, or so busy that heartbeats
wait in its sockets. Each round of the event loop reads the sockets that are ready, so a round counts for a
quarter of a second at most, however long it took. The 20 seconds after which a worker is offline are then at
least 80 rounds, and a heartbeat needs fewer than ten, even with a new connection.

So a dead worker shows on time unless rounds take longer than that, and otherwise after 80 of them.
"""

import asyncio
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn

ROUND_SECONDS = 0.25
_THREADS = 32
"""Some heartbeats need one. On two cores asyncio would make six, all of which deliveries may hold."""


class ListeningClock:
    """Any thread may read it. Only the event loop calls `mark`."""

    def __init__(self, wall: Callable[[], float] = time.monotonic) -> None:
        self._wall = wall
        self._marked = (wall(), 0.0)
        """When the last round ended, and the seconds that had been left out by then."""

    def now(self) -> float:
        marked, left_out = self._marked
        return min(self._wall(), marked + ROUND_SECONDS) - left_out

    def mark(self) -> None:
        """The event loop has come round."""
        wall, (marked, left_out) = self._wall(), self._marked
        self._marked = (wall, left_out + max(0.0, wall - marked - ROUND_SECONDS))

    @property
    def left_out(self) -> float:
        """All the seconds so far that did not count."""
        return self._marked[1]


class ListeningServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, clock: ListeningClock) -> None:
        super().__init__(config)
        self._clock = clock

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        """uvicorn calls it ten times a second, or as often as a busy loop lets it."""
        self._clock.mark()
        return await super().on_tick(counter)
