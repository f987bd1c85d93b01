"""A real coordinator and a real worker in one process, with a folder of wheels as uv's index."""

import os
from collections import Counter
from datetime import UTC, datetime
from unittest import mock

import pytest

from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.coordination.trials import plan_trial
from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.records.records import Run, RunState
from opfarm_results.store import Store
from opfarm_worker.backend import Device
from opfarm_worker.environments.cache import EnvironmentCache
from opfarm_worker.link.transport import Publisher, private_memory
from opfarm_worker.protocol.environments import Environment, Permission, Wheel
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Refused
from opfarm_worker.service.installs import Owner
from opfarm_worker.service.worker import Worker
from tests.support import tiny_wheels
from tests.support.homes import eventually, is_gone

RELEASE = Environment(runtime="wasmtime", version="1.2.3")
CASES = selection_of(RunRequest(cases=("tanh/float32/ordinary",))).cases
WATCHED = f"""{tiny_wheels.EXAMPLE}
import os, pathlib, time
_run = Session.run
def run(self, graph, inputs):
    pathlib.Path(os.environ["WATCHED"], str(os.getpid())).touch()
    while pathlib.Path(os.environ["WATCHED"], "hang").exists():
        time.sleep(0.1)
    return _run(self, graph, inputs)
Session.run = run
"""


class Lab:
    """It is also the worker's uplink. `pretence` is what the coordinator chooses to believe of the worker."""

    def __init__(self, folder):
        self.folder, self.store, self.broker = folder, Store(folder / "coordinator"), private_memory()
        self.allows, self.pretence, self.fetched, self.beats, self.batches = set(), None, [], [], []
        self.coordinator = Coordinator(self.store, Publisher(self.broker), quarantine_patience=0)
        self.coordinator.enroll(Presence("1", "lab"))
        self.worker = None

    def start_worker(self, *allows, only=(), inventory=None):
        if self.worker:
            self.worker.stop()
        self.allows = set(allows)
        owner = Owner(EnvironmentCache(self.folder / "environments", 2**30), lambda: self.allows, only)
        places = {"blobs": self.folder / "blobs", "tensors": self.store.shelf}
        inventory = inventory or Inventory()
        self.worker = Worker("1", self, self.broker, inventory, slots=1, owner=owner, **places)
        self.worker.start()
        self.coordinator.roll_call()

    def heartbeat(self, beat):
        self.beats.append(beat)
        return self.coordinator.heartbeat(
            "1", beat.model_copy(update={"inventory": self.pretence or beat.inventory})
        )

    def deliver(self, batch):
        self.coordinator.deliver("1", batch)
        self.batches.append(batch)

    def blob(self, digest):
        self.fetched.append(digest)
        return self.coordinator.blob("1", digest)

    def wheel(self, digest):
        self.fetched.append(digest)
        return self.coordinator.wheel("1", digest)

    def plugin(self, source=tiny_wheels.EXAMPLE, **options):
        path = tiny_wheels.plugin(self.folder / "dist", source, **options)
        return Environment(wheels=[Wheel(name=path.name, digest=self.store.shelf.put_file(path))])

    def provide(self, environment):
        def settled():
            return [each for _, each in self.coordinator.provide([environment]) if each.state != "installing"]

        return eventually(settled, "the install")[0]

    def start(self, environment, spec):
        spec, offers = Spec.parse(spec), self.provide(environment).offers
        offer = offers[0] if offers else Offer(backend=spec.name, device=Device(), environment=environment)
        target = self.coordinator.inventory("1").target(offer, spec, worker_id="1", worker="lab")
        now = datetime.now(UTC)
        run = Run(
            id=f"{now:%Y%m%d-%H%M%S-%f}", created=now, suites=("quick",), targets=(target,), confirm=False
        )
        self.coordinator.start(Plan(run, [tuple(CASES)], ()))
        return run

    def trial(self, run):
        planned = plan_trial(run, [(run.targets[0],) * 2], [tuple(CASES)], fresh=False)
        self.coordinator.start(planned)
        return planned.run

    def outcomes(self, run):
        eventually(lambda: self.store.summary(run.id).state is not RunState.RUNNING, "the run")
        return [
            (result.outcome, result.detail)
            for batch in self.store.batches(run.id)
            for result in batch.results
        ]

    @property
    def installed(self):
        return [path.name for path in self.folder.glob("environments/*/*.dist-info")]

    @property
    def watched(self):
        return [int(path.name) for path in (self.folder / "watched").glob("[0-9]*")]


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "watched").mkdir()
    with mock.patch.dict(os.environ, WATCHED=str(tmp_path / "watched")):
        tiny_wheels.release(tiny_wheels.only_index(os.environ, tmp_path / "index"), "wasmtime", "1.2.3")
        lab = Lab(tmp_path)
        yield lab
        lab.worker.stop()
        lab.coordinator.stop()
        lab.store.close()


MEASURED = [("measured", "")]


def test_a_release_runs_and_is_neither_usual_nor_ever_lost(lab):
    lab.start_worker(Permission.RELEASES)

    run = lab.start(RELEASE, "wasmtime@1.2.3")

    assert lab.outcomes(run) == MEASURED
    assert run.targets[0].dimensions["library_version"] == "1.2.3"
    assert lab.coordinator.workers()[0].targets == ()
    lab.start_worker()
    assert lab.coordinator.workers()[0].lost == ()


