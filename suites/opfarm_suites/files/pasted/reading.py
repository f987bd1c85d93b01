"""The one way in for pasted values: from a word of the command line, a text file or standard input."""

import math
import re
import sys
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.files import literals
from opfarm_suites.files.decoding import as_text, read_text
from opfarm_suites.files.forms import at
from opfarm_suites.files.pasted import lists, prints, remarks, tables
from opfarm_suites.pairs import Pair
from opfarm_suites.tensor import Shape

_CSV_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (".json", ".txt", *_CSV_SUFFIXES)
_SHAPE = re.compile(r"[1-9]\d*(?:[x\u00d7][1-9]\d*)+")
_BLANK = re.compile(r"(?!\"\"$)[\s,;|\"]*|[\s|:]*---[-\s|:]*")
"""An empty row, or the rule under the header of a table in Markdown. A lone `""` is a missing value."""
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_MOST_TOLD = 4
_CHARACTERS = str.maketrans(
    dict.fromkeys("\u2212\u2013\u2011", "-") | dict.fromkeys("\ufeff\u200b\u200e\u200f") | {"\u221e": "inf"}
)


def spelt_shape(text: str) -> Shape | None:
    """The shape in a word such as `2x3`. None if it holds none."""
    return tuple(map(int, re.split("[x\u00d7]", text))) if _SHAPE.fullmatch(text) else None


@dataclass(frozen=True)
class Pasted:
    values: JsonValue
    """A number or nested lists, for `literals.array`. Bits are still text, since they need a type."""
    dtype: str | None
    """The type that the text states, whether or not opfarm has it."""
    nested: bool
    """Whether the text states the shape, as brackets do."""
    notes: tuple[str, ...]
    pair: Pair | None
    """It is set where a word of the command line may also be one number with a decimal comma."""


@dataclass(frozen=True)
class Paste:
    text: str
    origin: str | None = None
    """The file or stream that it came from. A word of the command line has none."""

    @staticmethod
    def is_elsewhere(word: str) -> bool:
        return word == "-" or word.lower().endswith(_SUFFIXES)

    @classmethod
    def of(cls, word: str) -> "Paste":
        """Takes the values themselves, the name of a text file, or `-` for standard input."""
        if word == "-":
            return cls(as_text(sys.stdin.buffer.read(), "standard input"), "standard input")
        return cls(read_text(Path(word).expanduser()), word) if cls.is_elsewhere(word) else cls(word)

    def read(self) -> Pasted:
        with at(self.origin or f"cannot read {shown(self.text)}"):
            text = _COLOUR.sub("", self.text).translate(_CHARACTERS)
            headings, lines = _parts(text)
            body = "\n".join(line.text for line in lines)
            remarks.refuse_gap(body)
            is_nested = prints.has_brackets(body)
            values, columns = (prints.nested(body), []) if is_nested else self._unbracketed(lines, headings)
            if (shape := remarks.stated_shape(text)) is not None:
                values, is_nested = _in_shape(values, shape), True
            dtype = remarks.stated_type(text, "\n".join(headings))
        skipped = [f"the heading {shown(heading.strip())}" for heading in headings]
        skipped += [f"the column {shown(name)}" if name else "the numbers of the rows" for name in columns]
        if len(skipped) > _MOST_TOLD:
            skipped[_MOST_TOLD - 1 :] = [f"{len(skipped) - _MOST_TOLD + 1:,} more"]
        notes = (f"Skipped {' and '.join(skipped)} in {self.origin or 'the values'}.",) if skipped else ()
        return Pasted(values, dtype, is_nested, notes, None if self.origin else Pair.spelt(text))

    def _unbracketed(self, lines: list[tables.Line], headings: list[str]) -> tables.Table:
        first = lines[0].text
        # Typed, `2,3` is two values, and `1,2;3,4` may be two rows. In a file each may hold decimal commas.
        if self.origin is None and len(lines) == 1 and ("," in first or not re.search("[;|]", first)):
            values = lists.values_in(first, bracketed=False)
            is_lone = len(values) == 1 and not first.rstrip().endswith(",")
            return tables.Table(values[0] if is_lone else values, [])
        is_csv = (self.origin or "").lower().endswith(_CSV_SUFFIXES)
        return tables.table(lines, headings[-1] if headings else "", is_csv=is_csv)


def _parts(text: str) -> tuple[list[str], list[tables.Line]]:
    """The headings, and the lines of values below them."""
    numbered = enumerate(remarks.without_remarks(text).splitlines(), 1)
    lines = [tables.Line(number, line) for number, line in numbered if not _BLANK.fullmatch(line)]
    if not lines:
        raise BadInput("holds no values.")
    headings = list(takewhile(remarks.is_heading, (line.text for line in lines[:-1])))
    return headings, lines[len(headings) :]


def _in_shape(values: JsonValue, shape: Shape) -> JsonValue:
    own, flat = literals.flatten(values)
    if len(flat) != math.prod(shape) or (len(own) > 1 and own != shape):
        raise BadInput(f"it says that its shape is {list(shape)}, and shows {list(own)}.")
    shaped: JsonValue = np.array(flat, object).reshape(shape).tolist()
    return shaped
