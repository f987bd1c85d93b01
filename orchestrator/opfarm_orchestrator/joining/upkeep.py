"""A thread beside a worker, which tells the coordinator of the worker's condition when that changes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opfarm_orchestrator.joining.condition import RecentErrors, own_condition, recent_errors
from opfarm_worker.link.https import HttpsUplink
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS
from opfarm_worker.protocol.uplink import Refused, Unreachable


@contextmanager
def kept_up(uplink: HttpsUplink) -> Iterator[None]:
    stopping = threading.Event()

    def tell(recent: RecentErrors) -> None:
        own, told = own_condition(), None
        while not stopping.is_set():
            if (condition := own.model_copy(update={"errors": recent.errors})) != told:
                with suppress(Unreachable, Refused):  # Heartbeats meet the same, and log it.
                    uplink.upkeep(condition)
                    told = condition
            stopping.wait(HEARTBEAT_SECONDS)

    with recent_errors() as recent:
        thread = threading.Thread(target=tell, args=(recent,), name="upkeep", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(2)
