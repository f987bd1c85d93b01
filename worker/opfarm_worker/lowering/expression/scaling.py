"""Means and norms whose intermediate values stay in range wherever the input and the answer do.

All rescaling is by powers of two, which adds no rounding: an answer that is exact stays exact.
"""

import math
from collections.abc import Sequence

import numpy as np

from opfarm_suites.dtypes import Array, DType, float_format
from opfarm_worker.lowering.expression.assembly import pick
from opfarm_worker.lowering.expression.folds import greatest, total
from opfarm_worker.lowering.expression.functions import clip, is_infinite, log, sqrt
from opfarm_worker.lowering.expression.tensor import Tensor, constant, where


def largest(dtype: DType) -> float:
    return float_format(dtype.numpy).highest


def is_finite(x: Tensor) -> Tensor:
    return abs(x) <= largest(x.dtype)


def binade(x: Tensor) -> Tensor:
    """A normal power of two near x, or any one where x is zero, infinite or NaN.

    The logarithm only chooses a table entry, so its accuracy does not matter.
    """
    dtype = x.builder.compute_type(x.dtype)
    # WGSL bounds the error of division only by 2^-reach to 2^reach.
    reach = -float_format(dtype.numpy).min_exponent
    powers = constant(x.builder, np.ldexp(1.0, np.arange(-reach, reach + 1)), dtype)
    entry = (log(x) * math.log2(math.e) + reach).to(DType.INT32)
    return pick(powers, clip(entry, 0, 2 * reach))


def norm(x: Tensor, axes: Sequence[int]) -> Tensor:
    """The square root of the sum of squares."""
    scale = binade(greatest(abs(x), axes))
    scaled = x / scale
    squares = scaled * scaled
    times = math.ceil(headroom(squares, axes, bound=4) / 2)
    root = sqrt(total(halved(squares, 2 * times), axes))
    return (root * 2.0**times if times else root) * scale


def headroom(x: Tensor, axes: Sequence[int], bound: float | None = None) -> int:
    """How many times to halve the terms so that their sum cannot overflow; 0 if it never can.

    `bound` is the most that a finite term's magnitude can be.
    """
    terms = math.prod(x.shape[axis] for axis in axes)
    excess = terms * (bound or largest(x.dtype)) / (largest(x.builder.accumulator_type(x.dtype)) / 2)
    return math.ceil(math.log2(excess)) if terms > 1 and excess > 1 else 0


def halved(x: Tensor, times: int) -> Tensor:
    """x / 2^times, by factors that are normal even in float16."""
    step = -float_format(x.dtype.numpy).min_exponent
    for done in range(0, times, step):
        x = x * 2.0 ** -min(step, times - done)
    return x


def mean(
    x: Tensor, axes: Sequence[int], *, counts: Array | None = None, bound: float | None = None
) -> Tensor:
    """`counts` stands in for the number of terms where some of them are padding."""
    if counts is None:
        counts = np.array(math.prod(x.shape[axis] for axis in axes))
    plain = _over(total(x, axes), counts)
    times = headroom(x, axes, bound)
    if not times:
        return plain
    # Halving loses tiny terms, so the halved sum is used only where the plain one overflowed.
    shrunk = total(halved(x, times), axes)
    top = largest(shrunk.dtype)
    rescued = clip(_over(shrunk, np.ldexp(counts, -times)), -top, top)
    return where(is_finite(plain), plain, where(is_infinite(shrunk), shrunk, rescued))


def _over(x: Tensor, divisors: Array) -> Tensor:
    """Divides by numbers that may be too large for x's type."""
    excess = max(0, math.frexp(divisors.max())[1] - float_format(x.dtype.numpy).max_exponent + 2)
    return halved(x / constant(x.builder, np.ldexp(divisors, -excess), x.dtype), excess)
