"""Arithmetic, activations, comparisons and logic."""

import math

from opfarm_worker.translation.onnx.call import OnnxCall, Rule, since

_SAME_NAME = (
    "Abs Add Ceil Cos Div Erf Exp Floor Identity Log Max Min Mul Neg Pow Reciprocal Relu Sigmoid Sign Sin "
    "Softplus Softsign Sqrt Sub Tan Tanh"
)
"""WebNN's names for these differ only in the case of the first letter."""
_TESTS = {
    "equal": "Equal",
    "greater": "Greater",
    "greaterOrEqual": "GreaterOrEqual",
    "isInfinite": "IsInf",
    "isNaN": "IsNaN",
    "lesser": "Less",
    "lesserOrEqual": "LessOrEqual",
}
_CONNECTIVES = {"logicalAnd": "And", "logicalNot": "Not", "logicalOr": "Or", "logicalXor": "Xor"}


def _same(operator: str, *options: str) -> Rule:
    return lambda call: call.node(
        operator, *call.operands(), **{name: float(call.step.number(name)) for name in options}
    )


def _boolean(operator: str, operands: type[bool] | None = None) -> Rule:
    return lambda call: call.held_as(bool, call.node(operator, *call.operands(operands)))


def _not_equal(call: OnnxCall) -> str:
    return call.held_as(bool, call.node("Not", call.node("Equal", *call.operands())))


def _clamp(call: OnnxCall) -> str:
    """Both bounds are always given: ONNX's defaults are the largest finite values, not the infinities."""
    low, high = (call.constant(call.step.number(name)) for name in ("minValue", "maxValue"))
    return call.node("Clip", call.x, low, high)


def _linear(call: OnnxCall) -> str:
    alpha, beta = (call.constant(call.step.number(name)) for name in ("alpha", "beta"))
    return call.node("Add", call.node("Mul", call.x, alpha), beta)


def _gelu_by_erf(call: OnnxCall) -> str:
    erf = call.node("Erf", call.node("Div", call.x, call.constant(math.sqrt(2))))
    half = call.node("Mul", call.x, call.constant(0.5))
    return call.node("Mul", half, call.node("Add", erf, call.constant(1)))


def _hard_swish_by_gate(call: OnnxCall) -> str:
    return call.node("Mul", call.x, call.node("HardSigmoid", call.x, alpha=1 / 6, beta=0.5))


def _prelu(call: OnnxCall) -> str:
    """ONNX broadcasts only the slope."""
    shape = call.output.shape
    x = call.x if call.shape == shape else call.node("Expand", call.x, call.integers(shape))
    return call.node("PRelu", x, call.operand(1))


RULES: dict[str, Rule] = {
    **{operator[0].lower() + operator[1:]: _same(operator) for operator in _SAME_NAME.split()},
    **{name: _boolean(operator) for name, operator in _TESTS.items()},
    **{name: _boolean(operator, bool) for name, operator in _CONNECTIVES.items()},
    "cast": lambda call: call.node("Cast", call.x, to=call.output.dtype.numpy, **call.saturation),
    "clamp": _clamp,
    "elu": _same("Elu", "alpha"),
    "gelu": since(20, _same("Gelu"), before=_gelu_by_erf),
    "hardSigmoid": _same("HardSigmoid", "alpha", "beta"),
    "hardSwish": since(14, _same("HardSwish"), before=_hard_swish_by_gate),
    "leakyRelu": _same("LeakyRelu", "alpha"),
    "linear": _linear,
    "notEqual": _not_equal,
    "prelu": _prelu,
    "roundEven": _same("Round"),
    "where": lambda call: call.node("Where", call.operand(0, bool), call.operand(1), call.operand(2)),
}
