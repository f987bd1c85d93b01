"""The ids of drawn cases, such as `max/int64/explore-1k3v09qhz2m`. A member of a sequence adds its number.

The first character of the token is the edition of the generator, and the others are the case's own seed.
"""

import re
from dataclasses import dataclass

from opfarm_suites.errors import BadInput, shown, unknown
from opfarm_suites.exploring.dice import EDITION, Dice
from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import DType

MARK = "explore-"

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_LENGTH = 10
_ID = re.compile(rf"([^/]+)/([^/]+)/{MARK}([0-9a-z])([0-9a-z]*)(?:-[1-9][0-9]*)?")
_DRAWN = re.compile(rf"[^/*?\[]+/[^/*?\[]+/{MARK}[^/*?\[]*")


@dataclass(frozen=True)
class Origin:
    """All that a unit is drawn from."""

    operator: str
    dtype: DType
    token: str

    @classmethod
    def drawn(cls, dice: Dice, operator: str, dtype: DType) -> "Origin":
        bits = dice.word()
        digits = (_DIGITS[bits >> 5 * place & 31] for place in range(_LENGTH))
        return cls(operator, dtype, _DIGITS[EDITION] + "".join(digits))

    @classmethod
    def of(cls, case_id: str) -> "Origin":
        parts = _ID.fullmatch(case_id)
        if parts and parts[3] not in _DIGITS[1 : EDITION + 1]:
            raise BadInput(
                f"{shown(case_id)} is of edition {parts[3]} of explore, and this release's newest is "
                f"{EDITION}. Check the id, or upgrade opfarm."
            )
        if not parts or len(parts[4]) != _LENGTH:
            raise BadInput(
                f"{shown(case_id)} is not a whole id of a drawn case. Those look like "
                f"'max/int64/{MARK}{EDITION}{_DIGITS[-_LENGTH:]}'."
            )
        operator, dtype = parts[1], parts[2]
        if operator not in OPERATORS:
            raise unknown("operator", operator, OPERATORS)
        if dtype not in OPERATORS[operator].dtypes:
            raise unknown(f"type of {operator}", dtype, OPERATORS[operator].dtypes)
        return cls(operator, DType(dtype), parts[3] + parts[4])

    @property
    def variant(self) -> str:
        """The last part of the id."""
        return MARK + self.token

    @property
    def id(self) -> str:
        return f"{self.operator}/{self.dtype}/{self.variant}"

    def dice(self) -> Dice:
        return Dice(self.id, edition=_DIGITS.index(self.token[0]))


def is_drawn(case_id: str) -> bool:
    """Whether this is meant as the id of one drawn case. A glob is not."""
    return _DRAWN.fullmatch(case_id) is not None
