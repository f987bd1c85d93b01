"""References in bfloat16, float8 and 4-bit integers, against formats written out in exact fractions."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import cache
from itertools import product

import mpmath
import numpy as np
import pytest

from opfarm_results.measuring.measure import measure
from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, DType, bits_of
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.expected import Allowance
from tests.suites.calls import PREVIOUS, case_of, expect_case, expected, f32, op, result, results
from tests.suites.operators.test_elementwise import UNARY

BF16, (E4M3, E5M2) = DType.BFLOAT16, FLOATS_8
# The bits of the mantissa, the bias of the exponent, and the bits of the greatest value.
FORMATS = {BF16: (7, 127, 0x7F7F), E4M3: (3, 7, 0x7E), E5M2: (2, 15, 0x7B)}
RANGES = {DType.INT4: range(-8, 8), DType.UINT4: range(16)}


@cache
def ladder(dtype):
    """The value of each bit pattern from zero up, and the one that would follow the greatest."""
    mantissa, bias, top = FORMATS[dtype]
    fields = (divmod(bits, 2**mantissa) for bits in range(top + 2))
    return [(m + (e > 0) * 2**mantissa) * Fraction(2) ** (max(e, 1) - bias - mantissa) for e, m in fields]


def nearest(number, dtype, saturate=False):
    steps, size = ladder(dtype), abs(number)
    above = min(bisect_left(steps, size), len(steps) - 1)
    bits = min({max(above - 1, 0), above}, key=lambda bits: (abs(steps[bits] - size), bits % 2))
    found = steps[bits]
    if bits == len(steps) - 1:
        found = steps[-2] if saturate else math.nan if dtype is E4M3 else math.inf
    return math.copysign(found, number)


def assert_same(found, wanted):
    np.testing.assert_array_equal(found.astype(float).ravel(), wanted)


def signed_ladder(dtype):
    return [sign * value for value in ladder(dtype)[:-1] for sign in (1, -1)]


def array(numbers, dtype):
    return np.array([float(number) for number in numbers]).astype(dtype.numpy)


@pytest.mark.parametrize("dtype", FORMATS)
def test_each_bit_pattern_is_read_as_its_value(dtype):
    x = np.arange(FORMATS[dtype][2] + 1, dtype=dtype.bits).view(dtype.numpy)
    assert result("cast", x, dataType="float32").tolist() == ladder(dtype)[:-1]


@pytest.mark.parametrize(("dtype", "saturate"), list(product(FLOATS_8, (True, False))))
def test_float8_is_reached_by_one_rounding_and_saturates_as_told(dtype, saturate):
    steps = np.array(ladder(dtype), np.float32)
    marks = np.concatenate([steps, (steps[:-1] + steps[1:]) / 2, f32(1e30)])
    x = np.concatenate([np.nextafter(marks, 0), marks, np.nextafter(marks, np.inf)])
    x = np.concatenate([x, -x])
    wanted = [nearest(Fraction(number), dtype, saturate) for number in x.tolist()]
    assert_same(result("cast", x, dataType=str(dtype), saturate=saturate), wanted)

    scale, zero = f32(0.3), array([1.5], dtype)
    exact = (Fraction(number) / Fraction(scale.item()) + Fraction(3, 2) for number in x.tolist())
    wanted = [nearest(number, dtype, saturate) for number in exact]
    assert_same(result("quantizeLinear", x, scale, zero, saturate=saturate), wanted)


@pytest.mark.parametrize(
    ("dtype", "options", "infinity"),
    [
        (E4M3, {}, 448),
        (E5M2, {}, 57344),
        (E4M3, {"saturate": False}, math.nan),
        (E5M2, {"saturate": False}, math.inf),
    ],
)
def test_infinities_and_nan_follow_the_table_of_onnx(dtype, options, infinity):
    x = f32(math.inf, -math.inf, math.nan)
    for call in (
        op("cast", x, dataType=str(dtype), **options),
        op("quantizeLinear", x, f32(2), array([0], dtype), **options),
    ):
        wanted = expected(call)
        assert_same(wanted.values, [infinity, -infinity, math.nan])
        assert (wanted.unspecified, wanted.as_right) == (None, None)


def test_only_a_step_with_a_float8_result_has_the_option_saturate():
    def options(**given):
        return resolve(case_of(op("cast", f32(1), **given))).steps[0].options

    assert options(dataType="float16") == {"dataType": "float16"}
    assert options(dataType="float8_e5m2") == {"dataType": "float8_e5m2", "saturate": True}
    with pytest.raises(BadInput, match=r"saturate: is for a result in float8_e4m3fn or .* this one is int8"):
        options(dataType="int8", saturate=True)


@pytest.mark.parametrize("dtype", FLOATS_8)
def test_float8_is_dequantized_and_multiplied_exactly(dtype):
    values = signed_ladder(dtype)
    found = result("dequantizeLinear", array(values, dtype), array([0.75], BF16), array([2], dtype))
    assert_same(found, [nearest((value - 2) * Fraction(3, 4), BF16) for value in values])

    a, b = np.random.default_rng(1).choice(np.array(values), (2, 9, 9))
    found = result("matmul", *(array(x.ravel(), dtype).reshape(9, 9) for x in (a, b)))
    with mpmath.workprec(24):
        wanted = [float(mpmath.fdiv(total.numerator, total.denominator)) for total in (a @ b).ravel()]
    assert (found.dtype, found.ravel().tolist()) == (np.float32, wanted)


@pytest.mark.parametrize("dtype", INTEGERS_4)
def test_four_bits_are_quantized_and_dequantized_exactly(dtype):
    numbers, x = RANGES[dtype], np.arange(-80, 81, dtype=np.float32) / 8
    for zero in numbers:
        wanted = [min(max(round(2 * value) + zero, numbers[0]), numbers[-1]) for value in x.tolist()]
        assert_same(result("quantizeLinear", x, f32(0.5), array([zero], dtype)), wanted)
        found = result("dequantizeLinear", array(numbers, dtype), f32(0.5), array([zero], dtype))
        assert_same(found, [(number - zero) / 2 for number in numbers])


@pytest.mark.parametrize("dtype", INTEGERS_4)
def test_four_bits_are_measured_by_value_whatever_the_rest_of_the_byte_holds(dtype):
    numbers = RANGES[dtype]
    wanted = expected(op("quantizeLinear", f32(*numbers), f32(1), array([0], dtype)))
    for values, distance in ((wanted.values, 0), (wanted.values[::-1], 15)):
        clean, filled = (
            measure([wanted], {wanted.name: (bits_of(values) | upper).view(dtype.numpy)})
            for upper in (0, 0xF0)
        )
        assert clean == filled
        assert clean.max_ulp == distance


def test_a_quantized_float8_may_be_a_step_off_only_beside_a_tie():
    wanted = expected(op("quantizeLinear", f32(3.3, 3.1875), f32(3), array([0], E4M3)))
    assert_same(wanted.values, [1.125, 1])
    for actual, over in (([1.125, 1.125], 0), ([1, 1], 1), ([1.125, 1.25], 1)):
        assert measure([wanted], {wanted.name: array(actual, E4M3)}).usage[Allowance.DEFAULT].over == over


def test_a_graph_rounds_where_it_quantizes_to_float8():
    scale, zero = f32(1), array([0], E4M3)
    there, back = (
        op("quantizeLinear", f32(1.1, 1000), scale, zero),
        op("dequantizeLinear", PREVIOUS, scale, zero),
    )
    assert expected(there, back).values.tolist() == [1.125, 448]


@pytest.mark.parametrize("name", ["cos", "erf", "exp", "gelu", "log", "sigmoid", "softplus", "sqrt", "tanh"])
def test_a_bfloat16_function_is_rounded_correctly(name):
    numbers = [value for value in signed_ladder(BF16)[::7] if Fraction(1, 2**20) < abs(value) < 12]
    with mpmath.workprec(400):
        true = [UNARY[name](mpmath.mpf(float(number))) for number in numbers]
        wanted = [y if y != y else nearest(Fraction(mpmath.nstr(y, 100)), BF16) for y in true]
    assert_same(result(name, array(numbers, BF16)), wanted)


@pytest.mark.parametrize(("name", "ulp"), [("add", 1), ("exp", 1), ("log", 4), ("tanh", 4), ("reduceSum", 8)])
def test_bfloat16_has_budgets_of_its_own(name, ulp):
    operands = [np.ones(100, BF16.numpy)] * (2 if name == "add" else 1)
    assert expected(op(name, *operands)).limits[Allowance.DEFAULT].ulp == ulp


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
@pytest.mark.parametrize("largest", [True, False])
def test_top_k_orders_integers_to_the_ends_of_their_range(dtype, largest):
    limits = np.iinfo(dtype)
    numbers = [5, limits.max - 1, limits.min, limits.max, limits.min + 1]
    values, indices = results("topK", np.array(numbers, dtype), k=3, largest=largest)
    assert values.tolist() == sorted(numbers, reverse=largest)[:3] == [numbers[i] for i in indices]


def test_tied_integers_leave_only_their_indices_open():
    values, indices = expect_case(case_of(op("topK", np.array([0, -1, 0], np.int32), k=2)))
    assert (values.unspecified, values.bounds, indices.unspecified.tolist()) == (None, None, [True, True])
