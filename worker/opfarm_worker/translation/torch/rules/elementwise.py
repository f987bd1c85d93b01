"""Arithmetic, activations, comparisons and logic."""

import math

from opfarm_suites.dtypes import FLOATS_8, FLOATS_16, DType
from opfarm_worker.translation.source import Operand, Rule, is_usual_hard_sigmoid, template
from opfarm_worker.translation.torch.call import TorchCall, wide

_UNARY = "abs ceil cos erf exp floor log neg reciprocal relu sigmoid sign sin sqrt tan tanh"
_BINARY = "add mul pow sub"
_TESTS = {
    "equal": "eq({0}, {1})",
    "notEqual": "ne({0}, {1})",
    "greater": "gt({0}, {1})",
    "greaterOrEqual": "ge({0}, {1})",
    "lesser": "lt({0}, {1})",
    "lesserOrEqual": "le({0}, {1})",
    "isInfinite": "isinf({0})",
    "isNaN": "isnan({0})",
    "logicalAnd": "logical_and({0}, {1})",
    "logicalOr": "logical_or({0}, {1})",
    "logicalXor": "logical_xor({0}, {1})",
    "logicalNot": "logical_not({0})",
}
_CALLS = {
    **{name: f"torch.{name}({{0}})" for name in _UNARY.split()},
    **{name: f"torch.{name}({{0}}, {{1}})" for name in _BINARY.split()},
    **{name: f"torch.{test}.to(torch.uint8)" for name, test in _TESTS.items()},
    "clamp": "torch.clamp({0}, {minValue}, {maxValue})",
    "elu": "F.elu({0}, alpha={alpha})",
    "gelu": "F.gelu({0})",
    "hardSwish": "F.hardswish({0})",
    "identity": "torch.clone({0})",
    "leakyRelu": "F.leaky_relu({0}, {alpha})",
    "max": "torch.maximum({0}, {1})",
    "min": "torch.minimum({0}, {1})",
    "roundEven": "torch.round({0})",
    "silu": "F.silu({0})",
    "softplus": "F.softplus({0})",
    "softsign": "F.softsign({0})",
    "where": "torch.where({0}.bool(), {1}, {2})",
}


def _cast(call: TorchCall, x: Operand) -> str:
    if call.output.dtype not in FLOATS_8:
        return call.typed(x)
    is_clamped_as_it_is = x.dtype in (DType.FLOAT32, *FLOATS_16) or not call.step.flag("saturate")
    return call.as_float8(x if is_clamped_as_it_is else f"{x}.float()")


def _div(call: TorchCall, a: Operand, b: Operand) -> str:
    return f"torch.div({a}, {b})" if a.dtype.is_float else f"torch.div({a}, {b}, rounding_mode='trunc')"


def _line(call: TorchCall, x: Operand) -> str:
    return f"{wide(x)} * {call.step.number('alpha')} + {call.step.number('beta')}"


def _hard_sigmoid(call: TorchCall, x: Operand) -> str:
    if is_usual_hard_sigmoid(call.step):
        return f"F.hardsigmoid({x})"
    return call.narrowed(f"torch.clamp({_line(call, x)}, 0, 1)")


def _prelu(call: TorchCall, x: Operand, slope: Operand) -> str:
    """PyTorch has one slope, or one for each channel. For any other shape, each element is a channel."""
    shape = call.shape
    per_channel = len(shape) > 1 and slope.shape == (shape[1], *[1] * (len(shape) - 2))
    if x.shape == shape and (per_channel or math.prod(slope.shape) == 1):
        return f"F.prelu({x}, {slope}.flatten())"
    return f"F.prelu({x}.expand({shape}).reshape(1, -1), {slope}.expand({shape}).flatten()).reshape({shape})"


RULES: dict[str, Rule] = {
    **{name: template(text) for name, text in _CALLS.items()},
    "cast": _cast,
    "div": _div,
    "hardSigmoid": _hard_sigmoid,
    "linear": lambda call, x: call.narrowed(_line(call, x)),
    "prelu": _prelu,
}
