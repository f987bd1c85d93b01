"""One cell, or one device, across runs. Each run is judged by its own profile."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from opfarm_results.analysis.diff import changed
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Target
from opfarm_results.store import Store
from opfarm_results.text import printable
from opfarm_results.web.summary import mark_of, score_of, to_json
from opfarm_suites.reference.expected import NUMERICS_VERSION

RUNS_SHOWN = 20


def of_cell(store: Store, target_id: str, dtype: str, row: str) -> bytes:
    """JSON, the latest run first, with what changed about the target since the run before."""
    having = (
        (matrix, matrix.columns[index].target, cells[index])
        for matrix, index in _columns(store, lambda target: printable(target.id) == target_id)
        for table in matrix.tables
        if table.dtype == dtype
        for name, cells in table.rows.items()
        if printable(name) == row
    )
    found = list(islice(having, RUNS_SHOWN))
    targets = [target for _, target, _ in found]
    changes = [_changes(old, new) for new, old in pairwise([*targets, *targets[-1:]])]
    return to_json(
        [
            _run(matrix) | {"mark": mark_of(cell), "changes": since}
            for (matrix, _, cell), since in zip(found, changes, strict=True)
        ]
    )


def of_device(store: Store, worker_id: str, device: str) -> bytes:
    """JSON: the score of each of its targets in each run, the latest first."""
    found = _columns(store, lambda target: (target.worker_id, target.device) == (worker_id, device))
    return to_json(
        [
            _run(matrix) | {"spec": matrix.columns[index].target.spec} | score_of(matrix.scores[index])
            for matrix, index in islice(found, RUNS_SHOWN)
        ]
    )


def _columns(store: Store, wanted: Callable[[Target], bool]) -> Iterator[tuple[Matrix, int]]:
    for summary in store.runs():
        run = store.run(summary.id)
        if targets := tuple(filter(wanted, run.targets)):
            matrix = Matrix.load(store, [run.model_copy(update={"targets": targets})])
            yield from ((matrix, index) for index in range(len(targets)))


def _run(matrix: Matrix) -> dict[str, object]:
    run = matrix.runs[0]
    return {
        "id": run.id,
        "label": run.label,
        "created": run.created.isoformat(),
        "profile": run.profile,
        "olderRules": run.numerics < NUMERICS_VERSION,
    }


def _changes(old: Target, new: Target) -> list[tuple[str, str | None, str | None]]:
    return [(key, *values) for key, values in changed(old.dimensions, new.dimensions).items()]
