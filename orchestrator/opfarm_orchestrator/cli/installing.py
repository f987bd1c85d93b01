"""Launches a run, and shows meanwhile how far workers are with what it brings."""

import time
from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.text import Text

from opfarm_orchestrator.cli import screen
from opfarm_orchestrator.farm import launching
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import Installing, Launch, RunRequest
from opfarm_results.text import duration, printable

_MOST_LINES = 12
_QUIET_SECONDS = 2.0
"""An environment that a worker already has is ready by then, and gets no line in a log."""


def launch(farm: Farm, request: RunRequest) -> Launch:
    """A terminal has a line for each install, and a log gets those lines now and then."""
    console = Console(stderr=True)
    live = Live(console=console, transient=True)
    started = time.monotonic()
    due = started + _QUIET_SECONDS

    def show(pending: Sequence[Installing]) -> None:
        nonlocal due
        now = time.monotonic()
        lines = [printable(f"{each.worker} prepares {each.title}: {each.detail}") for each in pending]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [f"and {len(lines) - _MOST_LINES + 1:,} more"]
        if console.is_terminal:
            live.update(Text("\n".join(f"{line} ({duration(now - started)})" for line in lines)))
            live.start()
        elif lines and now > due:
            screen.progress("\n".join(lines))
            due = now + screen.pause()

    try:
        return launching.launch(farm, request, show)
    finally:
        live.stop()
