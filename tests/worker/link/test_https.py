"""A worker's uplink, against a coordinator whose answers the test gives."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue

import httpx
import pytest

from opfarm_orchestrator.access.certificates import own_identity
from opfarm_worker.link import https
from opfarm_worker.link.claims import Claims
from opfarm_worker.link.https import LONGEST_WAIT_SECONDS, HttpsUplink, Login
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, INTERVAL_HEADER, Heartbeat, Orders
from opfarm_worker.protocol.uplink import Unreachable
from tests.results.samples import batch

BEAT, BATCH = Heartbeat(incarnation="1", slots=1), batch({0: "crash"})


@pytest.fixture
def link(tmp_path, monkeypatch):
    """Makes an uplink whose requests go to a function, by the last word of their path."""
    login = Login(url="https://farm", trust_pem=own_identity(tmp_path, ["farm"]).trust_pem, secret="s")

    def make(answer):
        monkeypatch.setattr(
            httpx.HTTPTransport, "handle_request", lambda _, request: answer(request.url.path.split("/")[-1])
        )
        return closing(HttpsUplink(login, Claims(tmp_path, "id", "lab")))

    return make


@pytest.mark.parametrize(
    ("told", "kept"),
    [("15.0", 15), ("1e9", LONGEST_WAIT_SECONDS)]
    + [(told, HEARTBEAT_SECONDS) for told in (None, "0.001", "-1", "nan", "soon")],
)
def test_it_keeps_the_interval_that_it_is_told_within_reason(link, told, kept):
    headers = {INTERVAL_HEADER: told} if told else {}
    with link(lambda _: httpx.Response(200, headers=headers, json={})) as uplink:
        assert uplink.heartbeat(BEAT).interval == uplink.interval == kept


def test_the_interval_is_not_in_the_body_where_an_older_worker_would_refuse_it():
    assert Orders(interval=15).model_dump_json() == '{"cancel":[],"send_inventory":false}'


def test_a_deferred_batch_is_sent_again_when_it_was_asked_for(link, monkeypatch):
    answers = [httpx.Response(503, headers={"Retry-After": told}) for told in ("7", "3600")]
    answers += [httpx.Response(204), httpx.Response(503)]
    with link(lambda _: answers.pop(0)) as uplink:
        waits = []
        monkeypatch.setattr(threading.Event, "wait", lambda _, seconds: waits.append(seconds))
        uplink.deliver(BATCH)
        with pytest.raises(Unreachable, match="503"):
            uplink.deliver(BATCH)
    assert waits == [7, LONGEST_WAIT_SECONDS]


def test_only_a_heartbeat_passes_a_slow_delivery(link, monkeypatch):
    monkeypatch.setattr(https, "TURN_SECONDS", 0.01)
    asked, stored = SimpleQueue(), threading.Event()

    def answer(what):
        asked.put(what)
        if what == "batches":
            stored.wait(60)
        return httpx.Response(200, json={})

    with link(answer) as uplink, ThreadPoolExecutor(2) as threads:
        threads.submit(uplink.deliver, BATCH)
        assert asked.get(timeout=60) == "batches"
        threads.submit(uplink.upkeep, BEAT)
        for _ in range(10):
            uplink.heartbeat(BEAT)
        passed = [asked.get() for _ in range(asked.qsize())]
        stored.set()

    assert passed == ["heartbeat"] * 10
    assert asked.get_nowait() == "upkeep"
