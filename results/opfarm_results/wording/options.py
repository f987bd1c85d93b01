"""How a reader wants a matrix laid out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    by_device: bool = False
    width: int = 100
    color: bool = False
    height: int | None = None
    """The most lines that a terminal's table may take."""
