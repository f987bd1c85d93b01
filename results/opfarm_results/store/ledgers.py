"""The ledgers of explorations that go in rounds."""

from sqlite3 import Connection

from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run
from opfarm_results.store.queries import SQL
from opfarm_suites.errors import BadInput


def get(c: Connection, id: str) -> Ledger | None:
    row = c.execute(SQL["ledger"], (id,)).fetchone()
    return Ledger.model_validate_json(row["record"]) if row else None


def put(c: Connection, run: Run, ledger: Ledger) -> None:
    strangers = ledger.counted.keys() - {target.id for target in run.targets}
    if strangers or run.exploration is None or ledger.total >= 2**63:
        raise BadInput(f"run {run.id!r} cannot have these counts of an exploration.")
    c.execute(SQL["put_ledger"], (run.id, ledger.model_dump_json()))
    c.execute(SQL["set_counted"], (ledger.total, run.id))
