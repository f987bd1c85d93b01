"""A gate is not green while a worker, or a device, that it stands for has gone."""

import json

import pytest

from tests.support.farms import Farm

ONE = ("--case", "abs/float32/ordinary")
BOTH = ("--on", "os=macos", "--on", "os=linux")


def stop(farm, home, name):
    home.worker.process.terminate()
    assert home.worker.process.wait(60) == 0
    farm.await_state(name, "offline")


@pytest.fixture
def farm(homes):
    """The run `before` failed on the worker `mac-mini`, which has since gone offline."""
    farm = Farm(homes)
    farm.join("desk", "--backend", "numpy", "--tag", "os=linux", wait=False)
    farm.mac = farm.join("mac-mini", "--backend", "planted:skews", "--tag", "os=macos")
    farm.await_state("desk", "idle")
    farm.opfarm("run", *ONE, "--check", "--no-confirm", "--label", "before", status=1)
    stop(farm, farm.mac, "mac-mini")
    return farm


def test_a_failing_worker_that_goes_offline_leaves_no_gate_green_and_every_report_names_it(farm):
    opfarm = farm.opfarm
    opfarm("expect", "before", "-o", "known.toml")

    done = opfarm("run", *ONE, "--check", "--label", "after", status=3)

    assert "mac-mini" in done.stdout
    assert "Every case passed on every target" not in done.stdout
    assert opfarm.report()["run"]["absent"] == ["mac-mini"]
    for format in ("table", "md", "junit", "csv"):
        assert "mac-mini" in opfarm("report", "--format", format).stdout, format
    opfarm("report", "--check", status=3)
    opfarm("wait", "after", "--check", status=3)
    opfarm("diff", "before", "after", status=3)
    opfarm("run", *ONE, *BOTH, "--check", status=3)
    opfarm("try", "abs", "1", "--check", status=3)
    opfarm("run", *ONE, "--expect", "known.toml", status=3)
    opfarm("report", "after", "--check", "--on", "os=linux")
    opfarm("diff", "before", "after", "--on", "os=linux")
    opfarm("run", *ONE, "--absent", "--patience", "1s", "--check", status=3)
    assert opfarm.report()["run"]["absent"] == ["mac-mini"]

    # The coordinator knows after a restart what the worker last offered.
    farm.server.process.terminate()
    assert farm.server.process.wait(60) == 0
    farm.serve()
    farm.await_state("desk", "idle")
    opfarm("run", *ONE, *BOTH, "--check", status=3)

    farm.mac.start("work")
    farm.await_state("mac-mini", "idle")
    opfarm("run", *ONE, "--check", "--no-confirm", "--label", "back", status=1)
    assert opfarm.report()["run"]["absent"] == []
    assert opfarm.report("after", "back")["run"]["absent"] == []
    assert "Absent from" in opfarm("diff", "after", "back", status=3).stdout


def test_a_worker_that_is_drained_or_not_chosen_is_not_absent_and_no_selector_is_ignored(farm):
    opfarm = farm.opfarm

    opfarm("run", *ONE, "--on", "os=linux", "--check")
    opfarm("run", *ONE, "--backend", "numpy", "--check")
    assert "'os=macos'" in opfarm("run", *ONE, *BOTH, "--backend", "numpy", status=2).stderr

    opfarm("workers", "drain", "mac-mini")
    assert "Left out mac-mini (drained)" in opfarm("run", *ONE, "--check").stderr
    assert opfarm.report()["run"]["absent"] == []
    refusal = opfarm("run", *ONE, *BOTH, "--check", status=2).stderr
    assert "--on os=macos would add nothing to this run: it matches only mac-mini (drained)" in refusal


def test_a_worker_that_comes_back_without_its_failing_device_leaves_the_gate_red(homes):
    farm = Farm(homes)
    opfarm = farm.opfarm
    lab = farm.join("lab", "--backend", "numpy", "--backend", "planted:skews")
    opfarm("run", *ONE, "--check", "--no-confirm", status=1)
    stop(farm, lab, "lab")
    (lab.planted / "driver").mkdir()  # The backend cannot read it, and so lists no device.
    lab.start("work")
    farm.await_state("lab", "idle")

    done = opfarm("run", *ONE, "--check", status=3)

    assert "No longer found, and so not measured: planted:skews on lab" in done.stderr
    assert "Once its workers and their devices are back, `opfarm resume" in done.stderr
    assert sorted(result["status"] for result in opfarm.report()["results"]) == ["missing", "pass"]
    opfarm("try", "abs", "1", "--check", status=3)

    opfarm("workers", "forget", "lab")
    opfarm("run", *ONE, "--check")
    assert json.loads(opfarm("workers", "--json").stdout)[0]["lost"] == []
