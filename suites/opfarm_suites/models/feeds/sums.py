"""Dimensions whose names are arithmetic on others, such as `past_sequence_length + 1` or `2*s0`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_TERM = re.compile(r"(-?[0-9]{1,9})|(?:([1-9][0-9]{0,8})\*)?([A-Za-z_]\w*)")


@dataclass(frozen=True)
class Sum:
    factors: Mapping[str, int]
    """How many times each other dimension counts."""
    constant: int = 0

    @classmethod
    def spelt(cls, name: str) -> "Sum | None":
        """None for a plain name, and for arithmetic of any other kind."""
        factors: dict[str, int] = {}
        constant = 0
        for text in name.replace(" ", "").replace("-", "+-").split("+"):
            if not (term := _TERM.fullmatch(text)):
                return None
            if term[1]:
                constant += int(term[1])
            else:
                factors[term[3]] = factors.get(term[3], 0) + int(term[2] or 1)
        return cls(factors, constant) if set(name) & set("+-*") else None

    def solved(self, name: str, known: Mapping[str, int]) -> tuple[str, int] | None:
        """The one size that is missing from `name = self`, if only one is."""
        missing = [each for each in (name, *self.factors) if each not in known]
        if len(missing) != 1:
            return None
        rest = self.constant + sum(factor * known.get(each, 0) for each, factor in self.factors.items())
        (lacking,) = missing
        return lacking, rest if lacking == name else (known[name] - rest) // self.factors[lacking]
