"""The failures of a run that were shrunk."""

from sqlite3 import Connection

from opfarm_results.records.reduction import Reduction
from opfarm_results.store import runs
from opfarm_results.store.queries import SQL
from opfarm_suites.cases.packing import unpack
from opfarm_suites.errors import BadInput, unknown


def put(c: Connection, id: str, reduction: Reduction) -> None:
    """A failure keeps its first reduction."""
    targets = [target.id for target in runs.get(c, id).targets]
    if reduction.target not in targets:
        raise unknown("target", reduction.target, targets)
    if not unpack(reduction.unit):
        raise BadInput(f"run {id!r} has a reduction without a case.")
    c.execute(SQL["put_reduction"], (id, reduction.target, reduction.case, reduction.model_dump_json()))


def of_run(c: Connection, id: str) -> list[Reduction]:
    return [Reduction.model_validate_json(row["record"]) for row in c.execute(SQL["reductions"], (id,))]
