"""Rounds a lone elementwise function correctly, even where float64 lies too near a tie to tell.

Among all float32 inputs, some thousands of each function's values are that near. Formulas with a constant
factor, such as x / 2 on subnormals, land on millions of ties, which only a term that float64 drops decides.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.graph import Graph, Step
from opfarm_suites.operators import definition_of
from opfarm_suites.reference.evaluation import is_rounding
from opfarm_suites.tensor import Array, DType

DOUBT = 2.0**-40
"""The relative error that a float64 reference may have. The worst, gelu's in its tail, is about 2^-44."""
_BITS = 160

Side: TypeAlias = Callable[..., Array]
"""Given operands, ties and the step's options: a number with the sign of the true value minus the tie."""


_SUMS = ("conv2d", "convTranspose2d", "cumulativeSum", "matmul", "reduceL1", "reduceSum", "reduceSumSquare")
"""Each result is one sum, which `summation` leaves on the right side of any tie."""


def rounded(step: Step, operands: Sequence[Array], value: Array, dtype: DType) -> Array:
    """`value` is the step's result on the operands in float64."""
    side = _SIDES.get(step.operator)
    if side is None or not dtype.is_float:
        return np.asarray(value, dtype.numpy, "C")
    inner, outer = _both_ways(value, dtype)
    doubtful = inner.view(dtype.bits) != outer.view(dtype.bits)
    if np.count_nonzero(doubtful):
        beyond = 2.0 ** np.finfo(dtype.numpy).maxexp  # where infinity stands
        near, far = inner[doubtful], outer[doubtful]
        tie = (near.astype(np.float64) + np.clip(far.astype(np.float64), -beyond, beyond)) / 2
        there = (np.broadcast_to(x, value.shape)[doubtful].astype(np.float64) for x in operands)
        outward = np.sign(side(*there, tie, **step.options)) * np.sign(tie)
        inner[doubtful] = np.where(outward == 0, tie.astype(dtype.numpy), np.where(outward > 0, far, near))
    return inner


def undecided(graph: Graph, value: Array, dtype: DType) -> Array | None:
    """For any other result that near a tie: the step, in bits, to the value that may be as right. Else 0."""
    first, *others = graph.steps
    settled = not others and (definition_of(first).elementwise or first.operator in _SUMS)
    if settled or not dtype.is_float or not any(is_rounding(graph, step) for step in graph.steps):
        return None
    inner, outer = (x.view(dtype.bits) for x in _both_ways(value, dtype))
    if not np.count_nonzero(inner != outer):
        return None
    chosen = np.asarray(value, dtype.numpy).view(dtype.bits)
    return np.asarray((outer != chosen).astype(np.int8) - (inner != chosen))


def _both_ways(value: Array, dtype: DType) -> tuple[Array, Array]:
    inner, outer = np.empty(value.shape, dtype.numpy), np.empty(value.shape, dtype.numpy)
    np.multiply(value, 1 - DOUBT, out=inner)
    np.multiply(value, 1 + DOUBT, out=outer)
    return inner, outer


@cache
def _precise() -> Any:
    import mpmath  # type: ignore[import-untyped]

    context = mpmath.mp.clone()
    context.prec = _BITS
    return context


def _by_mpmath(formula: Callable[..., Any]) -> Side:
    def side(x: Array, tie: Array, **options: float) -> Array:
        mp = _precise()
        pairs = zip(x.tolist(), tie.tolist(), strict=True)
        return np.array([int(mp.sign(formula(mp, mp.mpf(a), **options) - t)) for a, t in pairs])

    return side


def _power(a: Array, b: Array, tie: Array) -> Array:
    """Many powers are ties exactly, as the square of 4,097 is, and a logarithm finds them only nearly."""
    mp = _precise()
    gaps = (
        (mp.power(x, y) - t) / abs(t) for x, y, t in zip(a.tolist(), b.tolist(), tie.tolist(), strict=True)
    )
    return np.array([0 if abs(gap) < 2.0 ** (20 - _BITS) else int(mp.sign(gap)) for gap in gaps])


def _exact_sum(*terms: Array | float) -> Array:
    columns = (column.tolist() for column in np.broadcast_arrays(*terms))
    return np.fromiter(map(math.fsum, zip(*columns, strict=True)), np.float64)


def _affine(x: Array, tie: Array, alpha: float, beta: float) -> Array:
    return _exact_sum(alpha * x, beta, -tie)


def _gelu(x: Array, tie: Array) -> Array:
    """It is x / 2 plus x erf(x / sqrt 2) / 2, and the second term is positive."""
    sides = np.ones(x.shape)
    rest = x / 2 != tie
    sides[rest] = _by_mpmath(lambda mp, x: x * mp.ncdf(x))(x[rest], tie[rest])
    return sides


# float64 has more than twice the digits of float32. So a product of two values is exact, which settles
# leakyRelu, and rounding a root or a reciprocal twice is the same as rounding it once.
# A value near a tie is never on the flat or the unchanged branch of an activation.
_SIDES: Mapping[str, Side] = {
    "exp": _by_mpmath(lambda mp, x: mp.exp(x)),
    "log": _by_mpmath(lambda mp, x: mp.log(x)),
    "sin": _by_mpmath(lambda mp, x: mp.sin(x)),
    "cos": _by_mpmath(lambda mp, x: mp.cos(x)),
    "tan": _by_mpmath(lambda mp, x: mp.tan(x)),
    "erf": _by_mpmath(lambda mp, x: mp.erf(x)),
    "tanh": _by_mpmath(lambda mp, x: mp.tanh(x)),
    "elu": _by_mpmath(lambda mp, x, alpha: alpha * mp.expm1(x)),
    "sigmoid": _by_mpmath(lambda mp, x: 1 / (1 + mp.exp(-x))),
    "softplus": _by_mpmath(lambda mp, x: mp.log1p(mp.exp(x))),
    "softsign": _by_mpmath(lambda mp, x: x / (1 + abs(x))),
    "gelu": _gelu,
    "pow": _power,
    "linear": _affine,
    "hardSigmoid": _affine,
    "hardSwish": lambda x, tie: _exact_sum(x * x, 3 * x, -6 * tie),
}
