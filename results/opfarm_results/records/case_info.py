"""A run's cases without their graphs and inputs, which judging and reporting do not need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from opfarm_suites.cases.case import Case, Piece
from opfarm_suites.cases.model import Place
from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.tensor import Array, DType

Kind: TypeAlias = tuple[str, str, DType, bool]
"""All that a profile can tell cases apart by: operator, row, type, and whether it has a tolerance."""


@dataclass(frozen=True, slots=True)
class CaseInfo:
    """What judging and reporting need of a `Case`, under the same names."""

    id: str
    digest: str
    operator: str
    row: str
    """It ends as in `cast with bfloat16` where nothing else would show that WebNN lacks part of the case."""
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
            row=_row_of(case),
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
    def kind(self) -> Kind:
        return self.operator, self.row, self.dtype, self.has_tolerance

    @property
    def is_extension(self) -> bool:
        """Whether it tests an operator or a type that WebNN lacks."""
        return is_extension(self.operator, self.row, self.dtype)


@cache
def _not_webnn() -> frozenset[str]:
    """The names of operators and types. The 4-bit integers count as WebNN's, since WPT tests them."""
    # Imported late, since a command that shows no result has no need of the operators.
    from opfarm_suites.operators import EXTENSIONS

    return EXTENSIONS | {DType.BFLOAT16, *FLOATS_8}


@cache
def is_extension(operator: str, row: str, dtype: DType) -> bool:
    """A row of one word is a user's own name, or the operator's. A longer one is as in `matmul+silu`."""
    parts = re.split(r"\+| with ", row)
    return not _not_webnn().isdisjoint((operator, dtype, *(parts if len(parts) > 1 else ())))


def _row_of(case: Case) -> str:
    """A cell holds either WebNN's cases or others, so that WebNN's tables and score hold nothing else."""
    if case.model or is_extension(case.operator, case.row, case.dtype):
        return case.row
    used = (
        *(step.operator for step in case.steps),
        *(tensor.dtype for tensor in case.inputs.values()),
        *(step.options.get("dataType") for step in case.steps),
    )
    return next((f"{case.row} with {name}" for name in used if name in _not_webnn()), case.row)


class CaseTable(tuple[CaseInfo, ...]):
    """A run's cases, grouped once so that judging each further target costs nothing per case."""

    def __init__(self, cases: Iterable[CaseInfo]) -> None:
        codes: dict[Kind, int] = {}
        self.kind: Array = np.array([codes.setdefault(case.kind, len(codes)) for case in self], np.intp)
        """For each case, its position in `kinds`."""
        self.kinds = tuple(codes)
