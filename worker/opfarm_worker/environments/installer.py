"""Fills a folder with an environment's packages, through uv. Only wheels are installed, so no code is run."""

import hashlib
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from opfarm_suites.errors import OpfarmError
from opfarm_worker.environments import requirements
from opfarm_worker.environments.index import Index, own_index
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.environments import Environment, Wheel

INSTALL_SECONDS = 3600
_POLL = 0.05
_NOT_FOR_THIS_MACHINE = re.compile(r"no wheels with a matching|no usable wheels|does not satisfy Python")
"""uv tells such a wheel from one that does not exist only in words."""
_DECORATION = re.compile(r"^[\s\u00d7\u2500-\u25ff]*((error|cause): )?")
_PREAMBLE = ("Using ", "No solution found")
_URL = re.compile(r"\b(?!file:)(?P<scheme>\w+://)(\S*@)?(?P<host>[^/?#\s`'\")]*)[^\s`'\")]*")


@dataclass
class Installer:
    """`report` is told what is going on, and `fetch` writes the wheel with that hash to a file."""

    environment: Environment
    fetch: Callable[[str, Path], object]
    report: Callable[[str], None]
    interrupted: Callable[[], bool]
    _deadline: float = field(default=math.inf, init=False)

    def install(self, folder: Path, scratch: Path) -> None:
        """Raises `Unfit`, or an `OpfarmError` with the installer's reason."""
        self._deadline = time.monotonic() + INSTALL_SECONDS
        environment = self.environment
        packages = self._wheels(scratch) or [f"{environment.runtime}=={environment.version}"]
        self.report(f"installing {environment.title}")
        try:
            self._uv(folder, scratch, "--no-deps", "--", *packages)
        except OpfarmError as error:
            if _NOT_FOR_THIS_MACHINE.search(str(error)):
                raise requirements.Unfit(f"no wheel fits this machine: {error}") from None
            raise
        requirements.require_this_python(folder)
        self._add_dependencies(folder, scratch)

    def _wheels(self, scratch: Path) -> list[str]:
        chosen = requirements.fitting(self.environment.wheels)
        if chosen and not any(chosen.values()):
            raise requirements.no_wheel_fits(chosen)
        return [str(self._download(wheel, scratch)) for wheel in chosen.values() if wheel]

    def _download(self, wheel: Wheel, scratch: Path) -> Path:
        self.report(f"fetching {wheel.name}")
        self.fetch(wheel.digest, path := scratch / wheel.name)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != wheel.digest:
                raise OpfarmError(f"{wheel.name} does not have the hash that was given for it")
        return path

    def _add_dependencies(self, folder: Path, scratch: Path) -> None:
        """Only what the worker lacks, so that a plugin which needs just numpy also needs no index."""
        if not (lacking := requirements.unmet(self.environment, folder)):
            return
        own = {package.name for package in requirements.packages_in(folder)}
        for each in lacking:
            if each.url:
                raise OpfarmError(f"it needs {each.name} from a URL, and a worker uses only its own index")
            if requirements.is_opfarm(each):
                raise OpfarmError(f"it needs {each}, and this worker has opfarm {version('opfarm')}")
        bounds = (*requirements.needed(self.environment, folder), *requirements.needed_by_opfarm())
        self.report(f"installing {', '.join(dict.fromkeys(each.name for each in lacking))}")
        # These files are named from `scratch`, since uv would split a path at its spaces.
        _write_lines(scratch / "constraints.txt", (f"{each.name}{each.specifier}" for each in bounds))
        _write_lines(scratch / "excludes.txt", (requirements.OPFARM, *own))
        files = ("--constraints", "constraints.txt", "--excludes", "excludes.txt")
        self._uv(folder, scratch, *files, "--", *map(str, lacking))
        if still := requirements.unmet(self.environment, folder):
            raise OpfarmError(f"its packages do not go together: one of them needs {still[0]}")

    def _uv(self, folder: Path, scratch: Path, *arguments: str) -> None:
        index, log = own_index(), scratch / "uv.log"
        command = [*install_command(folder, scratch, index), *arguments]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=scratch,
                env=os.environ | index.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Or Ctrl-C would read as a failed install.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        try:
            self._follow(process, log)
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            said = " ".join(line for line in _lines(log) if not line.startswith(_PREAMBLE))
            reason = said.replace(f"{scratch.as_uri()}/", "").replace(f"{scratch}{os.sep}", "")
            raise OpfarmError(reason or f"uv exited with status {process.returncode}")

    def _follow(self, process: subprocess.Popen[bytes], log: Path) -> None:
        while process.poll() is None:
            if self.interrupted():
                raise Interrupted
            if time.monotonic() > self._deadline:
                raise OpfarmError(f"it took longer than the limit of {INSTALL_SECONDS // 60} minutes")
            if downloads := [line for line in _lines(log) if line.startswith("Downloading ")]:
                self.report(downloads[-1].replace("Downloading", "downloading", 1))
            time.sleep(_POLL)


def install_command(folder: Path, scratch: Path, index: Index) -> list[str]:
    """The start of a uv command that installs wheels for this Python into the folder."""
    return [
        *(find_uv_bin(), "pip", "install", "--only-binary", ":all:", "--color", "never"),
        *("--python", sys.executable, "--no-python-downloads", "--target", str(folder)),
        # Its cache ends with the install, or the disk would fill outside the bound.
        *("--cache-dir", str(scratch.absolute() / "cache"), *index.flags),
    ]


def without_credentials(text: str) -> str:
    """Only a URL's scheme and host are left, since some indexes have their token in the path."""
    return _URL.sub(r"\g<scheme>\g<host>", text)


def _lines(log: Path) -> list[str]:
    """They go to the coordinator and into results, so an index's credentials are taken out."""
    text = without_credentials(log.read_text(encoding="utf-8", errors="replace"))
    return [words for line in text.splitlines() if (words := _DECORATION.sub("", line))]


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
