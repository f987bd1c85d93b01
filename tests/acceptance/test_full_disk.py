"""The coordinator's home is a small file system of the test's own, which fills up during a run."""

import random
import subprocess
from contextlib import closing, suppress

import pytest

from opfarm_orchestrator.serving.api.browser import PAGE_HEADER, SESSION_PATH
from opfarm_results.store import Store
from opfarm_results.store.reserve import RESERVE_BYTES
from tests.acceptance.test_farm_faults import assert_whole, health, in_mid_run, launch
from tests.results.samples import case, stored, target
from tests.support.farms import Farm
from tests.support.homes import eventually
from tests.support.needs import lacks

DISK_BYTES = 3 * RESERVE_BYTES


@pytest.fixture
def home(homes):
    (home := homes("coordinator")).path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},mode=700", "small", home.path]
    if subprocess.run(mount, capture_output=True).returncode:
        lacks("the right to mount a small file system")
    yield home
    subprocess.run(["umount", "--lazy", home.path], check=True)


def fill(home):
    with suppress(OSError), (home.path / "ballast").open("ab", buffering=0) as ballast:
        for _ in range(DISK_BYTES // 2**16):
            ballast.write(bytes(2**16))


def test_it_is_said_everywhere_and_after_a_cancel_and_a_prune_the_other_run_goes_on(home):
    with closing(Store(home.path)) as store:  # The old run is larger than the reserve.
        library = store.put_blob(random.Random(0).randbytes(RESERVE_BYTES + 2**22))
        heavy = target("a").model_copy(update={"files": {"library": library}})
        stored(store, "old", [case("abs/float32/x")], (heavy, 0))
    farm = Farm(lambda _: home)
    worker, run = in_mid_run(farm)
    unwanted = launch(farm)

    def waiting_for():
        return farm.call("GET", f"/runs/{run}/progress")["workers"][0]["waiting_for"]

    fill(home)
    (worker.planted / "go").touch()

    assert "its disk is full" in eventually(waiting_for, "the run to say why it waits")
    assert health(farm) == (503, "the coordinator cannot store results, since its disk is full")
    assert "disk is full" in farm.server.stderr

    home("cancel", unwanted)
    assert farm.call("GET", "/run", params={"name": unwanted})["state"] == "cancelled"
    fill(home)
    home("prune", unwanted, "old")

    assert_whole(farm, run)
    assert health(farm) == (200, None)
    assert (home.path / "reserve").stat().st_size >= RESERVE_BYTES
    assert "Traceback" not in farm.server.stderr

    farm.server.end()
    fill(home)
    farm.serve()
    assert home("prune", run).stdout.split() == [run]


def test_a_worker_restarts_and_a_person_logs_in_and_out(home, homes):
    farm = Farm(lambda _: home)
    worker = farm.join("lab", "--backend", "numpy", home=homes("lab"))
    fill(home)

    worker.worker.end()
    farm.await_state("lab", "offline")
    worker.worker = worker.start("work")
    farm.await_state("lab", "idle")

    with farm.client() as browser:
        assert browser.post(SESSION_PATH).status_code == 204
        del browser.headers["Authorization"]
        browser.headers.update({"Origin": str(browser.base_url).rstrip("/"), PAGE_HEADER: "1"})
        cookies = dict(browser.cookies)
        assert browser.get("/site/visitor").status_code == 200
        assert browser.delete(SESSION_PATH).status_code == 204
        browser.cookies.update(cookies)
        assert browser.get("/site/visitor").status_code == 401
    assert "roster.sqlite: database or disk is full" in farm.server.stderr
    assert "Traceback" not in farm.server.stderr


def test_whoever_is_shut_out_stays_out_when_the_coordinator_is_killed(home, homes):
    farm = Farm(lambda _: home)
    worker = farm.join("lab", "--backend", "numpy", home=homes("lab"))
    token = farm.call("POST", "/tokens", json={"name": "ci", "role": "viewer"})["token"]
    farm.invite()
    [invite] = farm.call("GET", "/invites")
    with farm.client() as browser:
        browser.post(SESSION_PATH)
        cookies = dict(browser.cookies)

    def admitted():
        with farm.client(worker) as machine, farm.client() as visitor:
            del visitor.headers["Authorization"]
            answers = [machine.get("/api/v1/worker/broker")]
            answers.append(visitor.get("/api/v1/runs", headers={"Authorization": f"Bearer {token}"}))
            visitor.cookies.update(cookies)
            answers.append(visitor.get("/site/visitor"))
        return [answer.status_code for answer in answers], farm.call("GET", "/invites")

    assert admitted() == ([200] * 3, [invite])
    for method, path in (
        ("POST", "/workers/lab/drain"),
        ("DELETE", "/workers/lab"),
        ("DELETE", "/tokens/ci"),
        ("DELETE", f"/invites/{invite['id']}"),
    ):
        fill(home)
        farm.call(method, path)
    fill(home)
    with farm.client() as browser:
        browser.cookies.update(cookies)
        assert browser.delete(SESSION_PATH).status_code == 204
    assert "roster.sqlite: database or disk is full" in farm.server.stderr
    assert (home.path / "reserve").stat().st_size > RESERVE_BYTES - 2**20

    farm.server.kill()
    farm.serve()
    assert admitted() == ([401] * 3, [])
