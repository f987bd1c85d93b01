"""Elementwise references against mpmath and against Python's own integers."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from mpmath import mpf

from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.definition import ANY
from opfarm_suites.tensor import DType
from tests.suites.calls import f16, f32, result, uniform

INTEGERS = [dtype for dtype in ANY if not dtype.is_float]


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workprec(400):
        yield


def clip(x, low, high):
    return min(max(x, low), high)


UNARY = {
    "abs": abs,
    "ceil": mpmath.ceil,
    "cos": mpmath.cos,
    "elu": lambda x: x if x > 0 else mpmath.exp(x) - 1,
    "erf": mpmath.erf,
    "exp": mpmath.exp,
    "floor": mpmath.floor,
    "gelu": lambda x: x / 2 * (1 + mpmath.erf(x / mpmath.sqrt(2))),
    "hardSigmoid": lambda x, alpha: clip(alpha * x + 0.5, 0, 1),
    "hardSwish": lambda x: x * clip(x + 3, 0, 6) / 6,
    "identity": lambda x: x,
    "leakyRelu": lambda x, alpha: max(0, x) + alpha * min(0, x),
    "linear": lambda x: x,
    "log": lambda x: mpmath.log(x) if x > 0 else math.nan,
    "neg": operator.neg,
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: max(0, x),
    "roundEven": mpmath.nint,
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "sign": mpmath.sign,
    "sin": mpmath.sin,
    "softplus": lambda x: mpmath.log(1 + mpmath.exp(x)),
    "softsign": lambda x: x / (1 + abs(x)),
    "sqrt": lambda x: mpmath.sqrt(x) if x > 0 else math.nan,
    "tan": mpmath.tan,
    "tanh": mpmath.tanh,
}
BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "max": max,
    "min": min,
    "prelu": lambda x, slope: max(0, x) + slope * min(0, x),
}
COMPARISONS = {
    "equal": operator.eq,
    "notEqual": operator.ne,
    "greater": operator.gt,
    "greaterOrEqual": operator.ge,
    "lesser": operator.lt,
    "lesserOrEqual": operator.le,
}


def rounded(numbers, dtype):
    with np.errstate(all="ignore"):
        return np.array([float(number) for number in numbers]).astype(dtype)


def wrapped(numbers, dtype):
    return np.array([int(number) % 2 ** (8 * dtype.numpy.itemsize) for number in numbers], dtype.bits).view(
        dtype.numpy
    )


def edges(dtype):
    limits = np.iinfo(dtype.numpy)
    wanted = {
        limits.min,
        limits.min + 1,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        7,
        2**24 + 1,
        2**53 + 1,
        limits.max - 1,
        limits.max,
    }
    return sorted(n for n in wanted if limits.min <= n <= limits.max)


def crossed(numbers, dtype):
    pairs = [(a, b) for a in numbers for b in numbers]
    return pairs, *np.array(pairs, dtype).T


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", UNARY)
def test_unary_floats_are_correctly_rounded(name, dtype):
    sizes = [1e-30, 1e-7, 0.5, 1.5, 2.5, 2.999, 10, 13, 20, 87, 100, 1e4, 2e9]
    sizes = [size for size in sizes if dtype == np.float32 or 1e-7 <= size <= 1e4]
    x = np.concatenate([uniform(1, 20, low=-6, high=6), sizes, np.negative(sizes)]).astype(dtype)
    # WebNN casts a coefficient to the operand's type.
    alpha = [float(dtype(value)) for value in {"hardSigmoid": [0.2], "leakyRelu": [0.01]}.get(name, [])]
    wanted = rounded([UNARY[name](mpf(float(v)), *alpha) for v in x], dtype)
    np.testing.assert_array_equal(result(name, x), wanted)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", [*BINARY, "div", "pow"])
def test_binary_floats_are_correctly_rounded(name, dtype):
    function = {**BINARY, "div": operator.truediv, "pow": lambda a, b: abs(a) ** b}[name]
    a, b = uniform(2, 2, 40, low=-9, high=9, dtype=dtype)
    wanted = rounded([function(mpf(float(p)), mpf(float(q))) for p, q in zip(a, b, strict=True)], dtype)
    np.testing.assert_array_equal(result(name, abs(a) if name == "pow" else a, b), wanted)


def test_options_reach_the_formulas():
    x = f32(-2, 0.25, 3)
    assert result("linear", x, alpha=3, beta=-1).tolist() == [-7, -0.25, 8]
    assert result("hardSigmoid", x, alpha=-0.25, beta=0.25).tolist() == [0.75, 0.1875, 0]
    assert result("leakyRelu", x, alpha=-2).tolist() == [4, 0.25, 3]
    assert result("elu", x, alpha=2)[0] == np.float32(2 * math.expm1(-2))
    assert result("clamp", x, minValue=-1, maxValue=2).tolist() == [-1, 0.25, 2]


def test_pow_has_the_special_cases_of_c():
    a, b = f32(-2, -2, -2, 0, -0.0, np.nan, -np.inf), f32(3, 2, 0.5, 0, -1, 0, 0.5)
    np.testing.assert_array_equal(result("pow", a, b), f32(-8, 4, np.nan, 1, -np.inf, 1, np.inf))
    assert result("pow", f32(-np.inf, -0.0), np.float32(0.5)).tobytes() == f32(np.inf, 0).tobytes()


def test_zeros_have_the_same_sign_on_every_processor():
    a, b = f32(0, -0.0, -0.0), f32(-0.0, 0, -0.0)
    assert np.signbit(result("max", a, b)).tolist() == [False, False, True]
    assert np.signbit(result("min", a, b)).tolist() == [True, True, True]
    assert not np.signbit(result("relu", a)).any()


def test_the_sign_of_nan_is_zero():
    assert result("sign", f32(np.nan, -np.inf)).tolist() == [0, -1]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_is_exact_and_wraps(dtype):
    pairs, a, b = crossed(edges(dtype), dtype.numpy)
    functions = {
        **BINARY,
        "div": lambda p, q: math.trunc(Fraction(p, q)) if q else 0,
        "pow": lambda p, q: pow(p, q, 2**64) if q >= 0 else (abs(p) == 1) * p ** (q % 2),
    }
    for name, function in functions.items():
        if dtype in OPERATORS[name].dtypes:
            wanted = wrapped([function(*pair) for pair in pairs], dtype)
            np.testing.assert_array_equal(result(name, a, b), wanted, err_msg=name)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT32, DType.INT64])
@pytest.mark.parametrize("name", ["abs", "neg", "sign", "relu"])
def test_unary_integers(name, dtype):
    wanted = wrapped(map(UNARY[name], edges(dtype)), dtype)
    np.testing.assert_array_equal(result(name, np.array(edges(dtype), dtype.numpy)), wanted)


def test_clamp_keeps_64_bit_bounds():
    x = np.array([0, 2**64 - 1], np.uint64)
    assert result("clamp", x, minValue=2**53 + 1, maxValue=2**64 - 2).tolist() == [2**53 + 1, 2**64 - 2]


@pytest.mark.parametrize("dtype", ANY)
def test_comparisons(dtype):
    numbers = [-math.inf, -1, -0.0, 0.0, 2, math.nan] if dtype.is_float else edges(dtype)
    pairs, a, b = crossed(numbers, dtype.numpy)
    for name, function in COMPARISONS.items():
        assert result(name, a, b).tolist() == [int(function(*pair)) for pair in pairs], name


def test_logic_reads_any_other_value_as_true():
    a, b = np.array([[0, 0, 2, 255], [0, 4, 0, 1]], np.uint8)
    assert result("logicalAnd", a, b).tolist() == [0, 0, 0, 1]
    assert result("logicalOr", a, b).tolist() == [0, 1, 1, 1]
    assert result("logicalXor", a, b).tolist() == [0, 1, 1, 0]
    assert result("logicalNot", a).tolist() == [1, 1, 0, 0]
    assert result("isNaN", f16(np.nan, np.inf, 1)).tolist() == [1, 0, 0]
    assert result("isInfinite", f16(np.nan, -np.inf, 1)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("source", INTEGERS)
def test_casts_between_integers_keep_the_low_bits(source):
    for target in INTEGERS:
        cast = result("cast", np.array(edges(source), source.numpy), dataType=target.value)
        np.testing.assert_array_equal(cast, wrapped(edges(source), target))


def test_casts_to_floats_round_once():
    # By way of float64 this would land on the tie, and then round down.
    assert result("cast", np.array([2**60 + 2**36 + 1]), dataType="float32").tolist() == [2**60 + 2**37]
    assert result("cast", f32(2049, 2051, 65519, 65520), dataType="float16").tolist() == [
        2048,
        2052,
        65504,
        np.inf,
    ]


def test_casts_to_integers_truncate():
    assert result("cast", f32(-2.9, 2.9, -128, 127.9), dataType="int8").tolist() == [-2, 2, -128, 127]
    assert result("cast", f32(2**63, 2**64 - 2**40), dataType="uint64").tolist() == [2**63, 2**64 - 2**40]


def test_quantization_by_blocks():
    x = f32((0.5, 1.5, 5, 7, -999, 999), (2.5, -2.5, 1, 3, 0, 4))
    scale, zero = f32((1, 2, 4)), np.array([[0, 10, -100]], np.int8)
    quantized = result("quantizeLinear", x, scale, zero)
    assert quantized.tolist() == [[0, 2, 12, 14, -128, 127], [2, -2, 10, 12, -100, -99]]
    assert result("dequantizeLinear", quantized, scale, zero).tolist() == [
        [0, 2, 4, 8, -112, 908],
        [2, -2, 0, 4, 0, 4],
    ]


def test_dequantizing_subtracts_exactly():
    x, zero = np.array([[2**24 + 1, 0], [2**24, 2**32 - 1]], np.uint32)
    assert result("dequantizeLinear", x, f32(1, 1), zero).tolist() == [1, -(2**32)]
