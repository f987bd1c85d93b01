"""Several homes on one farm: each command's default is its own home's run, and never a stranger's."""

import json

import pytest

from opfarm_orchestrator.client import connect
from tests.support.farms import Farm

PASSES = ("--case", "neg/float32/*", "--backend", "numpy")
FAILS = ("--case", "abs/float32/*", "--backend", "planted:skews", "--no-confirm")


@pytest.fixture(scope="module")
def farm(module_homes):
    farm = Farm(module_homes)
    farm.join("lab", "--backend", "numpy", "--backend", "planted:skews")
    farm.token = farm.opfarm("token", "create", "ci").stdout.strip()
    return farm


@pytest.fixture
def jobs(farm, homes):
    """Three CI jobs, which share a token and nothing else."""
    made = [homes(name) for name in ("red", "green", "idle")]
    for home in made:
        home.env["OPFARM_TOKEN"] = farm.token
    return made


def launch(farm, home, arguments):
    run = home("run", *arguments, "--detach").stdout.strip()
    farm.await_end(run)
    return run


def test_each_job_is_judged_by_its_own_run(farm, jobs, monkeypatch):
    red, green, idle = jobs
    earlier, ours = launch(farm, red, PASSES), launch(farm, red, FAILS)
    theirs = launch(farm, green, PASSES)
    red("try", "neg", "1", "--backend", "numpy")

    said = red("report", "--check", status=1).stderr
    assert f"this home's latest run, {ours}. The farm's is {theirs}, launched by ci." in said
    assert f"Run {ours}" in red("wait", "--check", status=1).stderr
    assert ours in red("cancel", status=2).stderr
    assert "abs/" in red("expect").stdout
    assert "Taking" not in green("report", "--check").stderr
    monkeypatch.setenv("OPFARM_HOME", str(red.path))
    monkeypatch.setenv("OPFARM_TOKEN", farm.token)
    with connect() as client:
        assert client.report().run.id == ours

    said = idle("report").stderr
    assert f"the farm's latest run, {theirs}, launched by ci: this home has launched no run" in said
    for command in (("report", "--check"), ("wait", "--check"), ("cancel",), ("resume",), ("expect",)):
        assert "this home has launched no run" in idle(*command, status=2).stderr
    idle("report", theirs, "--check")

    green("prune", ours)
    assert f"{ours}, is no longer on the farm" in red("report", "--check", status=2).stderr
    red("prune", launch(farm, red, FAILS))
    assert f"{ours}, is no longer on the farm" in red("report", "--check", status=2).stderr
    green("prune", launch(farm, green, FAILS))
    green("report", "--check")
    assert earlier in [run["id"] for run in json.loads(green("runs", "--json").stdout)]


def test_a_local_run_on_the_coordinator_is_not_hidden_by_a_users_later_one(farm, jobs):
    farm.opfarm("run", *FAILS, "--local")
    launch(farm, jobs[0], PASSES)

    farm.opfarm("report", "--check", "--local", status=1)

    launch(farm, farm.opfarm, PASSES)
    launch(farm, jobs[0], FAILS)

    farm.opfarm("report", "--check", "--local")


def test_an_import_does_not_take_over_the_gate_of_a_home_that_has_launched_a_run(farm, jobs):
    red, green, idle = jobs
    launch(farm, red, FAILS)
    theirs = launch(farm, green, PASSES)
    green("report", "-o", bundle := green.folder / "theirs.zip")

    for home, status in ((red, 1), (idle, 0)):
        home("import", bundle)
        assert home.report()["run"]["id"] == theirs
        home("report", "--check", status=status)
