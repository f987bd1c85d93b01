"""bfloat16, float8 and 4-bit integers on each kernel set, against values worked out from the bits."""

from bisect import bisect_right
from functools import cache

import numpy as np
import pytest

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, DType, bits_of, wide
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Float16Mode
from opfarm_worker.backends import numpy
from opfarm_worker.lowering.session import ProgramSession
from tests.support.backends import flushing
from tests.worker.backends.kernels.programs import INTEGERS, Kernels, assert_same_values, operands, wrapped
from tests.worker.lowering.checked import case_of

BF16, E4M3, E5M2 = DType.BFLOAT16, *FLOATS_8
# The bits of the mantissa, the bias of the exponent, and the first code that is no finite number.
FORMATS = {BF16: (7, 127, 0x7F80), E4M3: (3, 7, 0x7F), E5M2: (2, 15, 0x7C)}


@pytest.fixture(params=["numpy", "flushing", "wasmtime", "wgpu"])
def targets(request):
    if request.param == "wgpu":
        return request.getfixturevalue("wgpu_adapters")
    if request.param == "wasmtime":
        return list(request.getfixturevalue("wasm_variants").values())
    return [Kernels(request.param, (numpy if request.param == "numpy" else flushing).execute)]


def run(kernels, operator, *arrays, mode=Float16Mode.FLOAT32, **options):
    graph = resolve(case_of(operator, *arrays, **options))
    session = ProgramSession(kernels.execute, float16=mode, staged=True)
    return session.run(graph, dict(zip(graph.inputs, arrays, strict=True))).arrays["y0"]


@cache
def ladder(dtype):
    """The value of each code that is finite and not negative, and then the one that would follow."""
    mantissa, bias, end = FORMATS[dtype]
    exponent, fraction = np.divmod(np.arange(end + 1), 2**mantissa)
    return np.ldexp(
        fraction + np.where(exponent, 2.0**mantissa, 0), np.maximum(exponent, 1) - bias - mantissa
    )


def values_of(codes, dtype, saturate=False):
    """Codes may lie beyond the finite ones."""
    finite = ladder(dtype)[:-1]
    overflow = finite[-1] if saturate else np.nan if dtype is E4M3 else np.inf
    return np.append(finite, overflow)[np.minimum(codes, finite.size)]


def nearest(x, dtype, saturate=False):
    """Python compares its integers with floats exactly."""
    ties = ((ladder(dtype)[:-1] + ladder(dtype)[1:]) / 2).tolist()
    sizes = [abs(value) for value in x.tolist()]
    above = np.array([bisect_right(ties, size) for size in sizes])
    is_tie = np.array([ties[code - 1] == size for code, size in zip(above, sizes, strict=True)])
    rounded = values_of(above - (is_tie & (above % 2 == 1)), dtype, saturate)
    return np.where(np.isnan(x), np.nan, np.copysign(rounded, wide(x)))


def every_value(dtype):
    count = 2 ** (8 * dtype.bits.itemsize - 1)
    codes, end = np.arange(count), FORMATS[dtype][2]
    sizes = np.where(codes > end, np.nan, values_of(codes, dtype))
    return np.arange(2 * count, dtype=dtype.bits).view(dtype.numpy), np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("dtype", FORMATS)
def test_every_value_is_widened_exactly(targets, dtype):
    x, expected = every_value(dtype)
    for kernels in targets:
        for result in (np.float32, np.float16):
            assert_same_values(run(kernels, "cast", x, dataType=result.__name__), expected.astype(result))


