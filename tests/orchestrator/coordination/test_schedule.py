from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from opfarm_orchestrator.coordination.schedule import ARRIVAL_SECONDS, MAX_DEATHS, SPARE_JOBS, Schedule
from opfarm_results.records.records import Batch, Outcome, Result, Run, Target


def add(schedule, name, shards, *, priority=0, targets=("t",)):
    columns = tuple(
        Target(id=id, worker="w", worker_id="w", backend="b", spec="b", device="", dimensions={})
        for id in targets
    )
    run = Run(id=name, created=datetime.now(UTC), suites=(), targets=columns, priority=priority)
    schedule.add(run, {(id, shard): (2 * shard, 2 * shard + 1) for id in targets for shard in range(shards)})
    return schedule


def assign(schedule, now=0.0):
    return schedule.assign("w", 1, lambda target: True, now)


def batch(ticket, cases=None):
    cases = (2 * ticket.shard, 2 * ticket.shard + 1) if cases is None else cases
    results = tuple(Result(case=case, outcome=Outcome.UNSUPPORTED) for case in cases)
    return Batch(id=ticket.id, run=ticket.run, target=ticket.target, shard=ticket.shard, results=results)


def test_a_worker_holds_only_a_few_jobs():
    schedule = add(Schedule(), "r", 10)

    first = assign(schedule)

    assert [lease.ticket.shard for lease in first] == list(range(1 + SPARE_JOBS))
    assert assign(schedule) == []
    schedule.settle(batch(first[0].ticket))
    assert [lease.ticket.shard for lease in assign(schedule)] == [1 + SPARE_JOBS]


def test_priority_comes_first_and_then_the_shorter_run():
    schedule = add(add(add(Schedule(), "long", 50), "short", 1), "urgent", 1, priority=1)

    assert [lease.ticket.run for lease in assign(schedule)] == ["urgent", "short", "long"]


def test_targets_advance_side_by_side():
    schedule = add(Schedule(), "r", 5, targets="abc")

    assert [(lease.ticket.target, lease.ticket.shard) for lease in assign(schedule)] == [
        (t, 0) for t in "abc"
    ]


def test_a_job_that_never_arrives_is_lost_and_one_that_is_held_is_not():
    schedule = add(Schedule(), "r", 2)
    held, lost = assign(schedule)

    schedule.reconcile("w", [held.ticket], 1.0)

    assert schedule.lost("w", ARRIVAL_SECONDS - 1) == []
    assert schedule.lost("w", 1000.0) == [lost]


def test_a_new_coordinator_rebuilds_leases_from_a_heartbeat():
    tickets = [lease.ticket for lease in assign(add(Schedule(), "r", 2))]
    stale = tickets[0].model_copy(update={"run": "cancelled", "id": "0" * 32})
    schedule = add(Schedule(), "r", 3)

    assert schedule.reconcile("w", [*tickets, stale], 0.0) == [stale.id]
    assert [lease.ticket.shard for lease in assign(schedule)] == [2]


def test_a_worker_cannot_claim_a_peers_job():
    ticket = assign(add(Schedule(), "r", 1))[0].ticket
    schedule = add(Schedule(), "r", 1)

    assert schedule.reconcile("peer", [ticket], 0.0) == [ticket.id]
    assert len(assign(schedule)) == 1


def test_what_a_batch_lacks_is_run_again():
    schedule = add(Schedule(), "r", 1)

    schedule.settle(batch(assign(schedule)[0].ticket, [0]))

    assert assign(schedule)[0].backlog.owed == {0: (1,)}


def test_after_a_death_jobs_run_alone_so_that_only_the_culprit_is_given_up():
    schedule = add(Schedule(), "r", 3)
    hopeless = []
    for _ in range(10):
        leases = assign(schedule)
        if any(lease.ticket.shard == 1 for lease in leases):
            schedule.reconcile("w", [lease.ticket for lease in leases], 0.0)
            schedule.reconcile("w", [], 0.0)
            if hopeless := schedule.blame("w", [lease.ticket for lease in leases]):
                break
        else:
            schedule.settle(batch(leases[0].ticket))

    [(backlog, shard)] = hopeless
    assert shard == 1
    assert backlog.deaths[1] == {"w": MAX_DEATHS}
    assert all(backlog.deaths[other] == {"w": 1} for other in backlog.owed if other != 1)


@given(st.lists(st.sampled_from(["deliver", "half", "twice", "lose", "late"]), max_size=40))
def test_whatever_befalls_its_jobs_a_run_ends_with_every_case_stored(fates):
    schedule = add(Schedule(), "r", 6, targets="ab")
    stored, late = set(), []

    def store(done):
        stored.update((done.target, result.case) for result in done.results)
        schedule.settle(done)

    for fate in [*fates, *["deliver"] * 12]:
        assign(schedule)
        if not (leases := schedule.leases("w")):
            break
        lease = leases[0]
        if fate in ("lose", "late"):
            schedule.release(lease)
            late += [lease.ticket] * (fate == "late")
            continue
        for _ in range(1 + (fate == "twice")):
            store(batch(lease.ticket, [2 * lease.ticket.shard] if fate == "half" else None))
        if late:
            store(batch(late.pop()))
        assert sum(backlog.left for backlog in schedule.backlogs("r")) == 24 - len(stored)

    assert schedule.finished("r")
    assert len(stored) == 24
