"""Elementwise arithmetic, comparisons and logic."""

from functools import partial

from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.functions import clip, is_nan, maximum, minimum
from opfarm_worker.lowering.expression.tensor import Tensor, apply, where
from opfarm_worker.lowering.primitives import Function

_SAME_NAME = "abs add ceil cos div equal erf exp floor log max min mul neg pow sin sqrt sub tan"


def _same(function: Function) -> Lowering:
    return lambda _, *operands: apply(function, *operands)


def _sign(_: LoweringCall, x: Tensor) -> Tensor:
    """WebNN gives 0 for whatever is neither positive nor negative, NaN included."""
    sign = apply(Function.SIGN, x)
    return where(is_nan(x), 0, sign) if x.dtype.is_float else sign


def _float_test(function: Function, _: LoweringCall, x: Tensor) -> Tensor:
    return apply(function, x) if x.dtype.is_float else x.like(0).broadcast(x.shape)


RULES: dict[str, Lowering] = {
    **{name: _same(Function(name)) for name in _SAME_NAME.split()},
    "clamp": lambda call, x: clip(x, call.step.number("minValue"), call.step.number("maxValue")),
    "greater": lambda _, a, b: a > b,
    "greaterOrEqual": lambda _, a, b: a >= b,
    "isInfinite": partial(_float_test, Function.IS_INFINITE),
    "isNaN": partial(_float_test, Function.IS_NAN),
    "lesser": lambda _, a, b: a < b,
    "lesserOrEqual": lambda _, a, b: a <= b,
    "logicalAnd": lambda _, a, b: minimum(a, b) > 0,
    "logicalNot": lambda _, a: a.equals(0),
    "logicalOr": lambda _, a, b: maximum(a, b) > 0,
    "logicalXor": lambda _, a, b: (a > 0).equals(b.equals(0)),
    "notEqual": lambda _, a, b: a.equals(b).equals(0),
    "reciprocal": lambda _, x: 1 / x,
    "roundEven": _same(Function.ROUND_EVEN),
    "sign": _sign,
    "where": lambda _, condition, a, b: where(condition, a, b),
}
