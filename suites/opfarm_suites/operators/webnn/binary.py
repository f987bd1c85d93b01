"""Elementwise arithmetic on two operands. Integers wrap."""

from functools import partial

import numpy as np

from opfarm_suites.operators.definition import ANY, Budget, Kind, Operator
from opfarm_suites.operators.shapes import broadcast_operands
from opfarm_suites.tensor import Array

_binary = partial(Operator, dtypes=ANY, arguments=("a", "b"), elementwise=True, shape=broadcast_operands)


def _div(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


def _div_unspecified(a: Array, b: Array) -> Array | bool:
    """The two integer divisions that trap on most processors."""
    if a.dtype.kind == "f":
        return False
    return np.asarray((b == 0) | ((b == -1) & (a == np.iinfo(a.dtype).min)))


def _pow(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        # numpy takes a square root for one exponent of 0.5, which differs from pow at -0 and -infinity.
        return np.where(b == 0.5, np.where(np.isinf(a), np.inf, np.sqrt(a) + 0.0), np.power(a, b))
    reciprocal = np.where(abs(a) == 1, a ** (b & 1), 0)
    return np.where(b < 0, reciprocal, a ** np.maximum(b, 0))


def _pow_unspecified(a: Array, b: Array) -> Array:
    """An integer that is a fraction, and the powers on which C and JavaScript disagree."""
    if a.dtype.kind == "f":
        return np.asarray((abs(a) == 1) & ~np.isfinite(b))
    return np.asarray((b < 0) & (abs(a) != 1))


def _max(a: Array, b: Array) -> Array:
    """As in IEEE 754, -0 is below 0. numpy's choice between them depends on the processor."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def _min(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


FAMILY = (
    _binary("add", np.add, Kind.ROUNDED, Budget((1, 1))),
    _binary("sub", np.subtract, Kind.ROUNDED, Budget((1, 1))),
    _binary("mul", np.multiply, Kind.ROUNDED, Budget((1, 1))),
    _binary(
        "div",
        _div,
        Kind.FLAT,
        Budget((2, 2), in_graphs=False),
        formula=np.divide,
        unspecified=_div_unspecified,
    ),
    _binary(
        "pow",
        _pow,
        Kind.FLAT,
        Budget((32, 2), in_graphs=False),
        formula=np.power,
        unspecified=_pow_unspecified,
    ),
    _binary("max", _max, Kind.EXACT, formula=np.maximum, bounds=lambda a, b: tuple(map(np.maximum, a, b))),
    _binary("min", _min, Kind.EXACT, formula=np.minimum, bounds=lambda a, b: tuple(map(np.minimum, a, b))),
)
