"""What running failures again has shown, kept beside the results that it is about."""

from importlib.resources import files
from sqlite3 import Connection

from opfarm_results.records.confirmation import Confirmation
from opfarm_results.store import runs
from opfarm_results.store.database import statements
from opfarm_suites.errors import BadInput

_SQL = statements(files(__package__) / "confirmations.sql")


def put(
    c: Connection, id: str, found: Confirmation, identity: str | None = None, symptom: str | None = None
) -> None:
    if found.case >= runs.summary(c, id).cases or found.failed > found.tries:
        raise BadInput(f"run {id!r} cannot have this confirmation of case {found.case}.")
    c.execute(
        _SQL["put_confirmation"], (id, found.target, found.case, found.model_dump_json(), identity, symptom)
    )


def of_run(c: Connection, id: str) -> list[Confirmation]:
    return [
        Confirmation.model_validate_json(row["record"]) for row in c.execute(_SQL["confirmations"], (id,))
    ]


def steady_symptoms(c: Connection, identity: str) -> set[str]:
    return {row["symptom"] for row in c.execute(_SQL["steady_symptoms"], (identity,))}
