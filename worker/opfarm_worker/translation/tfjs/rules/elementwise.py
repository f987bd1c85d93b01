"""Arithmetic, comparisons, logic and casts."""

from opfarm_suites.tensor import DType
from opfarm_worker.translation.tfjs.layout import expanded
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation, same_as

_SAME_NAME = "abs add ceil cos erf exp floor log mul neg pow reciprocal sign sin sqrt sub tan"
_OTHER_NAME = {"identity": "clone", "max": "maximum", "min": "minimum", "roundEven": "round"}
TESTS = {
    "equal": "equal",
    "notEqual": "notEqual",
    "greater": "greater",
    "greaterOrEqual": "greaterEqual",
    "lesser": "less",
    "lesserOrEqual": "lessEqual",
    "isNaN": "isNaN",
    "isInfinite": "isInf",
}
LOGIC = ("logicalAnd", "logicalNot", "logicalOr", "logicalXor")


def _truth(x: Operand) -> Tensor:
    """WebNN reads every uint8 but 0 as true."""
    return x if x.is_bool else x.tf.notEqual(x, x.tf.lift(0))


def _logic(call: TfjsCall, *operands: Operand) -> Tensor:
    return call.tf.call(call.step.operator, *map(_truth, operands))


def _div(call: TfjsCall, a: Operand, b: Operand) -> Tensor:
    if a.dtype.is_float:
        return a / b
    # tfjs rounds an integer quotient down, and WebNN toward zero.
    tf = call.tf
    down = tf.floorDiv(a, b)
    too_low = tf.logicalAnd(tf.less(down, tf.lift(0)), tf.notEqual(down * b, a))
    return down + tf.cast(too_low, DType.INT32)


def _where(call: TfjsCall, condition: Operand, a: Operand, b: Operand) -> Tensor:
    # Early versions match a condition of rank 1 with the first axis, and broadcast no other.
    truth = _truth(condition)
    truth = truth if condition.shape == call.shape else call.tf.broadcastTo(truth, call.shape)
    return call.tf.where(truth, expanded(a, call.shape), expanded(b, call.shape))


RULES: dict[str, Translation] = {
    **{operator: same_as(operator) for operator in _SAME_NAME.split()},
    **{operator: same_as(function) for operator, function in (_OTHER_NAME | TESTS).items()},
    **dict.fromkeys(LOGIC, _logic),
    "cast": lambda call, x: call.tf.cast(x, call.output.dtype),
    "div": _div,
    "where": _where,
}
