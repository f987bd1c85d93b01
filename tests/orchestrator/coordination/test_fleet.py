"""A coordinator that is stopped, lags or has thousands of workers, which the test plays by its own clock."""

from contextlib import closing

import pytest

from opfarm_orchestrator.coordination.fleet import OFFLINE_SECONDS, Presence, heartbeat_interval
from opfarm_orchestrator.protocol import WorkerState
from opfarm_orchestrator.serving.listening import ROUND_SECONDS, ListeningClock
from opfarm_results.records.records import RunState
from opfarm_results.store import Store
from opfarm_worker.link.https import KEEP_ALIVE_SECONDS
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Heartbeat
from tests.orchestrator.coordination.test_pooled_runs import Rack


class Served(Rack):
    """Its coordinator goes by a listening clock, as under `opfarm serve`."""

    def __init__(self, store, monkeypatch):
        super().__init__(store, monkeypatch)
        self.wall = 0.0
        self._clock = ListeningClock(lambda: self.wall)

    def go_round(self, times, seconds):
        for _ in range(times):
            self.wall += seconds
            self._clock.mark()
        self.now = self._clock.now()
        self.settle()

    def listen(self, seconds):
        self.go_round(round(seconds / ROUND_SECONDS), ROUND_SECONDS)

    def state(self, name):
        return self.coordinator.worker(name).state


@pytest.fixture
def rack(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        rack = Served(store, monkeypatch)
        rack.serve()
        for name in "abc":
            rack.beat(name)
        yield rack
        rack.coordinator.stop()


def test_an_hour_without_listening_repeats_nothing(rack):
    rack.start()

    rack.go_round(1, 3600)
    rack.deliver("a", rack.a)
    rack.beat("a")
    rack.go_round(10, 5)
    rack.deliver("b", rack.b)

    assert rack.outcome() is RunState.COMPLETE
    assert (rack.coordinator.counts["jobs"], rack.coordinator.counts["leases_lost"]) == (2, 0)


@pytest.mark.parametrize("lag", [ROUND_SECONDS, 3, 60])
def test_a_dead_worker_loses_its_lease_after_so_many_rounds_however_slow_they_are(rack, lag):
    rack.start()
    rack.deliver("a", rack.a)
    rounds = round(OFFLINE_SECONDS / ROUND_SECONDS)

    rack.go_round(rounds - 1, lag)
    rack.beat("a")
    assert (rack.state("b"), rack.queues["a"].empty()) == (WorkerState.BUSY, True)
    rack.go_round(1, lag)

    assert rack.state("b") is WorkerState.OFFLINE
    assert rack.take("a").ticket.shard == rack.b.ticket.shard


def test_no_job_is_sent_while_results_pile_up(rack):
    rack.start()
    piling_up = True
    rack.coordinator.pace_by(lambda: piling_up)
    rack.beat("b", leaving=True)
    rack.deliver("a", rack.a)

    rack.listen(1)
    assert rack.queues["a"].empty()
    piling_up = False

    assert rack.take("a").ticket.shard == rack.b.ticket.shard


def test_the_interval_grows_with_the_farm_and_stops_short_of_every_fixed_wait():
    sizes = (0, 1, 1000, 1001, 2000, 2001, 10**6)
    assert [heartbeat_interval(size) / HEARTBEAT_SECONDS for size in sizes] == [1, 1, 1, 2, 2, 3, 3]
    assert heartbeat_interval(10**6) < min(OFFLINE_SECONDS, KEEP_ALIVE_SECONDS)


def test_a_worker_of_a_large_farm_is_given_the_time_that_it_was_told(rack):
    beat = Heartbeat(incarnation="1", slots=1)
    crowd = [f"w{number}" for number in range(2000)]
    for name in crowd:
        rack.coordinator.enroll(Presence(name, name))
    rack.listen(3)
    assert rack.coordinator.heartbeat("c", beat).interval == HEARTBEAT_SECONDS  # They are not online.
    for name in crowd:
        rack.coordinator.heartbeat(name, beat)
    rack.listen(3)
    assert rack.coordinator.heartbeat("c", beat).interval == 3 * HEARTBEAT_SECONDS

    rack.listen(3 * OFFLINE_SECONDS - 1)  # The crowd goes meanwhile, which it has not heard.
    assert rack.state("c") is WorkerState.IDLE
    rack.listen(1)
    assert rack.state("c") is WorkerState.OFFLINE
    assert rack.coordinator.heartbeat("c", beat).interval == HEARTBEAT_SECONDS
