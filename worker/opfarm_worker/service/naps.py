"""Notices that the machine was asleep, so that a nap is not taken for a hang or a lost device."""

import threading
import time

_TICK = 1.0
_GAP = 5.0


class NapWatch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._seen = self._clocks()
        self._stopped = threading.Event()
        threading.Thread(target=self._tick, name="nap-watch", daemon=True).start()

    def count(self) -> int:
        """How many naps there have been, one that ended a moment ago included."""
        with self._lock:
            now = self._clocks()
            if any(new - old > _GAP for new, old in zip(now, self._seen, strict=True)):
                self._count += 1
            self._seen = now
            return self._count

    def stop(self) -> None:
        self._stopped.set()

    def _tick(self) -> None:
        while not self._stopped.wait(_TICK):
            self.count()

    @staticmethod
    def _clocks() -> tuple[float, float]:
        # The monotonic clock stands still during sleep on Linux and macOS, and runs on Windows.
        return time.time(), time.monotonic()
