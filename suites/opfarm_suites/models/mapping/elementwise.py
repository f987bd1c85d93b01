"""Arithmetic, logic and activations."""

import math
from functools import partial, reduce

import numpy as np

from opfarm_suites.dtypes import format_of
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require

_SAME_BUT_FOR_CASE = (
    "Abs Add Ceil Cos Div Equal Erf Exp Floor Greater GreaterOrEqual HardSwish IsNaN Log Mul Neg "
    "Reciprocal Relu Sigmoid Sin Softplus Softsign Sqrt Sub Tan Tanh Where"
)
_RENAMED = {
    "And": "logicalAnd",
    "Less": "lesser",
    "LessOrEqual": "lesserOrEqual",
    "Not": "logicalNot",
    "Or": "logicalOr",
    "PRelu": "prelu",
    "Round": "roundEven",
    "Xor": "logicalXor",
}


def _plain(operator: str, *coefficients: str) -> Rule:
    return lambda node: node.step(
        operator, *node.operands(), **{name: node.number(name) for name in coefficients}
    )


def _folded(operator: str) -> Rule:
    return lambda node: reduce(partial(node.step, operator), node.operands())


def _stacked(node: Mapper, reduction: str) -> Term:
    """ONNX leaves the order of the additions open, as a reduction does and a chain of steps does not."""
    terms = node.operands()
    shape = (1, *np.broadcast_shapes(*(x.shape for x in terms)))
    stack = node.step("concat", *(node.expanded(x, shape) for x in terms), axis=0)
    return node.step(reduction, stack, axes=(0,))


def _sum(node: Mapper) -> Term:
    return (
        _stacked(node, "reduceSum")
        if len(node.inputs) > 2
        else reduce(partial(node.step, "add"), node.operands())
    )


def _pow(node: Mapper) -> Term:
    """An exponent of another type must be fixed, and be the same number in the base's type."""
    base, exponent = node.x, node.value(1)
    if exponent.dtype == base.dtype.numpy:
        return node.step("pow", base, node.operand(1))
    with np.errstate(all="ignore"):
        converted = exponent.astype(base.dtype.numpy)
    require(node.is_fixed(1) and converted.tolist() == exponent.tolist())
    return node.step("pow", base, node.constant(converted))


def _sign(node: Mapper) -> Term:
    """WebNN gives 0 for NaN, and ONNX's reference gives NaN."""
    x = node.x
    require(not np.isnan(node.value(0)).any())
    return node.step("sign", x)


def _is_inf(node: Mapper) -> Term:
    x, positive, negative = node.x, node.flag("detect_positive"), node.flag("detect_negative")
    if positive and negative:
        return node.step("isInfinite", x)
    require(positive or negative)
    return node.step("equal", x, node.constant(math.inf if positive else -math.inf, x.dtype))


def _clip(node: Mapper) -> Term:
    """A bound that is left out is the type's last finite value. Where bounds cross, the upper one wins."""
    x = node.x
    limits = format_of(x.dtype.numpy)
    if node.is_fixed(1) and node.is_fixed(2):
        low, high = node.number("min", limits.lowest), node.number("max", limits.highest)
        require(not math.isnan(low) and not math.isnan(high))
        return node.step("clamp", x, minValue=min(low, high), maxValue=high)
    for position, operator, default in ((1, "max", limits.lowest), (2, "min", limits.highest)):
        bound = node.optional(position) or node.constant(default, x.dtype)
        x = node.step(operator, x, node.reshaped(bound, ()))
    return x


def _gelu(node: Mapper) -> Term:
    x, approximation = node.x, node.text("approximate")
    if approximation == "none":
        return node.step("gelu", x)
    require(approximation == "tanh")
    root = math.sqrt(2 / math.pi)
    slope = node.step("linear", node.step("mul", x, x), alpha=0.044715 * root, beta=root)
    gate = node.step("tanh", node.step("mul", x, slope))
    return node.step("mul", x, node.step("linear", gate, alpha=0.5, beta=0.5))


def _swish(node: Mapper) -> Term:
    x, alpha = node.x, node.number("alpha")
    if alpha == 1:
        return node.step("silu", x)
    return node.step("mul", x, node.step("sigmoid", node.step("linear", x, alpha=alpha)))


def _mish(node: Mapper) -> Term:
    return node.step("mul", node.x, node.step("tanh", node.step("softplus", node.x)))


def _selu(node: Mapper) -> Term:
    return node.step(
        "linear", node.step("elu", node.x, alpha=node.number("alpha")), alpha=node.number("gamma")
    )


RULES: dict[str, Rule] = {
    **{name: _plain(name[0].lower() + name[1:]) for name in _SAME_BUT_FOR_CASE.split()},
    **{name: _plain(operator) for name, operator in _RENAMED.items()},
    "Clip": _clip,
    "Elu": _plain("elu", "alpha"),
    "Gelu": _gelu,
    "HardSigmoid": _plain("hardSigmoid", "alpha", "beta"),
    "IsInf": _is_inf,
    "LeakyRelu": _plain("leakyRelu", "alpha"),
    "Max": _folded("max"),
    "Mean": partial(_stacked, reduction="reduceMean"),
    "Min": _folded("min"),
    "Mish": _mish,
    "Pow": _pow,
    "Selu": _selu,
    "Sign": _sign,
    "Sum": _sum,
    "Swish": _swish,
}
