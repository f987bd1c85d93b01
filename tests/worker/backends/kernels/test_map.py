import operator

import numpy as np
import pytest
import scipy.special

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.primitives import Buffer, Function, Map
from opfarm_worker.walker import WEBNN_TYPES
from tests.worker.backends.kernels.programs import (
    FLOATS,
    INTEGERS,
    assert_same_bits,
    assert_same_values,
    buffer_for,
    edges,
    is_subnormal,
    operands,
    random_bits,
    ulp_error,
    view_of,
    whole,
    wrapped,
)


def truncating_division(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_power(base, exponent):
    if exponent < 0:
        return base ** (exponent % 2) if abs(base) == 1 else 0
    return pow(base, exponent, 2**64)


INTEGER_FUNCTIONS = {
    Function.ADD: (2, operator.add),
    Function.SUB: (2, operator.sub),
    Function.MUL: (2, operator.mul),
    Function.POW: (2, integer_power),
    Function.MAX: (2, max),
    Function.MIN: (2, min),
    Function.NEG: (1, operator.neg),
    Function.ABS: (1, abs),
    Function.SIGN: (1, lambda x: (x > 0) - (x < 0)),
    Function.EQUAL: (2, operator.eq),
    Function.LESS: (2, operator.lt),
    Function.LESS_EQUAL: (2, operator.le),
}

EXACT_FUNCTIONS = {
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.MAX: lambda a, b: np.where((a == 0) & (b == 0), a + b, np.maximum(a, b)),
    Function.MIN: lambda a, b: np.where((a == 0) & (b == 0), -(-a - b), np.minimum(a, b)),
    Function.NEG: np.negative,
    Function.ABS: np.abs,
    Function.SIGN: np.sign,
    Function.FLOOR: np.floor,
    Function.CEIL: np.ceil,
    Function.ROUND_EVEN: np.rint,
    Function.EQUAL: np.equal,
    Function.LESS: np.less,
    Function.LESS_EQUAL: np.less_equal,
    Function.IS_NAN: np.isnan,
    Function.IS_INFINITE: np.isinf,
}

# Each with its largest error in wasm, in ULP.
BUILTINS = {
    Function.DIV: (np.divide, 0.5),
    Function.SQRT: (np.sqrt, 0.5),
    Function.POW: (np.power, 1),
    Function.EXP: (np.exp, 1),
    Function.LOG: (np.log, 1),
    Function.SIN: (np.sin, 1),
    Function.COS: (np.cos, 1),
    Function.TAN: (np.tan, 1),
    Function.TANH: (np.tanh, 2.5),
}

# WGSL has no builtin for these, so every device is held to the figure.
SPECIAL_FUNCTIONS = {
    Function.EXPM1: (np.expm1, 2),
    Function.LOG1P: (np.log1p, 2),
    Function.ERF: (scipy.special.erf, 2),
    Function.ERFC: (scipy.special.erfc, 5),
}


def widened(arrays):
    return [array.astype(np.float64) for array in arrays]


def sweep(dtype):
    """Every float16; or float32 of every size, and densely where functions change their method."""
    if dtype is DType.FLOAT16:
        return np.arange(2**16, dtype=np.uint16).view(np.float16)
    bands = [np.linspace(-limit, limit, 20_001, dtype=np.float32) for limit in (1.5, 11, 105)]
    return np.concatenate([edges(dtype), random_bits(dtype, 20_000), *bands])


def test_these_tests_cover_every_function():
    apart = {Function.COPY, Function.SELECT}
    assert {*apart, *EXACT_FUNCTIONS, *BUILTINS, *SPECIAL_FUNCTIONS} == set(Function)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("function", INTEGER_FUNCTIONS)
def test_integer_functions_wrap(targets, function, dtype):
    count, formula = INTEGER_FUNCTIONS[function]
    arrays = operands(dtype, count)
    exact = list(map(formula, *(array.tolist() for array in arrays)))
    expected = wrapped(exact, DType.UINT8 if isinstance(exact[0], bool) else dtype)
    for kernels in targets:
        with kernels.computing_in(dtype):
            assert_same_values(kernels.map(function, *arrays), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_truncates_and_survives_zero(targets, dtype):
    a, b = operands(dtype, 2)
    expected = wrapped(map(truncating_division, a[b != 0].tolist(), b[b != 0].tolist()), dtype)
    for kernels in targets:
        with kernels.computing_in(dtype):
            assert_same_values(kernels.map(Function.DIV, a, b)[b != 0], expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", EXACT_FUNCTIONS)
def test_exact_float_functions(targets, function, dtype):
    formula = EXACT_FUNCTIONS[function]
    arrays = operands(dtype, getattr(formula, "nin", 2))
    exact = formula(*widened(arrays))
    expected = exact.astype(np.uint8 if exact.dtype == bool else dtype.numpy)
    normal = ~np.any([is_subnormal(array) for array in (*arrays, expected)], axis=0)
    for kernels in targets:
        with kernels.computing_in(dtype):
            actual = kernels.map(function, *arrays)
            if kernels.ieee:
                assert_same_values(actual, expected)
            else:
                np.testing.assert_array_equal(actual[normal], expected[normal], kernels.name)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", BUILTINS)
def test_wasm_is_accurate_everywhere(wasm_variants, function, dtype):
    formula, limit = BUILTINS[function]
    arrays = operands(dtype, 2) if formula.nin == 2 else [sweep(dtype)]
    exact = formula(*widened(arrays))
    for kernels in wasm_variants.values():
        actual = kernels.map(function, *arrays)
        assert ulp_error(actual, exact).max() <= limit
        assert_same_values(actual[exact == 0], exact[exact == 0].astype(dtype.numpy))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", BUILTINS)
def test_wgsl_calls_the_right_builtin(wgpu_adapters, function, dtype):
    """How accurate it is, is for a run to say."""
    formula, _ = BUILTINS[function]
    x = np.linspace(0.1, 1.2, 301, dtype=dtype.numpy)
    arrays = [x, x[::-1].copy()][: formula.nin]
    tolerance = 2**-5 if dtype is DType.FLOAT16 else 2**-8
    for kernels in wgpu_adapters:
        with kernels.computing_in(dtype):
            actual = kernels.map(function, *arrays)
            np.testing.assert_allclose(actual, formula(*widened(arrays)), tolerance, tolerance / 8)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", SPECIAL_FUNCTIONS)
def test_special_functions_are_accurate_everywhere(targets, function, dtype):
    formula, limit = SPECIAL_FUNCTIONS[function]
    x = sweep(dtype)
    exact = formula(x.astype(np.float64))
    normal = ~(is_subnormal(x) | is_subnormal(exact.astype(dtype.numpy)))
    for kernels in targets:
        with kernels.computing_in(dtype):
            actual = kernels.map(function, x)
            assert ulp_error(actual, exact)[normal | kernels.ieee].max() <= limit, kernels.name
            assert_same_values(actual[x == 0], exact[x == 0].astype(dtype.numpy))


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow_has_the_signs_and_special_cases_of_c(targets, dtype):
    bases, exponents = [0, 0.5, 1, 2, np.inf], [0, 0.5, 1, 2, 2.5, 3, np.inf]
    grids = np.meshgrid(*([np.nan, *sizes, *-np.array(sizes, float)] for sizes in (bases, exponents)))
    huge = ([-1, -1, -1], [2047, 2**15, np.finfo(dtype.numpy).max])
    x, y = (np.append(grid, more).astype(dtype.numpy) for grid, more in zip(grids, huge, strict=True))
    exact = np.power(*widened([x, y]))
    for kernels in targets:
        with kernels.computing_in(dtype):
            actual = kernels.map(Function.POW, x, y)
            np.testing.assert_allclose(actual, exact, rtol=2**-7, err_msg=kernels.name)
            assert_same_values(actual[exact == 0], exact[exact == 0].astype(dtype.numpy))


@pytest.mark.parametrize("dtype", WEBNN_TYPES)
def test_moves_keep_every_bit(targets, dtype):
    a, b = random_bits(dtype, 3001, 1), random_bits(dtype, 3001, 2)
    condition = np.resize(np.uint8([0, 1, 0, 2, 128, 0, 255]), 3001)
    for kernels in targets:
        assert_same_bits(kernels.map(Function.COPY, a), a)
        assert_same_bits(kernels.map(Function.SELECT, condition, a, b), np.where(condition, a, b))


VIEWS = {
    "reversed": lambda x: x[::-1],
    "scalar": lambda x: x[5:6].reshape(()),
    "offset": lambda x: x[3:],
    "stepped": lambda x: x.reshape(60, 84)[50:3:-3, 1::2],
    "transposed": lambda x: x.reshape(12, 20, 21).transpose(2, 0, 1),
    "broadcast": lambda x: np.broadcast_to(x[:91].reshape(7, 1, 13), (3, 7, 11, 13)),
    "rank 8": lambda x: x.reshape(2, 3, 2, 5, 2, 7, 2, 3).T[:, ::-1, :, :, ::-1],
}


@pytest.mark.parametrize("dtype", [DType.INT8, DType.FLOAT16, DType.FLOAT32, DType.INT64])
@pytest.mark.parametrize("cut", VIEWS.values(), ids=VIEWS)
def test_views_are_read_by_their_strides(targets, cut, dtype):
    x = random_bits(dtype, 5040)
    part = cut(x)
    dense = np.empty(part.shape, part.dtype)
    source, out = buffer_for(x), buffer_for(dense)
    copy = Map(Function.COPY, view_of(out, dense, dense), (view_of(source, x, part),))
    for kernels in targets:
        assert_same_bits(kernels.run([copy], out, {source: x}), part)


@pytest.mark.parametrize("dtype", [DType.INT8, DType.FLOAT16, DType.FLOAT32, DType.INT64])
@pytest.mark.parametrize("name", [name for name in VIEWS if name != "broadcast"])
def test_writing_a_view_leaves_its_neighbours_alone(targets, name, dtype):
    background = random_bits(dtype, 5040, 1)
    expected = background.copy()
    part = VIEWS[name](expected)
    part[...] = values = random_bits(dtype, part.size, 2).reshape(part.shape)
    first, second, out = buffer_for(background), buffer_for(values), buffer_for(expected)
    primitives = [
        Map(Function.COPY, whole(out), (whole(first),)),
        Map(Function.COPY, view_of(out, expected, part), (view_of(second, values, values),)),
    ]
    for kernels in targets:
        assert_same_bits(kernels.run(primitives, out, {first: background, second: values}), expected)


def test_each_operand_has_its_own_strides_even_in_one_buffer(targets):
    x = np.arange(37 * 37, dtype=np.int32).reshape(37, 37)
    a, b = x.T[::-1], np.broadcast_to(x[4], x.shape)
    source, out = buffer_for(x), Buffer(DType.INT32, x.size)
    subtract = Map(Function.SUB, view_of(out, x, x), (view_of(source, x, a), view_of(source, x, b)))
    for kernels in targets:
        assert_same_values(kernels.run([subtract], out, {source: x}), a - b)


def test_every_tail_length(targets):
    for size in (*range(1, 20), 63, 64, 65, 1023, 1024, 1025):
        x = np.arange(1, size + 1, dtype=np.float32)
        for kernels in targets:
            assert_same_values(kernels.map(Function.ADD, x, x), 2 * x)
