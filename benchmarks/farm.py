"""A real farm for a benchmark: `opfarm serve` with its own Redis, and worker processes, in scratch homes."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.commands import OPFARM, environment
from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.records import InviteRequest, SavedLogin
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.protocol import RunRequest, WorkerState
from opfarm_results.records.records import RunState

CAN_PIN = hasattr(psutil.Process, "cpu_affinity")
"""macOS cannot."""
_START_SECONDS = 180
_STOP_SECONDS = 20


@dataclass(frozen=True)
class Service:
    """A command that keeps running: the coordinator or a worker."""

    home: Path
    process: psutil.Popen
    log: Path

    def family(self) -> list[psutil.Process]:
        """The process itself, and then its broker or its backends' children."""
        return [self.process, *self.process.children(recursive=True)]

    def await_(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.home.name} did not start:\n{self.log.read_text('utf-8')}")
            time.sleep(0.1)

    def stop(self) -> None:
        if self.process.poll() is not None:
            return
        family = self.family()
        self.process.terminate()
        with suppress(psutil.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()


class ServedFarm:
    """`api` is the operator's view, over HTTPS, and `login` its credential."""

    def __init__(self, folder: Path, stack: ExitStack, arguments: Sequence[str]) -> None:
        self.folder = folder
        self._stack = stack
        port, broker_port = _free_ports()
        addresses = ("--listen", f"127.0.0.1:{port}", "--broker-port", str(broker_port))
        self.coordinator = self._start("coordinator", ("serve", *addresses, *arguments))
        self.coordinator.await_(lambda: b"Add a machine" in self.coordinator.log.read_bytes())
        saved = logins.load(self.coordinator.home / logins.LOGIN_FILE, SavedLogin)
        assert saved, "`opfarm serve` logs its own home in"
        self.login = saved.login
        self.api = stack.enter_context(closing(RemoteFarm(self.login)))

    def invite(self, uses: int = 1) -> str:
        return self.api.invite(InviteRequest(uses=uses)).code

    def join(self, name: str, *arguments: str, cores: Sequence[int] | None = None) -> Service:
        """Returns once the worker is idle. Its children inherit `cores`, which needs `CAN_PIN`."""
        worker = self._start(name, ("join", self.invite(), "--name", name, *arguments))
        if cores is not None:
            worker.process.cpu_affinity(list(cores))
        worker.await_(lambda: any((w.name, w.state) == (name, WorkerState.IDLE) for w in self.api.workers()))
        return worker

    def opfarm(self, *arguments: str) -> str:
        """Runs the command as the operator, and returns its standard output."""
        settings = _environment(self.coordinator.home)
        done = subprocess.run([*OPFARM, *arguments], env=settings, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise RuntimeError(f"opfarm {arguments[0]} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def complete(self, request: RunRequest, poll: float = 0.05) -> tuple[str, float]:
        """A new run's id, and the seconds from asking for it until it was seen to be complete."""
        started = time.perf_counter()
        run_id = self.api.launch(request).run
        while (state := self.api.progress(run_id).state) is RunState.RUNNING:
            time.sleep(poll)
        if state is not RunState.COMPLETE:
            raise RuntimeError(f"run {run_id} ended as {state}")
        return run_id, time.perf_counter() - started

    def _start(self, name: str, arguments: Sequence[str]) -> Service:
        home, log = self.folder / name, self.folder / f"{name}.log"
        with log.open("wb") as output:
            process = psutil.Popen(
                [*OPFARM, *arguments],
                env=_environment(home),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        service = Service(home, process, log)
        self._stack.callback(service.stop)
        return service


@contextmanager
def served_farm(*arguments: str) -> Iterator[ServedFarm]:
    """`arguments` go to `opfarm serve`. Leaving ends every process, and deletes the homes."""
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="opfarm-bench-", ignore_cleanup_errors=True)
        yield ServedFarm(Path(stack.enter_context(scratch)), stack, arguments)


def two_cores() -> list[int]:
    if not CAN_PIN or len(cores := psutil.Process().cpu_affinity()[:2]) < 2:
        raise SystemExit("This benchmark needs two cores, and a system that can pin a process to one.")
    return cores


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _environment(home: Path) -> dict[str, str]:
    return environment(OPFARM_HOME=str(home), OPFARM_BROWSER="none")
