"""A value's rank: its place among all the values of its type, as an unsigned integer of the same width.

-0 comes just before 0, and every NaN has the last rank. A 4-bit integer is ranked among those of 8 bits.
judge.js and script.py.jinja rank alike.
"""

import numpy as np

from opfarm_results.measuring import ulp
from opfarm_suites.dtypes import Array, bits_of, float_format, format_of, is_float
from opfarm_suites.reference.expected import Limit


def of(values: Array) -> Array:
    values = values.astype(_ranked_as(values.dtype), copy=False)
    bits, sign = bits_of(values), _sign(values.dtype)
    if not is_float(values):
        return bits ^ sign
    last = format_of(bits.dtype).highest
    return np.where(np.isnan(values), last, np.where(bits < sign, bits | sign, ~bits))


def values(ranks: Array, dtype: np.dtype) -> Array:
    sign = _sign(_ranked_as(dtype))
    if not format_of(dtype).is_float:
        return (ranks ^ sign).view(_ranked_as(dtype)).astype(dtype, copy=False)
    return np.where(ranks < sign, ~ranks, ranks ^ sign).view(dtype)


def first(dtype: np.dtype) -> int:
    """The rank of the least value. Those below it are NaNs."""
    held = format_of(dtype)
    least = -np.inf if held.is_float and float_format(dtype).has_infinity else held.lowest
    return int(of(np.array(least, dtype)))


def span(centre: Array, limit: Limit) -> tuple[Array, Array]:
    """The ranks of the least and the greatest value within the limit. For a NaN they mean nothing."""
    rank = of(centre)
    last = np.full_like(rank, format_of(rank.dtype).highest)
    if not is_float(centre):
        reach = _saturated(np.floor(np.maximum(limit.ulp, limit.absolute)), rank.dtype)
        return rank - np.minimum(reach, rank), rank + np.minimum(reach, last - rank)
    return last - _highest(-centre, limit), _highest(centre, limit)


def between(low: Array, high: Array, dtype: np.dtype) -> tuple[Array, Array]:
    """The ranks of the least value that is not under `low`, and of the greatest that is not over `high`."""
    if format_of(dtype).is_float:
        least, greatest = low.astype(dtype), high.astype(dtype)
        return of(least) + (least < low), of(greatest) - (greatest > high)
    return of(_saturated(low, _ranked_as(dtype))), of(_saturated(high, _ranked_as(dtype)))


def _ranked_as(dtype: np.dtype) -> np.dtype:
    held = format_of(dtype)
    return dtype if held.width >= 8 else held.signed if held.is_signed else held.unsigned


def _sign(dtype: np.dtype) -> int:
    """The sign bit, or 0 for a type that has none."""
    held = format_of(dtype)
    return 1 << (held.width - 1) if held.is_signed else 0


def _highest(centre: Array, limit: Limit) -> Array:
    dtype, overflow = centre.dtype, float_format(centre.dtype).beyond
    zero, infinity = (int(of(np.array(value, dtype))) for value in (0.0, np.inf))
    rank = of(centre).astype(np.int64)
    by_steps = rank + int(min(limit.ulp, 2**32))
    by_steps += (rank < zero) & (by_steps >= zero - 1)  # The two zeros have two ranks, but no step between.

    nearest = (np.clip(centre.astype(np.float64), -overflow, overflow) + limit.absolute).astype(dtype)
    by_size = of(nearest).astype(np.int64) - (ulp.absolute_error(centre, nearest) > limit.absolute)
    highest: Array = np.minimum(np.maximum(by_steps, by_size), infinity).astype(format_of(dtype).unsigned)
    return highest


def _saturated(numbers: Array, dtype: np.dtype) -> Array:
    """The nearest integers that the type holds."""
    lowest, highest = format_of(dtype).lowest, format_of(dtype).highest
    inside = np.asarray(numbers).astype(dtype)
    return np.where(numbers >= highest, highest, np.where(numbers <= lowest, lowest, inside))
