"""Lines for a terminal, measured in cells, since a wide character takes two."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

_CONSOLE = Console()


@lru_cache(maxsize=4096)
def wrapped(text: str, width: int, first: str = "", rest: str = "") -> tuple[str, ...]:
    """The text in at least one line. `first` leads the first line, and `rest` each of the others."""
    room = max(2, width - max(cell_len(first), cell_len(rest)))
    head, *tail = (line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, room))
    return first + head, *(rest + line for line in tail)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """A line for each row. rich's own tables take 0.1 ms a cell, which is seconds for a suite or a matrix."""
    rows = list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
