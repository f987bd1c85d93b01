"""A value's rank: its place among all the values of its type, as an unsigned integer of the same width.

-0 comes just before 0, and every NaN has the last rank. judge.js and script.py.jinja rank alike.
"""

import numpy as np

from opfarm_results.measuring import ulp
from opfarm_suites.reference.expected import Limit
from opfarm_suites.tensor import Array, DType


def of(values: Array) -> Array:
    bits, sign = values.view(f"u{values.itemsize}"), _sign(values.dtype)
    if values.dtype.kind != "f":
        return bits ^ sign if values.dtype.kind == "i" else bits
    return np.where(np.isnan(values), np.iinfo(bits.dtype).max, np.where(bits < sign, bits | sign, ~bits))


def values(ranks: Array, dtype: np.dtype) -> Array:
    sign = _sign(dtype)
    if dtype.kind != "f":
        return (ranks ^ sign if dtype.kind == "i" else ranks).view(dtype)
    return np.where(ranks < sign, ~ranks, ranks ^ sign).view(dtype)


def first(dtype: np.dtype) -> int:
    return int(of(np.array(-np.inf, dtype))) if dtype.kind == "f" else 0


def span(centre: Array, limit: Limit) -> tuple[Array, Array]:
    """The ranks of the least and the greatest value within the limit. For a NaN they mean nothing."""
    rank = of(centre)
    last = np.full_like(rank, np.iinfo(rank.dtype).max)
    if centre.dtype.kind != "f":
        reach = _saturated(np.floor(np.maximum(limit.ulp, limit.absolute)), rank.dtype)
        return rank - np.minimum(reach, rank), rank + np.minimum(reach, last - rank)
    return last - _highest(-centre, limit), _highest(centre, limit)


def between(low: Array, high: Array, dtype: np.dtype) -> tuple[Array, Array]:
    """The ranks of the least value that is not under `low`, and of the greatest that is not over `high`."""
    if dtype.kind == "f":
        least, greatest = low.astype(dtype), high.astype(dtype)
        return of(least) + (least < low), of(greatest) - (greatest > high)
    return of(_saturated(low, dtype)), of(_saturated(high, dtype))


def _sign(dtype: np.dtype) -> int:
    return 1 << (8 * dtype.itemsize - 1)


def _highest(centre: Array, limit: Limit) -> Array:
    dtype, overflow = centre.dtype, ulp.format_of(DType.of(centre)).overflow
    zero, infinity = (int(of(np.array(value, dtype))) for value in (0.0, np.inf))
    rank = of(centre).astype(np.int64)
    by_steps = rank + int(min(limit.ulp, 2**32))
    by_steps += (rank < zero) & (by_steps >= zero - 1)  # The two zeros have two ranks, but no step between.

    nearest = (np.clip(centre.astype(np.float64), -overflow, overflow) + limit.absolute).astype(dtype)
    by_size = of(nearest).astype(np.int64) - (ulp.absolute_error(centre, nearest) > limit.absolute)
    highest: Array = np.minimum(np.maximum(by_steps, by_size), infinity).astype(f"u{dtype.itemsize}")
    return highest


def _saturated(numbers: Array, dtype: np.dtype) -> Array:
    """The nearest integers that the type holds."""
    held = np.iinfo(dtype)
    inside = np.asarray(numbers).astype(dtype)
    return np.where(numbers >= held.max, held.max, np.where(numbers <= held.min, held.min, inside))
