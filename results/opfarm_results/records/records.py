"""Runs, targets and results, as they are sent and stored."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from opfarm_results.records.exploration import Exploration
from opfarm_results.records.kernel_time import KernelTime
from opfarm_results.records.measurement import Measurement, Scalar
from opfarm_results.records.traits import Traits
from opfarm_suites.record import Record
from opfarm_suites.reference.expected import NUMERICS_VERSION

MAX_SAMPLE = 256
CASE_TIMEOUT = 60.0
# What stands in `Run.suites` for cases that are in no file.
TYPED_SUITE = "try"
PROBE_SUITE = "a probe page"
POOL = "pool"
"""What stands in `Target.worker` for a pool."""
LIBRARY = "library"
"""The name under which `Target.files` has a browser's library."""

MAX_RESULTS = 50_000_000
"""The most that a matrix or a bundle holds."""


class Target(Record):
    """One backend, in one configuration, on one device of one worker: a column of the matrix."""

    id: str
    """The id outlasts runs and driver updates. A column is an id together with its dimensions."""
    worker: str
    """The worker's name."""
    worker_id: str
    backend: str
    spec: str
    """The canonical backend spec, such as `wgpu:vulkan`."""
    device: str
    """The device's stable key on its worker."""
    device_name: str = ""
    """A short name for headings, such as `lavapipe`. Empty where the spec says it all."""
    dimensions: dict[str, str]
    files: dict[str, str] = Field(default_factory=dict)
    """Kernels and libraries that the backend needs: file name to blob hash."""

    @classmethod
    def unknown(cls, worker: str, id: str = "") -> "Target":
        """Stands for the targets of a worker that has never said what it offers."""
        return cls(id=id, worker=worker, worker_id=id, backend="", spec="", device="", dimensions={})

    @property
    def versioned(self) -> str:
        """Its `BACKEND@VERSION`, in which a build's version is its name. Empty for the installed version."""
        head = self.spec.partition(",")[0].partition(":")[0]
        return head if "@" in head else ""

    @property
    def has_environment(self) -> bool:
        """Whether a worker installs a release, a build or a plugin for it, which a browser's never needs."""
        return bool(self.versioned) and LIBRARY not in self.files

    @property
    def identity(self) -> str:
        """Targets with one identity may share a column. An edited kernel changes it too."""
        facts = json.dumps([self.id, self.dimensions, self.files], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()


class RunState(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    """The run ended with some results `missing` or `error`."""
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    """The run is unfinished, and no process owns it."""


class Scope(Record):
    """The only cases that some targets of a run are to answer: those that call their kernel."""

    targets: tuple[str, ...]
    """The ids of the targets."""
    cases: tuple[int, ...]
    """Positions in the run, ascending."""


class Execution(Record):
    """How a worker runs the cases of a job. A run and a request for one have these fields among their own."""

    case_timeout: float = Field(default=CASE_TIMEOUT, gt=0, le=86400)
    """How many seconds one case may take."""
    fresh: bool = False
    """Each job gets a new process."""
    apart: bool = False
    """The backend is reset before each sequence and each other case, and not only before each job."""
    sample: int = Field(default=0, ge=0, le=MAX_SAMPLE)
    """How many elements of output each result keeps."""

    @property
    def execution(self) -> "Execution":
        """The execution options alone, without the other fields of a run or a request."""
        return Execution(**{name: getattr(self, name) for name in Execution.model_fields})


class Run(Execution):
    """One launch. Its cases and targets are frozen."""

    id: str
    label: str | None = None
    created: datetime
    suites: tuple[str, ...]
    """The suites as the user named them, so that a report can print the command that reproduces a case."""
    model_flags: tuple[str, ...] = ()
    """The `--input`, `--dim` and `--precision` with which its models were read, as the user typed them."""
    kernels: dict[str, str] = Field(default_factory=dict)
    """Each kernel's `OP=FILE` as the user typed it, by the value of its dimension."""
    builds: dict[str, str] = Field(default_factory=dict)
    """Each build's or plugin's path as the user typed it, by its `BACKEND@NAME`."""
    folder: str = ""
    """Where the user stood when typing those paths, and the profile's, with `~` for the user's own folder.

    It is empty if none was typed, and in an imported run.
    """
    declined: tuple[str, ...] = ()
    """Sentences that name the workers which declined its host code, and what would mend that."""
    targets: tuple[Target, ...]
    pools: dict[str, tuple[Target, ...]] = Field(default_factory=dict)
    """The identical targets that share the work of each pool in `targets`, by the pool's id."""
    scopes: tuple[Scope, ...] = ()
    """A target that is in none of these answers every case."""
    absent: tuple[str, ...] = ()
    """The names of the workers that it should have had, and that were offline when it was launched."""
    offline: tuple[Target, ...] = ()
    """The targets that it chose of those workers, and of the offline workers that it was to wait for."""
    profile: str = "default"
    """The name of the profile that judges this run unless a report asks for another."""
    profile_source: str | None = None
    """The TOML text of that profile, where it is a user's file."""
    priority: int = 0
    patience: float = 600.0
    """How many seconds to wait for an absent worker before its results are left `missing`."""
    numerics: int = NUMERICS_VERSION
    confirm: bool = False
    """Whether the run's failures are run again and classified before it ends."""
    listed: bool = True
    """An unlisted run serves a command or another run, and is found only by its whole id or its label."""
    parent: str | None = None
    """The run that this one serves, and is pruned with."""
    exploration: Exploration | None = None
    """What the run draws, if it explores. Such a run also gains the cases that its later rounds keep."""

    def without_folder(self) -> "Run":
        """The run as it passes between homes. Its folder is private here, and means nothing there."""
        return self.model_copy(update={"folder": ""})

    def members(self, target: Target) -> tuple[Target, ...]:
        """Members do a target's work, each on another worker. A lone target is its own only member."""
        return self.pools.get(target.id) or (target,)

    def member(self, target: Target, id: str | None) -> Target | None:
        """The member of a pool that a batch names."""
        return next((member for member in self.pools.get(target.id, ()) if member.id == id), None)

    def scoped(self) -> dict[str, tuple[int, ...]]:
        """Maps the id of each target that answers only some of the cases to their positions."""
        return {target: scope.cases for scope in self.scopes for target in scope.targets}

    def totals(self, cases: int) -> Counter[str]:
        """Counts the results that each worker owes in all, by its name. `cases` is how many the run has."""
        scoped = self.scoped()
        totals: Counter[str] = Counter()
        for target in self.targets:
            totals[target.worker] += len(scoped[target.id]) if target.id in scoped else cases
        return totals

    @property
    def worker_ids(self) -> set[str]:
        return {member.worker_id for target in self.targets for member in self.members(target)}


def pools_of(runs: Iterable[Run]) -> dict[str, list[Target]]:
    """Maps each pool's id to all that were its members in any of these runs."""
    pools: dict[str, dict[str, Target]] = {}
    for run in runs:
        for id, members in run.pools.items():
            pools.setdefault(id, {}).update((member.id, member) for member in members)
    return {id: list(members.values()) for id, members in pools.items()}


class Outcome(StrEnum):
    """What became of a case, before any profile has judged it."""

    MEASURED = "measured"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    """opfarm's fault or the machine's: it says nothing about the target."""


class Result(Record):
    case: int = Field(ge=0)
    """The case's position in the run."""
    outcome: Outcome
    measurement: Measurement | None = None
    detail: str = ""
    """Why there is no measurement, with the child's last output after a crash or a hang."""
    previous: int | None = None
    """The position of the case that ran just before it, in the same process and job."""
    computed_as: str | None = None
    """How float16 or bfloat16 was computed, for a case that has either."""
    seconds: float = 0.0
    sample: tuple[Scalar, ...] = Field(default=(), max_length=MAX_SAMPLE)
    """The first elements of the first output, where the run asks for them."""
    decomposed: tuple[str, ...] = ()
    """The operators that the backend lacked, and ran as their decompositions."""
    kernel_time: KernelTime | None = None
    """How long a user's kernel took, where the case called one."""


class Batch(Record):
    """What one job measured: some or all cases of one shard, on one target."""

    id: str
    """The job's id. A batch that is delivered twice is stored once."""
    run: str
    target: str
    member: str | None = None
    """The id of the member that measured the batch, where `target` is a pool."""
    shard: int = Field(ge=0)
    results: tuple[Result, ...]
    traits: Traits | None = None
    """The target's traits, once its worker has found them."""

    @property
    def cases(self) -> list[int]:
        return [result.case for result in self.results]


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    MISSING = "missing"
    INCONCLUSIVE = "inconclusive"
    """It ran, and a wrong answer would not have failed."""


class Finding(StrEnum):
    INACCURATE = "inaccurate"
    SIGNED_ZERO = "signed-zero"
    FLUSHED_SUBNORMAL = "flushed-subnormal"
    NON_FINITE = "non-finite"
    OUT_OF_BOUNDS = "out-of-bounds"
    NOT_EXACT = "not-exact"
    WRONG_SHAPE = "wrong-shape"
    FLAKY = "flaky"
    ORDER_DEPENDENT = "order-dependent"
    UNSPECIFIED = "unspecified"
    ROUNDED_INPUT = "rounded-input"
    OUT_OF_RANGE = "out-of-range"
