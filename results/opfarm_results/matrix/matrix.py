"""The matrix: one or more runs, merged and judged. Every report is made from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from opfarm_results.matrix.cells import Score, Table, tabulate
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.entries import ColumnReader, Entry
from opfarm_results.matrix.loading import Loaded
from opfarm_results.matrix.open_batch import OpenBatch
from opfarm_results.records import float16
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.records import RunState, Status
from opfarm_results.records.statuses import FAILURES, OWED, STATUSES, among
from opfarm_results.store.run_cases import RunCases
from opfarm_results.text import printable
from opfarm_suites.cases.case import Case
from opfarm_suites.tensor import Array

__all__ = ["Device", "Entry", "Matrix"]


@dataclass(frozen=True)
class Device:
    name: str
    matrix: "Matrix"


@dataclass(frozen=True, eq=False)
class Matrix(Loaded):
    @property
    def absent(self) -> tuple[str, ...]:
        """The names of the workers of `absent_targets`."""
        return tuple(sorted({target.worker for target in self.absent_targets}))

    @property
    def complete(self) -> bool:
        """Whether every result that a run asked for is there, and none is an `error`."""
        if self._counted_with(OWED) or not all(ledger.finished for ledger in self.ledgers if ledger):
            return False
        grids = (self.grid, *(pieces.grid for pieces in self.pieces.values()))
        return not any((among(g["status"], OWED) & g["planned"]).any() for g in grids)

    @property
    def failed(self) -> bool:
        return bool(among(self.grid["status"], FAILURES).any() or self._counted_with(FAILURES))

    @property
    def passed(self) -> bool:
        """Whether any result passed, and speaks for what the run was about."""
        passes = among(self.grid["status"], (Status.PASS,)).any() or self._counted_with((Status.PASS,))
        return bool(passes) and not self.beside_the_point

    @property
    def beside_the_point(self) -> bool:
        """Stock columns cannot speak for a kernel or build that never ran, nor nodes for a whole model."""
        wholes = [index for index, case in enumerate(self.cases) if case.place and case.place.node is None]
        planned = self.grid["status"][:, wholes][self.grid["planned"][:, wholes]]
        no_model_ran = planned.size and among(planned, (Status.UNSUPPORTED,)).all()
        return bool(self.idle_kernels or self.idle_builds or no_model_ran)

    @property
    def idle_kernels(self) -> list[str]:
        """The users' kernels that have no result but `unsupported`, on any target."""
        return self._idle([column.target.dimensions.get("kernel") for column in self.columns])

    @property
    def idle_builds(self) -> list[str]:
        """Likewise a run's native versions, builds and plugins, as when no wheel fits any worker."""
        targets = (column.target for column in self.columns)
        return self._idle([target.versioned if target.has_environment else None for target in targets])

    def _idle(self, names: Sequence[str | None]) -> list[str]:
        """Takes a name for each column that is to count."""
        idle: dict[str, bool] = {}
        for name, score in zip(names, self.scores, strict=True):
            if name:
                idle[name] = idle.get(name, True) and score[Status.UNSUPPORTED] == score.total
        return [name for name, is_idle in idle.items() if is_idle]

    @property
    def inconclusive(self) -> int:
        """How many results are inconclusive."""
        statuses = (Status.INCONCLUSIVE,)
        return int(among(self.grid["status"], statuses).sum()) + self._counted_with(statuses)

    @cached_property
    def counted(self) -> tuple[Counter[Status], ...]:
        """For each column, the results that explorations counted in place of keeping them."""
        counted: defaultdict[str, Counter[Status]] = defaultdict(Counter)
        for run, ledger in zip(self.runs, self.ledgers, strict=True):
            if ledger:
                for target in run.targets:
                    counted[target.identity].update(ledger.counted.get(target.id))
        return tuple(counted[column.target.identity] if counted else Counter() for column in self.columns)

    def _counted_with(self, statuses: Sequence[Status]) -> int:
        return sum(counts[status] for counts in self.counted for status in statuses)

    @property
    def state(self) -> RunState:
        """A lone run's own state. In a merge, one run may have filled another's gaps."""
        if len(self.states) == 1:
            return self.states[0]
        if RunState.RUNNING in self.states:
            return RunState.RUNNING
        return RunState.COMPLETE if self.complete else RunState.INCOMPLETE

    @cached_property
    def without_models(self) -> "Matrix":
        """The cases that belong in a table of operators. The columns stay as they are."""
        kept = [index for index, case in enumerate(self.cases) if case.place is None]
        if len(kept) == len(self.cases):
            return self
        return replace(self, cases=tuple(self.cases[index] for index in kept), grid=self.grid[:, kept])

    def with_status(self, column: int, cases: Sequence[int], status: Status) -> list[int]:
        """Those of the cases that have this status on a column."""
        chosen = np.array(cases, np.intp)
        return list(chosen[among(self.grid["status"][column, chosen], (status,))].tolist())

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        grid = self.grid
        return tabulate(
            self.cases, grid["status"], grid["held"], grid["max_ulp"], grid["has_ulp"], self.other_mode
        )

    @cached_property
    def float16_modes(self) -> tuple[str, ...]:
        """How each column says that it computes float16. A mode is empty where nothing tells."""
        lines = zip(self.columns, self.grid["computed_as"], strict=True)
        return tuple(float16.MODES[float16.stated(column.target, line)] for column, line in lines)

    @cached_property
    def other_mode(self) -> Array:
        """Columns by cases: a result's mode where it is not its column's, and otherwise 0."""
        stated = np.array([float16.code(mode) for mode in self.float16_modes], np.uint8)
        computed_as = self.grid["computed_as"]
        return np.where(computed_as == stated[:, np.newaxis], 0, computed_as)

    @cached_property
    def scores(self) -> tuple[Score, ...]:
        """Each column's score counts all the cases that it holds."""
        return tuple(Score.of(line["status"][line["held"]]) for line in self.grid)

    @cached_property
    def _confirmations(self) -> dict[tuple[int, str, int], Confirmation]:
        runs = enumerate(self.runs)
        return {
            (n, each.target, each.case): each for n, run in runs for each in self.store.confirmations(run.id)
        }

    def confirmation(self, column: int, case: int) -> Confirmation | None:
        """What running a result again showed, if that was done and it fails under this matrix's profile."""
        status, run, position = self.grid[column, case][["status", "run", "position"]].item()
        key = run, self.columns[column].target.id, position
        return self._confirmations.get(key) if STATUSES[status] in FAILURES else None

    @cached_property
    def confirmed(self) -> list[Confirmation]:
        """The confirmations of this matrix's failures."""
        positions: defaultdict[str, set[int]] = defaultdict(set)
        for _, target, position in self._confirmations:
            positions[target].add(position)
        found = (
            self.confirmation(index, case)
            for index, (column, line) in enumerate(zip(self.columns, self.grid, strict=True))
            if (wanted := positions.get(column.target.id))
            for case in np.flatnonzero(np.isin(line["position"], list(wanted))).tolist()
        )
        return [each for each in found if each]

    @cached_property
    def _run_cases(self) -> list[RunCases]:
        return [RunCases(self.store, run.id) for run in self.runs]

    def stored_case(self, column: int, case: int) -> Case:
        """The case of a result, with its graph and inputs. Of an exhaustive one, it is the leading piece."""
        run, position = self.grid[column, case][["run", "position"]].tolist()
        return self._run_cases[int(run)].at(position)

    def entry(self, column: int, case: int) -> Entry:
        return self.entries(column, [case])[0]

    def entries(self, column: int, cases: Iterable[int] | None = None) -> list[Entry]:
        """A column's results for these cases, or for all that it holds. No batch is read twice."""
        cases = list(np.flatnonzero(self.grid["held"][column]).tolist() if cases is None else cases)
        return ColumnReader(self, column).entries(cases)

    def measured_shares(self) -> Array:
        """Columns by cases: the share of an exhaustive result's pieces that were measured, and else 0."""
        shares = np.zeros(self.grid.shape, np.float32)
        for index, case in enumerate(self.cases if self.pieces else ()):
            if pieces := self.pieces.get(case.id):
                shares[:, index] = pieces.measured_shares()
        return shares

    def measured_in_part(self) -> Array:
        """Columns by cases: the exhaustive results whose figures are only lower bounds."""
        shares = self.measured_shares()
        return (shares > 0) & (shares < 1)

    def inconclusive_in_part(self) -> Array:
        """Columns by cases: the exhaustive results that fail, and also have an inconclusive piece."""
        some = np.zeros(self.grid.shape, bool)
        for index, case in enumerate(self.cases if self.pieces else ()):
            if pieces := self.pieces.get(case.id):
                some[:, index] = among(pieces.grid["status"], (Status.INCONCLUSIVE,)).any(axis=1)
        return some & among(self.grid["status"], FAILURES)

    @cached_property
    def open_batch(self) -> Callable[[int], OpenBatch]:
        """Takes a serial. A report on a model asks for many single entries of the same few batches."""
        store = self.store
        return lru_cache(maxsize=8)(lambda serial: OpenBatch(store.packed_batch(serial)))

    def by_device(self) -> list[Device]:
        """A matrix for each device of each worker. Columns keep their ids and headings."""
        groups = defaultdict(list)
        for index, column in enumerate(self.columns):
            groups[column.device].append(index)
        return [Device(_device_name(part.columns), part) for part in map(self._on, groups.values())]

    def _on(self, columns: list[int]) -> "Matrix":
        """The matrix of these columns, without the cases that none of them was asked to run."""
        grid = self.grid if len(columns) == len(self.columns) else self.grid[columns]
        kept = np.flatnonzero(grid["planned"].any(axis=0))
        return replace(
            self,
            cases=tuple(self.cases[index] for index in kept.tolist()),
            columns=tuple(self.columns[index] for index in columns),
            traits=tuple(self.traits[index] for index in columns),
            grid=grid if kept.size == len(self.cases) else grid[:, kept],
            pieces={whole: pieces.on(columns) for whole, pieces in self.pieces.items()},
        )


def _device_name(columns: Sequence[Column]) -> str:
    target = columns[0].target
    return printable(f"{target.worker}: {target.device_name or target.device or 'CPU'}")
