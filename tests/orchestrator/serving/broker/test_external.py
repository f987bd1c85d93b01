import re
import shlex
import socket
import subprocess
import traceback

import pytest
import redis

from opfarm_orchestrator.serving.broker.external import RIGHTS, ExternalBroker
from opfarm_suites.errors import BadInput
from opfarm_worker.link.transport import BrokerAccess, BrokerDown
from opfarm_worker.link.transport.redis_client import connected
from tests.orchestrator.serving.broker.conftest import answers, enroll
from tests.support import needs
from tests.support.farms import free_port
from tests.support.homes import eventually

PASSWORD = "hunter2/@#"
OPEN = "default on nopass ~* +@all"
ACCOUNT = "farm on >hunter2 ~* +@all"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve(program, port, tmp_path, cleanup):
    """Starts the operator's own server, whose default user has the given rights, or else with these users."""

    def start(rights="+@all", users=None):
        users = users or [f"default on >{PASSWORD} ~* {rights}"]
        lines = ["bind 127.0.0.1", f"port {port}", 'save ""', *(f"user {user}" for user in users)]
        (tmp_path / "redis.conf").write_text("\n".join(lines))
        server = subprocess.Popen([program, "./redis.conf"], cwd=tmp_path, stdout=subprocess.DEVNULL)
        cleanup.enter_context(server)
        cleanup.callback(server.kill)
        eventually(lambda: listens(port), "the server")
        return server

    return start


def refusal(error, url):
    with pytest.raises(error) as raised:
        ExternalBroker(url).start()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


def test_jobs_flow_and_users_return_after_a_restart(serve, port, cleanup, inbox, publisher):
    server = serve()
    broker = ExternalBroker(f"redis://:hunter2%2F%40%23@127.0.0.1:{port}/3")
    access = enroll(broker, "a")
    broker.start()
    cleanup.callback(broker.stop)
    assert broker.public == BrokerAccess(url=f"redis://127.0.0.1:{port}/3")
    with connected(broker.admin) as client:
        assert sorted(client.acl_users()) == ["default", access.username]
    received = inbox(access, "a")
    sender = publisher(broker)
    sender.send([("a", "before")])
    assert received.get(timeout=60) == "before"
    server.kill()
    server.wait()
    serve()
    sender.send([("a", "after")])
    assert received.get(timeout=60) == "after"


def test_an_unreachable_server_is_named(port):
    assert f"port {port}: the connection was refused" in refusal(
        BrokerDown, f"redis://:hunter2@127.0.0.1:{port}"
    )


def test_a_wrong_password_is_named(serve, port):
    serve()
    assert "refused the user name or password" in refusal(BrokerDown, f"redis://:hunter22@127.0.0.1:{port}")


def test_a_server_that_makes_no_users_is_refused(serve, port):
    serve("+@all -acl")
    assert "cannot make users" in refusal(BadInput, f"redis://default:{PASSWORD}@127.0.0.1:{port}")


def test_the_account_of_the_manual_is_enough(serve, port, cleanup, inbox, publisher):
    assert f"`{RIGHTS}`" in (needs.ROOT / "docs" / "reference" / "farm.md").read_text()
    serve(users=["default off", f"farm on >hunter2 {RIGHTS}"])
    broker = ExternalBroker(f"redis://farm:hunter2@127.0.0.1:{port}/3")
    broker.start()
    cleanup.callback(broker.stop)
    access = enroll(broker, "a")
    publisher(broker).send([("a", "one"), ("a", "two")])
    received = inbox(access, "a")
    assert [received.get(timeout=30) for _ in range(2)] == ["one", "two"]
    broker.revoke("a")
    assert not answers(access)


def test_an_account_that_may_not_ping_is_told_the_rights(serve, port):
    serve("+@all -ping")
    assert RIGHTS in refusal(BadInput, f"redis://default:{PASSWORD}@127.0.0.1:{port}")


