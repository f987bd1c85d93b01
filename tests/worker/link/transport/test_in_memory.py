import subprocess
import sys
from contextlib import contextmanager
from queue import Queue

import pytest
from pydantic import ValidationError

from opfarm_suites.errors import BadInput
from opfarm_worker.link import transport
from opfarm_worker.link.transport import BrokerAccess, Consumer, Publisher

IN_MEMORY = transport.private_memory()


@contextmanager
def inbox(access, worker_id):
    received = Queue()
    consumer = Consumer(access, worker_id, received.put)
    consumer.start()
    try:
        yield received
    finally:
        consumer.stop()


def test_payloads_arrive_whole_and_in_order():
    payloads = ["", '{"é": "\\u0000"}\n', "x" * 1_000_000, *map(str, range(100))]
    publisher = Publisher(IN_MEMORY)
    publisher.send([("a", "sent before the start")])
    with inbox(IN_MEMORY, "a") as received:
        for payload in payloads:
            publisher.send([("a", payload)])
        assert received.get(timeout=30) == "sent before the start"
        assert [received.get(timeout=30) for _ in payloads] == payloads
    publisher.close()


def test_pairs_in_one_process_stay_apart():
    private = transport.private_memory()
    with inbox(IN_MEMORY, "a") as a, inbox(IN_MEMORY, "b") as b, inbox(private, "a") as other_a:
        ends = {"1": (IN_MEMORY, "a", a), "2": (IN_MEMORY, "b", b), "3": (private, "a", other_a)}
        for payload, (access, worker_id, _) in list(ends.items()) * 5:
            publisher = Publisher(access)
            publisher.send([(worker_id, payload)])
            publisher.close()
        for payload, (_, _, received) in ends.items():
            assert [received.get(timeout=30) for _ in range(5)] == [payload] * 5


def test_a_stopped_consumer_takes_no_job_from_its_successor_and_leaves_it_none():
    publisher = Publisher(IN_MEMORY)
    for turn in range(10):
        with inbox(IN_MEMORY, "a") as received:
            publisher.send([("a", str(turn))])
            assert received.get(timeout=30) == str(turn)
            publisher.send([("a", "left over")])


def test_a_receiver_that_raises_is_logged_and_gets_the_next_job(caplog):
    received = Queue()
    consumer = Consumer(IN_MEMORY, "a", lambda payload: received.put(int(payload)))
    consumer.start()
    for payload in ("not a number", "7"):
        Publisher(IN_MEMORY).send([("a", payload)])
    assert received.get(timeout=30) == 7
    consumer.stop()
    assert "invalid literal" in caplog.text


def test_the_process_is_left_alone_and_celerys_variables_are_ignored(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "nonsense://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "nonsense://")
    script = """
import logging, queue, signal, socket, sys
from opfarm_worker.link.transport import Consumer, Publisher, private_memory
IN_MEMORY = private_memory()
assert not {"celery", "kombu", "redis"} & set(sys.modules)
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, sys.stdout, sys.stderr, logging.root.handlers[:], socket.getdefaulttimeout()
before, received = state(), queue.Queue()
Consumer(IN_MEMORY, "a", received.put).start()
Publisher(IN_MEMORY).send([("a", "job")])
assert received.get(timeout=30) == "job"
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_password_is_saved_but_never_shown():
    access = BrokerAccess(url="rediss://[::1]:7000/2", username="w", password="hunter2")
    assert (access.host, access.port, access.database, access.tls) == ("::1", 7000, 2, True)
    assert "hunter2" not in f"{access} {access!r}"
    assert BrokerAccess.model_validate_json(access.model_dump_json()) == access


@pytest.mark.parametrize(
    "url",
    ["redis://u:hunter2@h", "redis://h?password=hunter2", "redis://u:hunter2", "amqp://h", "redis://:1"],
)
def test_a_url_with_credentials_or_without_a_host_is_refused_unquoted(url):
    with pytest.raises(ValidationError) as refusal:
        BrokerAccess(url=url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("worker_id", ["", "*", "a|3", "a b", "a)", "a\n"])
def test_an_id_that_could_match_a_peers_queue_is_refused(worker_id):
    with pytest.raises(BadInput, match="worker id"):
        transport.queue_name(worker_id)
