"""The tensors of a worker's jobs, on its disk and within a bound."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from opfarm_suites.cases.shelf import Shelf
from opfarm_worker.link import tensor_stream
from opfarm_worker.machine.environment import cache_bound
from opfarm_worker.process.supervisor import Interrupted

DEFAULT_GIB = 10
_SETTING = "OPFARM_TENSOR_CACHE_GIB"


def chosen_bound() -> int:
    """The cache's bound, in bytes."""
    return cache_bound(_SETTING, DEFAULT_GIB)


class TensorCache:
    """A file's time of change is that of its last use.

    That orders the files across restarts. It also shows whether anything else has written to one since,
    so that a file is hashed once after each start, and not for every job.
    """

    def __init__(self, folder: Path, ask: Callable[[Sequence[str]], Iterator[bytes]], bound: int) -> None:
        self.folder = folder
        self._shelf = Shelf(folder)
        self._ask = ask
        self._bound = bound
        self._lock = threading.Lock()
        for partial in folder.glob(".*"):
            partial.unlink()
        files = sorted(folder.glob("*"), key=lambda path: path.stat().st_mtime_ns)
        self._sizes = {path.name: path.stat().st_size for path in files}
        """The least recently used come first."""
        self._sound: dict[str, tuple[int, int]] = {}

    def provide(
        self, hashes: Collection[str], spared: Callable[[], Container[str]], interrupted: Callable[[], bool]
    ) -> None:
        """`spared` gives what the worker's jobs need, these included. They stay even past the bound."""
        with self._lock:
            lacking = [hash for hash in hashes if not self._use(hash)]
            self._make_room(0, spared)
            body = _until(interrupted, tensor_stream.fetch(self._ask, lacking))
            for hash, size, chunks in tensor_stream.unpack(body):
                self._make_room(size, spared)
                self._shelf.take(hash, chunks)
                self._mark(hash)

    def _use(self, hash: str) -> bool:
        """Returns whether the tensor is here and sound."""
        path = self._shelf.path(hash)
        with suppress(OSError):
            if self._sound.get(hash) == _version(path) or _hash_of(path) == hash:
                self._mark(hash)
                return True
        self._drop(hash)
        return False

    def _mark(self, hash: str) -> None:
        path, now = self._shelf.path(hash), time.time_ns()
        os.utime(path, ns=(now, now))
        self._sound[hash] = size, _ = _version(path)
        self._sizes.pop(hash, None)
        self._sizes[hash] = size

    def _make_room(self, size: int, spared: Callable[[], Container[str]]) -> None:
        if (excess := sum(self._sizes.values()) + size - self._bound) > 0:
            needed = spared()
            for hash in [hash for hash in self._sizes if hash not in needed]:
                if excess > 0:
                    excess -= self._sizes[hash]
                    self._drop(hash)

    def _drop(self, hash: str) -> None:
        with suppress(OSError):  # Windows keeps a file that a slot still maps, so it goes next time.
            (self.folder / hash).unlink(missing_ok=True)
            self._sizes.pop(hash, None)
            self._sound.pop(hash, None)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _until(interrupted: Callable[[], bool], body: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in body:
        if interrupted():
            raise Interrupted
        yield chunk
