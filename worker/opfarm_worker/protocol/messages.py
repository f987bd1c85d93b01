"""What a coordinator and its workers say to each other."""

import operator
import os
from collections.abc import Iterable

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from opfarm_results.records.records import Execution, Result, Target
from opfarm_suites.record import Record
from opfarm_suites.reference.expected import NUMERICS_VERSION
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, Environment
from opfarm_worker.protocol.inventory import Inventory

FORMAT = 1
PROTOCOL = f"{FORMAT}.{NUMERICS_VERSION}"
"""A worker and its coordinator must agree on this: the messages, and what counts as right."""
PROTOCOL_HEADER = "Opfarm-Protocol"
HEARTBEAT_SECONDS = float(os.environ.get("OPFARM_TEST_HEARTBEAT", 5))
"""Tests shorten it, so that a dead worker shows sooner. All machines of a farm must agree on it."""
INTERVAL_HEADER = "Opfarm-Interval"
MAX_SLOTS = 64


class Ticket(Record):
    """Names a job so fully that a restarted coordinator can rebuild its lease."""

    id: str = Field(pattern=r"^[0-9a-f]{32}$")
    run: str
    target: str
    shard: int


class Job(Record):
    """One shard of a run's cases, for one target."""

    ticket: Ticket
    target: Target
    """The worker's own, also where the ticket names a pool."""
    cases: str
    """The hash of the blob with the shard's cases, which a machine fetches once for all its targets."""
    first: int
    """The position in the run of the shard's first case."""
    positions: tuple[int, ...]
    """The cases that still lack a result."""
    tensors: tuple[str, ...] = ()
    """The hashes of the tensors that the shard's cases need."""
    execution: Execution
    priority: int = 0
    find_traits: bool = True
    """Whether to find the target's traits, which only a listed run shows."""
    exploration: str | None = None
    """The id of the run of which this one is a later round."""
    guest_owes: int = Field(default=0, exclude_if=operator.not_)
    """For a guest's progress bar: how many results the run still lacks from all that guest's targets."""

    def unanswered(self, results: Iterable[Result]) -> list[int]:
        """Its positions that these results leave open, in order."""
        return sorted(set(self.positions) - {result.case for result in results})


class Message(Record):
    """The Celery message. Without a job, it asks for a heartbeat now."""

    format: int = FORMAT
    job: Job | None = None


class Quarantine(Record):
    target: str
    spec: str
    reason: str


class Heartbeat(Record):
    format: int = FORMAT
    incarnation: str = Field(max_length=64)
    """New at each start of the worker, which is how the coordinator tells a death from a nap."""
    slots: int = Field(ge=1, le=MAX_SLOTS)
    held: tuple[Ticket, ...] = Field(default=(), max_length=4096)
    """The jobs that are waiting, running, or spooled."""
    quarantined: tuple[Quarantine, ...] = Field(default=(), max_length=1024)
    inventory: Inventory | None = None
    """Sent when it has changed, or was asked for."""
    surveying: bool = False
    """Something was installed or changed, and a new inventory is on its way."""
    leaving: bool = False


class Orders(Record):
    """The reply to a heartbeat."""

    cancel: tuple[str, ...] = ()
    send_inventory: bool = False
    environments: tuple[Environment, ...] = Field(
        default=(), max_length=MAX_ENVIRONMENTS, exclude_if=operator.not_
    )
    """All that are wanted of it now. The worker decides, and answers in its inventory."""
    interval: SkipJsonSchema[float] = Field(default=HEARTBEAT_SECONDS, exclude=True)
    """The seconds between heartbeats, which are more in a large farm.

    It travels as INTERVAL_HEADER. A worker that does not know of it only beats more often than it must.
    """
