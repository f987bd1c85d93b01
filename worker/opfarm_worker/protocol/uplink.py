"""A worker's way to its coordinator. It has a direct form and an HTTPS one."""

from collections.abc import Iterator
from typing import Protocol

from opfarm_results.records.records import Batch
from opfarm_suites.errors import OpfarmError
from opfarm_worker.protocol.messages import Heartbeat, Orders


class Unreachable(OpfarmError):
    """The coordinator did not answer, or could not do it now. The same request may work later."""


class Refused(OpfarmError):
    """The coordinator said no to this request."""


class Dismissed(Refused):
    """The coordinator wants nothing more from this worker: it was removed, or needs another version."""


class Outdated(Dismissed):
    """This machine speaks another protocol than the coordinator."""


class Uplink(Protocol):
    def heartbeat(self, beat: Heartbeat) -> Orders: ...

    def deliver(self, batch: Batch) -> None:
        """Returns once the coordinator has committed the batch."""

    def blob(self, digest: str) -> bytes: ...

    def wheel(self, digest: str) -> Iterator[bytes]:
        """Gives it in chunks, since a wheel may be larger than a worker's memory."""
