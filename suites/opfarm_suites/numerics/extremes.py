"""Tests for floats at the edges of their type. They read bits, which is quick in float16 too."""

from collections.abc import Iterable

import numpy as np

from opfarm_suites.dtypes import FLOATS_8, Array, DType, FloatFormat, float_format, is_float
from opfarm_suites.numerics.blocks import BLOCK


def is_tame(x: Array) -> bool:
    """Whether x holds no subnormal, no NaN, and nothing in or past the type's last binade."""
    if not is_float(x):
        return True
    layout = float_format(x.dtype)
    last_binade = layout.highest_bits >> layout.mantissa << layout.mantissa
    for doubled in _doubled_magnitudes(x, layout):
        if doubled.item(doubled.argmax()) >= 2 * last_binade or _any_subnormal(doubled, layout):
            return False
    return True


def has_subnormal(x: Array) -> bool:
    if not is_float(x):
        return False
    layout = float_format(x.dtype)
    return any(_any_subnormal(doubled, layout) for doubled in _doubled_magnitudes(x, layout))


def may_be_flushed(dtype: DType) -> bool:
    """Arithmetic flushes, and there is none in float8. Its subnormals are as large as 0.014."""
    return dtype.is_float and dtype not in FLOATS_8


def flush(x: Array) -> Array:
    """Replaces each subnormal by the zero of its sign."""
    if not has_subnormal(x):
        return x
    return np.where(abs(x) < float_format(x.dtype).smallest_normal, np.copysign(0, x), x)


def _doubled_magnitudes(x: Array, layout: FloatFormat) -> Iterable[Array]:
    """The bits of x in blocks, with the sign shifted out."""
    bits = x.reshape(-1).view(layout.unsigned)
    if 0 < bits.size <= 4 * BLOCK:
        return (bits + bits,)
    return (bits[start : start + 4 * BLOCK] << 1 for start in range(0, bits.size, 4 * BLOCK))


def _any_subnormal(doubled: Array, layout: FloatFormat) -> bool:
    normal = 2 << layout.mantissa
    shifted = doubled - 1  # Zero wraps around to the top.
    return bool(shifted.item(shifted.argmin()) < normal - 1)
