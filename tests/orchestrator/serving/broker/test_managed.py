import logging
import os
import socket
import subprocess
import sys

import psutil
import pytest
import redis

from opfarm_orchestrator.access.certificates import operator_identity, own_identity
from opfarm_suites.errors import BadInput
from opfarm_worker.link import transport
from opfarm_worker.link.transport import BrokerDown
from opfarm_worker.link.transport.redis_client import connected
from tests.orchestrator.access.test_certificates import operator_files
from tests.orchestrator.serving.broker.conftest import answers, enroll
from tests.support.farms import free_port
from tests.support.homes import eventually


def server_in(folder):
    return psutil.Process(int((folder / "server.pid").read_text().split()[0]))


def connected_users(broker):
    with connected(broker.admin) as client:
        return {connection["user"] for connection in client.client_list()}


def test_each_worker_gets_its_own_jobs_in_order(broker, inbox, publisher):
    inboxes = {worker_id: inbox(enroll(broker, worker_id), worker_id) for worker_id in ("a", "ab")}
    sender = publisher(broker)
    payloads = ["é" * 500_000, *map(str, range(20))]
    for payload in payloads:
        for worker_id in inboxes:
            sender.send([(worker_id, worker_id + payload)])
    for worker_id, received in inboxes.items():
        assert [received.get(timeout=60) for _ in payloads] == [worker_id + payload for payload in payloads]


def test_a_worker_may_do_nothing_but_pop_its_own_queue(broker, publisher):
    access = enroll(broker, "a")
    sender = publisher(broker)
    for worker_id in ("a", "ab"):
        sender.send([(worker_id, "job")])
    with connected(access) as client:
        for command in [
            "BRPOP jobs:ab 1",
            "BRPOP jobs:a jobs:ab 1",
            "LRANGE jobs:ab 0 -1",
            "LPUSH jobs:ab forged",
            "LPUSH jobs:a forged",
            "DEL jobs:ab",
            "KEYS *",
            "EVAL return 0",
            "CONFIG GET dir",
            "ACL LIST",
            "PUBLISH channel text",
        ]:
            with pytest.raises(redis.exceptions.NoPermissionError):
                client.execute_command(*command.split())
        assert client.brpop(["jobs:a"], 1)[0] == "jobs:a"
    with connected(broker.admin) as client:
        assert client.llen("jobs:ab") == 1


def test_no_one_gets_in_without_tls_and_a_password(broker):
    wrong = enroll(broker, "a").model_copy(update={"password": "wrong"})
    for access in (wrong, broker.public):
        with pytest.raises(BrokerDown, match=rf"127\.0\.0\.1 port {wrong.port}: it refused the user name"):
            transport.check(access)
    assert not answers(broker.admin.model_copy(update={"url": broker.admin.url.replace("rediss", "redis")}))


