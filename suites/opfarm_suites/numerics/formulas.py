"""What formulas need beyond numpy's elementwise functions. Each works on plain arrays and on `Approx`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from opfarm_suites.dtypes import is_float, wide
from opfarm_suites.numerics.approx import Approx, open_up, settled
from opfarm_suites.numerics.arithmetic import Arithmetic, Sum
from opfarm_suites.numerics.blocks import blockwise
from opfarm_suites.numerics.scans import all_finite, least
from opfarm_suites.numerics.summation import accurate, finite_part
from opfarm_suites.tensor import Array

Floats: TypeAlias = NDArray[np.float64]
"""What a reference computes on. It yields its own allowance when it is given `Approx` instead."""
Value = TypeVar("Value", Array, Approx)
"""For the parts that references share with formulas that are written for `Approx`."""


@overload
def summed(add_up: Callable[..., Array], *factors: Array, terms: int, plus: Array | None = None) -> Array: ...
@overload
def summed(
    add_up: Callable[..., Array], *factors: Approx, terms: int, plus: Approx | None = None
) -> Approx: ...
def summed(add_up: Callable[..., Array], *factors: Any, terms: int, plus: Any = None) -> Array | Approx:
    """`add_up(*factors) + plus`, where `add_up` sums at most `terms` products of one element per factor.

    The budget is counted in ULP of the sum of the terms' magnitudes. That includes `plus`, since an
    accumulator may start from it.
    """
    if (like := next((x for x in (*factors, plus) if isinstance(x, Approx)), None)) is not None:
        start = None if plus is None else like.lift(plus)
        return _running_sum(add_up, [like.lift(x) for x in factors], terms, start)
    if not is_float(factors[0]):
        return add_up(*factors)
    return accurate(add_up, *factors, terms=terms, plus=-0.0 if plus is None else plus)


def norm(add_up: Callable[[Array], Array], x: Value, *, terms: int) -> Value:
    """The root of a sum of squares. A stable form scales the squares, so their range does not matter."""
    if not isinstance(x, Approx):
        return np.sqrt(add_up(x * x))
    value, error = x.read()
    result = np.sqrt(add_up(value * value))
    arithmetic = x.arithmetic
    # The root halves the relative error of the sum, which leaves room for the scaling and the root.
    causes = [arithmetic.accumulation(finite_part(result), terms + 6)]
    if error is not None:
        causes.append(np.sqrt(add_up(error * error)))
    return Approx(result, arithmetic.result(result, arithmetic.combine(causes)), arithmetic)


def stored(x: Approx | Array) -> Approx | Array:
    """A value that an implementation may or may not keep in the tested type, where it can overflow."""
    if not isinstance(x, Approx):
        return x
    return Approx(*x.arithmetic.at_rest(wide(x.value), x.error), x.arithmetic)


def in_range(x: Approx) -> Approx:
    """An inner value that no order of the operations keeps small, so that it may overflow float32."""
    return x.opened(finite_part(abs(x.value)) > x.arithmetic.accumulator[1])


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return _joined(partial(np.stack, axis=axis), parts)


def side_by_side(parts: Sequence[Value]) -> Value:
    return _joined(partial(np.concatenate, axis=-1), parts)


def _joined(join: Callable[[Sequence[Array]], Array], parts: Sequence[Value]) -> Value:
    if not isinstance(parts[0], Approx):
        return join(parts)
    errors = [np.zeros(x.shape) if x.error is None else x.error for x in parts]
    return Approx(join([x.value for x in parts]), join(errors), parts[0].arithmetic)


def plain(x: Array | Approx) -> Array:
    """The true values alone, for a shift or scale that cancels out whatever its error is."""
    return x.value if isinstance(x, Approx) else x


def _running_sum(
    add_up: Callable[..., Array], factors: list[Approx], terms: int, plus: Approx | None
) -> Approx:
    arithmetic = factors[0].arithmetic
    values, errors = zip(*(x.read() for x in factors), strict=True)
    start, start_error = (None, None) if plus is None else plus.read()

    def total(change: Callable[[Array], Array]) -> Array:
        products = add_up(*map(change, values))
        return products if start is None else products + change(start)

    result = total(lambda x: x)
    signed = result if all_finite(result) else total(finite_part)
    one_sign = start is None and all(least(x) >= 0 for x in values)
    magnitude = signed if one_sign else total(lambda x: abs(finite_part(x)))
    root_square = np.sqrt(total(lambda x: finite_part(x) ** 2)) if arithmetic.STATISTICAL else magnitude

    causes = [] if start_error is None else [start_error]
    causes += _from_operands(add_up, values, errors, arithmetic)
    repeats = arithmetic.STATISTICAL and all(map(_has_few_values, values))

    def sum_error(
        result: Array, signed: Array, magnitude: Array, root_square: Array, *causes: Array
    ) -> tuple[Array | None]:
        own = arithmetic.summation(Sum(terms, terms * len(factors), signed, magnitude, root_square, repeats))
        error = arithmetic.result(result, settled(arithmetic.combine([own, *causes])))
        terms_of_one_sign = (magnitude + abs(signed)) / 2
        return (open_up(error, terms_of_one_sign + own > arithmetic.accumulator[1]),)

    (error,) = blockwise(sum_error, result, signed, magnitude, root_square, *causes)
    return Approx(result, error, arithmetic)


def _has_few_values(x: Array) -> bool:
    sample = x.flat[:: max(1, x.size // 256)]
    return 4 * np.unique(sample).size <= sample.size


def _from_operands(
    add_up: Callable[..., Array], values: Sequence[Array], errors: Sequence[Array | None], model: Arithmetic
) -> list[Array]:
    """What each factor's error does to the sum."""
    causes = []
    for i, error in enumerate(errors):
        if error is not None:
            # Equal values are off the same way, and so may all terms of a plain sum be.
            power = 1 if len(values) == 1 or _has_few_values(values[i]) else model.POWER
            weights = [error if j == i else abs(finite_part(x)) for j, x in enumerate(values)]
            causes.append(add_up(*weights) if power == 1 else np.sqrt(add_up(*map(np.square, weights))))
    return causes
