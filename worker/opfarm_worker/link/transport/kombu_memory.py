"""Kombu's in-memory transport, made safe for several threads and several farms in one process."""

import threading
from queue import Queue
from typing import Any

from kombu import Connection
from kombu.transport import memory

from opfarm_worker.link.transport.access import BrokerAccess

_changed = threading.Condition()
_queues: dict[tuple[str, str], Queue[Any]] = {}


class _Channel(memory.Channel):
    def __init__(self, transport: Any, **kwargs: Any) -> None:
        self._url: str = transport.client.transport_options["url"]
        self._stopping: threading.Event = transport.client.transport_options["stopping"]
        super().__init__(transport, **kwargs)

    def _queue_for(self, queue: str) -> Queue[Any]:
        # Kombu's own can make a queue twice in a race, and lose the message in the first.
        with _changed:
            return _queues.setdefault((self._url, queue), Queue())

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        with _changed:
            super()._put(queue, message, **kwargs)
            _changed.notify_all()

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # Waiting here spares Kombu's polling, which costs a twentieth of a core at this interval.
        with _changed:
            _changed.wait_for(lambda: self._stopping.is_set() or self._size(queue), timeout=1)
            if self._stopping.is_set():
                raise ConnectionAbortedError("the consumer was stopped")
            return super()._get(queue, timeout)


class _Transport(memory.Transport):
    Channel = _Channel


def connection(access: BrokerAccess, stopping: threading.Event) -> Connection:
    options = {"polling_interval": 0.005, "url": access.url, "stopping": stopping}
    return Connection(transport=_Transport, transport_options=options)


def forget(access: BrokerAccess, queue: str) -> None:
    """Wake a stopped consumer and drop its queue, so that its successor gets none of its jobs."""
    with _changed:
        _queues.pop((access.url, queue), None)
        _changed.notify_all()
