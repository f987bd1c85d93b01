"""What goes on while the coordinator's disk is full. Each schedule is written to hit one moment."""

import pytest

from tests.simulation.scenario import COORDINATOR, Fault, Launch, Member, Scenario
from tests.simulation.simulation import simulate


def told(launch, *faults, seed=0):
    story = simulate(Scenario(seed, (Member("w1"),), (launch,), faults))
    assert not story.violation, "\n".join(story.trace)
    return story


def times(story, words):
    return [float(line.split()[0]) for line in story.trace if words in line]


@pytest.mark.parametrize("restart", ["kill", "stop", "reboot"])
def test_a_worker_restarts_and_is_heard(restart):
    story = told(Launch("run"), Fault(3, "full disk", COORDINATOR, 60), Fault(6, restart, "w1", 8))

    assert any(14 < time < 40 for time in times(story, "hears w1"))


def test_a_worker_goes_on_when_the_coordinator_dies_with_its_claim_unwritten():
    faults = (
        Fault(3, "full disk", COORDINATOR, 30),
        Fault(6, "kill", "w1", 1),
        Fault(20, "kill", COORDINATOR, 20),
    )

    story = told(Launch("run"), *faults)

    assert times(story, "with 409")
    assert story.errors == 0


def test_a_shard_that_keeps_killing_its_worker_gets_its_errors_once_there_is_room():
    story = told(Launch("run", shards=(1,), deadly=0), Fault(2, "full disk", COORDINATOR, 60))

    assert len(times(story, "killed by a case")) == 3
    assert max(times(story, "killed by a case")) < 62 < min(times(story, "giving up"))
    assert story.errors == 1


def test_failures_are_confirmed_once_there_is_room():
    """Every other write fails, so these seeds hit both the trial's start and the confirmation's own write."""
    launch = Launch("run", shards=(1,), case_seconds=0.5, failing=0)
    hit_before = hit_after = False
    for seed in range(8):
        story = told(launch, Fault(0, "nearly full disk", COORDINATOR, 40), seed=seed)
        measured, trial = times(story, "acknowledges")[0], times(story, "run started")[1]
        trial_ended, ended = times(story, "run ended")
        hit_before |= any(measured < time < trial for time in times(story, "disk full"))
        hit_after |= any(trial_ended < time < ended for time in times(story, "disk full"))
        if hit_before and hit_after:
            break

    assert (hit_before, hit_after) == (True, True)