@pytest.mark.parametrize(
    ("dtype", "options"), [(BF16, {}), *((d, {"saturate": s}) for d in FLOATS_8 for s in (True, False))]
)
def test_float32_is_rounded_at_and_beside_every_tie(targets, dtype, options):
    steps = ladder(dtype)
    ties = ((steps[:-1] + steps[1:]) / 2).astype(np.float32)
    sizes = np.concatenate(
        [steps.astype(np.float32), ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]
    )
    nans = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFF8000], np.uint32).view(np.float32)
    x = np.concatenate([sizes, -sizes[::7], nans, *operands(DType.FLOAT32, 1)])
    expected = nearest(x, dtype, **options)
    for kernels in targets:
        assert_same_values(wide(run(kernels, "cast", x, dataType=dtype.value, **options)), expected)


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_are_rounded_once(targets, source):
    """By way of float32, one that is just beside a tie would land on it."""
    ties = [odd << shift for odd in (257, 259, 511) for shift in range(56)]
    beside = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    x = np.concatenate([wrapped(beside, source), *operands(source, 1)])
    for kernels in targets:
        with kernels.computing_in(source):
            assert_same_values(wide(run(kernels, "cast", x, dataType=BF16.value)), nearest(x, BF16))
            assert_same_values(wide(run(kernels, "cast", x, dataType=E5M2.value)), nearest(x, E5M2, True))


@pytest.mark.parametrize("mode", Float16Mode)
def test_moving_bfloat16_keeps_every_bit(targets, mode):
    x, _ = every_value(BF16)
    backward = np.arange(x.size, dtype=np.int32)[::-1].copy()
    for kernels in targets:
        for moved in (
            run(kernels, "reverse", x, mode=mode),
            run(kernels, "gather", x, backward, mode=mode),
            run(kernels, "scatterElements", x, backward, x, mode=mode),
            run(kernels, "where", np.zeros(1, np.uint8), x[:1], x, mode=mode)[::-1],
        ):
            np.testing.assert_array_equal(bits_of(moved), backward)


@pytest.mark.parametrize("dtype", INTEGERS_4)
def test_four_bit_integers_saturate_and_keep_their_sign(targets, dtype):
    lowest = -8 if dtype is DType.INT4 else 0
    half, one = np.array([0.5], np.float32), np.array([1], np.uint8).view(dtype.numpy)
    x = np.arange(-48, 49, dtype=np.float32) / 4
    codes = [min(max(round(2 * value) + 1, lowest), lowest + 15) % 16 for value in x.tolist()]
    every_byte = np.arange(256, dtype=np.uint8)
    values = [((byte - lowest) % 16 + lowest - 1) / 2 for byte in every_byte.tolist()]
    for kernels in targets:
        assert bits_of(run(kernels, "quantizeLinear", x, half, one)).tolist() == codes
        assert run(kernels, "dequantizeLinear", every_byte.view(dtype.numpy), half, one).tolist() == values


@pytest.mark.parametrize(
    ("mode", "product", "total"),
    [("float32", 1.0234375, 258), ("mixed", 1.015625, 258), ("native", 1.015625, 256)],
)
def test_the_mode_says_where_bfloat16_is_rounded(targets, mode, product, total):
    """(1 + 2^-7)^2 loses its last bit before 2^-8 is added, and 256 + 1 is a tie that goes down."""
    mode, near_one = Float16Mode(mode), 1 + 2**-7
    terms, ones = BF16.rounded([[256, 1, 1]]), BF16.rounded([[1], [1], [1]])
    for kernels in targets:
        assert (
            run(kernels, "linear", BF16.rounded([near_one]), alpha=near_one, beta=2**-8, mode=mode) == product
        )
        assert run(kernels, "reduceSum", terms, mode=mode) == total
        assert run(kernels, "matmul", terms, ones, mode=mode) == total
        assert run(kernels, "cumulativeSum", terms, axis=1, mode=mode)[0, -1] == total


@pytest.mark.parametrize("mode", Float16Mode)
def test_float8_is_multiplied_and_summed_in_float32_in_every_mode(targets, mode):
    a = E4M3.rounded([[448, 0.25]])
    for kernels in targets:
        assert run(kernels, "matmul", a, a.T.copy(), mode=mode).item() == 448**2 + 1 / 16
