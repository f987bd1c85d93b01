"""A coordinator's home as one zip: its two databases, its certificate authority and its tensors."""

import os
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record
from opfarm_worker.machine.private_files import make_private_folder

RESULTS, ROSTER, TLS, TENSORS = "results.sqlite", "farm/roster.sqlite", "farm/tls", "tensors"
FORMAT = 1
_MANIFEST = "opfarm-backup.json"
_FILES = re.compile(rf"{TLS}/(authority\.pem|server\.pem|server\.key)|{TENSORS}/[0-9a-f]{{64}}")


class Manifest(Record):
    format: int = FORMAT
    made: datetime


def write(home: Path, path: Path) -> None:
    """Nothing waits for it. The file appears whole or not at all, and only its owner may read it."""
    if not (home / ROSTER).exists():
        raise BadInput(
            f"no farm has been served from {home}. Run this on the coordinator, with its OPFARM_HOME."
        )
    try:
        if path.exists() and not _is_backup(path):
            raise BadInput(f"{path} exists and is not a backup. Choose another name.")
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".opfarm-") as scratch:
            (draft := Path(scratch, "backup.zip")).touch(mode=0o600)
            with draft.open("r+b") as file:
                with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                    _fill(archive, home, Path(scratch))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot back up to {path}: {error.strerror}.") from None


def unpack(path: Path, folder: Path) -> Manifest:
    """Each file is checked against its checksum, and only a backup's own names are taken."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(_MANIFEST), extra="ignore")
            if manifest.format > FORMAT:
                raise BadInput(f"{path} was written by a newer opfarm. Upgrade opfarm.")
            for name in (RESULTS, ROSTER, *filter(_FILES.fullmatch, archive.namelist())):
                make_private_folder((target := folder / name).parent)
                target.touch(mode=0o600)
                with archive.open(name) as source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
                    file.flush()
                    os.fsync(file.fileno())
    except (KeyError, ValidationError):
        raise BadInput(f"{path} is not from `opfarm backup`. A bundle goes to `opfarm import`.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadInput(f"{path} is damaged, or is not from `opfarm backup`: {error}.") from None
    return manifest


def _fill(archive: zipfile.ZipFile, home: Path, scratch: Path) -> None:
    """The runs come first, so that the rest holds every worker and tensor that they name."""
    archive.writestr(_MANIFEST, Manifest(made=datetime.now(UTC)).model_dump_json())
    for name in (RESULTS, ROSTER):
        _snapshot(home / name, copy := scratch / Path(name).name)
        archive.write(copy, name, zipfile.ZIP_DEFLATED, compresslevel=1)
        copy.unlink()
    for file in (*(home / TLS).glob("*"), *(home / TENSORS).glob("*")):
        if _FILES.fullmatch(name := file.relative_to(home).as_posix()):
            with suppress(FileNotFoundError):  # Its run was pruned a moment ago.
                archive.write(file, name)


def _snapshot(database: Path, copy: Path) -> None:
    """It does not go through `Database`, which would migrate what is backed up before an upgrade."""
    try:
        with closing(existing(database)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            verdict = target.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        raise BadInput(f"cannot copy {database}: {error}.") from None
    if verdict != "ok":
        raise BadInput(f"{database} is damaged, so no backup was written: {verdict}")


def existing(database: Path) -> sqlite3.Connection:
    """Opens a database as it is, and never makes one."""
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=rw", uri=True)


def _is_backup(path: Path) -> bool:
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()
    return False
