"""The roster's SQLite file, with writes that can wait for room on a full disk.

Workers must be heard, and people let into the site, just when the disk is full. The store's reserve is no
help for that: while it is lent, waiting batches would use it up, and `prune` would then find none.
"""

import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from opfarm_results.store.database import Database, StorageError

_RETRY_SECONDS = 5.0


class RosterDatabase(Database):
    def __init__(self, home: Path) -> None:
        self._waiting: dict[Hashable, tuple[str, Sequence[object]]] = {}
        self._flushing = threading.Lock()
        self._closing = threading.Event()
        self._is_retrying = False
        super().__init__(home / "farm" / "roster.sqlite", files(__package__) / "migrations")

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
