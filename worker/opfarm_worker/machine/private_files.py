"""Writing a file that only its owner may read."""

import os
import sys
import tempfile
import time
from pathlib import Path

_BUSY_SECONDS = 5.0 if sys.platform == "win32" else 0.0


def write_private(path: Path, data: bytes) -> None:
    """Replace the file at once: after a crash or a full disk it holds either the old data or the new.

    On Windows, modes mean little, and the file has the access list of its folder.
    """
    make_private_folder(path.parent)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        _replace(Path(temporary), path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
    _sync_folder(path.parent)


def make_private_folder(folder: Path) -> None:
    """Create what is missing of the path, owner-only. Folders that exist keep their modes."""
    for part in reversed([folder, *folder.parents]):
        if not part.is_dir():
            part.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(part.parent)


def _replace(source: Path, path: Path) -> None:
    """Windows refuses for as long as a reader or a virus scanner has either file open."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            source.replace(path)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
