"""CSV with a row for each operator and a column for each target, holding max ULP on ordinary inputs."""

from collections import defaultdict
from itertools import compress

import numpy as np

from opfarm_results.matrix.cells import Cell
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.wording import doubts, wording
from opfarm_results.wording.escaping import as_csv, inert
from opfarm_results.wording.options import Options
from opfarm_suites.tensor import DType


def render(matrix: Matrix, options: Options) -> bytes:
    """Rows of float32 have their bare names, and the others name their type.

    Each absent worker has a column after the targets'. A last one, `notes`, is there only if a row has any.
    """
    order, notes = wording.column_order(matrix, options), _notes(matrix)
    labels = [matrix.columns[index].label for index in order] + [f"{name} (absent)" for name in matrix.absent]
    rows: list[list[object]] = [["row", *map(inert, labels), *(["notes"] if notes else [])]]
    for table in matrix.tables:
        suffix = "" if table.dtype is DType.FLOAT32 else f" ({table.dtype})"
        for row, cells in table.rows.items():
            values = [_value(cells[index]) for index in order] + [Status.MISSING] * len(matrix.absent)
            note = [inert(" ".join(notes.get((table.dtype, row), ())))] if notes else []
            rows.append([inert(row + suffix), *values, *note])
    return as_csv(rows)


def _notes(matrix: Matrix) -> dict[tuple[DType, str], list[str]]:
    """Each row's notes give its first inconclusive result, its first rounded input, and any other rules.

    They also mark the rows that are not WebNN's.
    """
    inconclusive, rounded = doubts.doubtful(matrix)
    notes = defaultdict(list)
    for row in {(case.dtype, case.row) for case in matrix.cases if case.is_extension}:
        notes[row].append(wording.NOT_WEBNN)
    for where in (inconclusive, rounded & np.array([case.ordinary for case in matrix.cases], bool)):
        cases = np.flatnonzero(where.any(axis=0)).tolist()
        first = {(matrix.cases[case].dtype, matrix.cases[case].row): case for case in reversed(cases)}
        for row, case in first.items():
            notes[row].append(doubts.example(matrix, where, case))
    for words in dict.fromkeys(filter(None, map(doubts.rules, matrix.runs))):
        of_runs = np.array([doubts.rules(run) == words for run in matrix.runs])
        where = of_runs[matrix.grid["run"]] & (matrix.grid["serial"] != 0)
        for row in {(case.dtype, case.row) for case in compress(matrix.cases, where.any(axis=0))}:
            notes[row].append(words)
    return notes


def _value(cell: Cell) -> int | str | None:
    """A figure must not stand for a cell in which some case gave none, or none that proves anything."""
    if not cell.ordinary.total:
        return None
    for status in (Status.CRASH, Status.TIMEOUT, Status.ERROR, Status.MISSING, Status.INCONCLUSIVE):
        if cell.ordinary[status]:
            return status
    return cell.ordinary.verdict if cell.max_ulp is None else cell.max_ulp
