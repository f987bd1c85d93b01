"""Waiting for a lock that another process may hold for long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import BaseFileLock, Timeout

from opfarm_worker.process.supervisor import Interrupted


@contextmanager
def patiently(lock: BaseFileLock, interrupted: Callable[[], bool]) -> Iterator[None]:
    """Holds the lock, however long that takes to get. Raises `Interrupted` if the wait is given up."""
    while not lock.is_locked:
        if interrupted():
            raise Interrupted
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()
