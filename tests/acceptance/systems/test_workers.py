"""Workers on Windows, under Wine, and on ARM64, under QEMU, in the farm of a Linux coordinator."""

from contextlib import closing

import pytest

from opfarm_suites.generators.catalog import built_in
from tests.acceptance.systems.waiting import PATIENCE, await_work
from tests.support.farms import Farm
from tests.support.homes import eventually
from tests.support.systems.arm64 import Arm64Home
from tests.support.systems.windows import WindowsHome

SYSTEMS = {
    "windows": (WindowsHome, {"os": "windows", "arch": "x86_64"}, "the process exited with status"),
    "arm64": (Arm64Home, {"os": "linux", "arch": "arm64"}, "the process died of SIGKILL"),
}
"""The kind of home, the dimensions that it must state, and how the death of a killed child reads there."""
BACKENDS = ("--backend=numpy", "--backend=wasmtime")
HELD = "--backend=planted:waits"


@pytest.fixture(scope="module")
def farm(module_homes):
    return Farm(module_homes)


@pytest.fixture(scope="module", params=SYSTEMS)
def system(request):
    return request.param


@pytest.fixture(scope="module")
def worker(farm, system, tmp_path_factory):
    with closing(SYSTEMS[system][0](tmp_path_factory.mktemp(system))) as home:
        farm.join(system, *BACKENDS, HELD, "--slots=1", home=home, wait=False)
        await_work(home.worker)
        farm.await_state(system, "idle")
        yield home


def launch(farm, system, *arguments):
    common = ("--suite=quick", f"--on=worker={system}", "--timeout=5m", "--no-confirm", "--detach")
    return farm.opfarm("run", *common, *arguments).stdout.strip()


def test_quick_passes(farm, system, worker):
    report = farm.await_end(launch(farm, system, *BACKENDS))

    assert report["run"]["state"] == "complete"
    assert {target["spec"] for target in report["targets"]} == {"numpy", "wasmtime:scalar", "wasmtime:simd"}
    for target in report["targets"]:
        assert SYSTEMS[system][1].items() <= target["dimensions"].items()
    assert [result for result in report["results"] if result["status"] != "pass"] == []
    assert len(report["results"]) == len(report["targets"]) * len(built_in("quick").cases)
    assert "Traceback" not in worker.worker.stderr


def test_killing_a_backend_costs_the_one_case_that_it_was_running(farm, system, worker):
    run = launch(farm, system, HELD, "--case=abs/*", "--case=neg/*", "--case=ceil/*")
    (note,) = eventually(
        lambda: list(worker.planted.glob("waiting-*")), "the backend to be in a case", PATIENCE
    )

    worker.kill(int(note.name.removeprefix("waiting-")))
    (worker.planted / "go").touch()

    report = farm.await_end(run)
    assert report["run"]["state"] == "complete"
    (lost,) = (result for result in report["results"] if result["status"] != "pass")
    assert (lost["operator"], lost["status"]) == ("abs", "crash")
    assert SYSTEMS[system][2] in lost["detail"]
    assert len(report["results"]) > 10
