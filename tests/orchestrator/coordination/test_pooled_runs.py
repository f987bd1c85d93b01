"""A pool under the coordinator's deadlines. The test plays the workers, and sets the clock."""

from contextlib import closing
from io import BytesIO

import pytest

from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.planning.plan import Plan
from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Batch, Outcome, Result, RunState
from opfarm_results.store import Store, bundle
from opfarm_worker.protocol.messages import Heartbeat, Quarantine
from opfarm_worker.protocol.uplink import Refused
from tests.orchestrator.coordination.stage import Stage
from tests.orchestrator.planning.test_pools import machine, planned
from tests.support.homes import eventually

PATIENCE = 600


class Rack(Stage):
    """Members `a` and `b` with a shard each, and `c`, which is not in the run."""

    def __init__(self, store, monkeypatch):
        super().__init__(store, monkeypatch)
        self.machines = {name: machine(name) for name in "abc"}
        self.said = {name: {"inventory": each.inventory} for name, each in self.machines.items()}

    def serve(self):
        self.start_coordinator(
            *(Presence(name, name, each.inventory) for name, each in self.machines.items())
        )

    def start(self):
        plan = planned(self.machines["a"], self.machines["b"], patience=PATIENCE)
        self.run = plan.run
        self.coordinator.start(Plan(self.run, [plan.shards[0][:1], plan.shards[0][1:2]], ()))
        self.a, self.b = self.take("a"), self.take("b")

    def take(self, name):
        job = self.queues[name].get(timeout=60)
        self.beat(name, held=(job.ticket,))
        return job

    def beat(self, name, **news):
        self.said[name] |= news
        self.coordinator.heartbeat(name, Heartbeat(incarnation="1", slots=1, **self.said[name]))

    def wait(self, seconds, heard):
        for _ in range(seconds // 10):
            self.now += 10
            for name in heard:
                self.beat(name)
            self.settle()

    def deliver(self, name, job, *, empty=False, **changes):
        ticket = job.ticket
        results = () if empty else tuple(Result(case=n, outcome=Outcome.UNSUPPORTED) for n in job.positions)
        fields = ticket.model_dump() | {"member": job.target.id, "results": results} | changes
        self.coordinator.deliver(name, Batch(**fields))
        self.said[name]["held"] = ()

    def outcome(self):
        eventually(lambda: self.coordinator.progress(self.run.id) is None, "the run to end")
        return self.store.summary(self.run.id).state

    def measurers(self, store=None):
        store = store or self.store
        return [entry.member.worker for entry in Matrix.load(store, [store.run(self.run.id)]).entries(0)]


@pytest.fixture
def rack(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        rack = Rack(store, monkeypatch)
        rack.serve()
        rack.wait(10, "abc")
        rack.start()
        yield rack
        rack.coordinator.stop()


@pytest.mark.parametrize("fate", ["silent", "stopped", "removed", "quarantined", "changed"])
def test_the_shard_of_a_member_that_cannot_go_on_moves_at_once(rack, fate):
    rack.deliver("a", rack.a)
    if fate == "stopped":
        rack.beat("b", leaving=True)
    elif fate == "removed":
        rack.coordinator.dismiss("b")
    elif fate == "quarantined":
        rack.beat("b", quarantined=(Quarantine(target=rack.b.target.id, spec="b", reason="sick"),))
    elif fate == "changed":
        rack.beat("b", inventory=machine("b", driver="new").inventory)
    if hands_back := fate in ("quarantined", "changed"):
        rack.deliver("b", rack.b, empty=True)
    rack.wait(20 if fate == "silent" else 10, "ab" if hands_back else "a")

    (progress,) = rack.coordinator.progress(rack.run.id)
    assert (progress.worker, progress.done, progress.total, progress.waiting_for) == ("pool", 1, 2, "")
    rack.deliver("a", rack.take("a"))
    assert (rack.outcome(), rack.measurers()) == (RunState.COMPLETE, ["a", "a"])


def test_a_late_batch_counts_once_and_a_bundle_keeps_who_measured_it(rack, tmp_path_factory):
    rack.deliver("a", rack.a)
    rack.wait(20, "a")
    again = rack.take("a")

    rack.deliver("b", rack.b)
    rack.deliver("a", again)

    assert (rack.outcome(), sorted(rack.measurers())) == (RunState.COMPLETE, ["a", "b"])
    with closing(Store(tmp_path_factory.mktemp("elsewhere"))) as other:
        bundle.import_bundle(other, BytesIO(reports.render(Matrix.load(rack.store, [rack.run]), "zip")))
        assert rack.measurers(other) == rack.measurers()


def test_a_failure_whose_member_is_away_is_not_tried_on_another(rack):
    rack.deliver("b", rack.b, results=[Result(case=rack.b.positions[0], outcome=Outcome.CRASH)])
    rack.beat("b", leaving=True)
    rack.deliver("a", rack.a)

    assert rack.outcome() is RunState.COMPLETE
    assert rack.store.unlisted(rack.run.id) == rack.store.confirmations(rack.run.id) == []


def test_only_a_member_reads_or_delivers_and_only_in_its_own_name(rack):
    assert rack.coordinator.blob("b", rack.a.cases)
    with pytest.raises(Refused):
        rack.coordinator.blob("c", rack.a.cases)
    for name, member in (("c", rack.a.target.id), ("c", None), ("b", rack.a.target.id), ("a", None)):
        with pytest.raises(Refused):
            rack.deliver(name, rack.a, member=member)


def test_it_waits_for_its_likeliest_member_only_when_none_can_work(rack):
    rack.coordinator.dismiss("a")
    rack.wait(30, "")
    (progress,) = rack.coordinator.progress(rack.run.id)
    assert progress.waiting_for == "no member can work; b: offline"

    rack.now += PATIENCE
    assert rack.outcome() is RunState.INCOMPLETE


def test_a_new_coordinator_leaves_each_member_the_shard_that_it_holds(rack):
    rack.coordinator.stop()
    rack.serve()
    rack.coordinator.resume(rack.store.run(rack.run.id), errors=False)

    rack.beat("a")
    rack.settle()
    rack.beat("b")
    rack.wait(10, "ab")

    assert rack.queues["a"].empty()
    assert rack.queues["b"].empty()
    rack.deliver("a", rack.a)
    rack.deliver("b", rack.b)
    assert rack.outcome() is RunState.COMPLETE
