"""Makes a home the coordinator of a backup, without reviving what has been revoked since."""

import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Roster
from opfarm_orchestrator.home import only_one
from opfarm_orchestrator.serving import backup
from opfarm_orchestrator.serving.backup import RESULTS, ROSTER, TENSORS, TLS
from opfarm_results.records.records import RunState
from opfarm_results.store import Store
from opfarm_results.store.database import StorageError, statements
from opfarm_suites.errors import BadInput
from opfarm_worker.machine.private_files import make_private_folder

_SQL = statements(files(__package__) / "restoring.sql")
_REPLACED = "replaced-"
# SQLite would apply a log that stayed behind to the database that takes the place of its own.
_PARTS = (*(name + end for name in (RESULTS, ROSTER) for end in ("", "-wal", "-shm")), TLS, TENSORS)


@dataclass(frozen=True)
class Restored:
    made: datetime
    runs: int
    workers: list[str]
    """Those that are let back in."""
    still_removed: list[str]
    """Workers of the backup that this home has removed since."""
    unknown: list[str]
    """Workers of the replaced home that the backup lacks."""
    voided: list[str]
    """The backup's tokens and logins."""
    unreadable: list[Path]
    """Rosters whose revocations could not be kept."""
    replaced: Path | None
    """The folder that now holds what the home had."""


def restore(home: Path, path: Path) -> Restored:
    """The home changes only once the whole backup has been read and opened. Nothing in it is deleted."""
    try:
        with (
            only_one(home, "serve", "Stop it before a restore."),
            tempfile.TemporaryDirectory(dir=home, prefix=".restoring-") as scratch,
        ):
            _refuse_during_a_run(home)
            manifest = backup.unpack(path, staged := Path(scratch))
            with closing(Store(staged)) as store:
                runs = len(store.runs())
            unreadable: list[Path] = []
            present = _members([home / ROSTER], unreadable)
            # A restore that was cut short may have put the roster aside already.
            former = _members(home.glob(f"{_REPLACED}*/{ROSTER}"), unreadable)
            removed = {row["id"]: row for row in (*former, *present) if row["removed"]}
            with closing(Roster(staged)) as roster:
                workers, logins = roster.members(workers=True), roster.members(workers=False)
                _revoke(roster, removed.values())
            known = {worker.id for worker in workers} | removed.keys()
            return Restored(
                made=manifest.made,
                runs=runs,
                workers=sorted(worker.name for worker in workers if worker.id not in removed),
                still_removed=sorted(worker.name for worker in workers if worker.id in removed),
                unknown=sorted(
                    row["name"] for row in present if row["role"] == Role.WORKER and row["id"] not in known
                ),
                voided=sorted(login.name for login in logins),
                unreadable=unreadable,
                replaced=_swap(home, staged),
            )
    except OSError as error:
        raise BadInput(f"cannot restore {path}: {error.strerror}.") from None


def _refuse_during_a_run(home: Path) -> None:
    if (home / RESULTS).exists():
        # A store that does not open is the usual reason for a restore.
        with suppress(StorageError), closing(Store(home)) as store:
            if running := [run.id for run in store.runs() if run.state is RunState.RUNNING]:
                raise BadInput(f"run {running[0]} is running in {home}. Wait for it, or cancel it first.")


def _members(rosters: Iterable[Path], unreadable: list[Path]) -> list[sqlite3.Row]:
    rows: list[sqlite3.Row] = []
    for path in filter(Path.exists, rosters):
        try:
            with closing(backup.existing(path)) as connection:
                connection.row_factory = sqlite3.Row
                rows += connection.execute(_SQL["members"])
        except sqlite3.Error:
            unreadable.append(path)
    return rows


def _revoke(roster: Roster, removed: Iterable[sqlite3.Row]) -> None:
    """One that the backup lacks is kept too, since a later backup may be restored next."""
    with roster.database.transaction() as c:
        c.executemany(_SQL["keep_removed"], map(dict, removed))
        for name in ("void_logins", "void_invites", "void_sessions"):
            c.execute(_SQL[name])


def _swap(home: Path, staged: Path) -> Path | None:
    aside = None
    moves = []
    if present := [name for name in _PARTS if (home / name).exists()]:
        aside = Path(tempfile.mkdtemp(dir=home, prefix=f"{_REPLACED}{datetime.now(UTC):%Y%m%d}-"))
        moves += [(home / name, aside / name) for name in present]
    moves += [(staged / name, home / name) for name in _PARTS if (staged / name).exists()]
    with ExitStack() as undo:
        for source, target in moves:
            make_private_folder(target.parent)
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
    return aside
