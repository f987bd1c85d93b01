"""Distances between values of one type."""

import math
import sys

import numpy as np

from opfarm_suites.dtypes import Array, DType, bits_of, canonical, float_format, is_float, wide


def distance(a: Array, b: Array) -> Array:
    """The number of steps between representable values, as uint64. It means nothing for NaN.

    The two zeros are one value, and infinity is one step past the largest finite value.
    """
    if is_float(a):
        steps: Array = np.abs(_ordinal(a) - _ordinal(b))
    else:
        # The difference may wrap in a signed type, but its bits are right.
        steps = bits_of(canonical(np.subtract(np.maximum(a, b), np.minimum(a, b))))
    return steps.astype(np.uint64)


def _ordinal(values: Array) -> Array:
    layout = float_format(values.dtype)
    bits = values.view(layout.signed).astype(np.int64)
    return np.where(bits < 0, -layout.sign_bit - bits, bits)


def absolute_error(a: Array, b: Array) -> Array:
    """The size of each difference, as float64. Infinity stands where `distance` puts it."""
    if not is_float(a):
        return wide(distance(a, b))
    top = float_format(a.dtype).beyond
    a, b = (np.minimum(np.maximum(wide(values), -top), top) for values in (a, b))
    error: Array = np.abs(a - b)
    return error


def spacing(value: float, dtype: DType) -> float:
    """The size of one step at `value`, away from zero."""
    if not dtype.is_float:
        return 1.0
    layout = float_format(dtype.numpy)
    magnitude = min(max(abs(value), layout.smallest_normal), layout.highest)
    return math.ldexp(layout.epsilon, math.frexp(magnitude)[1] - 1)


def pattern(value: Array) -> int:
    """The bits of one numpy scalar."""
    return int.from_bytes(value.tobytes(), sys.byteorder)


def distance_between(a: Array, b: Array) -> int | None:
    """`distance` for one pair of numpy scalars, or None where either is NaN."""
    if not is_float(a):
        return abs(int(a) - int(b))
    if math.isnan(a) or math.isnan(b):
        return None
    sign = float_format(a.dtype).sign_bit
    first, second = (sign - bits if bits >= sign else bits for bits in (pattern(a), pattern(b)))
    return abs(first - second)
