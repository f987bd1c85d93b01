"""`quick` finds the usual shortcuts in the operators that transformers are made of."""

import numpy as np
import pytest

from opfarm_results.records.records import Status
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.generators.ordinary import MODEL_ROWS
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import verdict_on


def status_of(id, fault):
    """The fault makes an output from the right one and the first input."""
    (case,) = (case for case in built_in("quick").cases if case.id == id)
    prepared = Prepared(case)
    (right,) = prepared.expected("float32")
    wrong = fault(right.values, next(iter(prepared.inputs.values()))).astype(right.values.dtype)
    return verdict_on(case, prepared, {right.name: wrong}, "float32").status


@pytest.mark.parametrize("operator", MODEL_ROWS)
def test_lost_precision_fails_and_the_right_answer_passes(operator):
    single, half = f"{operator}/float32/ordinary", f"{operator}/float16/ordinary"

    assert status_of(single, lambda y, x: y) is status_of(half, lambda y, x: y) is Status.PASS
    assert status_of(single, lambda y, x: y.astype(np.float16)) is Status.FAIL
    assert status_of(half, lambda y, x: y * 1.03) is Status.FAIL


def test_gelu_by_tanh_fails():
    def by_tanh(y, x):
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))

    assert status_of("gelu/float32/ordinary", by_tanh) is Status.FAIL
