"""Text for a terminal that folds to a height. Its lists give way, and say how much they leave out."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from rich.cells import cell_len

from opfarm_results.text import plural

T = TypeVar("T")
_COLOR = re.compile(r"\x1b\[[\d;]*m")


def height_of(lines: Iterable[str], width: int) -> int:
    """Counts lines as a terminal shows them, where one that is too long takes several."""
    return sum(math.ceil(cell_len(_COLOR.sub("", line)) / width) or 1 for line in lines)


@dataclass(frozen=True)
class _Part:
    lines: Callable[[int], Sequence[str]]
    """Gives the part with so many of its items."""
    count: int
    usual: int
    """How many items it shows where there is room, unless all are asked for."""


class Page:
    """An item is put into words only when it may be shown, so a list can be of any length."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def say(self, *lines: str) -> None:
        """Adds lines that are not folded."""
        self.add(lambda _: lines, 0)

    def tell(
        self,
        items: Sequence[T],
        words: Callable[[T], Iterable[str]],
        rest: Callable[[Sequence[T]], Iterable[str]],
        usual: int | None = None,
    ) -> None:
        """Adds a list, whose first items are kept. `rest` gives the lines that stand for the others."""
        worded = cache(lambda index: list(words(items[index])))

        def lines(shown: int) -> list[str]:
            kept = [line for index in range(shown) for line in worded(index)]
            return [*kept, *rest(items[shown:])] if shown < len(items) else kept

        self.add(lines, len(items), usual)

    def add(self, lines: Callable[[int], Sequence[str]], count: int, usual: int | None = None) -> None:
        """Adds a part that lays itself out for any number of its items, as a table does."""
        self._parts.append(_Part(cache(lines), count, min(count, usual or count)))

    def whole(self) -> list[str]:
        return self._lines([part.count for part in self._parts])

    def usual(self) -> list[str]:
        return self._lines([part.usual for part in self._parts])

    def folded(self, height: int, width: int, hint: Sequence[str] = ()) -> list[str]:
        """At most `height` lines. If anything is left out, they end in `hint`, which says where it is."""
        shown = self._share(height, width)
        lines = self._lines(shown)
        if shown == [part.count for part in self._parts] and height_of(lines, width) <= height:
            return lines
        room = height - height_of(hint, width)
        if room < 1:
            room, hint = height, ()
        return [*_cut(self._lines(self._share(room, width)), room, width), *hint]

    def _lines(self, shown: Sequence[int]) -> list[str]:
        return [line for part, count in zip(self._parts, shown, strict=True) for line in part.lines(count)]

    def _share(self, room: int, width: int) -> list[int]:
        """How many items each part shows. The part that has grown the least gets the next one."""
        shown = [0] * len(self._parts)
        heights = [height_of(part.lines(0), width) for part in self._parts]
        least = list(heights)
        growing = [index for index, part in enumerate(self._parts) if part.usual]
        while growing:
            index = min(growing, key=lambda each: heights[each] - least[each])
            part = self._parts[index]
            grown = height_of(part.lines(shown[index] + 1), width)
            fits = grown <= heights[index] or sum(heights) - heights[index] + grown <= room
            if fits:
                shown[index], heights[index] = shown[index] + 1, grown
            if not fits or shown[index] == part.usual:
                growing.remove(index)
        return shown


def _cut(lines: list[str], room: int, width: int) -> list[str]:
    """The last resort, where even the lines that are not folded are too many."""
    if height_of(lines, width) <= room:
        return lines
    kept = lines[: room - 1]
    while height_of(kept, width) >= room:
        kept.pop()
    return [*kept, f"... and {plural(len(lines) - len(kept), 'more line')}"]
