"""A real farm for a test: a coordinator with its own Redis, and worker processes."""

import json
import random
import socket
from contextlib import closing, suppress

import httpx

from opfarm_orchestrator.access.records import SavedLogin, SavedWorker
from opfarm_worker.link.trust import client_context
from tests.support.homes import eventually
from tests.support.needs import program


def free_port():
    """A TCP port that stays free: the system hands out only higher ones, and other tests see it claimed."""
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as claim:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            claim.detach()  # It lasts as long as this process.
            return port
    raise AssertionError("no port is free")


class Farm:
    def __init__(self, homes, *arguments):
        program("valkey-server", "redis-server", package="redis-server")
        self._homes = homes
        self.opfarm = homes("coordinator")
        self.port, self.broker_port = free_port(), free_port()
        self._arguments = ("--listen", f"127.0.0.1:{self.port}", "--broker-port", self.broker_port)
        self._arguments += arguments
        self.serve()

    def serve(self):
        self.server = self.opfarm.start("serve", *self._arguments)
        eventually(
            lambda: "Add a machine" in self.server.stderr or self.server.process.poll(), "the coordinator"
        )
        assert self.server.process.poll() is None, self.server.stderr
        self.call("GET", "/workers")  # It listens before it answers, and a command would not wait so long.

    def client(self, home=None):
        """HTTP with the credential of a home: by default the operator's."""
        path = (home or self.opfarm).path
        kind, file = (
            (SavedLogin, "login.json") if (path / "login.json").exists() else (SavedWorker, "worker.json")
        )
        login = kind.model_validate_json((path / file).read_bytes()).login
        headers = {"Authorization": f"Bearer {login.secret}"}
        verify = client_context(login.trust_pem)
        return closing(
            httpx.Client(base_url=login.url, headers=headers, verify=verify, trust_env=False, timeout=60)
        )

    def call(self, method, path, **options):
        """The API without the command's start-up time."""
        with self.client() as client:
            response = client.request(method, f"/api/v1{path}", **options)
        assert response.is_success, response.text
        return json.loads(response.content or "null")

    def invite(self, role="worker", **request):
        return self.call("POST", "/invites", json={"role": role, **request})["code"]

    def join(self, name, *arguments, home=None, wait=True):
        home = home or self._homes(name)
        home.worker = home.start("join", self.invite(), "--name", name, *arguments)
        if wait:
            self.await_state(name, "idle")
        return home

    def worker(self, name):
        return next((worker for worker in self.call("GET", "/workers") if worker["name"] == name), {})

    def await_state(self, name, state, seconds=120):
        eventually(lambda: self.worker(name).get("state") == state, f"{name} to be {state}", seconds)

    def await_end(self, run):
        eventually(
            lambda: self.call("GET", "/run", params={"name": run})["state"] != "running", "the run", 300
        )
        return self.call("GET", "/report", params={"run": run})

    def metric(self, name):
        with self.client() as client:
            return next(
                float(line.split()[1])
                for line in client.get("/metrics").text.splitlines()
                if line.startswith(name)
            )
