"""A case file's expected outputs, where WebNN leaves the answer open."""

import numpy as np
import pytest

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.measuring.measure import measure
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import expect
from tests.results.samples import stored, target
from tests.suites.files.samples import load_text

BUDGET = "\ntolerance = { ulp = 0 }"
RELU = 'operator = "relu"\ninput = [nan]\nexpected = [nan]'
CAST = 'operator = "cast"\ninput = [1e20]\noptions.dataType = "int8"\nexpected = [127]'
TIE = 'operator = "argMax"\ninput = [[1, 3, 3, 0]]\noptions.axis = 1\nexpected = [1]'


@pytest.mark.parametrize(
    ("text", "answer", "status"),
    [
        (RELU, 0, "inconclusive"),
        (RELU + BUDGET, 0, "fail"),
        (RELU + BUDGET, np.nan, "pass"),
        (CAST + BUDGET, -128, "fail"),
        (TIE + BUDGET, 2, "pass"),
        (TIE + BUDGET, 3, "fail"),
        (TIE, 999, "fail"),
    ],
)
def test_a_baseline_with_a_budget_settles_all_but_ties(store, tmp_path, text, answer, status):
    (case,) = load_text(tmp_path, text).cases
    (expected,) = expect(case, resolve(case), case.make_inputs())
    measurement = measure([expected], {"output": np.array([answer], expected.values.dtype)})
    run = stored(store, "r", [case], (target("a"), measurement))
    assert Matrix.load(store, [run]).entry(0, 0).status == status
