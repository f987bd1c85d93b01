"""Calls and data from an operator's record, which let one generator serve all operators."""

from dataclasses import replace
from functools import cache

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Ramp
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import AXIAL, CONVOLUTIONS, MOVES, RECURRENT
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.samples import Data, Sampler, clipped, whole_limit
from opfarm_suites.tensor import DType

WINDOW_TERMS = 19
"""The terms of a typical convolution's sum: two channels of 3 x 3, and a bias."""


def typical(operator: str, dtype: DType, shape: tuple[int, int], data: Data, axis: int = 1) -> Call:
    """The operator on rows by columns of data: an image's plane, or a batch of vectors."""
    record = OPERATORS[operator]
    if record.samples.typical:
        return record.samples.typical(Sampler(operator, dtype, data, *shape, axis))
    if operator in AXIAL:
        return along(operator, data, data.x(*shape), axis)
    return alike(operator, data, data.x(*shape))


def alike(operator: str, data: Data, x: Operand) -> Call:
    """The operator with only what it requires, and with all operands of one shape."""
    record = OPERATORS[operator]
    return call(operator, x, *(data.other(*x.shape) for _ in record.operands[1:]), **record.samples.required)


def along(operator: str, data: Data, x: Operand, axis: int) -> Call:
    result = alike(operator, data, x)
    return result.but(axes=(axis,)) if "axes" in OPERATORS[operator].parameters else result.but(axis=axis)


def unary(operator: str, dtype: DType, x: Operand) -> Call:
    """The typical call of an elementwise operator, on this operand."""
    return typical(operator, dtype, (1, 1), Data.all(x.recipe)).on(x)


@cache
def ordinary_data(operator: str, dtype: DType) -> Data:
    samples = OPERATORS[operator].samples
    return samples.floats if dtype.is_float else samples.integers(dtype)


@cache
def exact_data(operator: str, dtype: DType, terms: int = 1) -> Data:
    """Small integers that vary by position and give an exact answer, with up to `terms` terms in a sum.

    Ordinary data stands in where the operator or the type cannot be exact.
    """
    if operator in MOVES:
        period, other = (2039, 2029) if whole_limit(dtype) >= 2039 else (127, 113)
        return Data(Ramp(start=1, period=period), Ramp(start=period, step=-1, period=other), exact=True)
    data = OPERATORS[operator].samples.exact(dtype, terms)
    return replace(data, exact=True) if data else ordinary_data(operator, dtype)


def shape_case(
    variant: str,
    operator: str,
    dtype: DType,
    shape: tuple[int, int],
    axis: int = 1,
    *,
    ordinary: bool = True,
    same_inputs: str | None = None,
) -> Case:
    """The case that tests whether an operator copes with a shape."""
    terms = WINDOW_TERMS if operator in CONVOLUTIONS else shape[axis] + 1
    data = _decided_last(exact_data(operator, dtype, terms), operator, dtype, shape, axis)
    result = typical(operator, dtype, shape, data, axis)
    # A wide input saturates the gates, where 1 - z cancels.
    ordinary &= operator not in RECURRENT or shape[1] <= 16
    return case(variant, dtype, result, ordinary=ordinary, exact=data.exact, same_inputs=same_inputs)


def _decided_last(data: Data, operator: str, dtype: DType, shape: tuple[int, int], axis: int) -> Data:
    """Ends the first and the last lane with a value that the answer depends on, if it might not otherwise."""
    decisive = OPERATORS[operator].samples.decisive
    if decisive is None:
        return data
    value = clipped(decisive, dtype)
    rows, columns = shape
    ends = (columns - 1 if axis == 1 else (rows - 1) * columns, rows * columns - 1)
    return replace(data, first=Planted(base=data.first, at=ends, values=(value,)))