def test_a_trial_gets_its_plugin_again_on_a_restarted_worker_that_has_lost_it(lab):
    lab.start_worker(Permission.BUILDS)
    plugin = lab.plugin(requires=["opfarm", "numpy"])
    run = lab.start(plugin, "tiny@mine")
    assert lab.outcomes(run) == MEASURED

    lab.worker.stop()
    lab.worker = None
    lab.coordinator.stop()
    (lab.folder / "environments").rename(lab.folder / "gone")
    lab.coordinator = Coordinator(lab.store, Publisher(lab.broker), quarantine_patience=0)
    lab.coordinator.enroll(Presence("1", "lab"))
    lab.start_worker(Permission.BUILDS)

    assert lab.coordinator.reachable(run.targets[0])
    assert lab.outcomes(lab.trial(run)) == MEASURED
    assert Counter(lab.fetched)[plugin.wheels[0].digest] == 2


def test_an_unfit_wheel_is_unsupported_and_a_failed_install_an_error_and_the_worker_goes_on(lab):
    lab.start_worker(Permission.BUILDS)

    ((unfit, why_unfit),) = lab.outcomes(lab.start(lab.plugin(tag="py3-none-solaris_sparc"), "tiny@a"))
    ((failed, why_failed),) = lab.outcomes(lab.start(lab.plugin(requires=["absent"]), "tiny@b"))

    assert (unfit, failed) == ("unsupported", "error")
    assert "no wheel of tiny fits" in why_unfit
    assert "absent was not found" in why_failed
    assert not lab.installed
    assert lab.outcomes(lab.start(lab.plugin(), "tiny@c")) == MEASURED


def test_a_worker_that_declines_names_the_flag_and_may_not_read_the_wheel(lab):
    lab.start_worker(Permission.RELEASES, only=[Spec("wgpu")])
    plugin = lab.plugin()

    assert "--allow builds" in lab.provide(plugin).detail
    assert "limited it to wgpu" in lab.provide(RELEASE).detail
    assert not lab.installed
    with pytest.raises(Refused):
        lab.coordinator.wheel("1", plugin.wheels[0].digest)


@pytest.mark.parametrize("allowed", list(Permission))
def test_a_coordinator_that_asks_for_more_gets_only_what_is_allowed(lab, allowed, caplog):
    lab.pretence = Inventory(allows=tuple(Permission))
    lab.start_worker(allowed)
    plugin = lab.plugin()
    expected = {"releases": [RELEASE], "builds": [plugin], "upgrades": []}[allowed]

    def told():
        lab.coordinator.provide([RELEASE, plugin])
        inventory = [beat.inventory for beat in lab.beats if beat.inventory][-1]
        return [each.environment for each in inventory.installs if each.state == "ready"]

    eventually(lambda: told() == expected and "declined host code" in caplog.text, "the worker's answer")
    lab.worker.stop()

    assert len(lab.installed) == len(expected)
    assert bool(lab.fetched) == (allowed == "builds")


def test_a_coordinator_cannot_run_a_cached_build_once_its_permission_is_taken_back(lab):
    lab.start_worker(Permission.BUILDS)
    run = lab.start(lab.plugin(WATCHED), "tiny@mine")
    assert lab.outcomes(run) == MEASURED
    (warm,) = lab.watched

    lab.pretence = lab.coordinator.inventory("1")
    lab.allows = {Permission.RELEASES, Permission.UPGRADES}
    trial = lab.trial(run)

    def handed_back():
        return [batch for batch in lab.batches if batch.run == trial.id]

    eventually(lambda: len(handed_back()) > 1 and is_gone(warm), "jobs to come back, and the process to end")
    assert not any(batch.results for batch in handed_back())
    assert lab.watched == [warm]
    assert lab.installed == ["tiny-1.0.dist-info"]


def test_taking_a_permission_back_ends_a_running_job_and_giving_it_again_lets_the_run_resume(lab):
    lab.start_worker(Permission.BUILDS)
    (hang := lab.folder / "watched" / "hang").touch()
    run = lab.start(lab.plugin(WATCHED), "tiny@mine")
    (running,) = eventually(lambda: lab.watched, "the case")

    lab.allows = set()

    assert lab.outcomes(run) == []
    eventually(lambda: is_gone(running), "the process to end", 20)

    hang.unlink()
    lab.allows = {Permission.BUILDS}
    lab.coordinator.roll_call()
    lab.coordinator.resume(run, errors=True)
    assert lab.outcomes(run) == MEASURED


def test_a_provider_option_loads_no_library_unless_the_owner_allows_builds(lab):
    offer = Offer(backend="onnxruntime", device=Device(variant="qnn", flags=True))
    inventory = Inventory(offers=(offer,))
    lab.start_worker(Permission.RELEASES, inventory=inventory)
    spec = Spec.parse("onnxruntime:qnn,backend_path=./mine.so")
    target = inventory.target(offer, spec, worker_id="1", worker="lab")
    run = Run(id="run", created=datetime.now(UTC), suites=("quick",), targets=(target,), confirm=False)

    lab.coordinator.start(Plan(run, [tuple(CASES)], ()))

    (result,) = eventually(lambda: lab.batches, "the job")[0].results
    assert result.outcome == "error"
    assert "backend_path may name a file or an address" in result.detail
