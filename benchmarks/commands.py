"""Runs a command to its end, and tells what it took. This imports little, so that its caller stays small."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

OPFARM = (sys.executable, "-P", "-m", "opfarm_orchestrator")


@dataclass(frozen=True)
class Timed:
    """The CPU time and the memory take in every process that the command has waited for."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    """The greatest peak of resident memory."""
    output: bytes


def environment(**settings: str) -> dict[str, str]:
    """Without the user's own settings, such as a token for a real farm."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OPFARM_")} | settings


def timed(command: Sequence[object], **settings: str) -> Timed:
    """The command must exit with 0. `settings` are variables of its environment."""
    words = list(map(str, command))
    started = time.perf_counter()
    with subprocess.Popen(
        words, env=environment(**settings), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise RuntimeError(f"{words} failed:\n{output[-2000:].decode(errors='replace')}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timed(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, output)
