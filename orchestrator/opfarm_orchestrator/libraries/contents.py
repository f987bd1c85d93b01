"""Picks a library's files out of a tarball or a folder, and packs them."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from opfarm_orchestrator.libraries.catalog import Part
from opfarm_suites.errors import BadInput

Files: TypeAlias = dict[str, bytes]
"""By bare name."""

MAX_BYTES = 2**28
_PLACES = ("", "dist/", "*/dist/")
"""A `dist` folder, a package, or a folder of packages, which an npm tarball is too."""


def needed(parts: Iterable[Part], files: Mapping[str, bytes]) -> Files:
    """Those of the parts' scripts that are there, and what they load."""
    taken: Files = {}
    for part in parts:
        names = [part.script] if part.script in files else []
        for name in names:
            taken[name] = files[name]
            if not name.endswith(".wasm"):
                loadable = (other for other in files if other not in names and _may_load(part, other))
                names += [other for other in loadable if other.encode() in files[name]]
    return taken


def read(path: Path, parts: Sequence[Part]) -> Files:
    try:
        found = _from_folder(path, parts) if path.is_dir() else _from_tarball(path, parts)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from None
    except (tarfile.TarError, EOFError, zlib.error):
        raise BadInput(f"{path} is neither a folder nor a whole tarball") from None
    files: Files = {}
    for part in parts:
        folders = sorted(place.parent for place in found if place.name == part.script)
        if len(folders) > 1:
            raise BadInput(f"{path} has {part.script} both in {folders[0]} and in {folders[1]}. Name one.")
        files |= needed(
            [part], {place.name: data for place, data in found.items() if place.parent in folders}
        )
    return files


def pack(files: Mapping[str, bytes]) -> bytes:
    """The same bytes on every machine: so no dates, and no compression, which varies with zlib."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 0
            archive.writestr(entry, files[name])
    return buffer.getvalue()


def _may_load(part: Part, name: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in part.loads)


def _globs(parts: Sequence[Part]) -> set[str]:
    return {place + name for place in _PLACES for part in parts for name in (part.script, *part.loads)}


def _from_folder(folder: Path, parts: Sequence[Part]) -> dict[PurePosixPath, bytes]:
    paths = {path for glob in _globs(parts) for path in folder.glob(glob) if path.is_file()}
    _check_size(folder, sum(path.stat().st_size for path in paths))
    return {PurePosixPath(path.relative_to(folder).as_posix()): path.read_bytes() for path in paths}


def _from_tarball(tarball: Path, parts: Sequence[Part]) -> dict[PurePosixPath, bytes]:
    """Nothing is written to disk, so a member's name can do no harm."""
    globs = [f"/{glob}" for glob in _globs(parts)]
    found, size = {}, 0
    with tarfile.open(tarball) as archive:
        for member in archive:
            place = PurePosixPath(member.name)
            wanted = member.isfile() and any(("/" / place).match(glob) for glob in globs)
            if wanted and (file := archive.extractfile(member)):
                _check_size(tarball, size := size + member.size)
                found[place] = file.read()
    return found


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"the library in {path} is past the limit of {MAX_BYTES // 2**20} MiB")
