"""A SQLite file that many threads and processes share, kept current by numbered migrations."""

import logging
import math
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.resources.abc import Traversable
from pathlib import Path

from opfarm_results.store.reserve import Reserve
from opfarm_suites.errors import OpfarmError

log = logging.getLogger(__name__)

BUSY_SECONDS = 60.0
_TROUBLE_SECONDS = 30.0
"""For so long a failed write counts, unless a later one succeeds. Whoever still needs it tries far sooner."""
_TROUBLES = {sqlite3.SQLITE_FULL: "its disk is full", sqlite3.SQLITE_IOERR: "its disk refuses writes"}
_PAGES_A_STEP = 1000


class StorageError(OpfarmError):
    """The file cannot be read or written. Unlike after `BadInput`, the same call may succeed later."""


class Database:
    """`migrations` is a folder of `001-name.sql`, `002-name.sql` and so on."""

    def __init__(self, path: Path, migrations: Traversable, reserve: Reserve | None = None) -> None:
        self.path = path
        self._reserve = reserve
        self._trouble, self._troubled = "", -math.inf
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        self._pool = threading.Lock()
        # SQLite's own waiting is a sleep and a retry, so this process's writers queue here instead.
        self._writer = threading.Lock()
        self._thread = threading.local()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"cannot make the folder {path.parent}: {error.strerror}") from error
        try:
            self._migrate(_scripts(migrations))
        except BaseException:
            self.close()
            raise

    @property
    def trouble(self) -> str:
        """Why writes are failing, if the disk is the cause."""
        return self._trouble if time.monotonic() - self._troubled < _TROUBLE_SECONDS else ""

    @contextmanager
    def transaction(self, *, urgent: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends. Transactions do not nest.

        One that is `urgent` may use the reserve, and so succeeds on a full disk.
        """
        with self._writer, self._room() if urgent else self._watched(), self._connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def lending_reserve(self) -> Iterator[None]:
        """The block may use the reserve for another file. Writes to this one, which would spend it, wait."""
        with self._writer, self._reserve.lent(always=True) if self._reserve else nullcontext():
            yield

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot, which neither waits for writers nor holds them up."""
        if pinned := getattr(self._thread, "snapshot", None):
            yield pinned
            return
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """All that this thread reads within the block comes from one snapshot."""
        outer = getattr(self._thread, "snapshot", None)
        with self.reading() as self._thread.snapshot:
            try:
                yield
            finally:
                self._thread.snapshot = outer

    def shrink(self) -> None:
        """Give the space of deleted rows back to the file system."""
        with self._writer, self._room(), self._connection() as connection:
            free: int = connection.execute("PRAGMA freelist_count").fetchone()[0]
            # In steps, since each page that moves is first written to the log, which takes room too.
            for _ in range(free // _PAGES_A_STEP + 1):
                connection.executescript(
                    f"PRAGMA incremental_vacuum({_PAGES_A_STEP}); PRAGMA wal_checkpoint(PASSIVE);"
                )

    def close(self) -> None:
        """A connection that is in use closes when its block ends."""
        with self._pool:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _room(self) -> AbstractContextManager[None]:
        # A quota does not show in the disk's free space, so a failed write counts too.
        return self._reserve.lent(always=bool(self.trouble)) if self._reserve else nullcontext()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Notes and logs when the disk begins to refuse writes, and when it stops."""
        try:
            yield
        except StorageError as error:
            primary_code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            if trouble := _TROUBLES.get(primary_code):
                if not self.trouble:
                    log.warning("cannot write to a database", extra={"cause": str(error)})
                self._trouble, self._troubled = trouble, time.monotonic()
            raise
        if self._trouble:
            log.info("can write to a database again", extra={"file": str(self.path)})
            self._trouble = ""

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._take()
            try:
                yield connection
            finally:
                connection.rollback()
                self._give_back(connection)
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise StorageError(f"{self.path}: {error}") from error

    def _take(self) -> sqlite3.Connection:
        with self._pool:
            if self._closed:
                raise StorageError(f"{self.path} has been closed")
            if self._idle:
                return self._idle.pop()
        connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        try:
            # On macOS a plain fsync lets the drive reorder writes, which a checkpoint must not.
            connection.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA checkpoint_fullfsync = ON;"
            )
            # Debian's SQLite would log zeros for all that is deleted, which a full disk has no room for.
            connection.executescript("PRAGMA secure_delete = FAST;")
        except BaseException:
            connection.close()
            raise
        return connection

    def _give_back(self, connection: sqlite3.Connection) -> None:
        with self._pool:
            if self._closed:
                connection.close()
            else:
                self._idle.append(connection)

    def _migrate(self, scripts: list[str]) -> None:
        with self._connection() as connection:
            if self._version(connection, len(scripts)) == len(scripts):
                return
            _enter_wal(connection)
        with self.transaction() as connection:
            # Asked again, since another process may have migrated while this one waited.
            for script in scripts[self._version(connection, len(scripts)) :]:
                for statement in _split(script):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(scripts)}")

    def _version(self, connection: sqlite3.Connection, newest: int) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > newest:
            raise StorageError(
                f"{self.path} was written by a newer opfarm (schema {version}; this one knows {newest}). "
                "Upgrade opfarm, or set OPFARM_HOME to another folder."
            )
        return version


def statements(file: Traversable) -> dict[str, str]:
    """The statements of a .sql file, each under the name on the `-- name: ...` line before it."""
    _, *parts = re.split(r"^-- name: (\w+)$", file.read_text("utf-8"), flags=re.MULTILINE)
    return {name: text.strip() for name, text in zip(parts[::2], parts[1::2], strict=True)}


def _scripts(folder: Traversable) -> list[str]:
    files = sorted((file for file in folder.iterdir() if file.name.endswith(".sql")), key=lambda f: f.name)
    for number, file in enumerate(files, 1):
        if not re.match(rf"0*{number}\D", file.name):
            raise ValueError(f"the migration {file.name} should have the number {number}")
    return [file.read_text("utf-8") for file in files]


def _split(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that makes a migration all or nothing."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement


def _enter_wal(connection: sqlite3.Connection) -> None:
    """Changing the journal mode fails at once on a busy file, whatever the timeout."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