def follow(advice):
    needs.program("redis-cli", package="redis-tools")
    command = shlex.split(re.search("`(.*)`", advice)[1].replace("NEW_PASSWORD", "hunter2"))
    done = subprocess.run(command, input="hunter2\n", capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == "OK"


@pytest.mark.parametrize(
    ("users", "before", "after"),
    [
        ([OPEN], "", ":hunter2@"),
        ([OPEN], ":hunter2@", ":hunter2@"),
        ([OPEN], "default:hunter2@", "default:hunter2@"),
        ([OPEN, ACCOUNT], "farm:hunter2@", "farm:hunter2@"),
        (["default on nopass ~* -@all +lrange", ACCOUNT], "farm:hunter2@", "farm:hunter2@"),
        (["default on nopass -@all (~jobs:* +lpush)", ACCOUNT], "farm:hunter2@", "farm:hunter2@"),
        (["default off", "farm on nopass ~* +@all"], "farm:hunter2@", "farm:hunter2@"),
    ],
)
def test_an_open_server_is_refused_with_the_command_that_closes_it(serve, port, users, before, after):
    serve(users=users)

    advice = refusal(BadInput, f"redis://{before}127.0.0.1:{port}/3")
    assert "needs no password" in advice
    follow(advice)

    broker = ExternalBroker(f"redis://{after}127.0.0.1:{port}/3")
    broker.start()
    broker.stop()
    with pytest.raises(redis.AuthenticationError), redis.Redis("127.0.0.1", port, protocol=2) as stranger:
        stranger.lrange("jobs:a", 0, -1)


@pytest.mark.parametrize("default", ["off", "off nopass ~* +@all", "on >other ~* +@all", "on nopass -@all"])
def test_a_server_that_gives_strangers_nothing_is_taken(serve, port, cleanup, default):
    serve(users=[f"default {default}", ACCOUNT])
    broker = ExternalBroker(f"redis://farm:hunter2@127.0.0.1:{port}")
    access = enroll(broker, "a")
    broker.start()
    cleanup.callback(broker.stop)

    assert answers(access)


def test_a_server_that_restarts_open_gets_no_workers_until_it_is_closed(serve, port, cleanup, caplog):
    server = serve(users=["default off", ACCOUNT])
    broker = ExternalBroker(f"redis://farm:hunter2@127.0.0.1:{port}")
    access = enroll(broker, "a")
    broker.start()
    cleanup.callback(broker.stop)

    server.kill()
    server.wait()
    serve(users=[OPEN, ACCOUNT])

    [advice] = eventually(lambda: [text for text in caplog.messages if "is open" in text], "the warning")
    assert not answers(access)
    follow(advice)
    eventually(lambda: answers(access), "the worker's user")


def test_serve_exits_2_on_an_open_server(serve, port, opfarm):
    serve(users=[OPEN])

    done = opfarm("serve", "--listen", "127.0.0.1:0", "--broker", f"redis://127.0.0.1:{port}", status=2)

    assert f"`redis-cli -h 127.0.0.1 -p {port} ACL SETUSER default resetpass '>NEW_PASSWORD'`" in done.stderr


def test_an_old_server_is_refused(serve, port, monkeypatch):
    serve()
    monkeypatch.setattr(redis.Redis, "info", lambda self, section: {"redis_version": "6.2.14"})
    assert "is Redis 6.2.14; it must be 7" in refusal(BadInput, f"redis://:{PASSWORD}@127.0.0.1:{port}")


@pytest.mark.parametrize(
    "url",
    [
        "amqp://u:hunter2@127.0.0.1",
        "memory://",
        "u:hunter2@127.0.0.1",
        "redis://u:hunter2",
        "redis://hunter2@127.0.0.1",
        "redis://u:hunter2@127.0.0.1:99999",
        "rediss://127.0.0.1?password=hunter2",
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(BadInput, match="URL must be") as raised:
        ExternalBroker(url)
    assert "hunter2" not in str(raised.value)
