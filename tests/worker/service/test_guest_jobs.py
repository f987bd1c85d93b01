"""Which failures a guest's absence excuses. tests/acceptance/test_guests.py has real absences."""

import time

import pytest

from opfarm_orchestrator.guests.lobby import Introduction, Lobby
from opfarm_results.records.records import Execution, Outcome, Result
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.messages import Job, Ticket
from opfarm_worker.service.guest_jobs import MAX_ABSENCES, GuestJobs
from tests.results.samples import target

PHONE = Introduction(identity="0" * 16, facts={"browser": "safari", "version": "17.4", "apis": {}})
JOB = Job(
    ticket=Ticket(id="0" * 32, run="run", target="phone", shard=0),
    target=target("phone").model_copy(update={"device": PHONE.key, "dimensions": {"guest": "phone"}}),
    cases="",
    first=0,
    positions=(0, 1, 2),
    execution=Execution(),
    guest_owes=10,
)
ANSWER, HANG = Result(case=0, outcome=Outcome.UNSUPPORTED), Result(case=1, outcome=Outcome.TIMEOUT)


@pytest.fixture
def lobby(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFARM_HOME", str(tmp_path))
    return Lobby(60, 60, print)


def kept(lobby, jobs, coming, *, heard=False):
    """The results that are left of those that come, where the guest then goes."""
    visit, results = lobby.join(PHONE).visit, []

    def work():
        with jobs.watching(JOB, results, bool) as cut_short:
            results.extend(coming)
            assert not cut_short()
            if heard:
                time.sleep(0.05)  # A file's time is coarser than the clock.
                lobby.visits[visit].hear()
                assert not cut_short()
            lobby.step_out(visit)
            assert cut_short()
            raise Interrupted

    with pytest.raises(Interrupted):
        work()
    return results


def test_a_hang_counts_only_if_the_guest_was_heard_after_it(lobby):
    assert kept(lobby, GuestJobs(), [ANSWER, HANG]) == [ANSWER]
    assert kept(lobby, GuestJobs(), [ANSWER, HANG], heard=True) == [ANSWER, HANG]


def test_a_job_that_ends_in_a_hang_waits_to_learn_whether_its_guest_is_there(lobby):
    visit, results = lobby.join(PHONE).visit, []

    def falls_silent():
        lobby.step_out(visit)
        return False

    with pytest.raises(Interrupted), GuestJobs().watching(JOB, results, falls_silent):
        results.extend([ANSWER, HANG])

    assert results == [ANSWER]


def test_a_case_that_keeps_ending_the_page_is_given_up_without_blame(lobby):
    jobs = GuestJobs()

    *earlier, (last,) = (kept(lobby, jobs, []) for _ in range(MAX_ABSENCES))

    assert earlier == [[]] * (MAX_ABSENCES - 1)
    assert (last.case, last.outcome) == (0, Outcome.ERROR)
    assert kept(lobby, jobs, []) == []
