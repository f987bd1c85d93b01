"""A wrong number never passes: it fails, or the case says that nothing could have."""

import math
from contextlib import closing

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.measuring.check import check
from opfarm_results.records.records import Finding, Status
from opfarm_suites.cases.case import Tensor, Tolerance
from opfarm_suites.cases.suite import select
from opfarm_suites.files import load
from opfarm_suites.files.dumping import write_suite
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.reference.expected import Caveat
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, run, verdict_on
from tests.suites.calls import PREVIOUS, case_of, f16, f32, op


def verdict(case, actual=None, profile="default"):
    """On the right values, unless others are given."""
    prepared = Prepared(case)
    (right,) = prepared.expected()
    values = right.values if actual is None else np.asarray(actual, right.values.dtype)
    profile = BUILT_IN[profile] if profile in BUILT_IN else parse_profile("own", profile)
    return verdict_on(case, prepared, {right.name: values.reshape(right.values.shape)}, profile=profile)


def suite_of(tmp_path, text, name="cases.toml"):
    (tmp_path / name).write_text(text)
    return load(tmp_path / name)


@pytest.mark.parametrize("x", [9e-4, 4e-4, 1e-5, 1e-7, 1e-20])
@pytest.mark.parametrize("operator", ["sin", "tan", "erf"])
def test_zero_for_a_small_result_fails_but_for_the_published_limits(operator, x):
    case = case_of(op(operator, f32(x * 0.8)))
    statuses = [verdict(case, 0, profile).status for profile in ("default", "webnn", "wgsl")]
    assert statuses[:2] == [Status.FAIL, Status.PASS]
    assert statuses[2] is Status.PASS or x > 4e-4
    assert verdict(case).status is Status.PASS


@pytest.mark.parametrize(
    ("call", "wrong"),
    [
        (op("cos", f32(1.5702)), 0),
        (op("cos", f32(0.04)), 1),
        (op("sin", f32(3.1412)), 0),
        (op("sin", f32(1e-6)), 0.99e-6),
        (op("sin", f16(0.005)), 0),
        (op("erf", f16(0.001)), 0),
        (op("erf", f32(2.5)), 1),
    ],
)
def test_no_absolute_bound_of_a_thousandth_is_left(call, wrong):
    assert verdict(case_of(call), wrong).status is Status.FAIL


def test_suite_check_disagrees_with_a_sine_of_the_wrong_sign(tmp_path):
    suite = suite_of(tmp_path, '[[case]]\noperator = "sin"\ninput = [0.0004]\nexpected = [-0.0004]')
    assert len(check(suite).disagreements) == 1


def test_suite_check_does_not_agree_where_anything_would(tmp_path):
    found = check(suite_of(tmp_path, '[[case]]\noperator = "relu"\ninput = [nan]\nexpected = [7]'))
    assert (found.agree, found.disagreements) == (0, ())
    assert "inconclusive" in found.skipped[0].reason


@pytest.mark.parametrize("profile", ["default", "webnn", "wgsl"])
@pytest.mark.parametrize(
    ("call", "right"), [(op("exp", f32(-92)), 1.108945e-40), (op("mul", f32(2**-127), f32(2**127)), 1)]
)
def test_the_tolerance_of_a_file_holds_against_a_flush(call, right, profile):
    tolerance = Tolerance(metric="ULP", value=32)
    case = case_of(call, tolerance=tolerance, expected={"y0.0": Tensor.of(f32(right))})
    assert verdict(case, 0, profile).status is Status.FAIL
    assert verdict(case, right, profile).status is Status.PASS
    assert verdict(case, 0, 'subnormals = "pass"').status is Status.PASS
    assert verdict(case_of(call), 0).status is Status.PASS


@pytest.mark.parametrize("factor", [0, 2])
@pytest.mark.parametrize("name", ["float16/cancellation-mean-1000", "float32/cancellation-mean-1000000"])
@pytest.mark.parametrize("operator", ["layerNormalization", "instanceNormalization"])
def test_a_normalization_far_from_zero_is_still_judged(operator, name, factor):
    (case,) = select(built_in("standard").cases, [f"{operator}/{name}"])
    assert verdict(case, factor * Prepared(case).expected()[0].values).status is Status.FAIL


