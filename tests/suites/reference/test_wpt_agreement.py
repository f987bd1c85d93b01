"""The references and budgets against the data of the Web Platform Tests."""

import mpmath
import numpy as np
import pytest

from opfarm_suites.files import load
from opfarm_suites.operators import defined_in
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.budgets import webnn_limit
from opfarm_suites.reference.expected import Allowance, Limit
from opfarm_suites.reference.reference import evaluate, expect
from tests.suites.calls import outside, ulps

OFF_IN_WPT = "subgraph/batchNormalization options.axis=0 + gelu"


@pytest.fixture(scope="module")
def cases(wpt_data):
    return {case.id: (case, resolve(case)) for case in load(wpt_data).cases}


def test_every_operator_has_a_case(cases):
    tested = {step.operator for case, _ in cases.values() for step in case.steps}
    assert tested == {operator.name for operator in defined_in("webnn")}


def test_the_reference_agrees_with_all_but_one(cases):
    beyond_wpt, beyond_default = [], []
    for name, (case, graph) in cases.items():
        inputs = case.make_inputs()
        ours = evaluate(graph, inputs)
        if all(np.array_equal(ours[output], tensor.make()) for output, tensor in case.expected.items()):
            continue
        for wanted in expect(case, graph, inputs):
            if outside(
                wanted, ours[wanted.name], Allowance.CASE if case.tolerance else Allowance.WEBNN
            ).any():
                beyond_wpt.append(name)
            if outside(wanted, ours[wanted.name]).any():
                beyond_default.append(name)
    assert beyond_wpt == [OFF_IN_WPT]
    assert beyond_default == []


def test_in_that_one_wpt_is_off(cases):
    case, graph = cases[OFF_IN_WPT]
    inputs, (output,) = case.make_inputs(), case.outputs
    x, means, variances = (inputs[name] for name in case.steps[0].inputs)
    index = np.unravel_index(4, x.shape)
    with mpmath.workprec(200):
        normalized = (mpmath.mpf(float(x[index])) - float(means[index[0]])) / mpmath.sqrt(
            mpmath.mpf(float(variances[index[0]])) + float(np.float32(1e-5))
        )
        truth = np.float32(float(normalized * mpmath.ncdf(normalized)))
    assert evaluate(graph, inputs)[output][index] == truth
    assert (ulps(case.expected[output].make()[index], truth), case.tolerance.value) == (34, 24)


def test_the_webnn_allowance_is_the_published_tolerance(cases):
    different = set()
    for name, (case, graph) in cases.items():
        if tolerance := case.tolerance:
            published = Limit(**{"ulp" if tolerance.metric == "ULP" else "absolute": tolerance.value})
            if webnn_limit(graph) != published:
                different.add(name)
    # WPT gives these graphs the figure of the file that they stand in, where others get the sum.
    assert len(different) == 5
    assert {name.split("/")[0] for name in different} == {"dequantizeLinear", "constant-reshape-optimization"}
    assert all(len(cases[name][0].steps) > 1 for name in different)
