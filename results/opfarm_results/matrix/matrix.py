"""The matrix: one or more runs, merged and judged. Every report is made from it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from opfarm_results.judging.profile import Profile, profile_of
from opfarm_results.judging.selectors import pick
from opfarm_results.judging.verdict import findings_of
from opfarm_results.matrix import merging
from opfarm_results.matrix.absence import absent_targets
from opfarm_results.matrix.cells import Score, Table, tabulate
from opfarm_results.matrix.columns import Column, columns_of
from opfarm_results.matrix.pieces import Coverage, Pieces, fold, whole_result
from opfarm_results.records import float16
from opfarm_results.records.case_info import CaseInfo, CaseTable
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import (
    MAX_RESULTS,
    Batch,
    Finding,
    Result,
    Run,
    RunState,
    Status,
    Target,
    pools_of,
)
from opfarm_results.records.statuses import FAILURES, OWED, STATUSES, among
from opfarm_results.records.traits import Traits
from opfarm_results.store import Store
from opfarm_results.store.run_cases import RunCases
from opfarm_results.text import printable
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import Array


@dataclass(frozen=True, slots=True)
class Entry:
    """One case on one column, with its details."""

    case: CaseInfo
    column: Column
    status: Status
    findings: tuple[Finding, ...]
    run: Run | None
    """The run that the result is from. It and `result` are None where the status is `missing`."""
    result: Result | None
    confirmation: Confirmation | None = None
    """What running it again showed, for a failure that was confirmed."""
    member: Target | None = None
    """In a pool's column, the member that measured it."""
    coverage: Coverage | None = None
    """How many of an exhaustive case's pieces were measured."""
    planned: bool = True
    """Whether any of the runs asked for this result."""
    faults: tuple[Finding, ...] = ()
    """The findings that fail the result."""

    @property
    def measurement(self) -> Measurement | None:
        return self.result.measurement if self.result else None


@dataclass(frozen=True)
class Device:
    name: str
    matrix: "Matrix"


