"""Each user's kernel's time on each device, beside its accuracy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.kernel_time import Clock, KernelTime
from opfarm_results.text import plural, printable

_MOST_COLUMNS = 24
_COVERS = {
    Clock.DEVICE: "The device's timestamps cover a shader's dispatch alone, the faster of two.",
    Clock.HOST: "The host's clock also covers submitting the work, waiting for it, and copies.",
}

_Times = Mapping[int, KernelTime]
"""One column's times, by case."""


def kernel_times(matrix: Matrix) -> Iterator[str]:
    """The columns of one operator are timed on the cases that all of them measured, so that they compare."""
    columns = [index for index, column in enumerate(matrix.columns) if "kernel" in column.target.dimensions]
    by_operator: defaultdict[str, dict[int, _Times]] = defaultdict(dict)
    for index in columns[:_MOST_COLUMNS]:
        if times := _times_of(matrix, index):
            by_operator[matrix.columns[index].target.dimensions["kernel"].partition("=")[0]][index] = times
    clocks = set()
    for timed in by_operator.values():
        shared = set.intersection(*map(set, timed.values()))
        for index, times in timed.items():
            total = KernelTime.total([times[case] for case in shared or times])
            clocks.add(total.clock)
            cases = plural(len(shared or times), "case")
            if shared and len(timed) > 1:
                cases = f"{cases} common to these columns"
            clock = "the device's timestamps" if total.clock is Clock.DEVICE else "the host's clock"
            yield (
                f"Time of {printable(matrix.columns[index].label)}: {_duration(total.seconds)} for {cases}, "
                f"by {clock}. {_accuracy(matrix, index)}"
            )
    if clocks:
        yield " ".join([*(_COVERS[clock] for clock in Clock if clock in clocks), "No time covers compiling."])
    if clocks and len(columns) > _MOST_COLUMNS:
        yield "The JSON report has the times of the other kernels' columns."


def _times_of(matrix: Matrix, column: int) -> _Times:
    cases = np.flatnonzero(matrix.grid["held"][column]).tolist()
    results = zip(cases, (entry.result for entry in matrix.entries(column, cases)), strict=True)
    return {case: result.kernel_time for case, result in results if result and result.kernel_time}


def _accuracy(matrix: Matrix, column: int) -> str:
    score = matrix.scores[column]
    worst: list[str] = []
    for table in _without_whole_models(matrix).tables:
        figures = [ulp for row in table.rows.values() if (ulp := row[column].max_ulp) is not None]
        if figures and table.dtype.is_float:
            worst.append(f"{max(figures):,} in {table.dtype}")
    clause = f", and its max ULP on ordinary inputs is {' and '.join(worst)}" if worst else ""
    return f"It passes {score.passed:,} of {score.total:,}{clause}."


def _without_whole_models(matrix: Matrix) -> Matrix:
    """Where a model's output is near zero, a small error of the kernel comes out as a billion ULP."""
    kept = [index for index, case in enumerate(matrix.cases) if not case.place or case.place.node is not None]
    if len(kept) == len(matrix.cases):
        return matrix
    return replace(matrix, cases=tuple(matrix.cases[index] for index in kept), grid=matrix.grid[:, kept])


def _duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3f} ms"
