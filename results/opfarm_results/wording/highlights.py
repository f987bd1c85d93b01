"""The few findings that matter, in words: failures grouped across targets, the worst first."""

from dataclasses import dataclass

import numpy as np

from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import FAILURES, STATUSES, among
from opfarm_results.text import listed, printable, shorten
from opfarm_results.wording.commands import reproduce
from opfarm_results.wording.evidence import BLAME, case_name, excess, observed
from opfarm_results.wording.notes import notes
from opfarm_suites.tensor import Array, DType

_FAILURE = np.dtype([("column", "u4"), ("case", "u4"), ("cause", "u1"), ("extreme", "?")])
_CAUSES = (Status.CRASH, Status.TIMEOUT, *BLAME)
DOES: dict[Status | Finding, str] = {
    Status.CRASH: "crashes",
    Status.TIMEOUT: "hangs",
    Finding.WRONG_SHAPE: "returns the wrong shape or type",
    Finding.OUT_OF_BOUNDS: "leaves its bounds",
    Finding.NOT_EXACT: "changes data that it should only move",
    Finding.OUT_OF_RANGE: "meets a number that its type cannot hold",
    Finding.INACCURATE: "is inaccurate",
    Finding.NON_FINITE: "gets NaN or infinity wrong",
    Finding.FLUSHED_SUBNORMAL: "flushes subnormals to zero",
    Finding.SIGNED_ZERO: "gives a zero the wrong sign",
    Finding.UNSPECIFIED: "differs where WebNN leaves the answer open",
    Finding.ORDER_DEPENDENT: "depends on what ran before",
    Finding.FLAKY: "varies from run to run",
}


@dataclass(frozen=True)
class Highlight:
    """A group of failures in printable words, told by its worst result."""

    title: str
    spot: tuple[int, int]
    """The column and the case of that result, as positions in the matrix."""
    case: str
    on: str
    observed: str
    excess: str
    command: str


@dataclass(frozen=True)
class Highlights:
    top: tuple[Highlight, ...]
    more: tuple[str, ...]
    """The rows that fail in further ways, the worst first."""
    notes: tuple[str, ...]

    @property
    def rest(self) -> str:
        return f"Also failing: {listed(self.more, 12)}." if self.more else ""


def highlights(matrix: Matrix, limit: int) -> Highlights:
    """Models are told of apart, so spots are positions in `matrix.without_models`."""
    plain = matrix.without_models
    groups = failure_groups(plain)
    more = dict.fromkeys(_row(plain, int(group["case"][0])) for group in groups[limit:])
    return Highlights(
        tuple(highlight(plain, group) for group in groups[:limit]), tuple(more), tuple(notes(matrix))
    )


def failure_groups(matrix: Matrix) -> list[Array]:
    """Groups the failures by row and cause. Both the groups and their members come worst first."""
    column, case = np.nonzero(among(matrix.grid["status"], FAILURES))
    spots = matrix.grid[column, case]
    cause = np.full(len(spots), _CAUSES.index(Finding.INACCURATE))
    for finding in reversed(BLAME):
        cause[spots["faults"] & FINDING_BITS[finding] != 0] = _CAUSES.index(finding)
    for status in (Status.CRASH, Status.TIMEOUT):
        cause[spots["status"] == STATUSES.index(status)] = _CAUSES.index(status)
    extreme = ~np.array([info.ordinary for info in matrix.cases], bool)[case]
    rows: dict[str, int] = {}
    row = np.array([rows.setdefault(info.row, len(rows)) for info in matrix.cases], np.intp)[case]

    # No answer at all is worst; next comes anything wrong on ordinary inputs.
    mild = extreme & (cause > _CAUSES.index(Finding.WRONG_SHAPE))
    order = np.lexsort((~spots["max_ulp"], cause, mild))
    failures = np.empty(len(order), _FAILURE)
    for field, values in {"column": column, "case": case, "cause": cause, "extreme": extreme}.items():
        failures[field] = values[order]
    _, first, group = np.unique((row * len(_CAUSES) + cause)[order], return_index=True, return_inverse=True)
    by_group = np.argsort(first[group], kind="stable")
    starts = np.flatnonzero(np.diff(first[group][by_group])) + 1
    return np.split(failures[by_group], starts) if len(failures) else []


def highlight(matrix: Matrix, group: Array) -> Highlight:
    spot = int(group["column"][0]), int(group["case"][0])
    entry = matrix.entry(*spot)
    cases = [matrix.cases[index] for index in np.unique(group["case"]).tolist()]
    dtypes = ", ".join(dtype for dtype in DType if any(case.dtype is dtype for case in cases))
    title = (
        f"{_row(matrix, spot[1])} {DOES[_CAUSES[group['cause'][0]]]}"
        f"{' for extreme inputs' if group['extreme'].all() else ''}"
        f" on {named(matrix.columns, group['column'])}"
        f"{f' ({len(cases):,} cases in {dtypes})' if len(cases) > 1 else ''}."
    )
    if entry.member:
        title += printable(
            f" {'The worst' if len(group) > 1 else 'It'} was measured by {entry.member.worker}."
        )
    if entry.confirmation and (entry.confirmation.nature is not Nature.STEADY or entry.confirmation.peer):
        title += printable(f" It is {entry.confirmation}.")
    words = observed(entry, matrix.profile), excess(entry, matrix.profile), reproduce(entry, matrix.profile)
    return Highlight(title, spot, case_name(entry), entry.column.label, *words)


def _row(matrix: Matrix, case: int) -> str:
    return shorten(printable(matrix.cases[case].row), 60)
