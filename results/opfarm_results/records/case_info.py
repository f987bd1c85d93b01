"""A run's cases without their graphs and inputs, which judging and reporting do not need."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from opfarm_suites.cases.case import Case, Piece
from opfarm_suites.cases.model import Place
from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.tensor import Array, DType


@dataclass(frozen=True, slots=True)
class CaseInfo:
    """What judging and reporting need of a `Case`, under the same names."""

    id: str
    digest: str
    operator: str
    row: str
    dtype: DType
    ordinary: bool
    sequence: str | None
    sweep: str | None
    size: int
    has_tolerance: bool
    piece: Piece | None = None
    place: Place | None = None

    @classmethod
    def of(cls, case: Case) -> "CaseInfo":
        return cls(
            id=case.id,
            digest=case.digest,
            operator=case.operator,
            row=case.row,
            dtype=case.dtype,
            ordinary=case.ordinary,
            sequence=case.sequence,
            sweep=case.sweep,
            size=case.size,
            has_tolerance=case.tolerance is not None,
            piece=case.piece,
            place=case.place,
        )

    @property
    def is_extension(self) -> bool:
        """Whether it tests an operator or a type that WebNN lacks."""
        return is_extension(self.operator, self.dtype)


@cache
def is_extension(operator: str, dtype: DType) -> bool:
    """The 4-bit integers count as WebNN's, since WPT tests them."""
    # Imported late, since a command that shows no result has no need of the operators.
    from opfarm_suites.operators import EXTENSIONS

    return operator in EXTENSIONS or dtype in (DType.BFLOAT16, *FLOATS_8)


Kind: TypeAlias = tuple[str, str, DType, bool]
"""All that a profile can tell cases apart by: operator, row, type, and whether it has a tolerance."""


class CaseTable(tuple[CaseInfo, ...]):
    """A run's cases, grouped once so that judging each further target costs nothing per case."""

    def __init__(self, cases: Iterable[CaseInfo]) -> None:
        codes: dict[Kind, int] = {}
        kinds = ((case.operator, case.row, case.dtype, case.has_tolerance) for case in self)
        self.kind: Array = np.array([codes.setdefault(kind, len(codes)) for kind in kinds], np.intp)
        """For each case, its position in `kinds`."""
        self.kinds = tuple(codes)
