"""Tests for floats at the edges of their type. They read bits, which is quick in float16 too."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from opfarm_suites.numerics.blocks import BLOCK
from opfarm_suites.tensor import Array


def is_tame(x: Array) -> bool:
    """Whether x holds no subnormal, no NaN, and nothing in or past the type's last binade."""
    if x.dtype.kind != "f":
        return True
    normal, last_binade = _edges(x.dtype)
    return all(m.item(m.argmax()) < last_binade and not _any_below(m, normal) for m in _magnitudes(x))


def has_subnormal(x: Array) -> bool:
    return x.dtype.kind == "f" and any(_any_below(m, _edges(x.dtype)[0]) for m in _magnitudes(x))


def flush(x: Array) -> Array:
    """With each subnormal replaced by the zero of its sign."""
    if not has_subnormal(x):
        return x
    return np.where(abs(x) < np.finfo(x.dtype).smallest_normal, np.copysign(0, x), x)


def _magnitudes(x: Array) -> Iterator[Array]:
    """The bits without the sign, shifted up by one."""
    bits = x.reshape(-1).view(f"u{x.itemsize}")
    return (bits[start : start + 4 * BLOCK] << 1 for start in range(0, bits.size, 4 * BLOCK))


def _any_below(magnitudes: Array, limit: int) -> bool:
    # Zero wraps around to the top.
    shifted = magnitudes - 1
    return bool(shifted.item(shifted.argmin()) < limit - 1)


@cache
def _edges(dtype: np.dtype[Any]) -> tuple[int, int]:
    limits = np.finfo(dtype)
    return 2 << limits.nmant, (2**limits.nexp - 2) * 2 << limits.nmant