@pytest.mark.parametrize("operator", ["clamp", "leakyRelu"])
def test_a_nan_does_not_excuse_the_subnormal_beside_it(operator):
    case = case_of(op(operator, f32(math.nan, 1e-40, 1)))
    assert verdict(case, [math.nan, 2e-40, 1]).status is Status.FAIL
    assert verdict(case, [math.nan, 0, 1]).findings == (Finding.FLUSHED_SUBNORMAL,)


def test_an_inner_flush_excuses_zero_and_no_other_value():
    case = case_of(op("gelu", f32(-13.1, 1)))
    tail, one = Prepared(case).expected()[0].values
    assert verdict(case, [2 * tail, one]).status is Status.FAIL
    assert verdict(case, [-0.0, one]).status is Status.PASS


def test_a_cast_must_give_the_nearest_value():
    case = case_of(op("cast", f32(1.0009), dataType="float16"))
    assert [verdict(case, 1, profile).status for profile in ("default", "wgsl")] == [Status.FAIL, Status.PASS]


TIE, BEYOND = 2.0**-24, 2.0**-80


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        (op("reduceSum", f32(1, TIE, BEYOND)), 1 + 2 * TIE, 1),
        (op("reduceSum", f32(1, 3 * TIE, -BEYOND)), 1 + 2 * TIE, 1 + 4 * TIE),
        (op("reduceSum", f32(1, TIE)), 1, 1 + 2 * TIE),
        (op("matmul", f32((1, TIE, BEYOND)), f32((1,), (1,), (1,))), 1 + 2 * TIE, 1),
        (op("matmul", f16((64, 0.25, 2**-24)), f16((32,), (4,), (2**-24,))), 2050, 2048),
        (op("pow", f32(4097), f32(2)), 16785408, 16785410),
        (op("pow", f32(257**2), f32(1.5)), 16974592, 16974594),
        (op("pow", f32(float.fromhex("0x1.fffffep-1")), f32(-1)), 1 + 2 * TIE, 1),
    ],
)
def test_exact_passes_the_correctly_rounded_value_and_not_its_neighbour(call, right, wrong):
    assert verdict(case_of(call), right, "exact").status is Status.PASS
    assert verdict(case_of(call), wrong, "exact").status is Status.FAIL


def test_exact_takes_either_side_of_a_tie_that_float64_cannot_decide():
    case = case_of(op("add", f32(1), f32(TIE)), op("add", PREVIOUS, f32(BEYOND)))
    statuses = [verdict(case, 1 + steps * TIE, "exact").status for steps in (-1, 0, 2, 4)]
    assert statuses == [Status.FAIL, Status.PASS, Status.PASS, Status.FAIL]


@pytest.mark.parametrize(
    ("case", "profile", "reason"),
    [
        (case_of(op("relu", f32(math.nan))), "default", "leaves every element"),
        (case_of(op("relu", f32(math.nan))), "ulp = 2", "leaves every element"),
        (case_of(op("reduceSum", f32(1e30, 3, -1e30))), "default", "if it were doubled"),
        (case_of(op("reduceSum", f32(1e30, -1e30))), "default", "is all zeros"),
        (
            case_of(op("exp", f32(0.5)), op("notEqual", PREVIOUS, f32(math.exp(0.5) + 1e-7))),
            "default",
            "'y1.0'",
        ),
        (case_of(op("div", f32(6, 9), f32(3)), op("floor", PREVIOUS)), "default", "may tip every element"),
        (case_of(op("sin", f32(100))), "wgsl", "nothing is promised"),
        (case_of(op("reduceMean", np.ones(40_000, np.float16))), "webnn", "if it were zero"),
    ],
)
def test_what_nothing_could_fail_is_inconclusive(case, profile, reason):
    found = verdict(case, profile=profile)
    assert found.status is Status.INCONCLUSIVE
    assert reason in found.reason


