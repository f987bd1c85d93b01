"""Sums and dot products that stay accurate when their terms cancel, and round correctly."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from opfarm_suites.dtypes import Array, DType, float_format
from opfarm_suites.numerics.scans import all_finite, least, some

# Plain float64 is then still good to about 30 bits, which is enough for the steps that follow.
_TOLERABLE_CANCELLATION = 2.0**-22
_BELOW_A_TIE = 2 ** (22 - float_format(DType.FLOAT16.numpy).mantissa) - 1
_BELOW_BFLOAT16 = 2**16 - 1
_plainly = ContextVar("plainly", default=False)


@contextmanager
def plain_sums() -> Iterator[None]:
    """Within this, sums are left as float64 gives them. That is ample where far larger errors are added."""
    token = _plainly.set(True)
    try:
        yield
    finally:
        _plainly.reset(token)


def accurate(add_up: Callable[..., Array], *factors: Array, terms: int, plus: Array | float = 0.0) -> Array:
    """`add_up(*factors) + plus`, where `add_up` sums at most `terms` products of one element per factor.

    Where too much cancels, or float64's own error could tip the rounding to a tested type, each factor is
    cut into slices of so few bits that float64 adds up their products exactly (Ozaki, Ogita, Oishi and
    Rump, 2012).
    """
    plain: Array = add_up(*factors) + plus
    if _plainly.get():
        return plain
    one_sign = all(least(np.asarray(x)) >= 0 for x in (*factors, plus))
    magnitude = plain if one_sign else add_up(*map(abs, factors)) + abs(plus)
    unsure = _near_a_tie(plain, (math.sqrt(terms) * 2.0**-51) * magnitude)
    if not one_sign:
        unsure |= abs(plain) < _TOLERABLE_CANCELLATION * magnitude
    if not some(unsure):
        return plain

    bits = (51 - terms.bit_length()) // len(factors)
    others = [list(_slices(factor, bits)) for factor in factors[1:]]
    total, lost = np.asarray(plus), np.zeros(())
    for first in _slices(factors[0], bits):
        for rest in itertools.product(*others):
            total, error = _two_sum(total, add_up(first, *rest))
            lost = lost + error
    return np.where(unsure & np.isfinite(plain), _to_odd(*_two_sum(total, lost)), plain)


def _near_a_tie(value: Array, error: Array) -> Array:
    low, high = value - error, value + error
    near = np.asarray(low.astype(np.float32) < high.astype(np.float32))
    # A tie of a narrower type is a float32 value whose last bits are clear, which rules out nearly all.
    bits = (single := value.astype(np.float32)).view(np.uint32)
    if some(round_ones := bits & _BELOW_A_TIE == 0):
        near |= round_ones & (low.astype(np.float16) < high.astype(np.float16))
        # bfloat16 is the upper half of float32, so its ties are found without importing ml_dtypes.
        near |= (bits & _BELOW_BFLOAT16 == 2**15) & (low <= single) & (single <= high)
    return near


def _to_odd(total: Array, rest: Array) -> Array:
    """An inexact total gets an odd last bit, and so rounds to a narrower type as the exact one would."""
    moves = (rest != 0) & (np.asarray(total).view(np.uint64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(math.inf, rest)), total)


def finite_part(x: Array) -> Array:
    return x if all_finite(x) else np.where(np.isfinite(x), x, 0)


def _slices(x: Array, bits: int) -> Iterator[Array]:
    """Arrays that add up to x, each holding multiples of one power of two, below 2^bits times it."""
    rest = np.array(finite_part(x))
    while largest := max(rest.max(), -rest.min()):
        unit = max(math.ldexp(1, math.frexp(largest)[1] - bits), math.ulp(0))
        high = np.trunc(rest / unit) * unit
        rest -= high
        yield high


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what rounding took from it (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
