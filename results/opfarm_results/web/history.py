"""The list of runs, and one cell or one device across them. Each run is judged by its own profile."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice, pairwise
from typing import Self

from opfarm_results.analysis.diff import changed, spelled
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Run, Target
from opfarm_results.store import RunSummary, Store
from opfarm_results.text import printable
from opfarm_results.web.summary import PageCell, PageScore
from opfarm_results.wording.wording import standing
from opfarm_suites.record import Record
from opfarm_suites.reference.expected import NUMERICS_VERSION

RUNS_SHOWN = 20


class ListedRun(Record):
    run: RunSummary
    standing: str
    total: int


class PastRun(Record):
    id: str
    label: str | None
    created: datetime
    profile: str
    older_rules: bool

    @classmethod
    def of(cls, run: Run) -> Self:
        older = run.numerics < NUMERICS_VERSION
        return cls(id=run.id, label=run.label, created=run.created, profile=run.profile, older_rules=older)


class PastCell(Record):
    run: PastRun
    cell: PageCell
    changes: list[str]
    """What changed about the target since the run before."""


class PastScore(Record):
    run: PastRun
    spec: str
    score: PageScore


def listed_runs(store: Store) -> list[ListedRun]:
    return [ListedRun(run=run, standing=standing(run), total=run.total) for run in store.runs()]


def of_cell(store: Store, target_id: str, dtype: str, row: str) -> list[PastCell]:
    """The cell in each run that has it, the latest first."""
    having = (
        (matrix.runs[0], matrix.columns[index].target.dimensions, cells[index])
        for matrix, index in _columns(store, lambda target: printable(target.id) == target_id)
        for table in matrix.tables
        if table.dtype == dtype
        for name, cells in table.rows.items()
        if printable(name) == row
    )
    found = list(islice(having, RUNS_SHOWN))
    dimensions = [each for _, each, _ in found]
    changes = [spelled(changed(old, new)) for new, old in pairwise([*dimensions, *dimensions[-1:]])]
    return [
        PastCell(run=PastRun.of(run), cell=PageCell.of(cell), changes=since)
        for (run, _, cell), since in zip(found, changes, strict=True)
    ]


def of_device(store: Store, worker_id: str, device: str) -> list[PastScore]:
    """The score of each of the device's targets in each run, the latest first."""
    found = _columns(store, lambda target: (target.worker_id, target.device) == (worker_id, device))
    return [
        PastScore(
            run=PastRun.of(matrix.runs[0]),
            spec=matrix.columns[index].target.spec,
            score=PageScore.of(matrix.scores[index]),
        )
        for matrix, index in islice(found, RUNS_SHOWN)
    ]


def _columns(store: Store, wanted: Callable[[Target], bool]) -> Iterator[tuple[Matrix, int]]:
    for summary in store.runs():
        run = store.run(summary.id)
        if targets := tuple(filter(wanted, run.targets)):
            matrix = Matrix.load(store, [run.model_copy(update={"targets": targets})])
            yield from ((matrix, index) for index in range(len(targets)))
