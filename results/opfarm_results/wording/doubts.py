"""What keeps a matrix from meaning all that it seems to, in words.

These are absent workers, kernels that never ran, older rules, inconclusive results, and rounded inputs.
"""

from collections.abc import Iterator

import numpy as np

from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.records import Finding, Run, Status
from opfarm_results.records.statuses import among
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording import evidence
from opfarm_suites.reference.expected import NUMERICS_VERSION
from opfarm_suites.tensor import Array

ABSENT = "The run should have had this worker, which was offline, so nothing was measured there."
_NAMES = 50
_EXAMPLES = 4
_WEAKER = {1: "Under them, a pass of a graph of several steps, or of sin, cos, tan or erf, means less."}
"""What a reader must know about the results of each older version of the numerics."""


def doubts(matrix: Matrix) -> Iterator[str]:
    for some in (absence, _idle_kernels, _other_rules, _inconclusive, _rounded):
        yield from some(matrix)


def rules(run: Run | None) -> str:
    """Says which rules measured a run, unless they are this opfarm's, for a format without notes."""
    if run is None or run.numerics == NUMERICS_VERSION:
        return ""
    return f"{_measured_by(run.numerics)}."


def _measured_by(version: int) -> str:
    age = "older" if version < NUMERICS_VERSION else "newer"
    return f"Measured by {age} rules than this opfarm's (numerics {version}, not {NUMERICS_VERSION})"


def absence(matrix: Matrix) -> Iterator[str]:
    if names := [printable(name) for name in matrix.absent]:
        yield (
            f"Absent, so results are lacking there: {listed(names, _NAMES)}. "
            "To let a worker be away, run: opfarm workers drain NAME"
        )


def _idle_kernels(matrix: Matrix) -> Iterator[str]:
    if kernels := [printable(kernel) for kernel in matrix.idle_kernels]:
        yield f"No target ran the kernel {listed(kernels, 8)} on any of these cases."


def _other_rules(matrix: Matrix) -> Iterator[str]:
    for version in sorted({run.numerics for run in matrix.runs} - {NUMERICS_VERSION}):
        ids = listed([printable(run.id) for run in matrix.runs if run.numerics == version], 3)
        sentences = (
            f"{_measured_by(version)}: {ids}.",
            _WEAKER.get(version),
            "Run the cases again." if version < NUMERICS_VERSION else "Upgrade opfarm.",
        )
        yield " ".join(filter(None, sentences))


def _inconclusive(matrix: Matrix) -> Iterator[str]:
    where = among(matrix.grid["status"], (Status.INCONCLUSIVE,))
    if where.any():
        yield f"Inconclusive, since a wrong answer would not have failed: {_extent(matrix, where)}."
    for entry in _examples(matrix, where):
        yield f"{evidence.case_name(entry)} is inconclusive. {evidence.caveats(entry, matrix.profile)}"


def _rounded(matrix: Matrix) -> Iterator[str]:
    """Names the rounded inputs, except in inconclusive results, whose reasons already do."""
    where = matrix.grid["findings"] & FINDING_BITS[Finding.ROUNDED_INPUT] != 0
    where &= ~among(matrix.grid["status"], (Status.INCONCLUSIVE,))
    if where.any():
        yield f"An input rounds to infinity or zero in the tested type: {_extent(matrix, where)}."
    for entry in _examples(matrix, where):
        yield f"{evidence.case_name(entry)}: {evidence.caveats(entry, matrix.profile)}"


def _extent(matrix: Matrix, where: Array) -> str:
    """Says how many results `where` marks, and which. It is columns by cases."""
    columns, cases = np.nonzero(where)
    rows = dict.fromkeys(matrix.cases[case].row for case in np.unique(cases).tolist())
    names = listed([shorten(printable(row), 60) for row in rows], 6)
    return f"{plural(columns.size, 'result')} of {names} on {named(matrix.columns, columns)}"


def _examples(matrix: Matrix, where: Array) -> list[Entry]:
    """One result from each of the first few rows."""
    first: dict[str, int] = {}
    for case in np.flatnonzero(where.any(axis=0)).tolist():
        first.setdefault(matrix.cases[case].row, case)
    return [matrix.entry(int(where[:, case].argmax()), case) for case in list(first.values())[:_EXAMPLES]]
