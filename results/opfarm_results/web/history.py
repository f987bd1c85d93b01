"""The list of runs, and one cell or one device across them. Each run is judged by its own profile."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice, pairwise
from typing import Self

from opfarm_results.analysis.diff import changed, spelled
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Run, Target
from opfarm_results.store import RunSummary, Store
from opfarm_results.text import listed, printable
from opfarm_results.web.summary import PageCell, PageScore
from opfarm_results.wording.wording import standing
from opfarm_suites.record import Record
from opfarm_suites.reference.expected import NUMERICS_VERSION

RUNS_SHOWN = 20
_MOST_NAMED = 3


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
    target: str
    spec: str
    kernel: str | None
    """A user's kernel that the target ran. The score is then that kernel's, and not the device's."""
    pool: str
    """The workers that share the score, where the target is a pool."""
    score: PageScore


def listed_runs(store: Store) -> list[ListedRun]:
    return [ListedRun(run=run, standing=standing(run), total=run.total) for run in store.runs()]


def of_cell(store: Store, target_id: str, dtype: str, row: str) -> list[PastCell]:
    """The cell in each run that has it, the latest first."""
    having = (
        (matrix.runs[0], matrix.columns[0].target.dimensions, cells[0])
        for matrix in _matrices(store, lambda _, target: printable(target.id) == target_id)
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
    """The score of each of the device's targets in each run, the latest first. Its pools count too."""

    def is_here(target: Target) -> bool:
        return (target.worker_id, target.device) == (worker_id, device)

    matrices = _matrices(store, lambda run, target: any(map(is_here, run.members(target))))
    return [
        PastScore(
            run=PastRun.of(matrix.runs[0]),
            target=printable(column.id),
            spec=column.target.spec,
            kernel=column.target.dimensions.get("kernel"),
            pool=_pool_words(matrix.runs[0], column.target),
            score=PageScore.of(score),
        )
        for matrix in islice(matrices, RUNS_SHOWN)
        for column, score in zip(matrix.columns, matrix.scores, strict=True)
    ]


def _pool_words(run: Run, target: Target) -> str:
    members = [member.worker for member in run.pools.get(target.id, ())]
    return f"pooled over {listed(members, _MOST_NAMED)}" if members else ""


def _matrices(store: Store, wanted: Callable[[Run, Target], bool]) -> Iterator[Matrix]:
    """Each run that has any wanted targets, with only those."""
    for summary in store.runs():
        run = store.run(summary.id)
        if targets := tuple(target for target in run.targets if wanted(run, target)):
            yield Matrix.load(store, [run.model_copy(update={"targets": targets})])
