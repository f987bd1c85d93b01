"""Ending what a process has started, in whatever process group that now is."""

from contextlib import suppress

import psutil


def kill_descendants(pid: int) -> None:
    """The process must still be alive, since nothing else links them to it."""
    with suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
