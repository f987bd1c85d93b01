"""Distances between values of one type."""

import math
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np

from opfarm_suites.tensor import Array, DType


@dataclass(frozen=True)
class Format:
    """The layout of an IEEE 754 binary type."""

    mantissa_bits: int
    bias: int
    magnitude_mask: int
    infinity_bits: int
    smallest_normal: float
    overflow: float
    """The value that would follow the largest finite one, which infinity stands in for."""


@cache
def format_of(dtype: DType) -> Format:
    info = np.finfo(dtype.numpy)
    return Format(
        mantissa_bits=info.nmant,
        bias=info.maxexp - 1,
        magnitude_mask=2 ** (info.bits - 1) - 1,
        infinity_bits=(2**info.nexp - 1) << info.nmant,
        smallest_normal=float(info.smallest_normal),
        overflow=2.0**info.maxexp,
    )


def distance(a: Array, b: Array) -> Array:
    """The number of steps between representable values, as uint64. It means nothing for NaN.

    The two zeros are one value, and infinity is one step past the largest finite value.
    """
    if a.dtype.kind == "f":
        steps: Array = np.abs(_ordinal(a) - _ordinal(b))
    else:
        # The difference may wrap in a signed type, but its bits are right.
        steps = np.subtract(np.maximum(a, b), np.minimum(a, b)).view(f"u{a.itemsize}")
    return steps.astype(np.uint64)


def _ordinal(values: Array) -> Array:
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, -(2 ** (8 * values.itemsize - 1)) - bits, bits)


def absolute_error(a: Array, b: Array) -> Array:
    """As float64, with infinity at the overflow threshold, where `distance` puts it too."""
    if a.dtype.kind != "f":
        return distance(a, b).astype(np.float64)
    top = format_of(DType.of(a)).overflow
    a, b = (np.minimum(np.maximum(values.astype(np.float64), -top), top) for values in (a, b))
    error: Array = np.abs(a - b)
    return error


def spacing(value: float, dtype: DType) -> float:
    """The size of one step at `value`, away from zero."""
    if not dtype.is_float:
        return 1.0
    layout = format_of(dtype)
    magnitude = min(max(abs(value), layout.smallest_normal), layout.overflow / 2)
    return math.ldexp(1.0, math.frexp(magnitude)[1] - 1 - layout.mantissa_bits)


def bits_of(value: Array) -> int:
    return int.from_bytes(value.tobytes(), sys.byteorder)


def distance_between(a: Array, b: Array) -> int | None:
    """`distance` for one pair of numpy scalars, or None where either is NaN."""
    if a.dtype.kind != "f":
        return abs(int(a) - int(b))
    if math.isnan(a) or math.isnan(b):
        return None
    sign = 1 << (8 * a.itemsize - 1)
    first, second = (sign - bits if bits >= sign else bits for bits in (bits_of(a), bits_of(b)))
    return abs(first - second)
