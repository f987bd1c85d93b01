"""Elementwise arithmetic, comparisons and logic."""

import operator
from functools import partial

from opfarm_worker.lowering.call import Family, LoweringCall
from opfarm_worker.lowering.expression.functions import clip, maximum, minimum, round_even
from opfarm_worker.lowering.expression.tensor import Tensor, apply, where
from opfarm_worker.lowering.primitives import Function

RULES = Family()

_SAME_NAME = "abs add ceil cos div equal erf exp floor log max min mul neg pow sin sqrt sub tan"


def _sign(x: Tensor) -> Tensor:
    """WebNN gives 0 for whatever is neither positive nor negative, NaN included."""
    sign = apply(Function.SIGN, x)
    return where(apply(Function.IS_NAN, x), 0, sign) if x.dtype.is_float else sign


def _float_test(function: Function, x: Tensor) -> Tensor:
    return apply(function, x) if x.dtype.is_float else x.like(0).broadcast(x.shape)


RULES.formulas(**{name: partial(apply, Function(name)) for name in _SAME_NAME.split()})
RULES.formulas(
    roundEven=round_even,
    sign=_sign,
    reciprocal=lambda x: 1 / x,
    notEqual=lambda a, b: a.equals(b).equals(0),
    greater=operator.gt,
    greaterOrEqual=operator.ge,
    lesser=operator.lt,
    lesserOrEqual=operator.le,
    logicalNot=lambda a: a.equals(0),
    logicalAnd=lambda a, b: minimum(a, b) > 0,
    logicalOr=lambda a, b: maximum(a, b) > 0,
    logicalXor=lambda a, b: (a > 0).equals(b.equals(0)),
    isNaN=partial(_float_test, Function.IS_NAN),
    isInfinite=partial(_float_test, Function.IS_INFINITE),
    where=where,
)


@RULES.lowers("cast")
def cast(call: LoweringCall, x: Tensor) -> Tensor:
    return x.to(call.output.dtype)


@RULES.lowers("clamp")
def clamp(call: LoweringCall, x: Tensor) -> Tensor:
    return clip(x, call.step.number("minValue"), call.step.number("maxValue"))
