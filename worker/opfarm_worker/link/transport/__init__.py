"""Carrying jobs from the coordinator to workers, by Celery. A job may be lost; leases mend that.

Celery and Redis are imported on first use, so that naming a broker costs nothing.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from opfarm_worker.link.transport.access import BrokerAccess, BrokerDown, private_memory, queue_name

if TYPE_CHECKING:
    from opfarm_worker.link.transport.celery_app import Sender

__all__ = [
    "BrokerAccess",
    "BrokerDown",
    "Consumer",
    "Publisher",
    "check",
    "private_memory",
    "queue_name",
]

_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())


def check(access: BrokerAccess) -> None:
    """Ping the broker. Raises BrokerDown with its host, its port and the cause."""
    if not access.in_memory:
        from opfarm_worker.link.transport.redis_client import connected

        with connected(access) as client:
            client.ping()


class Publisher:
    """The coordinator's end, for one thread. After a BrokerDown, the next call connects afresh."""

    def __init__(self, access: BrokerAccess) -> None:
        self._access = access

    @cached_property
    def _sender(self) -> "Sender":
        """Not before it is needed: a command that only reads reports has a coordinator too."""
        from opfarm_worker.link.transport.celery_app import Sender

        return Sender(self._access)

    def send(self, messages: Sequence[tuple[str, str]]) -> None:
        """Each is a worker's id and a payload. After a BrokerDown, some may have been sent."""
        self._sender.send([(queue_name(worker_id), payload) for worker_id, payload in messages])

    def close(self) -> None:
        if "_sender" in vars(self):
            self._sender.close()


class Consumer:
    """A worker's end. It calls `receive` with each payload in order, and reconnects for ever.

    `receive` runs in the consumer's thread, and must return at once.
    """

    def __init__(self, access: BrokerAccess, worker_id: str, receive: Callable[[str], None]) -> None:
        from opfarm_worker.link.transport.celery_app import Receiver

        self._access = access
        self._stopping = threading.Event()
        self._receiver = Receiver(access, queue_name(worker_id), receive, self._stopping)
        self._thread = threading.Thread(target=self._run, name=f"consumer-{worker_id}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Returns at once. On Redis, a job that is sent within the next second may be lost."""
        self._receiver.stop()

    def _run(self) -> None:
        trouble, down = "", False
        while not self._stopping.is_set():
            try:
                check(self._access)
                if down:
                    log.info("the broker at %s is back", self._access.url)
                    trouble, down = "", False
                self._receiver.consume()
            except Exception as error:
                down = isinstance(error, BrokerDown)
                if str(error) != trouble:
                    trouble = str(error)
                    log.warning("%s; trying again", trouble, exc_info=not down)
            self._stopping.wait(_RETRY_SECONDS)
