"""What `expect` says beside the values and their limits."""

import math
import tracemalloc

import mpmath
import numpy as np
import pytest

from opfarm_suites.cases.case import Tensor, Tolerance
from opfarm_suites.errors import OpfarmError
from opfarm_suites.numerics import blocks
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference import reference
from opfarm_suites.reference.expected import Allowance, Limit
from opfarm_suites.reference.known_answers import KNOWN_ANSWERS
from tests.suites.calls import PREVIOUS, case_of, expected, f16, f32, op, open_places, uniform

NAN, INF = math.nan, math.inf


def i32(*values):
    return np.array(values, np.int32)


def test_nothing_is_rounded_between_steps_but_by_a_cast():
    there, back = op("add", f16(2048), f16(1)), op("sub", PREVIOUS, f16(2048))
    assert expected(there, back).values == 1
    assert expected(there, op("cast", PREVIOUS, dataType="float16"), back).values == 0


def test_a_cases_own_baseline_and_budget_stand_in():
    call = op("exp", f32(0))
    wanted = expected(
        call, expected={"y0.0": Tensor.of(f32(7))}, tolerance=Tolerance(metric="ATOL", value=0.5)
    )
    assert wanted.values == 7
    assert wanted.limits[Allowance.CASE] == Limit(absolute=0.5)
    assert Allowance.CASE not in expected(call).limits


def test_invariants_are_not_held_against_a_cases_own_baseline():
    baseline = {"y0.0": Tensor.of(f32(1.25))}
    assert not expected(op("identity", f32(1)), expected=baseline).moved
    assert expected(op("clamp", f32(2), maxValue=1), expected=baseline).bounds is None


def test_coefficients_are_cast_to_the_operands_type():
    # In float16, 0.1 is 0.0999755859375 and 1e-9 is 0.
    assert expected(op("linear", f16(10), alpha=0.1, beta=-1)).values == -(2.0**-12)
    assert np.isnan(expected(op("layerNormalization", f16(3, 3), axes=(0,), epsilon=1e-9)).values).all()


@pytest.mark.parametrize("zeros", [f32(0.0, -0.0), f32(-0.0, 0.0)])
def test_every_maximum_and_minimum_puts_negative_zero_first(zeros):
    calls = [op("reduceMin", zeros), op("reduceMax", zeros), op("maxPool2d", zeros.reshape(1, 1, 1, 2))]
    assert [np.signbit(expected(call).values).item() for call in calls] == [True, False, False]


def test_an_option_has_one_digest_however_its_number_is_written():
    def digest(name, **options):
        return case_of(op(name, f32(1, 2), **options)).digest

    assert digest("linear", alpha=2) == digest("linear", alpha=2.0) != digest("linear", alpha=2.5)
    assert digest("reshape", newShape=(2, 1)) == digest("reshape", newShape=(2.0, 1.0))
    assert digest("clamp", minValue=0) == digest("clamp", minValue=0.0) != digest("clamp", minValue=-0.0)


def test_an_exact_case_has_no_allowance_and_no_doubt():
    calls = op("matmul", f32((1, 2)), f32((3,), (4,))), op("greater", PREVIOUS, f32(11))
    assert expected(*calls).limits[Allowance.DEFAULT].absolute == 1
    assert expected(*calls, exact=True).limits[Allowance.DEFAULT] == Limit()
    limits = expected(calls[0], exact=True).limits
    assert limits == {Allowance.DEFAULT: Limit(), Allowance.WGSL: Limit(), Allowance.WEBNN: Limit(ulp=4)}


