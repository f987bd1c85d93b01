"""The roster's SQLite file, which has to work on a full disk.

Workers must be heard, and people let into the site, just when the disk is full. Those writes are many, so
they wait in memory and leave the store's reserve to `prune`. Shutting somebody out has to outlast the
coordinator, so that uses the reserve.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib.resources import files
from pathlib import Path

from opfarm_results.store.database import Database, StorageError

Lender = Callable[[], AbstractContextManager[None]]

_RETRY_SECONDS = 5.0


class RosterDatabase(Database):
    def __init__(self, home: Path, lending_reserve: Lender = nullcontext) -> None:
        self._lending_reserve = lending_reserve
        self._waiting: dict[Hashable, tuple[str, Sequence[object]]] = {}
        self._flushing = threading.Lock()
        self._closing = threading.Event()
        self._is_retrying = False
        super().__init__(home / "farm" / "roster.sqlite", files(__package__) / "migrations")

    def write_now(self, statement: str, row: Sequence[object]) -> int:
        """Uses the reserve if the disk is full. Returns how many rows were changed."""
        try:
            with self.transaction() as c:
                return c.execute(statement, row).rowcount
        except StorageError:
            if not self.trouble:
                raise
        with self._lending_reserve(), self.transaction(urgent=True) as c:
            return c.execute(statement, row).rowcount

    def write_when_possible(self, key: Hashable, statement: str, row: Sequence[object]) -> bool:
        """Returns False if the write has to wait in memory, where it replaces any with the same key.

        It is only for what the farm can do without, should the coordinator end before there is room.
        """
        with self._flushing:
            self._waiting.pop(key, None)
            self._waiting[key] = statement, row
            if not (written := self._flush()) and not self._is_retrying:
                self._is_retrying = True
                threading.Thread(target=self._retry, name="roster", daemon=True).start()
            return written

    def close(self) -> None:
        self._closing.set()
        with self._flushing, suppress(StorageError):
            self._flush()
        super().close()

    def _flush(self) -> bool:
        writes, self._waiting = self._waiting, {}
        try:
            if writes:
                with self.transaction() as c:
                    for statement, row in writes.values():
                        c.execute(statement, row)
        except StorageError:
            self._waiting = writes
            if not self.trouble:
                raise
        return not self._waiting

    def _retry(self) -> None:
        while not self._closing.wait(_RETRY_SECONDS):
            with self._flushing, suppress(StorageError):
                if self._flush():
                    self._is_retrying = False
                    return
