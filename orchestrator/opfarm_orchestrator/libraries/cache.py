"""Keeps the files of each version, so that it is fetched once. Any number of processes may share it.

The folder may be deleted at any time, since a run keeps its own copy of the files that it needs.
"""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from opfarm_orchestrator.libraries import contents, npm, versions
from opfarm_orchestrator.libraries.catalog import Library
from opfarm_orchestrator.libraries.contents import Files
from opfarm_orchestrator.protocol import build_label
from opfarm_suites.errors import BadInput
from opfarm_worker.machine.private_files import write_private

SETTING = "OPFARM_LIBRARY_CACHE"


def label_of(files: Mapping[str, bytes]) -> str:
    """The version under which a developer's own build is known."""
    return build_label(hashlib.sha256(contents.pack(files)).hexdigest())


class Cache:
    def __init__(self, home: Path) -> None:
        given = os.environ.get(SETTING)
        self._folder = Path(given).expanduser().absolute() if given else home / "libraries"

    def package(self, library: Library, package: str, version: str) -> Files | None:
        """What any variant needs of it. None if npm has no such version."""
        parts = [part for part in library.parts if part.package == package]
        # A release of opfarm that needs other files must not take the ones kept here for complete.
        choice = hashlib.sha256(repr([(part.script, part.loads) for part in parts]).encode()).hexdigest()
        name = f"{package.rpartition('/')[2]}@{version}-{choice[:8]}"
        with self._writing():
            if (files := self._read(name)) is not None:
                return files
            with FileLock(self._folder / f"{name}.lock"):
                if (files := self._read(name)) is not None:
                    return files
                with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                    try:
                        tarball = npm.pack(package, version, Path(scratch))
                    except npm.NpmFailed:
                        if version in npm.versions(package, self._folder):
                            raise
                        return None
                    files = contents.read(tarball, parts)
                self._write(name, files)
                return files

    def published(self, package: str) -> list[str]:
        """Its stable releases, ascending. npm is asked each time."""
        with self._writing():
            return sorted(filter(versions.is_stable, npm.versions(package, self._folder)), key=versions.order)

    def keep_build(self, library: Library, files: Mapping[str, bytes]) -> None:
        with self._writing():
            name = f"{library.backend}@{label_of(files)}"
            if self._read(name) is None:
                self._write(name, files)

    def build(self, library: Library, label: str) -> Files | None:
        return self._read(f"{library.backend}@{label}")

    def _read(self, name: str) -> Files | None:
        try:
            with zipfile.ZipFile(self._folder / f"{name}.zip") as archive:
                return {member: archive.read(member) for member in archive.namelist()}
        except (OSError, EOFError, zipfile.BadZipFile):
            return None

    def _write(self, name: str, files: Mapping[str, bytes]) -> None:
        write_private(self._folder / f"{name}.zip", contents.pack(files))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise BadInput(
                f"cannot keep libraries in {self._folder}: {error.strerror}. Set {SETTING} to another folder."
            ) from None
