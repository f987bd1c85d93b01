import asyncio

from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.serving.api.app import create_app
from opfarm_orchestrator.serving.server import Settings, started
from opfarm_worker.link.https import API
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
