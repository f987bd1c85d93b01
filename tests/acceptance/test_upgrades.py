"""Workers follow their coordinator to another version, where allowed, and go back if it does not start."""

import shutil
from contextlib import closing
from importlib.metadata import version

import pytest

from opfarm_orchestrator.access.conditions import Condition, Stage
from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Roster
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.joining.installer.wheel import Wheel
from opfarm_orchestrator.serving import upgrades
from tests.support import tiny_wheels
from tests.support.farms import Farm
from tests.support.homes import eventually, is_gone

OURS = version("opfarm")
PLANTED = """
import os, pathlib, sys

if sys.orig_argv[-1] == "work":
    planted = pathlib.Path(os.environ["PLANTED"])
    upgraded = os.environ.get("OPFARM_STARTED_AS", "installed") != "installed"
    if upgraded and (planted / "broken").exists():
        os._exit(7)
    if not upgraded and (planted / "outdated").exists():
        from opfarm_worker.protocol import messages

        messages.PROTOCOL = "1.0"
"""


def release(farm, number, *needs):
    """Restarts the coordinator as that version, which it then packs into its wheel."""
    farm.server.end()
    for old in farm.opfarm.plugins.glob("opfarm-*"):
        shutil.rmtree(old)
    (info := farm.opfarm.plugins / f"opfarm-{number}.dist-info").mkdir()
    lines = ("Metadata-Version: 2.1", "Name: opfarm", f"Version: {number}")
    (info / "METADATA").write_text("\n".join((*lines, *(f"Requires-Dist: {each}" for each in needs), "")))
    farm.serve()


@pytest.fixture
def lab(homes):
    home = homes("lab", cold=True)
    (home.plugins / "sitecustomize.py").write_text(PLANTED)
    tiny_wheels.only_index(home.env, home.folder / "index")
    return home


def join(farm, home, *flags):
    home("join", farm.invite(), "--name", "lab", "--backend", "numpy", "--slots", "1", "--no-work", *flags)


def test_only_with_permission_and_a_failure_leaves_the_old_version_working(homes, lab):
    farm = Farm(homes)
    release(farm, "8.0", "numpy>=2", "no-such-package-for-opfarm")
    join(farm, lab)
    worker = lab.start("work")
    farm.await_state("lab", "idle")
    assert "has not allowed" in farm.opfarm("workers", "upgrade", status=3).stdout
    assert not (lab.path / "versions").exists()

    lab("allow", "upgrades")
    eventually(lambda: farm.call("GET", "/workers/lab")["condition"]["upgradable"], "the permission")
    assert "no-such-package-for-opfarm" in farm.opfarm("workers", "upgrade", "lab", status=3).stdout

    release(farm, "9.0", "numpy>=2")
    farm.await_state("lab", "idle")
    (lab.planted / "broken").touch()
    assert "status 7, so it went back" in farm.opfarm("workers", "upgrade", status=3).stdout
    farm.await_state("lab", "idle")
    assert farm.worker("lab")["version"] == OURS

    (lab.planted / "broken").unlink()
    assert farm.opfarm("workers", "upgrade").stdout == "lab: upgraded: it runs 9.0.\n"
    farm.opfarm("run", "--case", "neg/float32/*", "--check")
    assert farm.opfarm.report()["targets"][0]["dimensions"]["opfarm_version"] == "9.0"
    assert farm.opfarm("workers", "upgrade").stdout == "lab: current: it runs 9.0.\n"
    assert len([path for path in (lab.path / "versions").iterdir() if path.is_dir()]) == 1

    family = worker.descendants()
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    eventually(lambda: all(is_gone(each.pid) for each in family), "its processes to end")
    farm.await_state("lab", "offline")
    lab.start("work")
    farm.await_state("lab", "idle")
    assert farm.worker("lab")["version"] == "9.0"


def test_a_worker_with_another_protocol_waits_for_its_upgrade_and_each_has_its_dependencies(homes, lab):
    farm = Farm(homes)
    tiny_wheels.wheel(lab.folder / "index", "novel")
    release(farm, "9.0", "novel")
    join(farm, lab)
    (lab.planted / "outdated").touch()
    assert "protocol 1.0" in lab("work", status=2).stderr

    lab("allow", "upgrades")
    lab.start("work")
    eventually(lambda: farm.call("GET", "/workers/lab")["condition"]["upgradable"], "it to ask")

    assert "upgraded" in farm.opfarm("workers", "upgrade").stdout
    farm.await_state("lab", "idle")

    release(farm, "10.0", "novel", "numpy")
    farm.await_state("lab", "idle")
    assert "upgraded: it runs 10.0" in farm.opfarm("workers", "upgrade").stdout
    installed = sorted(path.name for path in lab.path.glob("versions/*/*.dist-info"))
    assert installed == ["novel-1.0.dist-info", "opfarm-10.0.dist-info"]


class OneWorker:
    """As much of a coordinator as upgrades need, with a number of jobs that the test sets."""

    def __init__(self, member):
        self.presence, self.jobs = Presence(member.id, member.name), 1

    def worker(self, _):
        return self.presence.view(self.jobs, now=0)

    def drain(self, _, drained):
        self.presence.drained = drained


@pytest.mark.parametrize("was_drained", [False, True])
def test_the_order_waits_for_the_jobs_and_a_silent_worker_is_left_as_it_was(
    tmp_path, monkeypatch, was_drained
):
    with closing(Roster(tmp_path)) as roster:
        member, _ = roster.admit(Role.WORKER, Application(name="lab"))
        roster.drain(member, was_drained)
        coordinator, old = OneWorker(member), Condition(version="0.0.1", upgradable=True)
        going = upgrades.Upgrades(roster, coordinator, Wheel("opfarm-9.0-py3-none-any.whl", b""))
        assert going.start(member).detail == "it is offline"
        assert going.hear(member, old).upgrade is None

        going.start(member)
        assert (coordinator.presence.drained, going.hear(member, old).upgrade) == (True, None)
        coordinator.jobs = 0
        assert going.hear(member, old).upgrade

        monkeypatch.setattr(upgrades, "LAPSE_SECONDS", 0)
        eventually(lambda: going.progress()[0].stage is Stage.FAILED, "the upgrade to lapse")
        assert coordinator.presence.drained == was_drained
