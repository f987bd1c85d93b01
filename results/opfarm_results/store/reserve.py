"""Room that a coordinator sets aside on its disk, since even deleting a run begins with a write."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RESERVE_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**18


class Reserve:
    """It is a file of meaningless bytes. A home has none until `fill` is called."""

    def __init__(self, home: Path) -> None:
        self._path = home / "reserve"

    def fill(self) -> None:
        """Takes as much of the room as there is."""
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            while file.tell() < RESERVE_BYTES:
                file.write(os.urandom(_CHUNK_BYTES))  # A file system may keep zeros in no room at all.

    def release(self, *, always: bool = False) -> None:
        """Gives the room back if the disk is short of it."""
        with suppress(OSError):
            if always or shutil.disk_usage(self._path).free < RESERVE_BYTES:
                os.truncate(self._path, 0)

    @contextmanager
    def lent(self, *, always: bool) -> Iterator[None]:
        """The block may use the room, and what it leaves is set aside again."""
        if not self._path.exists():
            yield
            return
        self.release(always=always)
        try:
            yield
        finally:
            self.fill()
