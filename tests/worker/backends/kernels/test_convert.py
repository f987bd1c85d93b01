from fractions import Fraction

import numpy as np
import pytest

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.primitives import Buffer, Convert
from tests.worker.backends.kernels.programs import (
    FLOATS,
    INTEGERS,
    assert_same_values,
    buffer_for,
    operands,
    wrapped,
)


def convert(kernels, x, dtype):
    source, out = buffer_for(x), Buffer(dtype, x.size)
    return kernels.run([Convert(out, source)], out, {source: x})


def rounded_once(integer, digits):
    unit = 2 ** max(0, abs(integer).bit_length() - digits)
    return float(round(Fraction(integer, unit)) * unit)


@pytest.mark.parametrize("result", INTEGERS)
@pytest.mark.parametrize("source", INTEGERS)
def test_integers_wrap_on_every_device(targets, source, result):
    (x,) = operands(source, 1)
    for kernels in targets:
        assert_same_values(convert(kernels, x, result), wrapped(x.tolist(), result))


@pytest.mark.parametrize("result", FLOATS)
@pytest.mark.parametrize("source", INTEGERS)
def test_integers_round_once(targets, source, result):
    # The last is just past a tie in float32, and exactly on it once rounded to float64.
    ties = wrapped([2049, 2051, 65519, 65520, 2**24 + 3, 2**60 + 2**36 + 1], source)
    x = np.concatenate([*operands(source, 1), ties])
    digits = np.finfo(result.numpy).nmant + 1
    expected = np.array([rounded_once(value, digits) for value in x.tolist()]).astype(result.numpy)
    for kernels in targets:
        with kernels.computing_in(source):
            actual = convert(kernels, x, result)
            if kernels.ieee or result is DType.FLOAT16:
                assert_same_values(actual, expected)
            else:  # WGSL allows either neighbour.
                np.testing.assert_array_max_ulp(actual, expected, 1)


@pytest.mark.parametrize("result", INTEGERS)
@pytest.mark.parametrize("source", FLOATS)
def test_floats_truncate_and_never_trap(targets, source, result):
    (x,) = operands(source, 1)
    info = np.iinfo(result.numpy)
    in_range = np.array([np.isfinite(value) and info.min <= int(value) <= info.max for value in x.tolist()])
    expected = wrapped(map(int, x[in_range].tolist()), result)
    for kernels in targets:
        with kernels.computing_in(result):
            assert_same_values(convert(kernels, x, result)[in_range], expected)


@pytest.mark.parametrize("result", FLOATS)
def test_every_float16_is_kept_on_every_device(targets, result):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for kernels in targets:
        assert_same_values(convert(kernels, x, result), x.astype(result.numpy))


def test_float32_rounds_to_float16_at_and_beside_every_tie(targets):
    halves = np.append(
        np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32), np.float32(2**16)
    )
    ties = (halves[:-1] + halves[1:]) / 2
    sizes = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([sizes, -sizes, *operands(DType.FLOAT32, 1)])
    for kernels in targets:
        assert_same_values(convert(kernels, x, DType.FLOAT16), x.astype(np.float16))
