"""Values that carry an allowance through a formula.

An `Approx` takes part in numpy's arithmetic, so a formula that is written for plain arrays also
yields its own allowance. Each operation adds its budget to what the errors of its operands can cause.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opfarm_suites.dtypes import wide
from opfarm_suites.numerics.arithmetic import FLOAT32_NORMAL, Arithmetic
from opfarm_suites.numerics.blocks import blockwise
from opfarm_suites.numerics.scans import agreeing, all_finite, greatest, least, some
from opfarm_suites.tensor import Array, Shape


class Approx(NDArrayOperatorsMixin):
    """True values, and how far from each a correct implementation may be: None if they are given."""

    def __init__(self, value: Array, error: Array | None, arithmetic: Arithmetic) -> None:
        self.value = np.asarray(value)
        if error is not None and error.shape != self.value.shape:
            error = np.broadcast_to(error, self.value.shape)
        self.error = error
        self.arithmetic = arithmetic

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Approx":
        if method != "__call__" or options:
            raise TypeError(f"no allowance is defined for {ufunc.__name__}.{method} with {options}")
        operands = [self.lift(x) for x in inputs]
        parts = [x.value for x in operands] + [x.error for x in operands]
        value, error = blockwise(partial(_operate, ufunc, self.arithmetic), *parts)
        assert value is not None
        return Approx(value, error, self.arithmetic)

    def lift(self, x: "Approx | Array | float") -> "Approx":
        """An array is exact. A Python number is a coefficient, which may be rounded to the type."""
        if isinstance(x, Approx):
            return x
        value = np.asarray(x)
        exact = type(x) not in (int, float) or math.isinf(x) or _is_held(self.arithmetic, float(x))
        return Approx(value, None if exact else self.arithmetic.ulp(value), self.arithmetic)

    def read(self) -> tuple[Array, Array | None]:
        """The values in float64, and their errors, as an operation gets them."""
        value = wide(self.value)
        return value, self.arithmetic.operand(value, self.error)

    def loosened(self, error: Array) -> "Approx":
        """With one more cause of error."""
        causes = [error] if self.error is None else [self.error, error]
        return Approx(self.value, self.arithmetic.combine(causes), self.arithmetic)

    def tightened(self, most: Array) -> "Approx":
        return Approx(self.value, None if self.error is None else tighter(self.error, most), self.arithmetic)

    def opened(self, where: Array) -> "Approx":
        """With nothing promised in some places."""
        return Approx(self.value, open_up(self.error, where), self.arithmetic)

    def through(self, function: Callable[[Array], Array]) -> "Approx":
        """An exact function that never falls as an element rises, such as the maximum of a row."""
        value, error = self.read()
        result = wide(function(value))
        if error is None:
            return Approx(result, None, self.arithmetic)
        ends = [wide(function(value + error)), wide(function(value - error))]
        return Approx(result, _farthest(result, ends), self.arithmetic)

    def rearranged(self, move: Callable[[Array], Array]) -> "Approx":
        return Approx(move(self.value), None if self.error is None else move(self.error), self.arithmetic)

    def __getitem__(self, index: Any) -> "Approx":
        return self.rearranged(lambda x: x[index])

    def reshape(self, shape: Shape) -> "Approx":
        return self.rearranged(lambda x: x.reshape(shape))

    def transpose(self, axes: Sequence[int] | None = None) -> "Approx":
        return self.rearranged(lambda x: x.transpose(axes))

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim


@lru_cache(maxsize=256)
def _is_held(arithmetic: Arithmetic, coefficient: float) -> bool:
    return bool(arithmetic.holds(np.array(coefficient, np.float64)))


def open_up(error: Array | None, where: Array | bool) -> Array | None:
    if not some(where):
        return error
    return np.where(where, math.inf, 0.0 if error is None else error)


def tighter(error: Array, most: Array) -> Array:
    """The smaller of the two, except where nothing is promised."""
    return np.where(error < math.inf, np.fmin(error, most), math.inf)


def settled(error: Array) -> Array:
    """A NaN among errors comes from an infinite one, and promises as little."""
    return np.fmin(error, math.inf) if math.isnan(greatest(error)) else error


def _operate(ufunc: np.ufunc, arithmetic: Arithmetic, *parts: Any) -> tuple[Array, Array | None]:
    name = ufunc.__name__
    values = [wide(value) for value in parts[: ufunc.nin]]
    errors = [arithmetic.operand(*pair) for pair in zip(values, parts[ufunc.nin :], strict=True)]
    result = wide(ufunc(*values))

    inexact = [error for error in errors if error is not None]
    causes = _PROPAGATION.get(name, _one_at_a_time)(ufunc, result, values, errors) if inexact else []
    if (own := arithmetic.own(name, result, *values)) is not None:
        if name in arithmetic.FAITHFUL:
            exact = _stays_exact(name, arithmetic, result, values, inexact)
            own = own if exact is False else np.where(exact, 0.0, own)
        causes.append(own)
    if name in ("maximum", "minimum") and some(nan := np.isnan(result)):
        # WebNN does not say whether a NaN or a number wins.
        causes.append(np.where(nan, math.inf, 0.0))
    if not causes:
        return result, None

    error = arithmetic.combine(causes)
    for given in inexact:
        if not greatest(given) < math.inf:
            error = np.where(given < math.inf, error, math.inf)
    return result, arithmetic.result(result, settled(error))


def _stays_exact(
    name: str, arithmetic: Arithmetic, result: Array, values: list[Array], errors: list[Array]
) -> Array | bool:
    """Where there is nothing to round. Knowing so keeps a later floor or comparison decided."""
    exact: Any = True
    for error in errors:
        if least(error) > 0:
            return False
        exact = exact & (error == 0)
    if name == "divide":  # which may multiply by the reciprocal
        exact = exact & (abs(np.frexp(values[1])[0]) == 0.5) & (abs(values[1]) <= 1 / arithmetic.normal)
    if not some(exact):
        return False
    # A subnormal result may be flushed, and only one that carries an error is taken to be.
    return np.asarray(exact & arithmetic.holds(result) & ((abs(result) >= FLOAT32_NORMAL) | (result == 0)))


def _farthest(result: Array, others: list[Array]) -> Array:
    """The largest distance to one of the others: none between NaNs, and infinite from a NaN to a number."""
    gaps = []
    for other in others:
        gap = abs(other - result)
        if math.isnan(greatest(gap)):
            gap = np.where(agreeing(other, result), 0.0, settled(gap))
        gaps.append(gap)
    farthest: Array = np.maximum(*gaps)
    return farthest


Errors = list[Array | None]


def _one_at_a_time(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    """Tries each operand at both ends of its interval. Unlike a derivative, that sees steps and edges."""
    causes = []
    for i, (value, error) in enumerate(zip(values, errors, strict=True)):
        if error is not None:
            ends = [wide(ufunc(*values[:i], end, *values[i + 1 :])) for end in (value - error, value + error)]
            causes.append(_farthest(result, ends))
    return causes


def _unchanged(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    return [error for error in errors if error is not None]


def _product(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    (a, b), (of_a, of_b) = values, errors
    if all_finite(result):
        causes = [abs(other) * error for other, error in ((b, of_a), (a, of_b)) if error is not None]
    else:
        causes = _one_at_a_time(ufunc, result, values, errors)
    return causes if of_a is None or of_b is None else [*causes, of_a * of_b]


def _quotient(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    return _one_at_a_time(ufunc, result, values, errors) + _pole(_reaches_zero(values[1], errors[1]))


def _power(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    pole = _reaches_zero(values[0], errors[0]) & (values[1] < 0)
    if errors[1] is not None:
        # A negative base gives a number or NaN, as the exponent is rounded to a whole one or not.
        pole = pole | ((values[0] < 0) & _reaches_zero(values[1] - np.rint(values[1]), errors[1]))
    return _one_at_a_time(ufunc, result, values, errors) + _pole(pole)


def _wave(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    (error,) = _unchanged(ufunc, result, values, errors)
    slope = np.sqrt(np.fmax(1 - result**2, 0))
    return [np.minimum(slope * error + error**2 / 2, 2)]


def _tangent(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    to_pole = np.arctan(1 / abs(result))
    return _one_at_a_time(ufunc, result, values, errors) + _pole(_reaches_zero(to_pole, errors[0]))


def _selection(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    pairs = list(zip(values, errors, strict=True))
    ends = [ufunc(*(x if error is None else x + way * error for x, error in pairs)) for way in (-1, 1)]
    return [_farthest(result, ends)]


def _comparison(ufunc: np.ufunc, result: Array, values: list[Array], errors: Errors) -> list[Array]:
    reach = np.asarray(sum(_unchanged(ufunc, result, values, errors)))
    return [np.where(_reaches_zero(values[0] - values[1], reach), 1.0, 0.0)]


def _reaches_zero(value: Array, error: Array | None) -> Array:
    return np.asarray(error is not None and (error > 0) & (abs(value) <= error))


def _pole(where: Array) -> list[Array]:
    return [np.where(where, math.inf, 0.0)] if some(where) else []


_PROPAGATION = {
    **dict.fromkeys(("add", "subtract", "negative", "absolute"), _unchanged),
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin"), _selection),
    **dict.fromkeys(("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"), _comparison),
    **dict.fromkeys(("sin", "cos"), _wave),
    "multiply": _product,
    "divide": _quotient,
    "power": _power,
    "tan": _tangent,
}