@pytest.mark.parametrize(
    ("calls", "places"),
    [
        ([op("argMax", f32((1, 2, 2), (1, 1, 2), (NAN, 1, 2)), axis=1)], [0, 2]),
        ([op("argMin", np.array([[2**60, 2**60 + 1]]), axis=1)], []),
        ([op("max", f32(NAN, 1, 1), f32(1, NAN, INF))], [0, 1]),
        ([op("clamp", f32(NAN, 2, -INF), minValue=-1, maxValue=1)], [0]),
        ([op("reduceMin", f32((1, NAN), (1, INF)), axes=(1,))], [0]),
        ([op("reduceSum", f32((1, NAN), (INF, -INF), (INF, 1)), axes=(1,))], []),
        ([op("reduceLogSumExp", f32((-INF, -INF), (1000, 0), (NAN, 0)), axes=(1,))], []),
        ([op("layerNormalization", f32((1, NAN), (1, INF), (3e30, -3e30), (5, 5)))], []),
        ([op("softmax", f32((-INF, -INF), (-INF, 0), (NAN, 0)), axis=1)], [0, 1]),
        ([op("softplus", f32(NAN, INF, -INF, 3e38))], []),
        ([op("hardSwish", f32(NAN, INF, -INF, 1e38))], [2]),
        ([op("linear", f32(NAN, INF, -INF), alpha=0.1)], []),
        ([op("reduceSum", f32((3e38, 3e38, -3e38), (3e38, -3e38, 1)), axes=(1,))], [0]),
        ([op("reduceSum", f16(6e4, 6e4, -6e4, -5e4))], []),
        (
            [
                op(
                    "reduceProduct",
                    f32((1e30, 1e30, 1e-30), (1e-30, 1e-30, 1e30), (1e-30, 1e-30, 1)),
                    axes=(1,),
                )
            ],
            [0, 1],
        ),
        ([op("reduceL2", f32(1e30, 1e30))], []),
        ([op("div", i32(1, -(2**31), -7), i32(0, -1, 2))], [0, 1]),
        ([op("div", f32(1, 0), f32(0, 0))], []),
        ([op("pow", f32(1, -2, -2), f32(NAN, 3, 0.5))], [0]),
        ([op("pow", i32(2, 2, -2, -2, 46341, 1, 3), i32(30, 31, 31, 32, 2, 999, 2**31 - 1))], [1, 3, 4, 6]),
        ([op("cast", f32(-1, 255.5, 256, NAN), dataType="uint8")], [0, 2, 3]),
        ([op("cast", f32(2**31, -(2**31)), dataType="int32")], [0]),
        ([op("quantizeLinear", f32(1, 1, NAN, INF), f32(1, 0, 1, 1), np.zeros(4, np.int8))], [1, 2]),
        ([op("scatterElements", f32(0, 0, 0), i32(0, 0, 0, 1, -2), f32(1, 2, 1, 3, 3))], [0]),
        ([op("maxPool2d", f32(5).reshape(1, 1, 1, 1), padding=(0, 0, 0, 1))], [1]),
        (
            [
                op(
                    "conv2d",
                    f32(1, 1).reshape(1, 1, 1, 2),
                    f32(INF, 1).reshape(1, 1, 1, 2),
                    padding=(0, 0, 1, 0),
                )
            ],
            [0],
        ),
        # The overflow threshold, at the end of a graph and inside it.
        ([op("exp", f32(88.72283, 88.7, 89))], []),
        ([op("add", f16(65504, 65504, 65504), f16(0, 15, 1000))], [1]),
        ([op("mul", f16(300, 2), f16(300, 2)), op("sqrt", PREVIOUS)], [0]),
        (
            [
                op(
                    "batchNormalization",
                    f32(1e30, 1),
                    f32(0, 0),
                    f32(1e-30, 1),
                    axis=0,
                    epsilon=0,
                    scale=f32(1e-20, 1),
                )
            ],
            [0],
        ),
        # What follows an open answer is open, and only that.
        ([op("max", f32(NAN, 1), f32(0)), op("mul", PREVIOUS, f32(0))], [0]),
        (
            [
                op("max", f32(NAN, 1), f32(0)),
                op("pad", PREVIOUS, beginningPadding=(1,), endingPadding=(0,), value=9),
            ],
            [1],
        ),
        ([op("div", i32(1, 1), i32(0, 1)), op("cast", PREVIOUS, dataType="float32")], [0]),
        # A backend may keep an inner value that overflows the type, or not.
        ([op("add", f16(6e4, 1), f16(6e4)), op("mul", PREVIOUS, f16(0.25))], [0]),
    ],
)
def test_what_is_left_open(calls, places):
    assert open_places(expected(*calls)) == places


@pytest.mark.parametrize(
    ("calls", "allowed"),
    [
        ([op("div", f32(3, 3.5), f32(3)), op("pow", f32(-2), PREVIOUS)], INF),
        ([op("exp", f32((1, 1.0000001), (1, 2))), op("argMax", PREVIOUS, axis=1)], 1),
        ([op("exp", f32(1, 2)), op("sub", PREVIOUS, f32(math.e)), op("reciprocal", PREVIOUS)], INF),
        (
            [
                op("exp", f32(1, 2)),
                op("greater", PREVIOUS, f32(math.e)),
                op("where", PREVIOUS, f32(1), f32(4)),
            ],
            3,
        ),
    ],
)
def test_what_a_rounding_may_tip_has_a_wide_allowance_and_is_not_left_open(calls, allowed):
    wanted = expected(*calls)
    first, second = wanted.limits[Allowance.DEFAULT].absolute
    assert (first, open_places(wanted)) == (pytest.approx(allowed), [])
    assert second < 1e-5


