"""A store's shelf, and the tensors that wait for a run to come.

Each party has a folder of such loose tensors. An upload lies in its sender's, where nobody else finds it
until a run takes it. A tensor that this process has put or found on the shelf has an empty file there.
"""

import hashlib
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from opfarm_results.store import blobs
from opfarm_suites.cases.shelf import Lacking, Shelf


class StoreShelf(Shelf):
    def __init__(self, home: Path) -> None:
        super().__init__(home / "tensors")
        self._loose = home / "loose-tensors"
        self._holds = self._loose / secrets.token_hex(8)

    def uploads(self, sender: str) -> Shelf:
        return Shelf(self._loose / hashlib.sha256(sender.encode()).hexdigest()[:32])

    def claim(self, hashes: Collection[str], sender: str) -> None:
        """Holds all these for a run that is about to be created, or raises `Lacking`."""
        if hashes:
            self._hold(*hashes)
            if lacking := self.uploads(sender).lacking(self.lacking(hashes)):
                raise Lacking(lacking)
            self.admit(hashes, sender)

    def admit(self, hashes: Collection[str], sender: str) -> None:
        """Moves those of these that the sender has uploaded onto the shelf."""
        if hashes:
            uploads = self.uploads(sender)
            with self._locked():
                self.folder.mkdir(mode=0o700, exist_ok=True)
                for hash in set(hashes) - uploads.lacking(hashes):
                    uploads.path(hash).replace(self.path(hash))

    def release(self, hashes: Iterable[str]) -> None:
        """A run has come for these, so that they go when it is pruned."""
        for hash in hashes:
            (self._holds / hash).unlink(missing_ok=True)

    def sweep(self, unused: Callable[[set[str]], set[str]]) -> None:
        """Deletes what `unused` picks of the tensors that nobody has lately asked to keep."""
        if not (self.folder.exists() or self._loose.exists()):
            return
        with self._locked():
            _expire([*self._loose.glob("*/*"), *self.folder.glob(".*"), *self._loose.glob("*/")])
            held = {path.name for path in self._loose.glob("*/*")}
            for hash in unused({path.name for path in self.folder.glob("[!.]*")} - held):
                with suppress(OSError):  # Windows keeps a file that is being read, so it goes next time.
                    (self.folder / hash).unlink()

    def _hold(self, *hashes: str) -> None:
        with self._locked():
            self._holds.mkdir(mode=0o700, exist_ok=True)
            for hash in hashes:
                (self._holds / hash).touch(mode=0o600)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """No hold may come between a sweep's look at the holds and its deleting."""
        with self._explaining():
            self._loose.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self._loose / "lock"):
                yield


def _expire(paths: Iterable[Path]) -> None:
    """Removes the old ones among these files and empty folders."""
    for path in paths:
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - blobs.HELD_SECONDS:
                (path.rmdir if path.is_dir() else path.unlink)()
