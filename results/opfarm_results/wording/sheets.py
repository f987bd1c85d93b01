"""A matrix's tables as people read them: float16's names each column's mode, and the others fold modes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from opfarm_results.matrix.cells import Table
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_suites.tensor import DType


def sheets(matrix: Matrix) -> Iterator[tuple[Table, list[Column]]]:
    families = defaultdict(list)
    for index, column in enumerate(matrix.columns):
        families[float16.family(column.target)].append(index)
    for table in matrix.tables:
        if table.dtype is DType.FLOAT16:
            modes = zip(matrix.columns, matrix.float16_modes, strict=True)
            yield table, [_headed(column, f"({mode})") if mode else column for column, mode in modes]
            continue
        shown = dict(enumerate(matrix.columns))
        for first, *others in families.values():
            # Every mode was measured, and only figures that did come out the same are folded.
            if others and all(cells[i] == cells[first] for cells in table.rows.values() for i in others):
                shown[first] = _headed(shown[first])
                for index in others:
                    del shown[index]
        rows = {row: tuple(map(cells.__getitem__, shown)) for row, cells in table.rows.items()}
        yield Table(table.dtype, rows, tuple(table.scores[index] for index in shown)), list(shown.values())


def _headed(column: Column, *mode: str) -> Column:
    rest = (part for part in column.heading if not float16.is_option(part))
    return replace(column, heading=(*rest, *mode))