def test_flushed_values_come_only_with_subnormal_inputs():
    assert expected(op("mul", f32(1e-30, 0), f32(1e-10))).flushed is None
    wanted = expected(op("reciprocal", f16(-3e-5, 2)))
    assert wanted.flushed.tolist() == [-INF, 0.5]
    assert np.isfinite(wanted.values).all()


def test_bounds():
    x = f32(-3, 0.5, 3)
    assert expected(op("clamp", x, minValue=0.3)).bounds == (np.float32(0.3), INF)
    assert expected(op("max", x, np.float32(0)), op("min", PREVIOUS, np.float32(1))).bounds == (0, 1)
    assert expected(op("sigmoid", x), op("relu", PREVIOUS)).bounds == (0, 1)
    assert expected(op("sigmoid", x), op("neg", PREVIOUS)).bounds is None
    assert expected(op("sin", x)).bounds is None
    low, high = expected(op("max", x, f32(NAN, 1e-40, 2))).bounds
    assert (low.tolist(), high) == ([-INF, 0, 2], INF)


def test_moved_data_and_elementwise_operands():
    moving = op("transpose", f32((1, 2))), op("gather", PREVIOUS, i32(0))
    assert expected(*moving).moved
    assert expected(*moving).operands == ()
    assert not expected(*moving, op("abs", PREVIOUS)).moved
    a, b = expected(op("add", f32((1,), (2,)), f32(3, 4)), op("exp", PREVIOUS)).operands
    assert (a.tolist(), b.tolist()) == ([[1, 1], [2, 2]], [[3, 4], [3, 4]])


def test_blocks_give_what_the_whole_gives(monkeypatch):
    x = uniform(1, 3, 5, 7, low=-30, high=30)
    x[2, 3, 4] = NAN
    graphs = [
        [op("mul", x, x[0, :, :1]), op("hardSigmoid", PREVIOUS)],
        [op("max", x, np.float32(0))],
        [op("softmax", x, axis=1)],
    ]
    wholes = [expected(*calls) for calls in graphs]
    monkeypatch.setattr(blocks, "BLOCK", 16)
    for calls, whole in zip(graphs, wholes, strict=True):
        parts = expected(*calls)
        np.testing.assert_array_equal(parts.values, whole.values)
        assert open_places(parts) == open_places(whole)
        for allowance, limit in whole.limits.items():
            np.testing.assert_array_equal(parts.limits[allowance].absolute, limit.absolute)


@pytest.mark.parametrize(
    ("name", "options", "bytes_per_element"),
    [("gelu", {}, 20), ("reduceSum", {}, 32), ("softmax", {"axis": 1}, 56), ("layerNormalization", {}, 56)],
)
def test_large_inputs_stay_lean(name, options, bytes_per_element):
    case = case_of(op(name, uniform(2, 2, 2**19), **options))
    graph, inputs = resolve(case), case.make_inputs()
    expected(op("gelu", f32(1)))  # imports scipy
    tracemalloc.start()
    try:
        reference.expect(case, graph, inputs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < bytes_per_element * case.size


def test_the_known_answers_are_right():
    functions = {"exp": mpmath.exp, "log": mpmath.log, "sin": mpmath.sin, "cos": mpmath.cos}
    functions |= {"tanh": mpmath.tanh, "pow": mpmath.power}
    assert functions.keys() <= {name for name, _, _ in KNOWN_ANSWERS}
    with mpmath.workprec(300):
        for name, operands, answer in KNOWN_ANSWERS:
            if name in functions:
                exact = map(functions[name], *(x.tolist() for x in operands))
                np.testing.assert_array_equal(f32(*map(float, exact)), answer)


def test_the_self_check_notices_a_wrong_reference(monkeypatch):
    reference.self_check()
    monkeypatch.setattr(reference, "KNOWN_ANSWERS", [("exp", (f32(0),), f32(1.0000001))])
    with pytest.raises(OpfarmError, match=r"wrong on this machine: exp of \[\[0.0\]\] gives \[1.0\]"):
        reference.self_check()