def test_only_the_farms_anchor_is_trusted_and_only_for_its_names(broker, tmp_path, monkeypatch, publisher):
    (tmp_path / "system.pem").write_text(broker.public.trust_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    assert answers(broker.admin.model_copy(update={"trust_pem": None}))
    for change in ({"trust_pem": own_identity(tmp_path / "other", []).trust_pem}, {"server_name": "x.test"}):
        access = broker.admin.model_copy(update=change)
        with pytest.raises(BrokerDown, match="certificate is not trusted"):
            transport.check(access)
        with pytest.raises(BrokerDown, match="certificate is not trusted"):
            transport.Publisher(access).send([("a", "job")])


def test_an_operators_certificate_need_not_name_loopback(managed, tmp_path, publisher):
    identity = operator_identity(*operator_files(tmp_path), ["farm.lab.test"])
    broker = managed(identity=identity, advertise="farm.lab.test")
    broker.start()
    publisher(broker).send([("a", "job")])
    assert (broker.admin.host, broker.public.host) == ("127.0.0.1", "farm.lab.test")


def test_revoking_drops_the_connections_and_the_queue_and_a_new_grant_mends_it(broker, inbox, publisher):
    access = enroll(broker, "a")
    received = inbox(access, "a")
    sender = publisher(broker)
    eventually(lambda: access.username in connected_users(broker), "the worker to connect")
    sender.send([("idle", "job")])
    broker.revoke("a")
    broker.revoke("idle")
    assert access.username not in connected_users(broker)
    assert not answers(access)
    with connected(broker.admin) as client:
        assert client.keys() == []
    enroll(broker, "a")
    sender.send([("a", "again")])
    assert received.get(timeout=60) == "again"


def test_a_new_password_ends_the_old_ones_connections(broker):
    old = enroll(broker, "a", "old")
    with connected(old) as client:
        client.ping()
        new = enroll(broker, "a", "new")
        assert old.username not in connected_users(broker)
    assert (answers(old), answers(new)) == (False, True)


def test_all_goes_on_after_the_server_is_killed(broker, folder, inbox, publisher, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    access, removed = enroll(broker, "a"), enroll(broker, "removed")
    received = inbox(access, "a")
    sender = publisher(broker)
    sender.send([("a", "before")])
    assert received.get(timeout=60) == "before"
    server_in(folder).kill()
    broker.revoke("removed")
    late = enroll(broker, "late")
    eventually(lambda: answers(access) and answers(late), "the new server")
    sender.send([("a", "after")])
    assert received.get(timeout=60) == "after"
    assert not answers(removed)
    assert "trying again" in caplog.text
    assert access.password not in caplog.text
    assert broker.admin.password not in caplog.text
    assert capfd.readouterr() == ("", "")


def test_a_publisher_says_when_the_server_is_down_and_works_once_it_is_back(broker, inbox, publisher):
    sender = publisher(broker)
    sender.send([("a", "lost")])
    broker.stop()
    for _ in range(2):
        with pytest.raises(BrokerDown, match=f"port {broker.admin.port}: the connection was refused"):
            sender.send([("a", "job")])
    received = inbox(enroll(broker, "a"), "a")
    broker.start()
    sender.send([("a", "job")])
    assert received.get(timeout=60) == "job"


def test_both_ends_give_up_on_a_silent_server_and_come_back(
    broker, folder, inbox, publisher, caplog, monkeypatch
):
    monkeypatch.setattr("opfarm_orchestrator.serving.broker.managed.MOST_FAILURES", 1000)
    received = inbox(enroll(broker, "a"), "a")
    sender = publisher(broker)
    sender.send([("a", "before")])
    assert received.get(timeout=60) == "before"
    server = server_in(folder)
    server.suspend()
    try:
        with pytest.raises(BrokerDown, match="no answer in time"):
            sender.send([("b", "job")])
        eventually(lambda: "trying again" in caplog.text, "the consumer to give up")
    finally:
        server.resume()
    sender.send([("a", "after")])
    assert received.get(timeout=60) == "after"


def test_no_secret_is_on_disk_or_on_a_command_line(broker, folder):
    access = enroll(broker, "a")
    assert answers(access)
    written = "".join(path.read_text() for path in folder.iterdir()) + str(server_in(folder).cmdline())
    assert "tls-port" in written
    assert access.password not in written
    assert broker.admin.password not in written


def test_port_0_is_any_free_one(managed):
    broker = managed(port=0)
    broker.start()
    assert broker.public.port > 0
    assert answers(broker.admin)


def test_a_taken_port_is_named(managed):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(BadInput, match=f"port {port}: Address already in use"):
            managed(port=port).start()


def test_a_second_coordinator_leaves_the_firsts_server_alone(broker, managed, folder):
    server = server_in(folder)
    with pytest.raises(BadInput, match="another coordinator"):
        managed().start()
    assert server_in(folder) == server
    assert answers(broker.admin)


def test_a_server_that_outlived_its_coordinator_is_replaced(managed, folder):
    script = """
import os, pathlib, psutil, sys
from opfarm_orchestrator.access.certificates import own_identity
from opfarm_orchestrator.serving.broker.managed import ManagedBroker
folder = pathlib.Path(sys.argv[1])
identity = own_identity(folder.parent / "tls", [])
ManagedBroker(folder, identity, listen="127.0.0.1", port=int(sys.argv[2]), advertise="127.0.0.1").start()
[tether] = [child for child in psutil.Process().children() if "opfarm-tether" in child.cmdline()]
tether.kill()
os.kill(os.getpid(), 9)
"""
    port = free_port()
    assert subprocess.run([sys.executable, "-c", script, folder, str(port)]).returncode == -9
    orphan = server_in(folder)
    try:
        broker = managed(port=port)
        broker.start()
        assert answers(broker.admin)
        assert server_in(folder) != orphan
    finally:
        if orphan.is_running():
            orphan.kill()


@pytest.mark.parametrize(("seconds_earlier", "same_folder"), [(60, True), (0, False)])
def test_another_process_with_the_noted_pid_is_left_alone(managed, folder, seconds_earlier, same_folder):
    folder.mkdir(parents=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=folder if same_folder else None) as other:
        started = psutil.Process(other.pid).create_time() - seconds_earlier
        (folder / "server.pid").write_text(f"{other.pid} {started}")
        managed().start()
        assert other.poll() is None


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        (None, BadInput, "neither is on PATH. Install one"),
        ("echo Redis server v=6.0.16 sha=0", BadInput, r"7 or later, and .* is version 6\.0\.16"),
        ("echo v=7.2.0; echo Bad directive: tls-port", BrokerDown, "(?s)ended as it started.*Bad directive"),
    ],
)
def test_a_server_that_will_not_do_is_explained(managed, tmp_path, monkeypatch, script, error, message):
    if script:
        (tmp_path / "redis-server").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "redis-server").chmod(0o755)
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    with pytest.raises(error, match=message):
        managed().start()


def test_a_low_open_file_limit_is_raised(managed, cleanup):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    managed().start()
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 1000


def test_a_bad_grant_is_refused_and_spoils_no_other(broker):
    for worker_id, digest in [("*", "0" * 64), ("a", "a plain password")]:
        with pytest.raises(BadInput):
            broker.grant(worker_id, digest)
    assert answers(enroll(broker, "a"))
