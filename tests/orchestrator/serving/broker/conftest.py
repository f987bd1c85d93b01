import hashlib
from contextlib import ExitStack
from queue import Queue

import pytest

from opfarm_orchestrator.access.certificates import own_identity
from opfarm_orchestrator.serving.broker.managed import ManagedBroker
from opfarm_orchestrator.serving.broker.users import username
from opfarm_worker.link import transport
from tests.support import needs
from tests.support.farms import free_port


def answers(access):
    try:
        transport.check(access)
    except transport.BrokerDown:
        return False
    return True


def enroll(broker, worker_id, password=None):
    """Grant, and return the access that the worker would have."""
    password = password or f"password-of-{worker_id}"
    broker.grant(worker_id, hashlib.sha256(password.encode()).hexdigest())
    return broker.public.model_copy(update={"username": username(worker_id), "password": password})


@pytest.fixture
def program():
    return needs.program("redis-server", "valkey-server", package="redis-server")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def folder(tmp_path):
    return tmp_path / 'my "färm" #1' / "broker"


@pytest.fixture
def managed(program, folder, cleanup):
    """Makes brokers that are not yet started."""

    def make(**options):
        identity = options.pop("identity", None) or own_identity(folder.parent / "tls", [])
        options = {"listen": "127.0.0.1", "port": free_port(), "advertise": "127.0.0.1"} | options
        broker = ManagedBroker(folder, identity, **options)
        cleanup.callback(broker.stop)
        return broker

    return make


@pytest.fixture
def broker(managed):
    broker = managed()
    broker.start()
    return broker


@pytest.fixture
def inbox(cleanup):
    def consume(access, worker_id):
        received = Queue()
        consumer = transport.Consumer(access, worker_id, received.put)
        consumer.start()
        cleanup.callback(consumer.stop)
        return received

    return consume


@pytest.fixture
def publisher(cleanup):
    def make(broker):
        publisher = transport.Publisher(broker.admin)
        cleanup.callback(publisher.close)
        return publisher

    return make
