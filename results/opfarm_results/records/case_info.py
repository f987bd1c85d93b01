"""A run's cases without their graphs and inputs, which judging and reporting do not need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, overload

import numpy as np

from opfarm_suites.cases.case import Case, Piece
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
        )


Kind: TypeAlias = tuple[str, str, DType, bool]
"""All that a profile can tell cases apart by: operator, row, type, and whether it has a tolerance."""


class CaseTable(Sequence[CaseInfo]):
    """A run's cases, grouped once so that judging each further target costs nothing per case."""

    def __init__(self, cases: Iterable[CaseInfo]) -> None:
        self._cases = tuple(cases)
        codes: dict[Kind, int] = {}
        self.kind: Array = np.array(
            [
                codes.setdefault((c.operator, c.row, c.dtype, c.has_tolerance), len(codes))
                for c in self._cases
            ],
            np.intp,
        )
        """For each case, its position in `kinds`."""
        self.kinds = tuple(codes)

    def __len__(self) -> int:
        return len(self._cases)

    @overload
    def __getitem__(self, index: int) -> CaseInfo: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[CaseInfo]: ...
    def __getitem__(self, index: int | slice) -> CaseInfo | Sequence[CaseInfo]:
        return self._cases[index]
