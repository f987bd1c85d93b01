"""Elementwise arithmetic on two operands. Integers wrap."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from opfarm_suites.cases.recipes import LogUniform
from opfarm_suites.dtypes import format_of, is_float, wide
from opfarm_suites.numerics.precise import BITS, gaps
from opfarm_suites.operators.definition import ANY, SIGNED, Budget, Kind, Operator, per_type
from opfarm_suites.operators.samples import (
    Data,
    Group,
    Samples,
    between,
    is_signed,
    magnitudes,
    uniform,
    up_to,
    whole,
    whole_limit,
)
from opfarm_suites.operators.shapes import broadcast_operands
from opfarm_suites.operators.webnn.activation import between_branches, leaky
from opfarm_suites.tensor import Array, DType

_binary = partial(Operator, dtypes=ANY, arguments=("a", "b"), elementwise=True, shape=broadcast_operands)


def _div(a: Array, b: Array) -> Array:
    quotient: Array = a / b if is_float(a) else (a - np.fmod(a, b)) // b
    return quotient


def _div_unspecified(a: Array, b: Array) -> Array | bool:
    """The two integer divisions that trap on most processors."""
    if is_float(a):
        return False
    return np.asarray((b == 0) | ((b == -1) & (a == format_of(a.dtype).lowest)))


def _pow(a: Array, b: Array) -> Array:
    if is_float(a):
        # numpy takes a square root for one exponent of 0.5, which differs from pow at -0 and -infinity.
        return np.where(b == 0.5, np.where(np.isinf(a), np.inf, np.sqrt(a) + 0.0), np.power(a, b))
    reciprocal = np.where(abs(a) == 1, a ** (b & 1), 0)
    return np.where(b < 0, reciprocal, a ** np.maximum(b, 0))


def _pow_unspecified(a: Array, b: Array) -> Array:
    """An integer that is a fraction or does not fit, and the powers on which C and JavaScript disagree.

    No specification says that an integer power wraps, and most libraries compute it in floats.
    """
    if is_float(a):
        return np.asarray((abs(a) == 1) & ~np.isfinite(b))
    held = format_of(a.dtype)
    with np.errstate(over="ignore"):
        size = abs(wide(a)) ** np.maximum(wide(b), 0)
    limit = np.where((a < 0) & (b & 1 == 1), -float(held.lowest), float(held.highest))
    return np.asarray(((b < 0) & (abs(a) != 1)) | (size > limit))


def _pow_side(tie: Array, a: Array, b: Array) -> Array:
    """Many powers are ties exactly, as the square of 4,097 is, and a logarithm finds them only nearly."""
    gap = gaps(lambda mp, a, b: mp.power(a, b), tie, a, b)
    return np.where(abs(gap) < 2.0 ** (20 - BITS), 0, gap)


def _max(a: Array, b: Array) -> Array:
    """As in IEEE 754, -0 is below 0. numpy's choice between them depends on the processor."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def _min(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def _factors(dtype: DType) -> Data:
    return up_to(min(500, math.isqrt(whole_limit(dtype))), dtype)


def _differences(dtype: DType) -> Data:
    """Without a sign, the first operand is the greater."""
    top = min(500, whole_limit(dtype))
    return _factors(dtype) if is_signed(dtype) else Data(whole(top // 2, top), whole(0, top // 2))


def _quotients(dtype: DType) -> Data:
    return Data(up_to(500, dtype).first, whole(-9, 9, 2) if is_signed(dtype) else whole(1, 9))


def _exactly(integers: Callable[[DType], Data]) -> Samples:
    """For an operator that is exact on the integers that suit int8."""
    return Samples(
        _WIDE, integers=integers, exact=lambda dtype, _: integers(DType.INT8 if is_signed(dtype) else dtype)
    )


_WIDE = Data.all(magnitudes(0.01, 100))
_rounded = partial(_binary, kind=Kind.ROUNDED, budget=Budget(per_type(1, 1)))
_selection = partial(_binary, kind=Kind.EXACT, samples=Samples(groups=Group.OPEN_AT_NAN))

FAMILY = (
    _rounded("add", np.add, samples=_exactly(_factors), spellings=("onnx.Sum",)),
    _rounded("sub", np.subtract, samples=_exactly(_differences), spellings=("torch.subtract",)),
    _rounded("mul", np.multiply, samples=_exactly(_factors), spellings=("torch.multiply",)),
    _binary(
        "div",
        _div,
        Kind.FLAT,
        Budget(per_type(2, 2), in_graphs=False),
        formula=np.divide,
        unspecified=_div_unspecified,
        samples=Samples(_WIDE, integers=_quotients),
        spellings=("torch.divide",),
    ),
    _binary(
        "pow",
        _pow,
        Kind.FLAT,
        Budget(per_type(32, 2), in_graphs=False),
        formula=np.power,
        unspecified=_pow_unspecified,
        if_flushed=lambda a, b: math.inf,  # WGSL defines no power of zero.
        side=_pow_side,
        samples=Samples(
            Data(LogUniform(low=0.1, high=10), uniform(-3, 3)),
            integers=lambda dtype: Data(up_to(3, dtype).first, whole(0, 4)),
        ),
    ),
    _selection(
        "max",
        _max,
        formula=np.maximum,
        bounds=lambda a, b: tuple(map(np.maximum, a, b)),
        spellings=("torch.max", "torch.maximum"),
    ),
    _selection(
        "min",
        _min,
        formula=np.minimum,
        bounds=lambda a, b: tuple(map(np.minimum, a, b)),
        spellings=("torch.min", "torch.minimum"),
    ),
    _rounded(
        "prelu",
        lambda x, slope: np.where(x < 0, slope * x, x),
        dtypes=SIGNED,
        arguments=("input", "slope"),
        formula=leaky,
        if_flushed=between_branches,
        # WebNN's formula multiplies such a slope by zero, where a selection never reads it.
        unspecified=lambda x, slope: (x >= 0) & ~np.isfinite(slope),
        samples=replace(_exactly(_factors), floats=between(-5, 5), groups=Group.OPEN_AT_NAN),
    ),
)
