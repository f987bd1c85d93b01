"""What a worker asks of a slot's process, and what that reports while it runs the job."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from opfarm_results.records.records import Result
from opfarm_results.records.traits import Traits
from opfarm_suites.record import Record
from opfarm_worker.backend import Setup
from opfarm_worker.process.requests import Close
from opfarm_worker.protocol.messages import Job

SHARD = "shard"
"""The name of the array that comes with an assignment. Its bytes are the job's packed cases."""


class Share(Record):
    """One slot's part of what a worker may keep in memory between jobs."""

    reference_bytes: int
    instances: int


class Assignment(Record):
    kind: Literal["assignment"] = "assignment"
    job: Job
    setup: Setup | None
    """It is left out when the slot has an instance of the job's target."""
    share: Share
    tensors: Path
    """The folder of a shelf that has all that the job's cases need."""
    reference_timeout: float
    """How many seconds the reference and the measuring of one case may take."""
    protocol: str
    """The worker's protocol. An upgrade under a running worker can give its next slot another."""


class Measured(Record):
    kind: Literal["measured"] = "measured"
    result: Result
    traceback: str = ""
    """Where opfarm itself raised an exception, for the worker's log."""


class Deadline(Record):
    """From now on, each report is due within so many seconds of the one before it."""

    kind: Literal["deadline"] = "deadline"
    seconds: float


class Finished(Record):
    """The last report on an assignment, and the answer to `Close`."""

    kind: Literal["finished"] = "finished"
    traits: Traits | None = None
    unhealthy: str | None = None
    """Why the target is unfit for work, if it is."""
    instances: frozenset[str] = frozenset()
    """The identities of the targets that the slot now has an instance of."""


Order: TypeAlias = Annotated[Assignment | Close, Field(discriminator="kind")]
Report: TypeAlias = Annotated[Measured | Deadline | Finished, Field(discriminator="kind")]
