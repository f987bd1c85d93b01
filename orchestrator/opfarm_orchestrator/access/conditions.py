"""What each worker tells whoever looks after it. It is stored, for when the worker is gone."""

from enum import StrEnum
from importlib.resources import files

from pydantic import AwareDatetime, ConfigDict, Field

from opfarm_orchestrator.access.roster_database import RosterDatabase
from opfarm_orchestrator.protocol import WorkerView
from opfarm_results.store.database import statements
from opfarm_suites.record import Record

_SQL = statements(files(__package__) / "conditions.sql")
MAX_ERRORS = 10
MAX_TEXT = 1000


class Lasting(Record):
    """Any two versions of opfarm exchange these, so a new field has a default, and none ever changes."""

    model_config = ConfigDict(extra="ignore")


class LoggedError(Lasting):
    time: AwareDatetime
    text: str = Field(max_length=MAX_TEXT)


class Failure(Lasting):
    order: str
    reason: str


class Condition(Lasting):
    version: str = ""
    python: str = ""
    """The path of the worker's interpreter."""
    python_version: str = ""
    pip: str = ""
    """What to type in that machine's shell in place of `pip`, to reach the worker's own packages."""
    errors: tuple[LoggedError, ...] = Field(default=(), max_length=MAX_ERRORS)
    """The latest comes last."""
    upgradable: bool = False
    """Whether its owner allows upgrades."""
    failure: Failure | None = None
    """That of its last upgrade."""


class UpgradeOrder(Lasting):
    id: str = Field(pattern=r"^[0-9a-f]{16}$")
    wheel: str = Field(pattern=r"^opfarm-[\w.+!-]+\.whl$")
    digest: str


class Instructions(Lasting):
    """The answer to a condition."""

    protocol: str = ""
    upgrade: UpgradeOrder | None = None


class UpgradeRequest(Record):
    workers: tuple[str, ...] = ()
    """Names or ids. None means all."""


class Stage(StrEnum):
    CURRENT = "current"
    SKIPPED = "skipped"
    DRAINING = "draining"
    INSTALLING = "installing"
    UPGRADED = "upgraded"
    FAILED = "failed"


class Upgrade(Record):
    worker: str
    stage: Stage
    detail: str = ""


class WorkerDetail(Record):
    worker: WorkerView
    condition: Condition
    farm_version: str


class Conditions:
    def __init__(self, database: RosterDatabase) -> None:
        self._db = database

    def get(self, worker_id: str) -> Condition:
        with self._db.reading() as c:
            return Condition.model_validate_json(c.execute(_SQL["get"], (worker_id,)).fetchone()[0] or "{}")

    def put(self, worker_id: str, condition: Condition) -> None:
        """The errors of the worker's earlier starts stay, until later ones push them out."""
        before = self.get(worker_id)
        latest = {error.text: error for error in (*before.errors, *condition.errors)}
        errors = tuple(sorted(latest.values(), key=lambda error: error.time)[-MAX_ERRORS:])
        if (kept := condition.model_copy(update={"errors": errors})) != before:
            row = kept.model_dump_json(), worker_id
            self._db.write_when_possible(("condition", worker_id), _SQL["put"], row)
