"""Kombu's Redis transport, for a user who may only pop one queue."""

import threading
from typing import Any

from kombu import Connection
from kombu.transport import redis

from opfarm_worker.link.transport.access import PRIORITY_SEPARATOR, BrokerAccess
from opfarm_worker.link.transport.redis_client import TIMEOUTS, PinnedConnection


class _Channel(redis.Channel):
    connection_class_ssl = PinnedConnection
    do_restore = False  # A worker may not push, so it cannot hand a message back.

    def __init__(self, transport: Any, **kwargs: Any) -> None:
        self._stopping: threading.Event = transport.client.transport_options["stopping"]
        super().__init__(transport, **kwargs)

    def _brpop_start(self, *args: Any, **kwargs: Any) -> None:
        if self._stopping.is_set():
            raise ConnectionAbortedError("the consumer was stopped")
        super()._brpop_start(*args, **kwargs)  # type: ignore[misc]

    def close(self) -> None:
        self._in_poll = None  # Or Kombu would wait for the reply to its last pop, from a dead peer too.
        super().close()


class _Transport(redis.Transport):
    Channel = _Channel


def connection(access: BrokerAccess, stopping: threading.Event) -> Connection:
    return Connection(
        hostname=access.host,
        port=access.port,
        virtual_host=str(access.database),
        userid=access.username,
        password=access.password,
        ssl={"access": access} if access.tls else False,
        transport=_Transport,
        transport_options={
            # Kombu's own redelivery repeats healthy jobs, and can stall after a partition.
            "ack_emulation": False,
            "sep": PRIORITY_SEPARATOR,
            "health_check_interval": 5,
            "max_retries": 0,
            "stopping": stopping,
            **TIMEOUTS,
        },
    )
