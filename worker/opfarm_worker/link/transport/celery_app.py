"""The Celery application at each end: one task, JSON only, no results and no chatter between workers."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import Celery
from celery.concurrency.solo import TaskPool
from celery.worker import WorkController
from celery.worker.consumer import Consumer
from kombu import Connection, Exchange, Producer, Queue

from opfarm_worker.link.transport import kombu_memory
from opfarm_worker.link.transport.access import BrokerAccess

_TASK = "opfarm.job"
_SETTINGS = {
    "accept_content": ["json"],
    "task_serializer": "json",
    "task_ignore_result": True,
    "task_acks_late": False,
    "task_publish_retry": False,
    "worker_prefetch_multiplier": 0,
    "worker_enable_remote_control": False,
    "worker_detect_quorum_queues": False,
}


class _App(Celery):
    """An application whose broker and result backend no CELERY_* variable can replace."""

    backend_cls = "disabled"

    def __init__(self, access: BrokerAccess, stopping: threading.Event) -> None:
        super().__init__("opfarm", set_as_current=False, fixups=[])
        self.conf.update(_SETTINGS)
        self._access = access
        self._stopping = stopping

    def connection_for_read(self, *args: Any, **kwargs: Any) -> Connection:
        if self._access.in_memory:
            return kombu_memory.connection(self._access, self._stopping)
        from opfarm_worker.link.transport import kombu_redis

        return kombu_redis.connection(self._access, self._stopping)

    connection_for_write = connection_for_read


class Sender:
    """Publishes on one connection, which it replaces after any failure."""

    def __init__(self, access: BrokerAccess) -> None:
        self._access = access
        self._app = _App(access, threading.Event())
        self._connection: Connection | None = None

    def send(self, messages: Iterable[tuple[str, str]]) -> None:
        """Each is a queue and a payload. They share one round trip."""
        with self._connected() as connection:
            producer = Producer(connection.default_channel, auto_declare=False)
            with producer.batch():  # type: ignore[attr-defined]
                for queue, payload in messages:
                    self._app.send_task(
                        _TASK,
                        [payload],
                        queue=_queue(queue),  # type: ignore[arg-type]
                        producer=producer,
                        declare=[],
                        ignore_result=True,
                        argsrepr="(job)",
                    )

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(*connection.connection_errors):
                connection.release()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with _as_broker_down(self._access):
            try:
                self._connection = self._connection or self._app.connection_for_write()
                yield self._connection.ensure_connection(max_retries=0)
            except Exception:
                self.close()
                raise


class Receiver:
    """Runs a Celery worker on one queue."""

    def __init__(
        self, access: BrokerAccess, queue: str, receive: Callable[[str], None], stopping: threading.Event
    ) -> None:
        self._access = access
        self._queue = queue
        self._stopping = stopping
        self._app = _App(access, stopping)
        self._app.conf.update(task_queues=[_queue(queue)], task_default_queue=queue)

        @self._app.task(name=_TASK, shared=False)
        def job(payload: str) -> None:
            if not stopping.is_set():
                receive(payload)

    def consume(self) -> None:
        """Returns when stopped, and raises BrokerDown when the connection is lost."""
        # Celery finds a task through its thread's current application. The solo pool keeps tasks in
        # this thread, so the applications of one process stay apart.
        self._app.set_current()
        worker = WorkController(
            app=self._app,
            hostname="opfarm_worker",
            pool_cls=TaskPool,
            consumer_cls=_OneConnection,
            concurrency=1,
            use_eventloop=False,  # There is one event loop for the process, and none on Windows.
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        assert worker.blueprint
        # Not worker.start() and stop(): they swallow the error, and set the process's socket timeout.
        with _as_broker_down(self._access):
            try:
                worker.blueprint.start(worker)
            except Exception:
                if not self._stopping.is_set():
                    raise
            finally:
                worker.blueprint.stop(worker)

    def stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            kombu_memory.forget(self._access, self._queue)


class _OneConnection(Consumer):
    """A consumer that ends with its connection. Celery's retries back off to 32 s, and cannot be stopped."""

    def start(self) -> None:
        self.blueprint.start(self)

    def ensure_connected(self, conn: Connection) -> Connection:
        return conn.ensure_connection(max_retries=0)


def _queue(name: str) -> Queue:
    # A named exchange keeps its bindings in the broker, where a worker could steer jobs to a peer.
    return Queue(name, Exchange(""), routing_key=name, no_declare=True)


@contextmanager
def _as_broker_down(access: BrokerAccess) -> Iterator[None]:
    if access.in_memory:
        yield
        return
    from kombu.exceptions import KombuError
    from redis import RedisError

    from opfarm_worker.link.transport.redis_client import broker_down

    try:
        yield
    except (KombuError, RedisError, OSError) as error:
        raise broker_down(access, error) from None
