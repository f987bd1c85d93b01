from pathlib import Path

import pytest

from opfarm_worker.jobs.assignment import Share
from opfarm_worker.service import placement
from opfarm_worker.service.placement import BROWSER_START_SECONDS, MOST_ON_A_DEVICE, START_SECONDS
from opfarm_worker.service.slot import Slot
from tests.worker.service.samples import job


class StartedSlot(Slot):
    started = True


def slot(running=None, warm=(), shards=(), started=True):
    made = (StartedSlot if started else Slot)(Share(reference_bytes=0, instances=2), Path())
    made.job, made.instances = running, {each.target.identity for each in warm}
    made.shards += shards
    return made


def choose(*arguments, caps=()):
    return placement.choose(*arguments, dict(caps))


def test_a_slot_prefers_urgent_jobs_then_its_own_targets_then_its_own_shards():
    plain, known, own, urgent = job("a"), job("b", "seen"), job("c"), job("d", priority=1)
    free = slot(warm=[own], shards=["seen"])
    waiting, taken = [plain, known, own, urgent], []

    while chosen := choose(free, [free], waiting, 0):
        waiting.remove(chosen)
        taken.append(chosen)

    assert taken == [urgent, own, known, plain]


@pytest.mark.parametrize(
    ("dimensions", "patience"), [({}, START_SECONDS), ({"browser": "chromium"}, BROWSER_START_SECONDS)]
)
def test_a_second_instance_starts_only_once_a_slot_has_idled(dimensions, patience):
    waiting = job(**dimensions)
    busy, free = slot(running=waiting), slot()

    assert choose(free, [busy, free], [waiting], patience / 2) is None
    assert choose(free, [busy, free], [waiting], patience) is waiting


@pytest.mark.parametrize(
    ("dimensions", "most"), [({}, 16), ({"gpu": "any"}, MOST_ON_A_DEVICE), ({"guest": "phone"}, 1)]
)
def test_a_shared_device_gets_few_instances_however_many_slots_there_are(dimensions, most):
    waiting, slots = job(**dimensions), [slot() for _ in range(16)]

    for each in slots:
        each.job = choose(each, slots, [waiting], 3600)

    assert sum(each.job is not None for each in slots) == most


def test_a_guests_targets_take_turns():
    busy, free = slot(running=job("webgl", guest="phone")), slot()

    assert choose(free, [busy, free], [job("webgpu", guest="phone")], 3600) is None


def test_no_process_is_started_while_one_is_free():
    started, cold, waiting = slot(), slot(started=False), job()

    assert choose(cold, [started, cold], [waiting], 0) is None
    assert choose(started, [started, cold], [waiting], 0) is waiting


def test_a_slot_starts_rather_than_have_another_end_a_warm_instance():
    full, cold, waiting = slot(warm=[job("a"), job("b")]), slot(started=False), job("c")

    assert choose(cold, [full, cold], [waiting], 0) is waiting


def test_a_target_gets_no_more_instances_than_it_has_had_room_for():
    waiting = job()
    busy, free = slot(running=waiting), slot()

    assert choose(free, [busy, free], [waiting], 3600, caps={waiting.target.identity: 1}) is None
