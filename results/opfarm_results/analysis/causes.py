"""A run's failures by cause: its reductions, folded across types and targets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.analysis.signatures import is_broader, is_named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.reduction import Reduction, Signature
from opfarm_results.records.statuses import FAILURES, among
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.packing import unpack
from opfarm_suites.exploring.ids import is_drawn
from opfarm_suites.tensor import Array, DType


@dataclass(frozen=True)
class Showing:
    """A reduction, in the places of a matrix."""

    reduction: Reduction
    column: int
    case: int
    """The failure that was shrunk."""
    cases: tuple[int, ...]
    """All the column's failures that it explains."""

    @property
    def signature(self) -> Signature:
        return self.reduction.signature


@dataclass(frozen=True)
class Cause:
    showings: tuple[Showing, ...]
    """The first needs the least, and speaks for all."""

    @property
    def lead(self) -> Showing:
        return self.showings[0]

    @property
    def signature(self) -> Signature:
        shown = {dtype for each in self.showings for dtype in each.signature.dtypes}
        return self.lead.signature.model_copy(update={"dtypes": tuple(d for d in DType if d in shown)})

    @property
    def unit(self) -> tuple[Case, ...]:
        return unpack(self.lead.reduction.unit)

    @property
    def columns(self) -> list[int]:
        return sorted({each.column for each in self.showings})

    @property
    def cases(self) -> int:
        return len({case for each in self.showings for case in each.cases})


def drawn_in(matrix: Matrix) -> Array:
    """For each case, whether an exploration drew it, so that no later run will have it."""
    explores = any(run.exploration for run in matrix.runs)
    return np.array([explores and is_drawn(case.id) for case in matrix.cases], bool)


def counts_of(matrix: Matrix, column: int) -> Counter[Status]:
    """A column's results, with those that were only counted."""
    return Counter({status: matrix.scores[column][status] for status in Status}) + matrix.counted[column]


def failures(matrix: Matrix) -> Iterator[tuple[int, int]]:
    """The column and case of each failure that can have a cause. A model has culprits instead."""
    for column, case in np.argwhere(among(matrix.grid["status"], FAILURES)).tolist():
        info = matrix.cases[case]
        if not (info.place or info.piece or info.id in matrix.pieces):
            yield column, case


def showings_of(matrix: Matrix, reductions: Iterable[Reduction]) -> list[Showing]:
    """Those of a run's reductions whose failures its matrix has."""
    places: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for column, case in failures(matrix):
        places[matrix.columns[column].target.id][int(matrix.grid["position"][column, case])] = case
    columns = {column.target.id: index for index, column in enumerate(matrix.columns)}
    showings = []
    for reduction in reductions:
        failing = places[reduction.target]
        if cases := tuple(failing[position] for position in reduction.explains if position in failing):
            case = failing.get(reduction.case, cases[0])
            showings.append(Showing(reduction, columns[reduction.target], case, cases))
    return showings


def stored_showings(matrix: Matrix) -> list[Showing]:
    return showings_of(matrix, matrix.store.reductions(matrix.runs[-1].id))


def untraced(matrix: Matrix, showings: Iterable[Showing]) -> list[tuple[int, int]]:
    """The failures that no showing explains."""
    explained = {(each.column, case) for each in showings for case in each.cases}
    return [spot for spot in failures(matrix) if spot not in explained]


def folded(showings: Sequence[Showing]) -> list[Cause]:
    """The gravest cause comes first, and of equals the one that most cases showed."""
    groups: list[list[Showing]] = []
    for showing in sorted(showings, key=_breadth):
        if group := next((group for group in groups if _belongs(showing, group[0])), None):
            group.append(showing)
        else:
            groups.append([showing])
    causes = [Cause(tuple(group)) for group in groups]
    return sorted(causes, key=lambda cause: (_mildness(cause.lead.reduction), -cause.cases))


def _breadth(showing: Showing) -> tuple[object, ...]:
    signature, reduction = showing.signature, showing.reduction
    sizes = len(signature.operators), len(signature.needs), not reduction.finished, len(reduction.unit)
    return reduction.nature is None, signature.slight, *sizes


def _belongs(showing: Showing, lead: Showing) -> bool:
    """Shrinking that ran out of time may have left operators that the fault does not need."""
    same = is_named(lead.signature) or set(showing.signature.operators) == set(lead.signature.operators)
    alike = showing.reduction.nature is lead.reduction.nature
    return (
        alike and (same or not showing.reduction.finished) and is_broader(lead.signature, showing.signature)
    )


def _mildness(reduction: Reduction) -> tuple[bool, ...]:
    """A wrong answer on plain values is worst, since nothing warns of it."""
    signature = reduction.signature
    extreme = not {"NaN", "infinity", "tiny values"}.isdisjoint(signature.needs)
    return reduction.nature is None, signature.slight, extreme, signature.status is not Status.FAIL
