"""How a pool's shards are shared out."""

import heapq
from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opfarm_orchestrator.coordination.schedule import MAX_DEATHS, MAX_VICTIMS, SPARE_JOBS, Schedule
from opfarm_results.records.records import Run, Target
from tests.orchestrator.coordination.test_schedule import add, batch


def target(name):
    return Target(id=name, worker=name, worker_id=name, backend="b", spec="b", device="", dimensions={})


def pool(members, shards, *, slots=1, schedule=None, priority=0):
    run = Run(
        id="pooled",
        created=datetime.now(UTC),
        suites=(),
        targets=(target("pool"),),
        pools={"pool": tuple(map(target, members))},
        priority=priority,
    )
    schedule = schedule or Schedule()
    schedule.add(run, {("pool", shard): (2 * shard, 2 * shard + 1) for shard in range(shards)})
    (backlog,) = schedule.backlogs(run.id)
    backlog.count_on(dict.fromkeys(members, slots))
    return schedule, backlog


def assign(schedule, worker, slots=1):
    return schedule.assign(worker, slots, lambda target: True, 0.0)


def die(schedule, worker):
    leases = schedule.leases(worker)
    for lease in leases:
        schedule.release(lease)
    return [shard for _, shard in schedule.blame(worker, [lease.ticket for lease in leases])]


def test_a_job_is_for_the_members_own_target_and_its_ticket_names_the_pool():
    schedule, _ = pool("ab", 100)

    leases = assign(schedule, "b")

    assert [(lease.member.id, lease.ticket.target) for lease in leases] == [("b", "pool")] * (1 + SPARE_JOBS)
    assert assign(schedule, "outsider") == []
    schedule.release(leases[0])
    assert schedule.reconcile("outsider", [leases[0].ticket], 0.0) == [leases[0].ticket.id]


@pytest.mark.parametrize("slots", [1, 8])
@pytest.mark.parametrize(("members", "shards"), [(2, 2), (2, 4), (2, 7), (2, 64), (5, 23), (1000, 3000)])
def test_equal_members_end_as_early_as_they_can(members, shards, slots):
    """Each runs one job at a time however many slots it has, as it does for one target."""
    names = [f"m{number}" for number in range(members)]
    schedule, _ = pool(names, shards, slots=slots)
    ends = []

    def go_on(name, now):
        assign(schedule, name, slots)
        if held := schedule.leases(name):
            heapq.heappush(ends, (now + 1, name, held[0].ticket))

    for name in names:
        go_on(name, 0)
    while ends:
        now, name, ticket = heapq.heappop(ends)
        schedule.settle(batch(ticket))
        go_on(name, now)

    assert schedule.finished("pooled")
    assert now == -(-shards // members)


def test_an_urgent_shard_is_not_starved_by_the_spare_jobs_of_another_run():
    schedule = add(Schedule(), "long", 50)
    held = assign(schedule, "w")
    pool("wx", 1, schedule=schedule, priority=1)

    taken = []
    for lease in held:
        schedule.settle(batch(lease.ticket))
        taken += assign(schedule, "w")

    assert taken[0].ticket.run == "pooled"


def test_a_member_in_trouble_gets_none_of_the_last_shards():
    schedule, backlog = pool("ab", 2)
    backlog.count_on({"a": 1})

    assert [len(assign(schedule, "b")), len(backlog.free)] == [1, 1]
    backlog.count_on({})
    assert len(assign(schedule, "b")) == 1


def test_a_member_that_dies_on_everything_loses_no_shard():
    schedule, backlog = pool(["bad", "good"], 3)

    while assign(schedule, "bad"):
        assert die(schedule, "bad") == []
    assert backlog.shuns("bad")
    while leases := assign(schedule, "good"):
        schedule.settle(batch(leases[0].ticket))

    assert schedule.finished("pooled")


@pytest.mark.parametrize(("members", "deaths"), [(2, 2 * MAX_DEATHS), (1000, MAX_VICTIMS)])
def test_a_shard_that_kills_whoever_runs_it_is_given_up(members, deaths):
    names = [f"m{number}" for number in range(members)]
    schedule, _ = pool(names, 1)

    hopeless = []
    for name in (names * deaths)[:deaths]:
        assert assign(schedule, name)
        hopeless.append(die(schedule, name))

    assert hopeless == [[]] * (deaths - 1) + [[0]]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["all", "half", "die", "late", "back"]))))
def test_whatever_befalls_its_members_each_case_is_stored_once(events):
    schedule, backlog = pool(["a", "b", "c", "sound"], 8)
    stored, lapsed = Counter(), {name: [] for name in "abc"}

    def store(ticket, cases=None):
        done = batch(ticket, cases)
        owed = backlog.owed.get(ticket.shard, ())
        stored.update(result.case for result in done.results if result.case in owed)
        schedule.settle(done)

    for name, event in events:
        assign(schedule, name)
        held = [lease.ticket for lease in schedule.leases(name)]
        if event == "die":
            lapsed[name] += held
            assert die(schedule, name) == []
        elif event == "late" and lapsed[name]:
            store(lapsed[name].pop())
        elif event == "back":
            schedule.reconcile(name, held + lapsed[name], 0.0)
        elif held:
            store(held[0], [2 * held[0].shard] if event == "half" else None)
        leased = [lease.ticket.shard for each in "abc" for lease in schedule.leases(each)]
        assert sorted([*leased, *backlog.free]) == sorted(backlog.owed)
    for name in "abc":
        die(schedule, name)
    while assign(schedule, "sound") or schedule.leases("sound"):
        store(schedule.leases("sound")[0].ticket)

    assert schedule.finished("pooled")
    assert stored == Counter(range(16))
