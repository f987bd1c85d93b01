"""Programs of one primitive, their inputs, and ways to compare what comes back."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from opfarm_suites.tensor import DType
from opfarm_worker.backend import Unsupported
from opfarm_worker.lowering.primitives import Buffer, Function, Map, Program, View
from opfarm_worker.walker import WEBNN_TYPES

FLOATS = [dtype for dtype in WEBNN_TYPES if dtype.is_float]
INTEGERS = [dtype for dtype in WEBNN_TYPES if not dtype.is_float]
_TESTS = (Function.EQUAL, Function.LESS, Function.LESS_EQUAL, Function.IS_NAN, Function.IS_INFINITE)


@dataclass(frozen=True)
class Kernels:
    name: str
    execute: Any
    lacks: frozenset = frozenset()
    """The types in which the device has no arithmetic."""
    ieee: bool = True
    """WGSL may flush subnormals, lose the sign of zero, and have inexact builtins."""

    def run(self, primitives, out, inputs):
        """`inputs` maps buffers to arrays."""
        buffers = {str(i): buffer for i, buffer in enumerate(inputs)}
        program = Program(buffers, {}, tuple(primitives), {"out": out})
        result = self.execute(program, {name: inputs[b].ravel() for name, b in buffers.items()})["out"]
        assert (result.dtype, result.shape) == (out.dtype.numpy, (out.size,))
        return result

    def map(self, function, *arrays):
        inputs = {buffer_for(array): array for array in arrays}
        out = Buffer(DType.UINT8 if function in _TESTS else DType.of(arrays[-1]), arrays[0].size)
        return self.run([Map(function, whole(out), tuple(map(whole, inputs)))], out, inputs)

    def computing_in(self, *dtypes):
        """A block that must pass, or else be refused because the device lacks one of these types."""
        if self.lacks.intersection(dtypes):
            return pytest.raises(Unsupported, match="arithmetic")
        return contextlib.nullcontext()


def buffer_for(array):
    return Buffer(DType.of(array), array.size)


def whole(buffer):
    return View(buffer, (buffer.size,), (1,))


def view_of(buffer, base, part):
    """The View that matches `part`, a numpy view of `base`."""
    strides = tuple(stride // base.itemsize for stride in part.strides)
    return View(buffer, part.shape, strides, (part.ctypes.data - base.ctypes.data) // base.itemsize)


def random_bits(dtype, size, seed=0):
    """Any pattern at all, signalling NaNs included."""
    return np.frombuffer(np.random.default_rng(seed).bytes(size * dtype.numpy.itemsize), dtype.numpy).copy()


def edges(dtype):
    if dtype.is_float:
        info = np.finfo(dtype.numpy)
        tiny = [0, info.smallest_subnormal, info.smallest_normal]
        sizes = [*tiny, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 7, 2047, info.max, np.inf]
        return np.array([*sizes, *(-size for size in map(float, sizes)), np.nan], dtype.numpy)
    info = np.iinfo(dtype.numpy)
    sizes = [0, 1, 2, 3, 7, 127, 128, 2**11 + 1, 2**24 + 1, 2**31, 2**53 + 1, info.max - 1, info.max]
    values = {value for size in sizes for value in (size, -size) if info.min <= value <= info.max}
    return np.array(sorted({*values, info.min}), dtype.numpy)


def operands(dtype, count):
    """Every combination of edge values, and then random patterns, to a length that no vector divides."""
    crossed = np.meshgrid(*[edges(dtype)] * count)
    size = 1501 - crossed[0].size
    return [np.concatenate([grid.ravel(), random_bits(dtype, size, i)]) for i, grid in enumerate(crossed)]


def small_integers(dtype, shape, seed=0):
    """Their sums and products are exact in any order, and show where they were read from."""
    lowest = 0 if dtype.numpy.kind == "u" else -3
    return np.random.default_rng(seed).integers(lowest, 4, shape).astype(dtype.numpy)


def wrapped(integers, dtype):
    """Python's integers, cut to the type's width."""
    modulus = 2 ** (8 * dtype.numpy.itemsize)
    return np.array([value % modulus for value in integers], dtype.bits).view(dtype.numpy)


def is_subnormal(array):
    if array.dtype.kind != "f":
        return np.zeros(array.shape, bool)
    return (array != 0) & (np.abs(array) < np.finfo(array.dtype).smallest_normal)


def assert_same_bits(actual, expected):
    bits = DType.of(expected).bits
    np.testing.assert_array_equal(actual.view(bits), np.ascontiguousarray(expected).ravel().view(bits))


def assert_same_values(actual, expected):
    """Any NaN stands for any other, but the two zeros differ."""
    np.testing.assert_array_equal(actual, expected.ravel(), strict=True)
    np.testing.assert_array_equal(*(np.signbit(each) & (each == 0) for each in (actual, expected.ravel())))


def ulp_error(actual, exact):
    """How far each element is from a float64 answer. Infinite where only one of them is NaN or overflows."""
    info = np.finfo(actual.dtype)
    nearest = exact.astype(actual.dtype)
    exponent = np.frexp(np.maximum(np.abs(exact), float(info.smallest_normal)))[1]
    error = np.abs(actual - exact) / np.ldexp(float(info.eps), exponent - 1)
    agree = (actual == nearest) | (np.isnan(actual) & np.isnan(exact))
    return np.where(np.isfinite(actual) & np.isfinite(nearest), error, np.where(agree, 0, np.inf))
