"""A guest shows one frame at a time, so its targets take turns, a job each. No deadline runs meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from opfarm_results.records.records import Target
from opfarm_worker.browser import guests
from opfarm_worker.process.locks import patiently
from opfarm_worker.protocol.inventory import GUEST


def seat(target: Target) -> str | None:
    """The guest that a target is on, if any."""
    return target.device if GUEST in target.dimensions else None


@contextmanager
def turn(target: Target, interrupted: Callable[[], bool]) -> Iterator[None]:
    """The lock is a file's, since a worker and several local runs may share the home and its guests."""
    if (guest := seat(target)) is None:
        yield
        return
    with patiently(FileLock(guests.folder() / f"{guest}.lock"), interrupted):
        yield
