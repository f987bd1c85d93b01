"""Whole-array tests that cost a tenth of numpy's reductions on the small arrays that most cases have."""

import math

import numpy as np

from opfarm_suites.tensor import Array


def greatest(x: Array) -> float:
    """The greatest element, or NaN if there is one."""
    return float(x.item(x.argmax()) if x.flags.c_contiguous else x.max())


def least(x: Array) -> float:
    """The least element, or NaN if there is one."""
    return float(x.item(x.argmin()) if x.flags.c_contiguous else x.min())


def root_mean_square(x: Array) -> float:
    flat = np.asarray(x, np.float64).reshape(-1)
    return math.sqrt(flat @ flat / flat.size)


def some(mask: Array | bool) -> bool:
    return bool(np.count_nonzero(mask))


def agreeing(a: Array, b: Array) -> Array:
    """Where two arrays are equal, or are both NaN."""
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def has_below(x: Array, limit: float) -> bool:
    """Whether any element but zero has a smaller magnitude."""
    size = abs(x)
    return not least(size) >= limit and some((size < limit) & (size > 0))


def all_finite(x: Array) -> bool:
    return bool(np.count_nonzero(np.isfinite(x)) == x.size)