@dataclass(frozen=True, eq=False)
class Matrix:
    store: Store
    """Details are read from the store when they are asked for, so it must still be open."""
    runs: tuple[Run, ...]
    """The runs are in the order of their launch."""
    states: tuple[RunState, ...]
    profile: Profile
    cases: tuple[CaseInfo, ...]
    columns: tuple[Column, ...]
    grid: Array
    """The grid is columns by cases, and its type is `merging.GRID`."""
    traits: tuple[Traits, ...]
    """Each column's traits are from the latest run that found them."""
    pieces: Mapping[str, Pieces]
    """The pieces of each exhaustive case are under its id."""
    absent_targets: tuple[Target, ...]
    """A run lacked these targets since their workers were offline, and no later run has made up for it."""
    ledgers: tuple[Ledger | None, ...]
    """Each run's, if it explored in rounds. Counts have no ids, so choosing cases leaves none."""

    @classmethod
    def load(
        cls,
        store: Store,
        runs: Sequence[Run],
        *,
        profile: Profile | None = None,
        cases: Sequence[str] = (),
        on: Sequence[str] = (),
    ) -> "Matrix":
        """Merges and judges runs, by default with the latest's profile. `cases` are globs, `on` selectors."""
        if not runs:
            raise BadInput("a matrix needs at least one run.")
        runs = store.in_launch_order(runs)
        profile = profile or profile_of(runs[-1])
        # Before the results, so that a run that ends meanwhile is not called complete with some missing.
        states = tuple(store.summary(run.id).state for run in runs)
        with store.snapshot():
            runs = [store.latest(run) for run in runs]
            infos = [store.case_infos(run.id) for run in runs]
            ledgers = tuple(None if cases else store.ledger(run.id) for run in runs)
            merged = merging.merge_cases(zip((run.numerics for run in runs), infos, strict=True))
            wanted, columns = merged.selected(cases), _columns(runs, on)
            _check_size(len(columns), len(merged.cases))

            overlay = merging.Overlay([column.target for column in columns], merged, profile)
            for number, (run, info) in enumerate(zip(runs, infos, strict=True)):
                overlay.lay(number, run, CaseTable(info), store.results(run.id))
                overlay.mark(number, run, store.confirmations(run.id))
        kept, grid, pieces = fold(merged, overlay.grid, wanted & overlay.grid["planned"].any(axis=0))
        if cases and not kept:
            raise BadInput("none of the chosen cases was run on any of the chosen targets.")
        traits = _traits(store, runs, columns)
        absent = tuple(absent_targets(runs, merged, overlay.answered, wanted, on))
        return cls(store, tuple(runs), states, profile, kept, columns, grid, traits, pieces, absent, ledgers)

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
        names = ("" if "library" in each.files else re.split("[:,]", each.spec)[0] for each in targets)
        return self._idle([name if "@" in name else None for name in names])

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
        entries = self._stored_entries(column, cases)
        return [self._whole(column, each) if each.case.id in self.pieces else each for each in entries]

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

    def _whole(self, column: int, lead: Entry) -> Entry:
        """An exhaustive case's entry, from that of the piece that speaks for it."""
        pieces = self.pieces[lead.case.id]
        spots = pieces.grid[column][["serial", "position"]].tolist()
        _, results = self._read(serial for serial, _ in spots)
        return replace(
            lead,
            result=lead.result and whole_result(lead.result, [results.get(spot) for spot in spots]),
            member=None if lead.status is Status.PASS else lead.member,
            coverage=pieces.coverage(column),
        )

    @cached_property
    def _batch(self) -> Callable[[int], Batch]:
        """A report on a model asks for many single entries of the same few batches."""
        return lru_cache(maxsize=8)(self.store.batch)

    def _read(self, serials: Iterable[int]) -> tuple[dict[int, Batch], dict[tuple[int, int], Result]]:
        """Batches by serial, and their results by serial and position. 0 stands for no batch."""
        batches = {serial: self._batch(serial) for serial in set(serials) if serial}
        results = {(serial, each.case): each for serial, batch in batches.items() for each in batch.results}
        return batches, results

    def _stored_entries(self, column: int, cases: list[int]) -> list[Entry]:
        fields = ["status", "findings", "faults", "planned", "position", "run", "serial"]
        spots = self.grid[column][cases][fields].tolist()
        batches, results = self._read(serial for *_, serial in spots)
        members = {
            serial: self.runs[run].member(self.columns[column].target, batches[serial].member)
            for run, serial in {spot[-2:] for spot in spots}
            if serial
        }
        return [
            Entry(
                self.cases[case],
                self.columns[column],
                STATUSES[status],
                findings_of(findings),
                self.runs[run] if serial else None,
                results[serial, position] if serial else None,
                self.confirmation(column, case) if STATUSES[status] in FAILURES else None,
                members.get(serial),
                planned=planned,
                faults=findings_of(faults),
            )
            for case, (status, findings, faults, planned, position, run, serial) in zip(
                cases, spots, strict=True
            )
        ]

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


def _columns(runs: Sequence[Run], on: Sequence[str]) -> tuple[Column, ...]:
    """The columns that `on` chooses. They are named before that, so that a column keeps its name."""
    targets = list({target.identity: target for run in runs for target in run.targets}.values())
    picked = {target.identity for target in pick(targets, on, pools_of(runs))}
    return tuple(column for column in columns_of(targets) if column.target.identity in picked)


def _traits(store: Store, runs: Sequence[Run], columns: Sequence[Column]) -> tuple[Traits, ...]:
    known: dict[str, Traits] = {}
    for run in runs:
        found = store.traits(run.id)
        known |= {target.identity: found[target.id] for target in run.targets if target.id in found}
    return tuple(known.get(column.target.identity, Traits()) for column in columns)


def _check_size(columns: int, cases: int) -> None:
    if columns * cases > MAX_RESULTS:
        raise BadInput(
            f"{cases:,} cases on {columns:,} targets are over the limit of {MAX_RESULTS:,} results in one "
            "matrix. Merge fewer runs, or choose targets with --on."
        )


def _device_name(columns: Sequence[Column]) -> str:
    target = columns[0].target
    return printable(f"{target.worker}: {target.device_name or target.device or 'CPU'}")
