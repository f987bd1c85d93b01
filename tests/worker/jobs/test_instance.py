"""An instance with a real child, and requests that are sent ahead of their answers."""

import os
from contextlib import closing

import numpy as np
import pytest

from opfarm_results.records.records import Outcome
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker.backend import Setup
from opfarm_worker.backends.browser.conversation import PageError
from opfarm_worker.backends.numpy import BACKEND as NUMPY
from opfarm_worker.jobs.instance import Instance
from opfarm_worker.process.child import _failure, _Host
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Compute, Open
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from tests.support.backends import planted
from tests.support.homes import install_plugin

TIMEOUT = 120


def instance_of(backend, device):
    offer = Offer(backend=backend, device=device)
    target = Inventory().target(offer, Spec(backend), worker_id="w", worker="lab")
    return closing(Instance(target, Setup(device=device)))


def absolute(value):
    step = Step(operator="abs", inputs=("x",), outputs=("y",))
    graph = resolve_steps({"x": TensorType(dtype=DType.FLOAT32, shape=(1,))}, [step], step.outputs)
    return Frame(Compute(graph=graph), {"x": np.array([value], np.float32)})


def test_a_job_never_gets_an_answer_that_the_job_before_left_unread():
    with instance_of("numpy", NUMPY.devices()[0]) as instance:
        first = instance.ready(TIMEOUT, bool)
        assert instance.ready(TIMEOUT, bool) is first
        first.send(absolute(-1))
        first.send(absolute(-2))

        child = instance.ready(TIMEOUT, bool)
        child.send(absolute(-3))

        assert child.receive(TIMEOUT).arrays["y"].tolist() == [3]


@pytest.fixture
def raising(tmp_path, monkeypatch, pytestconfig):
    install_plugin(tmp_path, "planted", f"{planted.__name__}:BACKEND")
    monkeypatch.setenv("PLANTED", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
    return next(device for device in planted.BACKEND.devices() if device.variant == "raises")


def test_a_crash_quotes_nothing_that_the_cases_after_it_print(raising):
    with instance_of("planted", raising) as instance:
        child = instance.ready(TIMEOUT, bool)
        for frame in [absolute(-1)] * 8:
            child.send(frame)

        answer = child.receive(TIMEOUT).body

    assert answer.outcome is Outcome.CRASH
    assert answer.detail.count("Traceback") == 1


def test_a_pages_error_is_said_once_and_without_pythons_traceback(capsys):
    answer = _failure(PageError("RangeError: exp failed")).body

    assert (answer.outcome, answer.detail) == (Outcome.CRASH, "raised PageError: RangeError: exp failed")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("field", "outcome"), [("lacking", Outcome.MEASURED), ("dimensions", Outcome.ERROR)])
def test_a_device_opens_unless_it_has_itself_changed_since_the_survey(field, outcome):
    surveyed = NUMPY.devices()[0].model_copy(update={field: {"firefox": "it did not start"}})

    (answer,) = _Host().answers([Frame(Open(backend="numpy", setup=Setup(device=surveyed)))])

    assert answer.body.outcome is outcome
