"""The coordinator's deadlines. The test plays the worker, and sets the clock."""

import time
from contextlib import closing
from datetime import UTC, datetime
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from opfarm_orchestrator.coordination import coordinator as module
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.planning.cases import choose_cases
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.records.records import Batch, Run, RunState
from opfarm_results.store import Store
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.messages import Heartbeat, Message
from tests.support.homes import eventually

PATIENCE = 60


class Lab:
    """One worker, and the broker that leads to it."""

    def __init__(self, store):
        self.now, self.jobs, self.store = 0.0, SimpleQueue(), store
        self.ticks = 0
        self.presence = Presence("w", "lab", Inventory(offers=(Offer(backend="b", device=Device(key="d")),)))

    def monotonic(self):
        self.ticks += 1
        return self.now

    def send(self, messages):
        for _, payload in messages:
            if job := Message.model_validate_json(payload).job:
                self.jobs.put(job.ticket)

    def close(self):
        pass

    def start(self, name):
        targets = tuple(self.presence.machine.targets())
        run = Run(id=name, created=datetime.now(UTC), suites=(), targets=targets, patience=PATIENCE)
        self.coordinator.start(Plan(run, [choose_cases(RunRequest(cases=("neg/*",)))], ()))

    def wait(self, seconds, *held):
        """In steps, between which the worker is heard and the coordinator's loop comes round."""
        for _ in range(seconds // 10):
            self.now += 10
            beat = Heartbeat(incarnation="1", slots=1, held=held, inventory=self.presence.inventory)
            self.coordinator.heartbeat("w", beat)
            seen = self.ticks
            eventually(lambda seen=seen: self.ticks >= seen + 3, "the loop")

    def hand_back(self):
        job = self.jobs.get(timeout=60)
        self.coordinator.deliver("w", Batch(id=job.id, run=job.run, target=job.target, shard=0, results=()))
        self.wait(10)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        lab = Lab(store)
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lab.monotonic, sleep=time.sleep))
        monkeypatch.setattr(module, "_TICK", 0.01)
        lab.coordinator = module.Coordinator(store, lab, quarantine_patience=0)
        lab.coordinator.enroll(lab.presence)
        lab.wait(10)
        lab.start("first")
        yield lab
        lab.coordinator.stop()


def test_a_long_job_after_one_that_was_handed_back_is_not_cut_off(lab):
    lab.hand_back()

    lab.wait(2 * PATIENCE, lab.jobs.get(timeout=60))

    assert lab.store.summary("first").state is RunState.RUNNING


def test_a_worker_that_keeps_handing_back_is_given_up_on_but_not_in_the_next_run(lab):
    while lab.store.summary("first").state is RunState.RUNNING:
        assert lab.now < 2 * PATIENCE
        lab.hand_back()
    assert lab.store.summary("first").state is RunState.INCOMPLETE

    lab.wait(10)
    lab.start("second")

    assert [worker.waiting_for for worker in lab.coordinator.progress("second")] == [""]
