"""Tells on which side of a tie a true value lies, where float64 is too near the tie to say."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.tensor import Array

BITS = 160

Side: TypeAlias = Callable[..., Array]
"""Given ties, the operands there and options: numbers with the sign of the true value minus the tie."""


@cache
def context() -> Any:
    import mpmath  # type: ignore[import-untyped]

    precise = mpmath.mp.clone()
    precise.prec = BITS
    return precise


def gaps(formula: Callable[..., Any], tie: Array, *operands: Array, **options: object) -> Array:
    """How far above each tie the formula lies, as a share of the tie. Its first argument is mpmath."""
    mp = context()
    rows = zip(tie.tolist(), *(x.tolist() for x in operands), strict=True)
    return np.array([float((formula(mp, *map(mp.mpf, xs), **options) - t) / abs(t)) for t, *xs in rows])


def exact_sum(*terms: Array | float) -> Array:
    columns = (column.tolist() for column in np.broadcast_arrays(*terms))
    return np.fromiter(map(math.fsum, zip(*columns, strict=True)), np.float64)
