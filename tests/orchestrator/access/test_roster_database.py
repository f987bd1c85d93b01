"""The roster on a full disk, which here is a limit on the size of the files that this process writes."""

import resource
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial

import pytest

from opfarm_orchestrator.access import roster_database
from opfarm_orchestrator.access.conditions import Condition, Conditions
from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Denied, Roster
from opfarm_orchestrator.access.sessions import Sessions
from opfarm_results.store import Store
from opfarm_results.store.database import StorageError
from opfarm_worker.protocol.inventory import Inventory
from tests.results.samples import case, stored, target
from tests.support.homes import eventually


@contextmanager
def file_size_limit(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


full_disk = partial(file_size_limit, 0)
room = partial(file_size_limit, 2**30)


@pytest.fixture
def roster(tmp_path, monkeypatch):
    monkeypatch.setattr(roster_database, "_RETRY_SECONDS", 0.01)
    with closing(Roster(tmp_path)) as roster:
        yield roster


def is_open(sessions, secret):
    try:
        return bool(sessions.member(secret))
    except Denied:
        return False


def test_people_log_in_and_out_at_once_and_it_is_stored_when_there_is_room(roster):
    member, _ = roster.admit(Role.VIEWER, Application(name="reader"))
    sessions, as_stored = Sessions(roster), Sessions(roster)
    old = sessions.open(member)

    with full_disk():
        new, brief = sessions.open(member), sessions.open(member)
        sessions.close(old)
        sessions.close(brief)
        assert [is_open(sessions, each) for each in (old, new, brief)] == [False, True, False]
        assert [is_open(as_stored, each) for each in (old, new, brief)] == [True, False, False]

    eventually(lambda: is_open(as_stored, new), "the session to be stored")
    assert [is_open(as_stored, each) for each in (old, brief)] == [False, False]
    sessions.close(new)
    assert not is_open(sessions, new)


def test_what_a_worker_tells_is_stored_when_there_is_room(roster):
    worker, _ = roster.admit(Role.WORKER, Application(name="lab"))
    conditions = Conditions(roster.database)

    with full_disk():
        for version in "12":
            roster.record(worker.id, Inventory(version=version))
        roster.record(worker.id, None, worker.created)
        conditions.put(worker.id, Condition(version="2"))

    eventually(lambda: conditions.get(worker.id).version == "2", "the condition to be stored")
    [(presence, _)] = roster.fleet()
    assert (presence.inventory.version, presence.last_contact) == ("2", worker.created)


def test_a_revocation_that_finds_no_reserve_is_not_promised(roster):
    member, secret = roster.admit(Role.VIEWER, Application(name="reader"))

    with full_disk(), pytest.raises(StorageError):
        roster.remove(member)

    assert roster.member(secret) == member


def test_a_logout_uses_the_reserve_and_a_login_does_not(tmp_path):
    with closing(Roster(tmp_path, room)) as roster:
        member, _ = roster.admit(Role.VIEWER, Application(name="reader"))
        sessions, as_stored = Sessions(roster), Sessions(roster)
        old = sessions.open(member)

        with full_disk():
            new = sessions.open(member)
            sessions.close(old)
            assert [is_open(as_stored, each) for each in (old, new)] == [False, False]


def test_results_wait_while_the_reserve_is_lent(tmp_path):
    with closing(Store(tmp_path)) as store, ThreadPoolExecutor(1) as worker:
        results = "run", [case("abs/float32/x")], (target("a"), 0)
        with store.lending_reserve():
            delivery = worker.submit(stored, store, *results)
            assert not wait([delivery], timeout=0.5).done
        delivery.result()
