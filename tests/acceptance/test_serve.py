"""The `serve` process: what it says, and how it ends."""

import os
import signal
import sys
import time

import pytest

from opfarm_orchestrator.home import only_one
from tests.support.farms import Farm
from tests.support.homes import eventually, is_gone

# As a shell starts a job: in a group of its own, whatever signals the test run itself ignores.
AS_A_JOB = (
    "import os, signal, sys; os.setpgid(0, 0); signal.signal(signal.SIGHUP, signal.SIG_DFL); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_closing_its_terminal_stops_the_coordinator_its_broker_and_its_worker(homes):
    home = homes("coordinator")
    home.prefix = [sys.executable, "-c", AS_A_JOB]
    farm = Farm(lambda _: home, "--work")
    farm.await_state(farm.call("GET", "/workers")[0]["name"], "idle")
    started = farm.server.descendants()
    assert len(started) >= 2

    os.killpg(farm.server.process.pid, signal.SIGHUP)

    assert farm.server.process.wait(60) == 0
    assert all(is_gone(process.pid) for process in started)
    assert "Traceback" not in farm.server.stderr
    assert "Warning" not in farm.server.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="nothing tethers a process there")
def test_a_killed_coordinator_leaves_no_orphan_and_the_next_one_has_its_worker(homes):
    farm = Farm(homes, "--work")
    name = farm.call("GET", "/workers")[0]["name"]
    farm.await_state(name, "idle")
    started = farm.server.descendants()
    assert any(process.name().endswith("-server") for process in started)
    assert any(process.cmdline()[-1] == "work" for process in started)

    farm.server.kill()

    eventually(lambda: all(is_gone(process.pid) for process in started), "the broker and the worker to end")
    with only_one(farm.opfarm.path, "work"):  # as the old worker holds it while it stops
        farm.serve()
        time.sleep(2)
    farm.await_state(name, "idle")
    assert "already running" not in farm.server.stderr


def test_a_request_from_a_newer_opfarm_is_told_so(homes):
    with Farm(homes).client() as client:
        answer = client.post("/api/v1/runs", json={"invented_later": 1})

    assert answer.status_code == 422
    assert "invented_later" in answer.json()["detail"]
    assert "newer than the farm's" in answer.json()["detail"]


def test_a_worker_that_starts_a_farm_of_its_own_leaves_its_permissions_behind(homes):
    home, former = homes("worker"), Farm(homes)
    home("join", former.invite(), "--backend", "numpy", "--allow", "builds", "--no-work")
    former.server.end()

    farm = Farm(lambda _: home, "--work")
    assert "allows no host code" in home("allow").stderr

    home("allow", "releases")
    farm.server.end()
    farm.serve()
    assert "allows releases" in home("allow").stderr
