"""An answer key passes just what `measure` and `judge` pass."""

import ml_dtypes
import numpy as np
import pytest

from opfarm_orchestrator.triage.repro import ranks
from opfarm_orchestrator.triage.repro.answer_key import answer_key
from opfarm_results.judging.profile import parse_profile
from opfarm_suites.cases.case import Tensor, Tolerance
from opfarm_suites.dtypes import DType, is_float
from opfarm_worker.jobs.references import Prepared
from tests.orchestrator.triage.answers import ROOTS, key_of, profile_of, verdict_of, verdicts_of
from tests.worker.lowering.checked import case_of

PROFILES = [
    "default",
    "webnn",
    "wgsl",
    "exact",
    "ulp = 1",
    "absolute = 0.01",
    'ulp = 3000\nsubnormals = "measure"\nunspecified = "fail"',
    'base = "wgsl"\nsubnormals = "fail"\nsigned_zero = "fail"\nunspecified = "fail"',
    '[[rule]]\ndtype = "*int*"\nulp = 2',
]


def extremes(dtype):
    info = ml_dtypes.finfo(dtype)
    values = [1.5, -0.0, info.smallest_subnormal * 40, -info.smallest_normal, info.max, -np.inf, np.nan]
    return np.array(values, dtype)


def with_tolerance(metric, value):
    case = case_of("log", np.float32([1e-40, 1, 7]))
    expected = {"y0": Tensor.of(np.float32([-92.1, 0, 1.9459]))}
    return case.but(expected=expected, tolerance=Tolerance(metric=metric, value=value))


CASES = {
    "exp": case_of("exp", np.float32([1, -88, -100, 88.72283, 89, np.nan])),
    "sin": case_of("sin", extremes(np.float32)),
    "log in float16": case_of("log", extremes(np.float16)),
    "a subnormal made large": case_of("mul", extremes(np.float32), np.float32([1e30])),
    "an overflow": case_of("add", extremes(np.float16), np.float16([16])),
    "bounds": case_of("clamp", extremes(np.float32), minValue=-1, maxValue=1.5),
    "sigmoid": case_of("sigmoid", np.float16([20, -20, -11, 0])),
    "moved": case_of("reverse", extremes(np.float32)),
    "cancellation": case_of("reduceSum", np.float32([[1e8, 1, -1e8], [3e38, 3e38, -3e38]]), axes=(1,)),
    "a rounding tie": case_of("reduceMean", np.float32([[1, 2**-24], [3, 4]]), axes=(1,)),
    "a tie": case_of("argMax", np.float32([[0, 5, 1, 5, 0], [1, 2, 3, 4, 5]]), axis=1),
    "integers": case_of("add", np.int32([2**31 - 2, -5, 2**31 - 1]), np.int32([1])),
    "wide integers": case_of("abs", np.int64([2**63 - 1, -(2**62), 0])),
    "bytes": case_of("cast", np.float32([0, 255, 3.7, 1000]), dataType="uint8"),
    "log in bfloat16": case_of("log", extremes(ml_dtypes.bfloat16)),
    "no infinity": case_of("cast", np.float32([0.3, 1e-3, 1e4, -1e4, np.nan]), dataType="float8_e4m3fn"),
    "past float8": case_of("cast", np.float32([440, -1e4]), dataType="float8_e4m3fn", saturate=False),
    **{
        name: case_of(
            "quantizeLinear", np.float32([-99, 0.75, 99]), np.float32([0.3]), DType(name).rounded([1])
        )
        for name in ("int4", "uint4", "float8_e5m2")
    },
    "two outputs": case_of("split", np.float32([1, 2]), splits=2),
    "its own ULP": with_tolerance("ULP", 500),
    "its own absolute": with_tolerance("ATOL", 0.5),
}


def candidates(output, flushed, position, random):
    """The ends of each range and their neighbours, the special values, and values at every distance."""
    dtype, last = output.values.dtype, int(np.iinfo(output.lows.dtype).max)
    marks = [*output.lows[:, position], *output.highs[:, position]]
    if is_float(output.values):
        marks += [*ranks.of(np.array([-np.inf, 0, np.inf, np.nan], dtype))]
    near = {int(mark) + step for mark in marks for step in (-1, 0, 1)}
    for centre in (output.values, output.values if flushed is None else flushed):
        for bits in range(0, last.bit_length(), 2):
            near.add(int(ranks.of(centre).flat[position]) + int(random.uniform(-2, 2) * 2**bits))
    return ranks.values(np.array([rank for rank in near if 0 <= rank <= last], output.lows.dtype), dtype)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_key_and_opfarm_agree_on_each_element(case, profile):
    expected, random = Prepared(case).expected(), np.random.default_rng(0)
    key = answer_key(case, expected, profile_of(profile), {})
    right = {output.name: output.values for output in key.outputs}
    answers, in_key = [], []
    for output, source in zip(key.outputs, expected, strict=True):
        for position in range(output.values.size):
            for value in candidates(output, source.flushed, position, random):
                answer = output.values.copy()
                answer.flat[position] = value
                answers.append(right | {output.name: answer})
                rank = ranks.of(answer.ravel())
                in_key.append(((output.lows <= rank) & (rank <= output.highs)).any(axis=0).all())

    verdicts = verdicts_of(case, expected, answers, profile)

    passing = "inconclusive" if key.inconclusive else "pass"
    both = zip(answers, verdicts, in_key, strict=True)
    assert [(answer, verdict) for answer, verdict, ok in both if verdict != (passing if ok else "fail")] == []
    assert set(in_key) == {True, False}


def test_an_output_of_several_blocks_has_each_elements_own_ranges():
    inputs = np.full(70_000, 2, np.float32)
    inputs[-1] = 1e-40
    (whole,), (ends,) = (key_of(case_of("log", x)).outputs for x in (inputs, inputs[[0, -1]]))

    assert np.array_equal(whole.lows[:, [0, -2, -1]], ends.lows[:, [0, 0, 1]])
    assert np.array_equal(whole.highs[:, [0, -2, -1]], ends.highs[:, [0, 0, 1]])


def test_a_case_that_could_not_fail_gives_its_reason():
    case = case_of("cast", np.float32([np.nan]), dataType="int32")

    assert verdict_of(case, {"y0": np.int32([5])}) == "inconclusive"
    assert key_of(case).inconclusive
    assert not key_of(ROOTS).inconclusive


def test_a_rule_for_some_targets_holds_only_for_a_failure_on_one_of_them():
    profile = parse_profile("lab.toml", 'base = "exact"\n[[rule]]\non = { backend = "wgpu" }\nulp = 7')
    keys = (answer_key(ROOTS, Prepared(ROOTS).expected(), profile, {"backend": b}) for b in ("wgpu", "numpy"))

    assert [int((key.outputs[0].highs - key.outputs[0].lows).max()) for key in keys] == [14, 0]
