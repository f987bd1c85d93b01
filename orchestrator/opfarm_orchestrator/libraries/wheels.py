"""Finds, builds and looks into a user's wheels, and lists a runtime's releases. Nothing is installed here."""

import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from uv import find_uv_bin

from opfarm_suites.cases.shelf import MAX_TENSOR_BYTES
from opfarm_suites.errors import BadInput, OpfarmError
from opfarm_worker.environments.index import own_index
from opfarm_worker.environments.installer import without_credentials
from opfarm_worker.protocol.environments import MAX_WHEELS
from opfarm_worker.registry import GROUP

MAX_WHEEL_BYTES = MAX_TENSOR_BYTES
_EPOCH = "1580601600"
"""The date of every file in a wheel that is built here, so that the same source gives the same hash."""
_LAST_LINES = 30


def is_project(path: Path) -> bool:
    return (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()


def find(path: Path) -> list[Path]:
    """Gives a wheel, or the wheels in a folder or in its `dist`."""
    if not path.exists():
        raise BadInput(f"there is no file or folder {path}.")
    found = sorted(path.glob("*.whl")) or sorted(path.glob("dist/*.whl")) if path.is_dir() else [path]
    if not found:
        raise BadInput(f"{path} holds no wheel. Build one first, as with `uv build --wheel`.")
    if len(found) > MAX_WHEELS:
        raise BadInput(f"{path} holds {len(found):,} wheels, which is past the limit of {MAX_WHEELS}.")
    seen: dict[str, str] = {}
    for wheel in found:
        version, package = version_of(wheel), parse_wheel_filename(wheel.name)[0]
        if seen.setdefault(package, version) != version:
            raise BadInput(f"{path} holds {package} {seen[package]} and {version}. Name one wheel.")
        with _opened(wheel):
            if wheel.stat().st_size > MAX_WHEEL_BYTES:
                raise BadInput(f"{wheel} is past the limit of {MAX_WHEEL_BYTES >> 30} GiB for a wheel.")
    return found


def build(project: Path, folder: Path) -> list[Path]:
    """Builds the project's wheel into the folder."""
    arguments = ("--wheel", "--out-dir", str(folder), "--", str(project.resolve()))
    done = _uv(["build"], arguments, folder)
    if done.returncode:
        said = "\n".join(without_credentials(done.stderr).strip().splitlines()[-_LAST_LINES:])
        raise BadInput(f"cannot build {project} into a wheel:\n{said}")
    return find(folder)


def version_of(wheel: Path) -> str:
    try:
        return str(parse_wheel_filename(wheel.name)[1])
    except InvalidWheelFilename:
        raise BadInput(
            f"{wheel} does not have a wheel's name, such as torch-2.14.0-cp312-cp312-linux_x86_64.whl. "
            "Keep the name that the build gave it, which says what machines it fits."
        ) from None


def provides(wheel: Path, package: str) -> bool:
    with _opened(wheel) as archive:
        starts = (f"{package}/", f"{'-'.join(wheel.name.split('-')[:2])}.data/purelib/{package}/")
        return any(name.startswith(starts) for name in archive.namelist())


def backends_in(wheel: Path) -> list[str]:
    with _opened(wheel) as archive:
        infos = (each for each in zipfile.Path(archive).iterdir() if each.name.endswith(".dist-info"))
        packages = (PathDistribution(info) for info in infos)
        return [entry.name for each in packages for entry in each.entry_points.select(group=GROUP)]


def published(package: str, oldest: str = "0") -> list[str]:
    """Gives the stable releases from `oldest` on that have a wheel for this machine, ascending.

    uv lists no versions, so it is asked for the newest below each. Only the index's list is fetched.
    """
    found: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        flags = ("--no-deps", "--only-binary", ":all:", "--prerelease", "disallow", "--cache-dir", "cache")
        while True:
            wanted = f"{package}>={Version(oldest).public}" + (f",<{found[-1]}" if found else "")
            done = _uv(
                ["pip", "compile"], (*flags, "--no-header", "--no-annotate", "-"), Path(scratch), wanted
            )
            if done.returncode == 0:
                found.append(Version(done.stdout.partition("==")[2].strip()).public)
            elif "No solution found" in done.stderr:
                return found[::-1]
            else:
                reason = " ".join(without_credentials(done.stderr).split())
                raise OpfarmError(f"cannot list the versions of {package}: {reason}")


@contextmanager
def _opened(wheel: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            yield archive
    except OSError as error:
        raise BadInput(f"cannot read {wheel}: {error.strerror or error}") from None
    except zipfile.BadZipFile:
        raise BadInput(f"{wheel} is damaged or cut short: it is not a whole zip file.") from None


def _uv(
    command: list[str], arguments: tuple[str, ...], folder: Path, text: str = ""
) -> subprocess.CompletedProcess[str]:
    index = own_index()
    common = ("--color", "never", "--python", sys.executable, "--no-python-downloads", *index.flags)
    return subprocess.run(
        [find_uv_bin(), *command, *common, *arguments],
        cwd=folder,
        env={"SOURCE_DATE_EPOCH": _EPOCH, **os.environ, **index.variables},
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
