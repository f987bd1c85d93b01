"""Proposes a profile from measurements: for each row and type, the least budget that enough targets meet."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from opfarm_results.analysis.float16_evidence import Float16Evidence
from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import among
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.budgets import webnn_limit
from opfarm_suites.reference.expected import Limit
from opfarm_suites.tensor import Array, DType

_PAST_ANY_BUDGET = sum(
    FINDING_BITS[finding]
    for finding in (Finding.NON_FINITE, Finding.OUT_OF_BOUNDS, Finding.NOT_EXACT, Finding.WRONG_SHAPE)
)
# An absolute bound is considered only past many ULP, and only up to WPT's loosest one.
_LOOSEST_ABSOLUTE = 2.0**-7
_SAME_SCALE = 32


@dataclass(frozen=True)
class Proposal:
    row: str
    dtype: DType
    budget: float | None
    """The budget is None where too many targets fail beyond any budget, or where it `lacks_data`."""
    absolute: bool
    ulp: float | None
    """What the budget would be in ULP."""
    ordinary_ulp: float | None
    """What the budget would be in ULP, if extreme inputs were left aside."""
    measured: tuple[int, ...]
    """The columns with a result."""
    left_out: tuple[int, ...]
    values: int
    wpt: Limit | None
    """What WPT allows the case that sets the budget. It has nothing for what WebNN lacks."""
    measured_in: DType
    """The type whose ULP the budget counts: the output's, which for a product of float8 is float32."""
    narrow: DType | None = None
    """The 16-bit float type that the row reads, if any."""
    in_narrow: tuple[int, ...] = ()
    """The columns whose results show that type's arithmetic."""

    @property
    def lacks_data(self) -> bool:
        """Whether all results are of wider arithmetic, whose budget a 16-bit device would fail."""
        return self.narrow is not None and not self.in_narrow


def propose(matrix: Matrix, share: float) -> list[Proposal]:
    """The matrix must be judged by the default profile, which says where an integer may differ."""
    matrix = matrix.without_models
    if not matrix.cases:
        raise BadInput(
            "budgets are for operators, and a model's nodes try each on too few inputs to set one. "
            "Measure them with: opfarm run --suite standard"
        )
    rows: defaultdict[tuple[DType, str], list[int]] = defaultdict(list)
    for index, case in enumerate(matrix.cases):
        if not case.has_tolerance:  # No profile replaces a case file's own.
            rows[case.dtype, case.row].append(index)
    order = sorted(rows, key=lambda key: (key[1].casefold(), list(DType).index(key[0])))
    evidence = Float16Evidence(matrix)
    proposals = []
    for cases in (np.array(rows[key]) for key in order):
        if proposal := _propose(matrix, cases, share):
            proposals.append(_founded(proposal, matrix, cases, evidence))
    if not proposals:
        raise BadInput("there is no measurement to go by, other than of cases with a tolerance of their own")
    return proposals


def _propose(matrix: Matrix, cases: Array, share: float) -> Proposal | None:
    grid = matrix.grid[:, cases]
    ran = among(grid["status"], (Status.PASS, Status.FAIL, Status.CRASH, Status.TIMEOUT))
    measured = np.flatnonzero(ran.any(axis=1))
    if not measured.size:
        return None
    grid = grid[measured]
    hopeless = (
        among(grid["status"], (Status.CRASH, Status.TIMEOUT))
        | (grid["findings"] & _PAST_ANY_BUDGET != 0)
        | (among(grid["status"], (Status.FAIL,)) & grid["integer_error"])
    )
    rank = max(math.ceil(round(share * measured.size, 9)), 1) - 1
    ulps, absolutes = (np.where(hopeless, math.inf, grid[field]) for field in ("max_ulp", "max_abs"))
    infos = [matrix.cases[index] for index in cases.tolist()]
    ordinary = np.array([info.ordinary for info in infos])

    def quantile(errors: Array) -> float | None:
        value = float(np.sort(errors.max(axis=1))[rank]) if errors.size else math.inf
        return value if value < math.inf else None

    decider = int(np.argsort(ulps.max(axis=1), kind="stable")[rank])
    candidates = np.where(ran[measured][decider], ulps[decider], -1)
    spot = int(measured[decider]), int(cases[candidates.argmax()])
    entry = matrix.entry(*spot)
    ulp, absolute = quantile(ulps), quantile(absolutes)
    honest = ulp is not None and absolute is not None and _absolute_is_honest(entry, ulp, absolute)
    budget = _rounded_up(absolute) if honest and absolute else ulp
    worst = entry.measurement.worst if entry.measurement else None
    needs = (absolutes if honest else ulps).max(axis=1)
    return Proposal(
        row=infos[0].row,
        dtype=infos[0].dtype,
        budget=budget,
        absolute=honest,
        ulp=ulp,
        ordinary_ulp=quantile(ulps[:, ordinary]),
        measured=tuple(measured.tolist()),
        left_out=tuple(measured[needs == math.inf if budget is None else needs > budget].tolist()),
        values=sum(info.size for info in infos),
        measured_in=worst.expected.dtype if worst else infos[0].dtype,
        wpt=None if entry.case.is_extension else webnn_limit(resolve(matrix.stored_case(*spot))),
    )


def _founded(proposal: Proposal, matrix: Matrix, cases: Array, evidence: Float16Evidence) -> Proposal:
    """Withdraws a budget for a 16-bit type that none of its arithmetic has had a part in."""
    if (narrow := evidence.concern(cases, proposal.dtype)) is None:
        return proposal
    answered = among(matrix.grid["status"][:, cases], (Status.PASS, Status.FAIL))
    if in_narrow := np.flatnonzero((evidence.shown(cases, narrow) & answered).any(axis=1)).tolist():
        return replace(proposal, narrow=narrow, in_narrow=tuple(in_narrow))
    return replace(proposal, narrow=narrow, budget=None, absolute=False, left_out=())


def _absolute_is_honest(entry: Entry, ulp: float, absolute: float) -> bool:
    """Whether the error does not shrink with the result: the worst in ULP is of the largest's size."""
    worst = entry.measurement.worst if entry.measurement else None
    if worst is None or not worst.expected.dtype.is_float or absolute > _LOOSEST_ABSOLUTE:
        return False
    many = 64 if worst.expected.dtype.budgeted_as is DType.FLOAT32 else 16
    return ulp > many and abs(worst.actual.value - worst.expected.value) * _SAME_SCALE >= absolute


def _rounded_up(value: float) -> float:
    return float(Context(prec=2, rounding=ROUND_CEILING).plus(Decimal(value)))
