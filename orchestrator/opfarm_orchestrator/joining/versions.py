"""The versions of opfarm that upgrades have brought. Each is a folder in front of the installed packages.

What is installed never changes, so going back cannot fail, even after a power cut.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from pydantic import ValidationError

from opfarm_orchestrator.access.conditions import MAX_TEXT, Failure, Lasting, UpgradeOrder
from opfarm_suites.errors import OpfarmError
from opfarm_worker.environments import requirements
from opfarm_worker.environments.index import own_index
from opfarm_worker.environments.installer import install_command, without_credentials
from opfarm_worker.machine.private_files import make_private_folder, write_private

INSTALL_SECONDS = 1800


class State(Lasting):
    """Each folder goes by the id of the order that brought it."""

    base: str = ""
    """The installed version that they stand in front of."""
    current: str = ""
    candidate: str = ""
    """One that has yet to start."""
    failure: Failure | None = None


class Versions:
    def __init__(self, home: Path) -> None:
        self.folder = home.absolute() / "versions"
        self._file = self.folder / "state.json"

    @property
    def state(self) -> State:
        try:
            return State.model_validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return State()

    def change(self, **changes: object) -> None:
        """It also deletes the folders that are no longer named."""
        state = self.state.model_copy(update=changes)
        write_private(self._file, state.model_dump_json().encode())
        for path in self.folder.iterdir():
            if path.is_dir() and path.name not in (state.current, state.candidate):
                shutil.rmtree(path, ignore_errors=True)

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def install(self, order: UpgradeOrder, content: Iterable[bytes]) -> None:
        """Fills the order's folder with the wheel, and with what that needs beyond the installed packages."""
        make_private_folder(self.folder)
        shutil.rmtree(folder := self.folder / order.id, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            (wheel := Path(scratch, order.wheel)).write_bytes(data := b"".join(content))
            if hashlib.sha256(data).hexdigest() != order.digest:
                raise OpfarmError(f"{order.wheel} arrived damaged")
            _uv(folder, scratch, "--no-deps", "--", str(wheel))
            requirements.require_this_python(folder)
            lines = [line for package in requirements.packages_in(folder) for line in package.requires or ()]
            needed = requirements.applying(lines)
            if lacking := [str(each) for each in needed if not self._is_installed(each)]:
                bounds = "".join(f"{each.name}{each.specifier}\n" for each in needed)
                Path(scratch, "constraints.txt").write_text(bounds, encoding="utf-8")
                _uv(folder, scratch, "--constraints", "constraints.txt", "--", *lacking)

    def _is_installed(self, requirement: Requirement) -> bool:
        """An earlier upgrade's folder does not count, since it will be gone."""
        path = [each for each in sys.path if Path(each).parent != self.folder]
        found = next(iter(distributions(name=requirement.name, path=path)), None)
        if found is None or requirement.extras:
            return False
        return requirement.specifier.contains(found.version, prereleases=True)


def _uv(folder: Path, scratch: str, *arguments: str) -> None:
    index = own_index()
    command = [*install_command(folder, Path(scratch), index), "--quiet", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=scratch,
            env=os.environ | index.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=INSTALL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OpfarmError(f"it took longer than {INSTALL_SECONDS // 60} minutes") from None
    if done.returncode:
        said = without_credentials(done.stderr.decode(errors="replace"))
        raise OpfarmError(" ".join(said.split())[:MAX_TEXT] or f"uv exited with status {done.returncode}")