def test_an_inconclusive_case_still_fails_what_it_can_tell():
    assert verdict(case_of(op("reduceSum", f32(1e30, 3, -1e30))), 1e29).status is Status.FAIL


def test_an_element_beside_a_pole_cannot_fail_and_so_must_be_near_to_pass():
    x = f32(1, 2, 3, 4, 5)
    case = case_of(op("exp", x), op("sub", PREVIOUS, f32(math.e)), op("reciprocal", PREVIOUS))
    pole, *others = Prepared(case).expected()[0].values
    statuses = [verdict(case, [first, *others]).status for first in (1.01 * pole, -pole, math.nan)]
    assert statuses == [Status.PASS, Status.INCONCLUSIVE, Status.INCONCLUSIVE]


def test_an_index_that_rounding_may_tip_stays_near_its_rivals():
    rows = f32((0, 1, 1.0000001, 0, 0), *[(0, 0, 0, 0, 1)] * 4)
    case = case_of(op("exp", rows), op("argMax", PREVIOUS, axis=1))
    statuses = [verdict(case, [index, 4, 4, 4, 4]).status for index in (1, 2, 4, -12345)]
    assert statuses == [Status.PASS, Status.PASS, Status.FAIL, Status.FAIL]


MASK = """
[[case]]
operator = "mul"
dtype = "float16"
inputs.a = [{factor}, 2]
inputs.b = [-3.4e38, 3]
"""
CONSTANT_ROW = """
[[case]]
operator = "layerNormalization"
dtype = "float16"
input = [[{first}, 1], [1, 2]]
options = {{ epsilon = 1e-12 }}
"""
TINY = """
[[case]]
operator = "div"
dtype = "float16"
inputs.a = [{first}, 1]
inputs.b = [1e-9, 2]
"""


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (MASK.format(factor=0), Status.INCONCLUSIVE, "-3.4e+38, which float16 rounds to -Infinity"),
        (MASK.format(factor=1), Status.PASS, "-3.4e+38, which float16 rounds to -Infinity"),
        (MASK.format(factor="nan"), Status.PASS, "-3.4e+38, which float16 rounds to -Infinity"),
        (CONSTANT_ROW.format(first=1), Status.INCONCLUSIVE, "1e-12, which float16 rounds to 0"),
        (CONSTANT_ROW.format(first=3), Status.PASS, "1e-12, which float16 rounds to 0"),
        (TINY.format(first=0), Status.INCONCLUSIVE, "1e-09, which float16 rounds to 0"),
    ],
)
def test_a_finite_number_that_the_type_loses_is_named_and_its_nan_is_no_pass(text, status, words, tmp_path):
    (case,) = suite_of(tmp_path, text).cases
    (exported,) = suite_of(tmp_path, write_suite([case]), "exported.json").cases
    assert exported.digest == case.digest
    with closing(open_session(wasmtime.BACKEND, "simd")) as session:
        for found in (run(session, case), run(session, exported)):
            assert (found.status, found.findings) == (status, (Finding.ROUNDED_INPUT,))
            assert words in found.measurement.caveats[Caveat.ROUNDED_INPUT]


@pytest.mark.parametrize(
    ("source", "lost"),
    [
        ("[inf, 0, 6e-8, 65519]", ()),
        ("[65520, 1e9, -1e-8]", (65520, -1e-8)),
        ('"wide.npy"', (1e5,)),
        ('{ shape = [9], recipe = { kind = "uniform", low = 0, high = 1e-9 } }', (1e-9,)),
    ],
)
def test_a_number_is_lost_from_any_source_and_only_if_it_is(source, lost, tmp_path):
    np.save(tmp_path / "wide.npy", f32(1, 1e5))
    (case,) = suite_of(tmp_path, f'[[case]]\noperator = "abs"\ndtype = "float16"\ninput = {source}').cases
    assert [tensor.lost for tensor in case.inputs.values()] == [lost]
