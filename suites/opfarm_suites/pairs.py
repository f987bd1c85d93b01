"""A word such as `1,5`, which is two values, or one with a decimal comma."""

import re
from dataclasses import dataclass
from typing import Self

from opfarm_suites.errors import BadInput, shown

_PAIR = re.compile(r"([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)")


@dataclass(frozen=True)
class Pair:
    """It is read as two values. Whoever knows what they are for says whether one float would do as well."""

    first: str
    second: str

    @classmethod
    def spelt(cls, word: str) -> Self | None:
        match = _PAIR.fullmatch(word.strip())
        return cls(match[1], match[2]) if match else None

    def as_two_floats(self, *, one_is_as_likely: bool) -> str:
        """Gives a note on the reading. After a zero, as in `0,5`, one float is always as likely."""
        two, one = f"{self.first},{self.second}", f"{self.first}.{self.second}"
        if one_is_as_likely or not self.first.strip("+-0"):
            raise BadInput(
                f"{shown(two)} is ambiguous: it may be one number or two. "
                f"Write {one} for one, and [{two}] for two."
            )
        return f"Read {two} as two values. For one, write {one}."
