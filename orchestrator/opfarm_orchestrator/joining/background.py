"""opfarm processes that opfarm starts: a detached local run, and the worker of `serve --work`."""

import logging
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from opfarm_orchestrator.joining.tether import tethered
from opfarm_results.records.records import RunState
from opfarm_results.store import Store
from opfarm_suites.errors import OpfarmError

log = logging.getLogger(__name__)

_COMMAND = (sys.executable, "-P", "-m", "opfarm_orchestrator")
_HANDOVER_SECONDS = 30


def resume_in_background(home: Path, run_id: str) -> None:
    """Returns once that process owns the run, so that `wait` cannot find it `interrupted`."""
    errors_file = home / "background.log"
    with errors_file.open("ab") as errors:
        process = subprocess.Popen(
            [*_COMMAND, "resume", "--local", "--", run_id],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    with closing(Store(home)) as store:
        while process.poll() is None and store.summary(run_id).state is not RunState.RUNNING:
            time.sleep(0.05)
    if process.returncode not in (None, 0, 3):
        raise OpfarmError(f"run {run_id} did not go on in the background. {errors_file} says why.")


@contextmanager
def working_beside(home: Path) -> Iterator[None]:
    """A process of its own, so that neither its load nor its death reaches the coordinator."""
    stopping = threading.Event()

    def keep_alive() -> None:
        _await_former_worker(home, stopping)
        while not stopping.is_set():
            with start_worker() as process, tethered(process.pid, "TERM"):
                while process.poll() is None and not stopping.wait(0.2):
                    pass
                ask_to_stop(process)
            if process.returncode in (0, 2):  # it was stopped, or it has said why it cannot work
                return
            log.warning("this machine's worker died; starting it again", extra={"status": process.returncode})
            stopping.wait(2)

    thread = threading.Thread(target=keep_alive, name="own-worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(30)


def _await_former_worker(home: Path, stopping: threading.Event) -> None:
    """That of a coordinator which was killed a moment ago may still be stopping."""
    for _ in range(_HANDOVER_SECONDS):
        with suppress(Timeout), FileLock(home / "work.lock", timeout=1):
            return
        if stopping.is_set():
            return


def start_worker(environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Ctrl-C does not reach it, since a SIGTERM after that would cut its orderly stop short."""
    return subprocess.Popen(
        [*_COMMAND, "work"],
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def ask_to_stop(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":  # where terminate() kills, and this needs a console
        with suppress(OSError):
            return process.send_signal(signal.CTRL_BREAK_EVENT)
    return process.terminate()
