"""A matrix's tables as people read them: a 16-bit float's names each column's mode, and others fold modes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from opfarm_results.matrix.cells import Table
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_suites.dtypes import FLOATS_16


def sheets(matrix: Matrix) -> Iterator[tuple[Table, list[Column]]]:
    for table in matrix.tables:
        shown = folded(matrix, table)
        firsts = [members[0] for members in shown]
        rows = {row: tuple(map(cells.__getitem__, firsts)) for row, cells in table.rows.items()}
        scores = tuple(table.scores[index] for index in firsts)
        yield replace(table, rows=rows, scores=scores), list(shown.values())


def folded(matrix: Matrix, table: Table) -> dict[tuple[int, ...], Column]:
    """The columns that a table shows, each under the positions of the matrix's columns that it stands for."""
    if table.dtype in FLOATS_16:
        modes = enumerate(zip(matrix.columns, matrix.float16_modes, strict=True))
        return {(index,): _headed(column, f"({mode})") if mode else column for index, (column, mode) in modes}
    families = defaultdict(list)
    for index, column in enumerate(matrix.columns):
        families[float16.family(column.target)].append(index)
    shown: dict[tuple[int, ...], Column] = {}
    for first, *others in families.values():
        # Every mode was measured, and only figures that did come out the same are folded.
        if others and all(cells[i] == cells[first] for cells in table.rows.values() for i in others):
            shown[first, *others] = _headed(matrix.columns[first])
        else:
            shown |= {(index,): matrix.columns[index] for index in (first, *others)}
    return dict(sorted(shown.items()))


def _headed(column: Column, *mode: str) -> Column:
    rest = (part for part in column.heading if not float16.is_option(part))
    return replace(column, heading=(*rest, *mode))
