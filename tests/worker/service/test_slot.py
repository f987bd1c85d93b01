"""A slot with its real process, and a real backend below that."""

from contextlib import closing

import pytest

from opfarm_results.records.records import Outcome
from opfarm_suites.cases.packing import pack
from opfarm_worker.backend import Setup
from opfarm_worker.backends.numpy import BACKEND as NUMPY
from opfarm_worker.jobs.assignment import Share
from opfarm_worker.service import slot as slots
from tests.suites.files.samples import load_text
from tests.worker.service.samples import job

SMALL = 'operator = "neg"\ninput = [1.0]'
HUGE = """
operator = "matmul"
inputs.a = { shape = [4096, 4096], recipe = { kind = "uniform", low = -1, high = 1, seed = 1 } }
inputs.b = { shape = [4096, 4096], recipe = { kind = "uniform", low = -1, high = 1, seed = 1 } }
"""


@pytest.fixture
def slot(tmp_path):
    with closing(slots.Slot(Share(reference_bytes=2**20, instances=2), tmp_path)) as made:
        yield made


def run(slot, cases, **options):
    results = []
    setup = Setup(device=NUMPY.devices()[0], options={"float16": "float32"})
    finished = slot.run(job(count=len(cases), **options), pack(cases), lambda: setup, bool, results)
    return finished, results


def test_a_reference_that_takes_too_long_is_an_error_of_its_case_alone(slot, tmp_path, monkeypatch):
    huge, small = (load_text(tmp_path, text).cases[0] for text in (HUGE, SMALL))
    monkeypatch.setattr(slots, "REFERENCE_SECONDS", 0)

    _, (result,) = run(slot, [huge, small], timeout=0.1)

    assert (result.case, result.outcome) == (0, Outcome.ERROR)
    assert "no answer within 0.2 s" in result.detail
    assert "reference took too long, which says nothing of the device" in result.detail
    assert [result.outcome for result in run(slot, [small])[1]] == [Outcome.MEASURED]


def test_a_slot_keeps_only_its_share_of_instances(slot, tmp_path):
    cases = load_text(tmp_path, SMALL).cases

    for target in "abc":
        run(slot, cases, target=target)

    assert slot.instances == {job(target).target.identity for target in "bc"}


def test_a_slot_of_another_protocol_measures_nothing(slot, tmp_path, monkeypatch):
    monkeypatch.setattr(slots, "PROTOCOL", "1.0")

    finished, results = run(slot, load_text(tmp_path, SMALL).cases)

    assert results == []
    assert "Restart the worker" in finished.unhealthy
