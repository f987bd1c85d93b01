import asyncio

import httpx
import psutil

from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.serving.api import intake
from opfarm_orchestrator.serving.api.app import create_app
from opfarm_orchestrator.serving.server import Settings, started
from opfarm_worker.link.https import API
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, INTERVAL_HEADER, Heartbeat
from tests.support import needs


def hang_up_on(app, path, token):
    """The status of the answer. What the app raises, uvicorn would log with its traceback."""
    headers = [(b"authorization", f"Bearer {token}".encode())]
    scope = {"type": "http", "method": "POST", "path": API + path, "query_string": b"", "headers": headers}
    sent = []

    async def receive():
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, receive, send))
    return sent[0]["status"]


def test_a_caller_that_goes_away_in_mid_request_is_no_fault_of_the_coordinator(tmp_path):
    needs.program("valkey-server", "redis-server", package="redis-server")
    paths = {"/worker/heartbeat": Role.WORKER, "/worker/batches": Role.WORKER, "/bundles": Role.OPERATOR}
    paths |= {"/tensors": Role.OPERATOR}
    with started(tmp_path, Settings(listen=Address("127.0.0.1", 0))) as server:
        app = create_app(server.farm, server.membership)
        for path, role in paths.items():
            token = server.membership.admit(role, Application(name="lab")).token
            assert hang_up_on(app, path, token) == 400


def test_the_health_check_tells_of_a_checker_that_is_frozen_and_then_gone(tmp_path, monkeypatch):
    needs.program("valkey-server", "redis-server", package="redis-server")
    for name, value in {"LARGE_FARM": 1, "RESTART_SECONDS": 0, "FROZEN_SECONDS": 600}.items():
        monkeypatch.setattr(intake, name, value)

    async def play(client):
        async def start_checker():
            others = set(psutil.Process().children())
            beat = Heartbeat(incarnation="1", slots=1).model_dump_json()
            answer = await client.post(f"{API}/worker/heartbeat", content=beat)
            assert float(answer.headers[INTERVAL_HEADER]) == HEARTBEAT_SECONDS
            (checker,) = set(psutil.Process().children()) - others
            return checker

        async def health(patience=600):
            monkeypatch.setattr(intake, "PROBE_SECONDS", patience)
            answer = await client.get("/healthz")
            return answer.status_code, answer.json().get("detail")

        gone = "the process that checks results is gone, and the coordinator does its work"
        checker = await start_checker()
        try:
            assert await health() == (200, None)
            checker.suspend()
            assert await health(patience=0.2) == (503, "the process that checks results does not answer")
            checker.resume()
            assert await health() == (200, None)
        finally:
            checker.kill()
        assert await health() == (200, gone)

        checker = await start_checker()
        assert await health() == (200, None)
        checker.suspend()
        monkeypatch.setattr(intake, "FROZEN_SECONDS", 0.2)
        assert await health() == (200, gone)
        assert not checker.is_running()

    with started(tmp_path, Settings(listen=Address("127.0.0.1", 0))) as server:
        token = server.membership.admit(Role.WORKER, Application(name="lab")).token
        transport = httpx.ASGITransport(create_app(server.farm, server.membership))
        headers = {"Authorization": f"Bearer {token}"}
        asyncio.run(play(httpx.AsyncClient(transport=transport, base_url="https://farm", headers=headers)))
