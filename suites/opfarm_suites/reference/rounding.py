"""Rounds a lone elementwise function correctly, even where float64 lies too near a tie to tell.

Among all float32 inputs, some thousands of each function's values are that near. Formulas with a constant
factor, such as x / 2 on subnormals, land on millions of ties, which only a term that float64 drops decides.

float64 has more than twice the digits of float32. So a product of two values is exact, and rounding a sum, a
quotient or a root twice is the same as rounding it once: those operators need no `precise` in their record.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from opfarm_suites.dtypes import float_format, wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.precise import gaps
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import snake_case
from opfarm_suites.reference.evaluation import is_rounding
from opfarm_suites.tensor import Array, DType

DOUBT = 2.0**-40
"""The relative error that a float64 reference may have. The worst, gelu's in its tail, is about 2^-44."""


def rounded(step: Step, operands: Sequence[Array], value: Array, dtype: DType) -> Array:
    """`value` is the step's result on the operands in float64."""
    operator = definition_of(step)
    side = operator.side or (operator.precise and partial(gaps, operator.precise))
    if side is None or not dtype.is_float:
        return dtype.rounded(value)
    inner, outer = _both_ways(value, dtype)
    doubtful = inner.view(dtype.bits) != outer.view(dtype.bits)
    if np.count_nonzero(doubtful):
        beyond = float_format(dtype.numpy).beyond
        near, far = inner[doubtful], outer[doubtful]
        tie = (wide(near) + np.copysign(np.fmin(abs(wide(far)), beyond), wide(near))) / 2
        there = (wide(np.broadcast_to(x, value.shape)[doubtful]) for x in operands)
        options = {snake_case(name): option for name, option in step.options.items()}
        outward = np.sign(side(tie, *there, **options)) * np.sign(tie)
        inner[doubtful] = np.where(outward == 0, dtype.rounded(tie), np.where(outward > 0, far, near))
    return inner


def undecided(graph: Graph, value: Array, dtype: DType) -> Array | None:
    """For any other result that near a tie: the step, in bits, to the value that may be as right. Else 0."""
    first, *others = graph.steps
    settled = not others and (definition_of(first).elementwise or definition_of(first).one_sum)
    if settled or not dtype.is_float or not any(is_rounding(graph, step) for step in graph.steps):
        return None
    inner, outer = (x.view(dtype.bits) for x in _both_ways(value, dtype))
    if not np.count_nonzero(inner != outer):
        return None
    chosen = dtype.rounded(value).view(dtype.bits)
    return np.asarray((outer != chosen).astype(np.int8) - (inner != chosen))


def _both_ways(value: Array, dtype: DType) -> tuple[Array, Array]:
    inner, outer = np.empty(value.shape, dtype.numpy), np.empty(value.shape, dtype.numpy)
    np.multiply(value, 1 - DOUBT, out=inner)
    np.multiply(value, 1 + DOUBT, out=outer)
    return inner, outer
