"""Finds the failure that a user means, with all that shrinking it needs."""

from dataclasses import dataclass

import numpy as np

from opfarm_orchestrator.coordination.failures import history
from opfarm_orchestrator.coordination.trials import Unit
from opfarm_results.judging.profile import Profile
from opfarm_results.judging.selectors import Selector
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.records import Run, Target
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.store.run_cases import RunCases
from opfarm_results.text import plural
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput, unknown
from opfarm_worker.protocol.inventory import KERNEL, LIBRARY


@dataclass(frozen=True)
class Culprit:
    run: Run
    profile: Profile
    entry: Entry
    case: Case
    before: Unit
    """What had run since the backend's state was last clean."""
    library: bytes | None
    others: int
    """How many further failures matched."""
    kernel: bytes | None = None

    @property
    def target(self) -> Target:
        return self.entry.column.target

    @property
    def member(self) -> Target:
        """The target itself, or the member of the pool that showed the failure."""
        return self.entry.member or self.target


def find_culprit(matrix: Matrix, case_glob: str, target_glob: str | None) -> Culprit:
    """The matrix is one run's, narrowed to the cases. Among several failures, the smallest is taken."""
    (run,) = matrix.runs
    named = [index for index, column in enumerate(matrix.columns) if _is_named(run, column, target_glob)]
    if not named:
        raise unknown("target", target_glob or "", (column.target.spec for column in matrix.columns))
    columns, cases = np.nonzero(among(matrix.grid["status"][named], FAILURES))
    if not cases.size:
        where = f"{plural(len(named), 'target')} of run {run.id}"
        raise BadInput(f"nothing to shrink: {case_glob!r} does not fail on {where}.")

    def rank(spot: tuple[int, int]) -> tuple[bool, int]:
        # A glob also brings the other members of a sequence.
        return matrix.cases[spot[1]].id != case_glob, matrix.cases[spot[1]].size

    column, case = min(zip(np.take(named, columns).tolist(), cases.tolist(), strict=True), key=rank)
    return culprit_at(matrix, column, case, cases.size - 1)


def culprit_at(matrix: Matrix, column: int, case: int, others: int = 0) -> Culprit:
    (run,), store = matrix.runs, matrix.store
    entry = matrix.entry(column, case)
    position, serial = matrix.grid[column, case][["position", "serial"]].item()
    number = store.batch(serial).shard
    first, shard = RunCases(store, run.id).starts[number], store.shard(run.id, number)
    *before, failing = (shard[each - first] for each in history(store, serial, position))
    files = entry.column.target.files
    library, kernel = (store.blob(files[role]) if role in files else None for role in (LIBRARY, KERNEL))
    return Culprit(run, matrix.profile, entry, failing, tuple(before), library, others, kernel)


def _is_named(run: Run, column: Column, glob: str | None) -> bool:
    if glob is None:
        return True
    keys = ("id", "spec", "backend", "worker", "device", "kernel")
    targets = column.target, *run.members(column.target)
    return glob == column.label or any(Selector(key, glob).matches(t) for key in keys for t in targets)
