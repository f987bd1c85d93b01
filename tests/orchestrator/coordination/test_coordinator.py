"""The coordinator's deadlines. The test plays the worker, and sets the clock."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.records.records import Batch, Outcome, Result, Run, RunState
from opfarm_results.store import Store
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.messages import Heartbeat
from tests.orchestrator.coordination.stage import Stage

PATIENCE = 60


class Lab(Stage):
    """It has one worker."""

    def __init__(self, store, monkeypatch):
        super().__init__(store, monkeypatch)
        self.presence = Presence("w", "lab", Inventory(offers=(Offer(backend="b", device=Device(key="d")),)))
        self.slots = 1

    def take(self):
        return self.queues["w"].get(timeout=60).ticket

    def start(self, name, shards=1):
        targets = tuple(self.presence.machine.targets())
        run = Run(id=name, created=datetime.now(UTC), suites=(), targets=targets, patience=PATIENCE)
        self.coordinator.start(Plan(run, [selection_of(RunRequest(cases=("neg/*",))).cases] * shards, ()))

    def wait(self, seconds, *held):
        """In steps, between which the worker is heard and the coordinator's loop comes round."""
        for _ in range(seconds // 10):
            self.now += 10
            beat = Heartbeat(incarnation="1", slots=self.slots, held=held, inventory=self.presence.inventory)
            self.coordinator.heartbeat("w", beat)
            self.settle()

    def hand_back(self):
        job = self.take()
        self.coordinator.deliver("w", Batch(id=job.id, run=job.run, target=job.target, shard=0, results=()))
        self.wait(10)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        lab = Lab(store, monkeypatch)
        lab.start_coordinator(lab.presence)
        lab.wait(10)
        lab.start("first")
        yield lab
        lab.coordinator.stop()


def test_a_long_job_after_one_that_was_handed_back_is_not_cut_off(lab):
    lab.hand_back()

    lab.wait(2 * PATIENCE, lab.take())

    assert lab.store.summary("first").state is RunState.RUNNING


def test_a_worker_that_keeps_handing_back_is_given_up_on_but_not_in_the_next_run(lab):
    while lab.store.summary("first").state is RunState.RUNNING:
        assert lab.now < 2 * PATIENCE
        lab.hand_back()
    assert lab.store.summary("first").state is RunState.INCOMPLETE

    lab.wait(10)
    lab.start("second")

    assert [worker.waiting_for for worker in lab.coordinator.progress("second")] == [""]


def test_a_job_that_came_twice_keeps_the_results_that_its_first_batch_lacked(lab):
    job = lab.queues["w"].get(timeout=60)
    results = tuple(Result(case=case, outcome=Outcome.UNSUPPORTED) for case in job.positions)

    lab.coordinator.deliver("w", Batch(**job.ticket.model_dump(), results=results[:1]))
    lab.coordinator.deliver("w", Batch(**job.ticket.model_dump(), results=results))

    assert lab.store.summary("first").state is RunState.COMPLETE
    assert [batch.cases for batch in lab.store.batches("first")] == [[0], list(job.positions[1:])]


@pytest.mark.parametrize("slots", [1, 2, 16, 64])
def test_a_run_on_one_target_keeps_every_slot_supplied_and_a_job_waiting(lab, slots):
    lab.coordinator.cancel(lab.take().run)
    lab.slots = slots
    lab.wait(10)
    lab.start("wide", shards=2 * slots + 1)

    held = [lab.queues["w"].get(timeout=60) for _ in range(slots + 1)]
    for job in held[:slots]:
        results = tuple(Result(case=case, outcome=Outcome.UNSUPPORTED) for case in job.positions)
        lab.coordinator.deliver("w", Batch(**job.ticket.model_dump(), results=results))
        held.append(lab.queues["w"].get(timeout=60))

    assert sorted(job.ticket.shard for job in held) == list(range(2 * slots + 1))
