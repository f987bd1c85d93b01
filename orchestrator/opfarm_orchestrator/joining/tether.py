"""Ends a process that this one has started, even if this one is killed and cannot see to it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

_GUARD = 'read -r nothing; kill -s "$1" "$2" 2>/dev/null'
"""Only this process holds the other end of the shell's input, so its death ends the reading."""


@contextmanager
def tethered(pid: int, signal: Literal["TERM", "KILL"]) -> Iterator[None]:
    """That process gets the signal if this one dies within the block. On Windows it is killed."""
    if sys.platform == "win32":
        from opfarm_worker.process.windows_job import held

        with held(pid):
            yield
    else:
        command = ("/bin/sh", "-c", _GUARD, "opfarm-tether", signal, str(pid))
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
            try:
                yield
            finally:
                guard.kill()
