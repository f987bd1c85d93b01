"""No one gets in uninvited."""

import dataclasses
import json
import re
import socket
import stat
import time

import pytest

from opfarm_orchestrator import limits
from opfarm_orchestrator.access.codes import Code
from opfarm_worker.link.trust import client_context
from tests.support.farms import Farm, free_port


@pytest.fixture(scope="module")
def farm(module_homes):
    return Farm(module_homes)


def altered(invite, **changes):
    return dataclasses.replace(Code.decode(invite, "invite"), **changes).encode()


def join(home, invite, status=2):
    return home("join", invite, "--backend", "numpy", "--no-work", status=status).stderr


def test_a_wrong_an_expired_and_a_spent_invite_are_refused(farm, homes):
    first, second = homes("first"), homes("second")
    invite, brief = farm.invite(), farm.invite(seconds=0.01)
    time.sleep(0.02)

    assert "does not know this invite" in join(first, altered(invite, secret="guess"))
    assert "expired" in join(first, brief)
    assert "use `opfarm login`" in join(first, farm.invite("viewer"))
    join(first, f" '{invite[:70]}\r\n{invite[70:]}'\n", status=0)
    assert "spent" in join(second, invite)


def test_an_invite_is_listed_and_works_until_it_is_revoked(farm, opfarm):
    made = farm.call("POST", "/invites", json={"uses": 5})
    other = farm.call("POST", "/invites", json={})

    assert {each["id"]: each["uses"] for each in farm.call("GET", "/invites")}[made["id"]] == 5
    farm.call("DELETE", f"/invites/{made['id']}")

    assert "revoked" in join(opfarm, made["code"])
    assert {made["id"], other["id"]} & {each["id"] for each in farm.call("GET", "/invites")} == {other["id"]}


def test_a_wrong_certificate_or_a_closed_port_is_named_and_spends_nothing(farm, opfarm):
    invite, port = farm.invite(), free_port()

    assert "certificate" in join(opfarm, altered(invite, fingerprint="0" * 64))
    assert f"port {port}: the connection was refused" in join(
        opfarm, altered(invite, url=f"https://127.0.0.1:{port}")
    )
    assert "Did you mean 'numpy'" in opfarm("join", invite, "--backend", "nunpy", status=2).stderr
    join(opfarm, invite, status=0)


def test_a_viewer_reads_but_does_not_launch(farm, opfarm):
    opfarm("login", farm.invite("viewer"))

    opfarm("runs")
    assert "role operator or launcher, and this credential's is viewer" in opfarm("run", status=2).stderr


def test_a_token_works_until_it_is_revoked(farm, opfarm):
    opfarm.env["OPFARM_TOKEN"] = farm.opfarm("token", "create", "ci").stdout

    assert "the farm at" in opfarm("runs").stderr
    farm.opfarm("token", "revoke", "ci")
    assert "ci was revoked" in opfarm("runs", status=2).stderr


def test_a_removed_worker_is_shut_out_at_once_and_told_so(farm, opfarm):
    farm.join("old/laptop", "--backend", "numpy", home=opfarm)

    farm.opfarm("workers", "remove", "old/laptop")

    with farm.client(opfarm) as client:
        assert client.get("/api/v1/worker/broker").status_code == 401
    assert opfarm.worker.process.wait(60) == 2
    assert "old/laptop was removed from the farm" in opfarm.worker.stderr
    assert "was removed" in opfarm("work", status=2).stderr


def test_every_route_needs_a_credential_of_the_right_role(farm, homes):
    worker, viewer = homes("worker"), homes("viewer")
    join(worker, farm.invite(), status=0)
    viewer("login", farm.invite("viewer"))
    with farm.client() as operator, farm.client(worker) as as_worker, farm.client(viewer) as as_viewer:
        paths = operator.get("/openapi.json").json()["paths"] | {"/openapi.json": {"get": {}}}
        routes = [(method, re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]
        assert len(routes) > 20

        for method, path in routes:
            nobody = operator.request(method, path, headers={"Authorization": ""}).status_code
            assert nobody == (200 if path == "/healthz" else 401), path
            if path.startswith("/api/v1/worker/"):
                assert operator.request(method, path).status_code == 403, path
            elif path != "/healthz":
                assert as_worker.request(method, path).status_code in (401, 403), path
            if method != "get" and path not in ("/api/v1/report", "/api/v1/links", "/site/session"):
                assert as_viewer.request(method, path).status_code in (401, 403), path


def test_a_worker_of_another_version_is_told_what_to_install(farm, opfarm):
    join(opfarm, farm.invite(), status=0)

    with farm.client(opfarm) as client:
        answer = client.post("/api/v1/worker/heartbeat", json={"new": 1}, headers={"Opfarm-Protocol": "1.99"})

    assert answer.status_code == 426
    assert "Install opfarm 0." in answer.json()["detail"]


def test_a_request_past_the_limit_is_refused_whether_or_not_it_states_its_size(farm):
    body = b" " * (limits.MAX_REQUEST_BYTES + 1)
    for content in (body, iter([body])):
        with farm.client() as client:
            answer = client.post(
                "/api/v1/invites", content=content, headers={"Content-Type": "application/json"}
            )
        assert (answer.status_code, answer.json()["detail"]) == (
            413,
            "this request is past the limit of 1 MiB",
        )


def test_a_head_without_end_is_cut_off(farm):
    with farm.client() as client:
        trust = client_context(client.get("/healthz").json()["certificate"])
    with trust.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as tls:
        tls.settimeout(60)
        tls.connect(("127.0.0.1", farm.port))
        tls.sendall(b"GET /healthz HTTP/1.1\r\nX: ".ljust(limits.MAX_HEAD_BYTES + 1, b"x"))
        assert tls.recv(12) == b"HTTP/1.1 400"


def test_secrets_are_hashed_on_the_coordinator_private_elsewhere_and_never_logged(farm, opfarm):
    invite, earlier = farm.invite(), farm.server.stderr.count("\n")
    join(opfarm, invite, status=0)
    saved = opfarm.path / "worker.json"
    secrets = (Code.decode(invite, "invite").secret, json.loads(saved.read_text())["login"]["secret"])

    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    everything = b"".join(path.read_bytes() for path in farm.opfarm.folder.rglob("*") if path.is_file())
    assert not any(secret.encode() in everything for secret in secrets)
    events = [json.loads(line) for line in farm.server.stderr.splitlines()[earlier:]]
    assert [event["role"] for event in events if event["event"] == "admitted"] == ["worker"]
