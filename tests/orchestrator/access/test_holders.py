import asyncio
import secrets
from contextlib import closing

import pytest

from opfarm_orchestrator.access.holders import Holders, Unclaimed
from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Roster
from opfarm_worker.link.claims import Claim
from opfarm_worker.machine.place import Place

HERE = Place(cards={"wired", "wifi"}, system="s", host="h", folder="f", lock="boot 1")
FOREVER = 1e9


def at(**changes):
    return Place.model_validate(HERE.model_dump() | changes)


def claim(place, *earlier, **fields):
    return Claim(id=secrets.token_hex(8), earlier=[each.id for each in earlier], place=place, **fields)


@pytest.fixture
def roster(tmp_path):
    with closing(Roster(tmp_path)) as roster:
        yield roster


@pytest.fixture
def worker(roster):
    return roster.admit(Role.WORKER, Application(name="lab"))[0]


def working(holders, worker, place=HERE):
    first = claim(place)
    assert ruling(holders, worker, first) is None
    beat(holders, worker, first, "a a")
    return first


def beat(holders, worker, holder, pulse, leaving=False):
    asyncio.run(holders.hear(worker.id, holder.id, pulse, leaving=leaving))


def ruling(holders, worker, made, meanwhile=None, pulses=("a b", "b c")):
    """With `meanwhile`, that holder sends heartbeats if the claim has to wait."""

    async def ask():
        task = asyncio.create_task(holders.rule(worker, made))
        await asyncio.sleep(0)
        for pulse in pulses if meanwhile else ():
            await holders.hear(worker.id, meanwhile.id, pulse, leaving=False)
        return (await asyncio.wait_for(task, 60)).objection

    return asyncio.run(ask())


def test_a_restart_after_a_kill_does_not_wait_and_shuts_the_dead_process_out(roster, worker):
    holders = Holders(roster.database, patience=FOREVER)
    first = working(holders, worker)
    second = claim(HERE, first)

    assert ruling(holders, worker, second) is None
    with pytest.raises(Unclaimed):
        beat(holders, worker, first, "a b")
    assert ruling(Holders(roster.database, patience=FOREVER), worker, claim(HERE, first, second)) is None


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"host": "container"},
        {"cards": {"dock"}},
        {"system": "new"},
        {"host": "x", "cards": {"wifi", "dock"}},
    ],
)
@pytest.mark.parametrize("crashed", [False, True])
def test_a_reboot_may_change_one_sign(roster, worker, change, crashed):
    holders = Holders(roster.database)
    first = working(holders, worker)
    if not crashed:
        beat(holders, worker, first, "a b", leaving=True)

    holders = Holders(roster.database, patience=0.2 if crashed else FOREVER)

    assert ruling(holders, worker, claim(at(lock="boot 2", **change), first)) is None


@pytest.mark.parametrize("coordinator_restarts", [False, True])
def test_a_clone_that_nothing_tells_apart_is_refused_while_the_worker_runs(
    roster, worker, coordinator_restarts
):
    holders = Holders(roster.database, patience=FOREVER)
    first = working(holders, worker)
    if coordinator_restarts:
        holders = Holders(roster.database, patience=FOREVER)

    assert "running elsewhere" in ruling(holders, worker, claim(at(lock="boot 2"), first), meanwhile=first)
    holders.check(worker.id, first.id)


@pytest.mark.parametrize(
    ("original", "clone"),
    [
        (HERE, at(host="x", system="y")),
        (HERE, at(host="x", cards={"z"})),
        (at(hardware={"vm 1"}, cards={"vm 1"}), at(hardware={"vm 2"}, cards={"vm 2"})),
    ],
)
def test_another_machine_is_refused_while_the_worker_is_off(roster, worker, original, clone):
    holders = Holders(roster.database, patience=0)
    first = working(holders, worker, original)

    assert "another machine" in ruling(holders, worker, claim(clone, first))


def test_a_home_that_has_fallen_behind_is_taken_only_in_the_same_place(roster, worker):
    holders = Holders(roster.database, patience=0)
    working(holders, worker)

    for place in (at(host="x"), at(cards={"z"}), at(folder="g")):
        assert "started elsewhere" in ruling(holders, worker, claim(place))
    assert ruling(holders, worker, claim(at(lock="boot 2"))) is None


@pytest.mark.parametrize("late", [("a a",), ("a b",), ("a a", "a b", "a b")])
def test_a_dead_process_whose_heartbeat_comes_late_makes_no_copy_of_the_rebooted_worker(roster, worker, late):
    holders = Holders(roster.database, patience=0.3)
    first = working(holders, worker)

    assert ruling(holders, worker, claim(at(lock="boot 2"), first), meanwhile=first, pulses=late) is None


def test_a_lost_answer_is_no_sign_of_a_clone(roster, worker):
    holders = Holders(roster.database, patience=FOREVER)
    first = working(holders, worker)

    for pulse in ("a b", "a b", "b c"):
        beat(holders, worker, first, pulse)
    with pytest.raises(Unclaimed):
        beat(holders, worker, first, "b z")
    assert ruling(holders, worker, first) is None
