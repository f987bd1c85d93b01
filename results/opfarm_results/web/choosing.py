"""Which results a page has in full. They are chosen from the grid, before any is read from the store."""

from bisect import bisect_right

import numpy as np

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.web.limits import FAILURES_KEPT, RESULTS_READ
from opfarm_results.web.summary import RANKS, row_numbers
from opfarm_suites.tensor import Array


class Chooser:
    """Cases are given by their positions in the matrix, which holds no model."""

    def __init__(self, matrix: Matrix) -> None:
        self._grid = matrix.grid
        self.row: Array = np.array(row_numbers(matrix), np.intp)
        """For each case, the position of its row."""
        self._ordinary = np.array([case.ordinary for case in matrix.cases], bool)
        self._failing = among(matrix.grid["status"], FAILURES)
        self.reads_all = matrix.grid.size <= RESULTS_READ
        self._depth = self._failures_per_cell()

    def leads(self, column: int) -> dict[int, int]:
        """For each row, the case that its cell shows: the worst ordinary one, unless the row has none."""
        order = self._worst_first(column)
        leads = _first_of_each(order[np.argsort(~self._ordinary[order], kind="stable")], self.row)
        return dict(zip(self.row[leads].tolist(), leads.tolist(), strict=True))

    def kept(self, column: int) -> set[int]:
        """Each cell's failures, its worst case of each kind, and those that give its verdict and figure."""
        line, order = self._grid[column], self._worst_first(column)
        failures = order[self._failing[column, order]]
        rows = self.row[failures]
        place_in_cell = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kind = self.row.astype(np.int64) << 24 | line["status"].astype(np.int64) << 16 | line["findings"]
        kept = [failures[place_in_cell < self._depth], _first_of_each(failures, kind * 2 + self._ordinary)]
        if self.reads_all:
            ordinary = order[self._ordinary[order]]
            by_figure = ordinary[np.lexsort((~line["max_ulp"][ordinary], ~line["has_ulp"][ordinary]))]
            leads = np.array(list(self.leads(column).values()), np.intp)
            kept += [_first_of_each(order, kind), _first_of_each(by_figure, self.row), leads]
        return set(np.concatenate(kept).tolist())

    def _worst_first(self, column: int) -> Array:
        """The cases that a column holds, row by row."""
        line = self._grid[column]
        order = np.lexsort((~line["max_ulp"], ~line["has_ulp"], RANKS[line["status"]], self.row))
        held: Array = order[line["held"][order]]
        return held

    def _failures_per_cell(self) -> int:
        """The most that each cell can keep within FAILURES_KEPT."""
        counts = np.concatenate([np.bincount(self.row[failing], minlength=1) for failing in self._failing])
        depths = range(1, int(counts.max()) + 1)
        return max(1, bisect_right(depths, FAILURES_KEPT, key=lambda depth: np.minimum(counts, depth).sum()))


def _first_of_each(cases: Array, keys: Array) -> Array:
    """Of the cases that share a key, the first. `keys` has one for every case of the matrix."""
    first: Array = cases[np.unique(keys[cases], return_index=True)[1]]
    return first
