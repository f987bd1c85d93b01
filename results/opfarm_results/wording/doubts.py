"""What keeps a matrix from meaning all that it seems to, in words.

These are absent workers, kernels that never ran, older rules, inconclusive results, and rounded inputs.
"""

from collections.abc import Iterator

import numpy as np

from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Finding, Run, Status
from opfarm_results.records.statuses import among
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording import evidence
from opfarm_suites.reference.expected import NUMERICS_VERSION
from opfarm_suites.tensor import Array

ABSENT = "The run should have had this worker, which was offline, so nothing was measured there."
_INCONCLUSIVE = "Inconclusive, since a wrong answer would not have failed"
_ROUNDED = "An input rounds to infinity or zero in the tested type"
_NAMES = 50
_EXAMPLES = 4
_WEAKER = {1: "Under them, a pass of a graph of several steps, or of sin, cos, tan or erf, means less."}
"""What a reader must know about the results of each older version of the numerics."""


def doubts(matrix: Matrix) -> Iterator[str]:
    for some in (absence, _declined, _idle_kernels, _other_rules, _caveats):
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


def _declined(matrix: Matrix) -> Iterator[str]:
    yield from map(printable, dict.fromkeys(sentence for run in matrix.runs for sentence in run.declined))


def _idle_kernels(matrix: Matrix) -> Iterator[str]:
    if kernels := [printable(kernel) for kernel in matrix.idle_kernels]:
        yield f"No target ran the kernel {listed(kernels, 8)} on any of these cases."
    if builds := [printable(build) for build in matrix.idle_builds]:
        yield f"No target ran {listed(builds, 8)} on any of these cases."


def _other_rules(matrix: Matrix) -> Iterator[str]:
    for version in sorted({run.numerics for run in matrix.runs} - {NUMERICS_VERSION}):
        ids = listed([printable(run.id) for run in matrix.runs if run.numerics == version], 3)
        sentences = (
            f"{_measured_by(version)}: {ids}.",
            _WEAKER.get(version),
            "Run the cases again." if version < NUMERICS_VERSION else "Upgrade opfarm.",
        )
        yield " ".join(filter(None, sentences))


def doubtful(matrix: Matrix) -> tuple[Array, Array]:
    """Marks the inconclusive results, and the others with a rounded input. A reason names its own input."""
    inconclusive = among(matrix.grid["status"], (Status.INCONCLUSIVE,))
    return inconclusive, (matrix.grid["findings"] & FINDING_BITS[Finding.ROUNDED_INPUT] != 0) & ~inconclusive


def example(matrix: Matrix, where: Array, case: int) -> str:
    """Says what is in doubt about a case, on the first column that `where` marks for it."""
    entry = matrix.entry(int(where[:, case].argmax()), case)
    verb = " is inconclusive." if entry.status is Status.INCONCLUSIVE else ":"
    return f"{evidence.case_name(entry)}{verb} {evidence.caveats(entry, matrix.profile)}"


def _caveats(matrix: Matrix) -> Iterator[str]:
    """Counts each kind of doubtful result, and gives one from each of the first few rows."""
    matrix = matrix.without_models
    for words, where in zip((_INCONCLUSIVE, _ROUNDED), doubtful(matrix), strict=True):
        first: dict[str, int] = {}
        for case in np.flatnonzero(where.any(axis=0)).tolist():
            first.setdefault(matrix.cases[case].row, case)
        if first:
            columns = np.nonzero(where)[0]
            rows = listed([shorten(printable(row), 60) for row in first], 6)
            yield f"{words}: {plural(columns.size, 'result')} of {rows} on {named(matrix.columns, columns)}."
        yield from (example(matrix, where, case) for case in list(first.values())[:_EXAMPLES])
