"""A quick share of the schedules, their replay, and proof that they catch what is planted."""

import os
import subprocess
import sys
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

import pytest

from opfarm_orchestrator.coordination.deadlines import Deadlines
from opfarm_orchestrator.coordination.schedule import Schedule
from opfarm_results.store import Store
from opfarm_results.store.database import StorageError
from opfarm_worker.link.spool import Spool
from opfarm_worker.service.naps import NapWatch
from tests.simulation.scenario import draw
from tests.simulation.simulation import simulate

QUICK_SHARE = range(8)
MOST_TRIES = 20


@pytest.mark.parametrize("seed", QUICK_SHARE)
def test_a_schedule_ends_with_one_true_result_for_each_case_and_target(seed):
    story = simulate(draw(seed))

    assert not story.violation, f"{story.violation}. Replay it: python -m tests.simulation --seed {seed}"
    assert story.results > 0


def test_a_seed_replays_line_for_line_also_in_a_process_with_another_hash_seed():
    seed = next(seeds_with("kill", "delay", "duplicated job"))
    first, again = simulate(draw(seed)), simulate(draw(seed))
    other_hashes = {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}

    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.simulation", "--seed", str(seed)],
        cwd=Path(__file__).parents[2],
        env=os.environ | other_hashes,
        text=True,
    )

    assert first.struck
    assert again.trace == first.trace
    assert "\n".join(first.trace) in printed
    assert first.digest in printed


def seeds_with(*kinds):
    """Those with these kinds of fault and few others, which are the quickest to simulate."""
    for seed in count():
        drawn = {fault.kind for fault in draw(seed).faults}
        if drawn >= set(kinds) and len(drawn) <= 2 * len(kinds):
            yield seed


def seeds_with_only_a_full_coordinator():
    for seed in count():
        if {(fault.kind, fault.host) for fault in draw(seed).faults} == {("full disk", "coordinator")}:
            yield seed


def a_lease_never_lapses(monkeypatch):
    monkeypatch.setattr(Schedule, "lost", lambda *_: [])


def a_lease_lapses_though_heartbeats_list_it(monkeypatch):
    reconcile = Schedule.reconcile

    def forgetful(schedule, worker_id, held, now):
        unwanted = reconcile(schedule, worker_id, held, now)
        for lease in schedule.leases(worker_id):
            lease.arrived = False
        return unwanted

    monkeypatch.setattr(Schedule, "reconcile", forgetful)


def a_lease_outlasts_the_heartbeats_that_list_it(monkeypatch):
    reconcile = Schedule.reconcile

    def clinging(schedule, worker_id, held, now):
        arrived = [lease.ticket for lease in schedule.leases(worker_id) if lease.arrived]
        return reconcile(schedule, worker_id, [*held, *arrived], now)

    monkeypatch.setattr(Schedule, "reconcile", clinging)


def a_pool_leaves_its_leases_with_a_member_that_is_gone(monkeypatch):
    monkeypatch.setattr(Deadlines, "_reclaim", lambda *_: None)


def a_part_of_a_batch_settles_the_whole_lease(monkeypatch):
    settle = Schedule.settle

    def hasty(schedule, batch):
        for backlog in schedule.backlogs(batch.run):
            if backlog.target.id == batch.target and batch.shard in backlog.owed:
                backlog.owed[batch.shard] = tuple(batch.cases)
        settle(schedule, batch)

    monkeypatch.setattr(Schedule, "settle", hasty)


def a_spooled_batch_does_not_keep_its_lease(monkeypatch):
    monkeypatch.setattr(Spool, "held", lambda _: [])


def a_batch_is_acknowledged_though_it_was_not_stored(monkeypatch):
    add = Store.add

    def careless(store, batch):
        with suppress(StorageError):
            return add(store, batch)
        return 0

    monkeypatch.setattr(Store, "add", careless)


def a_nap_goes_unnoticed(monkeypatch):
    monkeypatch.setattr(NapWatch, "count", lambda _: 0)


PLANTED = {
    a_lease_never_lapses: (lambda: seeds_with("lost job"), "did not end"),
    a_lease_lapses_though_heartbeats_list_it: (seeds_with, "for no reason"),
    a_lease_outlasts_the_heartbeats_that_list_it: (lambda: seeds_with("stop"), "did not end"),
    a_pool_leaves_its_leases_with_a_member_that_is_gone: (lambda: seeds_with("gone for good"), "did not end"),
    a_part_of_a_batch_settles_the_whole_lease: (lambda: seeds_with("slot killed"), "has no result"),
    a_spooled_batch_does_not_keep_its_lease: (seeds_with_only_a_full_coordinator, "for no reason"),
    a_batch_is_acknowledged_though_it_was_not_stored: (seeds_with_only_a_full_coordinator, "is not stored"),
    a_nap_goes_unnoticed: (lambda: seeds_with("nap"), "never measured"),
}
"""For each bug, the schedules that have the fault which it mishandles, and the rule that it breaks."""


@pytest.mark.parametrize("plant", PLANTED)
def test_a_planted_bug_is_caught_by_a_schedule_that_passes_without_it(plant, monkeypatch):
    seeds, complaint = PLANTED[plant]
    with monkeypatch.context() as planted:
        plant(planted)
        tried = islice(seeds(), MOST_TRIES)
        caught = next((seed for seed in tried if complaint in str(simulate(draw(seed)).violation)), None)

    assert caught is not None
    assert not simulate(draw(caught)).violation
