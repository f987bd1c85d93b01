"""Which runs have an owning process. The system drops a file lock when its process dies."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from opfarm_suites.errors import BadInput


class Ownership:
    """Asking about a lock means taking it for a moment. A gate keeps that from passing for ownership."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def own(self, run: str) -> Iterator[None]:
        with ExitStack() as held:
            with self._gate():
                if not _take(self._lock(run), held):
                    raise _running(run)
            yield

    @contextmanager
    def is_owned(self, run: str) -> Iterator[bool]:
        """Whether the run has an owner. If it has none, it gets none until the block ends."""
        with self._gate(), ExitStack() as held:
            yield not _take(self._lock(run), held)

    @contextmanager
    def keep_unowned(self, runs: Iterable[str]) -> Iterator[None]:
        """Refuse if a run has an owner, and let none get one. This holds one file open, however many runs."""
        with self._gate():
            for run in runs:
                with ExitStack() as held:
                    if not _take(self._lock(run), held):
                        raise _running(run)
            yield

    def forget(self, run: str) -> None:
        """Remove the lock file of a run that no longer exists."""
        with self._gate(), suppress(OSError):
            self._path(run).unlink()

    def _gate(self) -> BaseFileLock:
        self._folder.mkdir(exist_ok=True)
        return FileLock(self._folder / "gate.lock")

    def _lock(self, run: str) -> BaseFileLock:
        # A coordinator may take a run in one thread and let go of it in another.
        return FileLock(self._path(run), thread_local=False)

    def _path(self, run: str) -> Path:
        # An imported run's id is a stranger's text, so it does not name a file.
        return self._folder / f"{hashlib.sha256(run.encode()).hexdigest()[:32]}.lock"


def _take(lock: BaseFileLock, held: ExitStack) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    held.callback(lock.release)
    return True


def _running(run: str) -> BadInput:
    return BadInput(f"run {run!r} is still running. Wait for it, or cancel it first.")
