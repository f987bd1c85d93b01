"""Runs a worker through its upgrades. The process that a service started stays, so that it can go back."""

import logging
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from opfarm_orchestrator.access.conditions import Failure
from opfarm_orchestrator.home import only_one
from opfarm_orchestrator.joining import enrollment
from opfarm_orchestrator.joining.background import ask_to_stop, start_worker
from opfarm_orchestrator.joining.tether import tethered
from opfarm_orchestrator.joining.upkeep import STARTED_AS
from opfarm_orchestrator.joining.versions import Versions
from opfarm_worker.machine.version import measuring_version
from opfarm_worker.protocol.inventory import Inventory

log = logging.getLogger(__name__)

START_SECONDS = 300
_STOP_SECONDS = 30
_RESTART = 75
"""The exit status of a worker that asks to be started again. Every version must agree on it."""


def work(home: Path, inventory: Inventory | None = None) -> int:
    """Returns the exit status. Until its first upgrade, the worker is this very process."""
    versions, is_child = Versions(home), STARTED_AS in os.environ
    with only_one(home, "work"):
        saved = enrollment.enrolled(home)
        if not is_child and versions.state.base not in ("", measuring_version()):
            versions.forget()  # Its owner has installed another version since.
        here = is_child or not (versions.state.candidate or versions.state.current)
        if here and not enrollment.work(home, saved, inventory):
            return 0
    return _RESTART if is_child else _supervise(versions)


def _supervise(versions: Versions) -> int:
    while True:
        candidate = versions.state.candidate
        status = _run(versions, candidate or versions.state.current)
        if candidate and versions.state.candidate == candidate:
            how = f"within {START_SECONDS} s" if status is None else f"and exited with status {status}"
            reason = f"the new version did not start {how}, so it went back. Its log says why"
            log.warning("an upgrade failed", extra={"cause": reason})
            versions.change(candidate="", failure=Failure(order=candidate, reason=reason))
        elif status not in (None, _RESTART):
            return status


def _run(versions: Versions, name: str) -> int | None:
    """Runs the worker of that folder, or the installed one. None if a candidate took too long to start."""
    variables = {STARTED_AS: name or "installed"}
    if name:
        path = (str(versions.folder / name), os.environ.get("PYTHONPATH"))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    process = start_worker(os.environ | variables)
    deadline = time.monotonic() + START_SECONDS
    with tethered(process.pid, "TERM"):
        try:
            while process.poll() is None:
                if name and time.monotonic() > deadline and versions.state.current != name:
                    return None
                time.sleep(0.5)
            return process.returncode if process.returncode >= 0 else 128 - process.returncode
        finally:
            ask_to_stop(process)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()
