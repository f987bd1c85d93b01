"""The targets that answer only some of their run's cases, kept where storing a batch finds them quickly."""

import json
from collections.abc import Iterable
from importlib.resources import files
from sqlite3 import Connection

from opfarm_results.records.records import Run
from opfarm_results.store.database import statements
from opfarm_suites.errors import BadInput

_SQL = statements(files(__package__) / "scopes.sql")


def put(c: Connection, run: Run, cases: int) -> None:
    """The run and its targets must be stored already. `cases` is how many it has."""
    unplanned, unscoped = 0, {target.id for target in run.targets}
    for scope in run.scopes:
        positions = sorted({position for position in scope.cases if 0 <= position < cases})
        if not positions or tuple(positions) != scope.cases:
            raise BadInput(f"run {run.id!r} has a scope that does not list some of its cases in order.")
        text = json.dumps(positions)
        for target in scope.targets:
            if target not in unscoped:
                raise BadInput(f"run {run.id!r} has a second scope for {target!r}, or no such target.")
            unscoped.remove(target)
            c.execute(_SQL["put_scope"], (text, run.id, target))
            unplanned += cases - len(positions)
    c.execute(_SQL["put_unplanned"], (unplanned, run.id))


def planned(c: Connection, id: str, target: str, positions: Iterable[int]) -> set[int]:
    """Keeps the positions that the target is to answer. It also runs the rest of their sequences."""
    row = c.execute(_SQL["scope"], (id, target)).fetchone()
    return set(positions).intersection(json.loads(row["scope"])) if row else set(positions)
