"""What commands ask of a farm, and what it answers."""

import operator
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ParamSpec, TypeVar

from pydantic import Field, ValidationError

from opfarm_results.records.exploration import MAX_SEED, Exploration
from opfarm_results.records.records import Execution, RunState, Target
from opfarm_results.reports.formats import Format
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record, first_problem
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, Environment, Permission
from opfarm_worker.protocol.inventory import Offer
from opfarm_worker.protocol.kernel_rules import MAX_KERNEL_BYTES
from opfarm_worker.protocol.messages import Quarantine

P = ParamSpec("P")
R = TypeVar("R", bound=Record)


def checked(record: Callable[P, R], *args: P.args, **fields: P.kwargs) -> R:
    """Makes a request from what a user typed, or raises a `BadInput` that names the field."""
    try:
        return record(*args, **fields)
    except ValidationError as error:
        raise BadInput(first_problem(error)) from None


def build_label(digest: str) -> str:
    """What stands for a build in a request's specs, in a version's place."""
    return f"local-{digest[:12]}"


class SuiteSource(Record):
    name: str
    cases: bytes | None = None
    """A user's suite, packed. Without it, `name` is a built-in suite."""


class ProfileSource(Record):
    name: str = "default"
    toml: str | None = None
    path: str = Field(default="", max_length=4096, exclude_if=operator.not_)
    """The path of the user's file, from the root or from `~`. It is only shown, and never opened."""


class BuildSource(Record):
    """A developer's own build of a library. Specs name it by the label that its content gives it."""

    backend: str
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")], bytes] = Field(max_length=100)
    path: str = Field(default="", max_length=4096)
    """The user's path to the build is only shown, and never opened."""


class WheelsSource(Record):
    """A native build or a plugin. Its wheels are on the farm's shelf, and specs name it by its label."""

    environment: Environment
    path: str = Field(default="", max_length=4096)
    """The user's path to it is only shown, and never opened."""

    @property
    def label(self) -> str:
        return build_label(self.environment.digest)


class KernelSource(Record):
    """A user's function `op`, or a `Shader` as JSON. The name's suffix tells which, and text is UTF-8."""

    operator: str
    name: str = Field(min_length=1, max_length=255)
    content: bytes = Field(max_length=MAX_KERNEL_BYTES)
    path: str = Field(default="", max_length=4096)
    """The user's path to the kernel is only shown, and never opened."""


class RunRequest(Execution):
    suites: tuple[SuiteSource, ...] = Field(default=(SuiteSource(name="quick"),), min_length=1)
    model_flags: tuple[str, ...] = ()
    """The words with which its models were read. They are only shown, and their files never opened."""
    folder: str = Field(default="", max_length=4096, exclude_if=operator.not_)
    """Where the user's relative paths start. It is only shown, and is empty unless a file was named."""
    cases: tuple[str, ...] = ()
    """Globs over case ids."""
    seed: int | None = Field(default=None, ge=0, le=MAX_SEED)
    """For `explore`, as are `count` and `seconds`. Without it, the cases are new."""
    count: int | None = Field(default=None, ge=1, le=10**12)
    """How many cases to draw."""
    seconds: float | None = Field(default=None, gt=0, le=30 * 86400)
    """For how long to draw them."""
    backends: tuple[str, ...] = ()
    builds: tuple[BuildSource, ...] = ()
    wheels: tuple[WheelsSource, ...] = Field(
        default=(), max_length=MAX_ENVIRONMENTS, exclude_if=operator.not_
    )
    kernels: tuple[KernelSource, ...] = Field(default=(), max_length=32)
    float16_modes: bool = False
    """Adds a target for each float16 mode that a device offers."""
    on: tuple[str, ...] = ()
    """`KEY=GLOB` selectors over targets."""
    pool: bool = False
    """Identical targets on different workers share one column, and its work."""
    absent: bool = False
    """The run also plans for workers that are offline or drained, and waits for them."""
    profile: ProfileSource = ProfileSource()
    label: str | None = Field(default=None, min_length=1, max_length=100)
    priority: int | None = Field(default=None, ge=-100, le=100)
    """Without one it is 0, or lower for an exploration."""
    patience: float = Field(default=600, ge=0, le=30 * 86400)
    confirm: bool = True
    """Run failures again, and classify them."""
    listed: bool = True
    """A run that is not listed is found only by its whole id or its label."""


