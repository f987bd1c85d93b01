"""Keeps all that a command prints, on both streams, within one screen of `HEIGHT` lines.

Whatever could be of any length has a quota: the notes of a launch, a log's lines of progress, a gate's
verdict, and the closing notes. The matrix is folded into what they leave.
"""

import logging
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from opfarm_orchestrator.logs import NOTES
from opfarm_results.text import plural, printable, shorten

HEIGHT = 70
_NOTES = 12
_PROGRESS = 10
_PAUSE = 10.0
_SLOWING = 3
"""Each pause between a log's lines of progress is this much longer, so that they last through a night."""


@dataclass
class _Tally:
    bounded: bool = False
    used: int = 0
    progress: int = 0
    """How many of the used lines told of progress."""
    held: list[str] | None = None


_tally = _Tally()


@contextmanager
def bounded(wanted: bool) -> Iterator[None]:
    def counted(record: logging.LogRecord) -> bool:
        _tally.used += height_of(record.getMessage().splitlines())
        return True

    _tally.bounded, _tally.used, _tally.progress = wanted, 0, 0
    logging.getLogger(NOTES).addFilter(counted)
    try:
        yield
    finally:
        logging.getLogger(NOTES).removeFilter(counted)
        _tally.bounded = False


def left() -> int | None:
    """How many lines may still be printed, or None where there is no bound."""
    return HEIGHT - _tally.used if _tally.bounded else None


def width() -> int:
    """That of the terminal which shows either stream. A log counts as 100 wide."""
    on_terminal = sys.stdout.isatty() or sys.stderr.isatty()
    return max(shutil.get_terminal_size().columns, 40) if on_terminal else 100


def height_of(lines: Sequence[str]) -> int:
    from opfarm_results.wording import folding

    return folding.height_of(lines, width())


def show(lines: Sequence[str]) -> None:
    """Prints data, which the caller has folded into the room that is left."""
    _tally.used += height_of(lines)
    for line in lines:
        print(line)


def note(text: str) -> None:
    text = printable(text, lines=True)
    if _tally.held is not None:
        _tally.held.append(text)
        return
    if _tally.bounded:
        _tally.used += height_of(text.split("\n"))
    print(text, file=sys.stderr, flush=True)


@contextmanager
def few_notes(room: int = _NOTES) -> Iterator[None]:
    """Holds the block's notes back, and then prints as many as fit."""
    if not _tally.bounded:
        yield
        return
    from opfarm_results.wording.folding import Page

    held: list[str] = []
    _tally.held = held
    try:
        yield
    finally:
        _tally.held, page = None, Page()
        longest = max(room - 2, 1) * width() // 2  # One long note must not keep out all the others.
        page.tell(
            held,
            lambda text: shorten(text, longest).split("\n"),
            lambda rest: [f"--all prints {plural(len(rest), 'more note')}."],
        )
        for line in page.folded(room, width()):
            note(line)


def pause() -> float:
    """The seconds that a log waits for its next line of progress."""
    return _PAUSE * (_SLOWING ** min(_tally.progress, 6) if _tally.bounded else 1)


def progress(text: str) -> None:
    """Notes what will soon be out of date, and so can be left out once there has been enough of it."""
    if not _tally.bounded:
        note(text)
    elif _tally.progress < _PROGRESS:
        before = _tally.used
        note(shorten(printable("; ".join(text.splitlines())), 2 * width()))
        _tally.progress += _tally.used - before
        if _tally.progress >= _PROGRESS:
            note("--all prints further progress.")
