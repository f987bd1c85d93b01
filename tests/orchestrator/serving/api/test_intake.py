import asyncio
import subprocess
import sys
import time

import psutil
import pytest

from opfarm_orchestrator.serving.api import checker
from opfarm_orchestrator.serving.api.intake import LARGE_FARM, Intake
from opfarm_results.store.encoding import pack_batch
from opfarm_suites.errors import BadInput
from tests.results.samples import batch
from tests.support.homes import eventually, is_gone

BATCHES = [batch({case: "crash", case + 1: 3}) for case in range(12)]
DIES_IN_MID_ANSWER = """
import os, pickle, sys
os.write(1, pickle.dumps(pickle.load(sys.stdin.buffer))[:-10])
os._exit(1)
"""
COORDINATOR = """
from opfarm_orchestrator.serving.api.checker import Checker
checker = Checker()
try:
    checker.check(b"no batch")
finally:
    print(flush=True)
    input()
"""


def large_farm():
    """Its intake, and the process that the last worker makes it start."""
    intake, others = Intake(print, time.monotonic), set(psutil.Process().children())
    for number in [*range(LARGE_FARM - 1), 0]:
        intake.expect(str(number))
    assert not set(psutil.Process().children()) - others
    intake.expect("last")
    (process,) = set(psutil.Process().children()) - others
    return intake, process


def assert_each_gets_its_own_answer(intake):
    async def all_at_once():
        return await asyncio.gather(*(intake.check(pack_batch(sent)) for sent in BATCHES))

    assert [checked.details for checked in asyncio.run(all_at_once())] == list(map(pack_batch, BATCHES))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's map")
def test_the_checker_loads_the_slow_types_before_a_batch_needs_them():
    intake, process = large_farm()

    eventually(lambda: any("ml_dtypes" in each.path for each in process.memory_maps()), "the library")
    process.kill()
    assert_each_gets_its_own_answer(intake)


def test_a_large_farm_checks_batches_in_a_second_process_and_outlives_it(caplog):
    intake, process = large_farm()
    assert_each_gets_its_own_answer(intake)
    with pytest.raises(BadInput, match="damaged"):
        asyncio.run(intake.check(b"no batch"))
    assert not caplog.messages

    process.kill()

    assert_each_gets_its_own_answer(intake)
    assert caplog.messages == ["the process that checks results died; another will be started"]


@pytest.mark.parametrize(("pause", "successors"), [(0, 1), (3600, 0)])
def test_a_dead_checker_is_replaced_at_a_heartbeat_but_not_too_often(monkeypatch, pause, successors):
    monkeypatch.setattr("opfarm_orchestrator.serving.api.intake.RESTART_SECONDS", pause)
    intake, process = large_farm()
    others = set(psutil.Process().children())
    process.kill()
    assert_each_gets_its_own_answer(intake)

    intake.expect("0")
    intake.expect("1")

    assert_each_gets_its_own_answer(intake)
    started = set(psutil.Process().children()) - others
    assert len(started) == successors
    for successor in started:
        successor.kill()
    assert_each_gets_its_own_answer(intake)


def test_no_delivery_waits_for_the_rest_of_a_dead_checkers_answer(monkeypatch):
    monkeypatch.setattr(checker, "_COMMAND", (sys.executable, "-c", DIES_IN_MID_ANSWER))
    intake, process = large_farm()

    assert_each_gets_its_own_answer(intake)
    assert not process.is_running()


def test_the_checker_ends_in_silence_with_a_coordinator_that_is_killed():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", COORDINATOR], **pipes) as coordinator:
        coordinator.stdout.readline()
        (process,) = psutil.Process(coordinator.pid).children()
        coordinator.kill()

        eventually(lambda: is_gone(process.pid), "the checker to end")
        assert coordinator.stderr.read() == b""


def test_a_frozen_checker_holds_up_no_delivery_and_is_replaced(monkeypatch, caplog):
    monkeypatch.setattr("opfarm_orchestrator.serving.api.intake.RESTART_SECONDS", 0)
    monkeypatch.setattr("opfarm_orchestrator.serving.api.intake.FROZEN_SECONDS", 0.2)
    intake, process = large_farm()
    others = set(psutil.Process().children())
    process.suspend()

    assert_each_gets_its_own_answer(intake)
    intake.expect("0")

    assert not process.is_running()
    assert caplog.messages == ["the process that checks results does not answer; another will be started"]
    (successor,) = set(psutil.Process().children()) - others
    successor.kill()
    assert_each_gets_its_own_answer(intake)