class InstallRequest(Record):
    """The fields of a launch that say what workers must install for it."""

    backends: tuple[str, ...]
    wheels: tuple[WheelsSource, ...] = Field(default=(), max_length=MAX_ENVIRONMENTS)
    on: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: RunRequest) -> "InstallRequest":
        return cls(backends=request.backends, wheels=request.wheels, on=request.on)


class Installing(Record):
    """An install that a worker has yet to finish."""

    worker: str
    title: str
    detail: str


class TrialRequest(Record):
    """Cases for one target of an earlier run, under its profile. Each sequence starts from a reset."""

    parent: str
    target: str
    member: str | None = None
    """The id of the member that is to answer, where the target is a pool."""
    jobs: tuple[bytes, ...] = Field(min_length=1, max_length=100)
    """The packed cases of each job."""
    fresh: bool = False
    """Each job gets a new process."""


class Launch(Record):
    run: str
    cases: int
    targets: int
    pieces: int = 0
    """How many of the cases are pieces of exhaustive ones."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    absent: tuple[str, ...] = ()
    """The names of the workers that the run should have had, and that are offline."""
    exploration: Exploration | None = None
    """What the run draws, if it explores. `cases` are then those of its first round."""


class WorkerState(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    DRAINED = "drained"
    OFFLINE = "offline"


class WorkerProgress(Record):
    worker: str
    done: int
    total: int
    waiting_for: str = ""
    """Why nothing moves, such as `offline`."""


class Explored(Record):
    """How far an exploration in rounds had come when its latest round was taken in."""

    asked: Exploration
    cases: int
    seconds: float
    finished: bool
    owed: int
    """How many of the results that it only counted are `missing` or `error`. Resuming cannot mend those."""


class Progress(Record):
    run: str
    state: RunState
    workers: tuple[WorkerProgress, ...]
    """While an exploration draws, these are of its current round."""
    explored: Explored | None = None
    exploration: Exploration | None = None
    """What the run drew. It is given once the run has ended."""


class WorkerView(Record):
    id: str
    name: str
    state: WorkerState
    last_contact: datetime | None
    jobs: int
    dimensions: dict[str, str]
    """The dimensions that all of the worker's targets share."""
    targets: tuple[Target, ...]
    on_request: tuple[Offer, ...]
    """Further devices, which a run takes only when it names them."""
    quarantined: tuple[Quarantine, ...]
    unavailable: dict[str, str]
    version: str | None = None
    """Its version of opfarm, as it last said. None if it never has."""
    drained: bool = False
    """It stays true while `state` says `offline`."""
    lost: tuple[str, ...] = ()
    """The devices that it once offered and no longer finds, each as a spec and the device's name."""
    allows: tuple[Permission, ...] = ()
    """The kinds of host code that its owner has allowed."""


class ReportRequest(Record):
    runs: tuple[str, ...] = ()
    format: Format = Format("table")
    profile: ProfileSource | None = None
    by_device: bool = False
    cases: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    width: int = Field(default=100, ge=20, le=10_000)
    color: bool = False
    height: int | None = Field(default=None, ge=10, le=10_000)
    """Folds the terminal's table into this many lines."""


class Standing(Record):
    """What an exit status goes by."""

    complete: bool
    failed: bool
    """Whether any result failed."""
    passed: bool
    """Whether any result passed."""
    inconclusive: int = 0
    """How many results are inconclusive."""
    absent: int = 0
    """How many workers were absent."""


class Report(Standing):
    content: bytes
    runs: str = ""
    """The ids and labels of its runs, after which a served farm names the download."""


STANDING_HEADERS = {
    "complete": "Opfarm-Complete",
    "failed": "Opfarm-Failed",
    "passed": "Opfarm-Any-Passed",
    "inconclusive": "Opfarm-Inconclusive",
    "absent": "Opfarm-Absent",
}
NOT_IN_VERSION_STATUS = 409


class Pruning(Record):
    runs: tuple[str, ...]
