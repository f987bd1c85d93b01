"""The valkey-server or redis-server process."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from opfarm_orchestrator.joining.tether import tethered
from opfarm_orchestrator.serving.broker.users import OLDEST_VERSION
from opfarm_suites.errors import BadInput
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.machine.reading import output

_HOW_TO_GET = {
    "linux": "Install one: `sudo apt-get install redis-server` or `sudo dnf install valkey`",
    "darwin": "Install one: `brew install valkey`",
    "win32": "Neither runs on Windows itself: run the coordinator in WSL or in Docker",
}


class Server:
    """One process at a time, which works in this folder and is noted in a pid file there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pid_file = folder / "server.pid"
        self._log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._tether = ExitStack()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, program: str, configuration: Path) -> None:
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [program, configuration],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C is for the coordinator, which stops things in order.
            )
        self._tether.enter_context(tethered(self._process.pid, "KILL"))
        with suppress(psutil.Error):
            pid = self._process.pid
            write_private(self._pid_file, f"{pid} {psutil.Process(pid).create_time()}\n".encode())

    def stop(self) -> None:
        self._tether.close()
        if self._process:
            self._process.kill()  # It has nothing to save.
            self._process.wait()
            self._process = None
            self._pid_file.unlink(missing_ok=True)

    def end_orphan(self) -> None:
        """End a server that outlived its coordinator. Its pid may since have gone to another process."""
        with suppress(OSError, ValueError, psutil.Error):
            pid, started = self._pid_file.read_text(encoding="ascii").split()
            process = psutil.Process(int(pid))
            # Linux derives a start time from its boot time, which it rounds to a second and may adjust.
            if abs(process.create_time() - float(started)) <= 1 and self._folder.samefile(process.cwd()):
                process.kill()
                _wait_until_gone(process)

    def last_output(self) -> str:
        return "\n".join(self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-6:])


def find_program() -> str:
    too_old = ""
    for program in filter(None, map(shutil.which, ("valkey-server", "redis-server"))):
        version = re.search(r"v=((\d+)[\d.]*)", output(program, "--version"))
        if version and int(version[2]) >= OLDEST_VERSION:
            return str(Path(program).absolute())
        too_old = f"{program} is version {version[1] if version else 'unknown'}"
    raise BadInput(
        f"a farm needs valkey-server or redis-server, {OLDEST_VERSION} or later, and "
        f"{too_old or 'neither is on PATH'}. {_HOW_TO_GET.get(sys.platform, 'Install one')}, "
        "or name a running server with --broker URL."
    )


def _wait_until_gone(process: psutil.Process) -> None:
    # In a container nothing may reap an orphan, so process.wait() would not return. A zombie keeps its
    # port until its last thread has ended.
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline and (
        process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    ):
        time.sleep(0.01)
