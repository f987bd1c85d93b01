"""Activations, each in a form that keeps its tails and cannot overflow on the way."""

import math

from opfarm_suites.dtypes import float_format
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import greatest, total
from opfarm_worker.lowering.expression.functions import clip, erfc, exp, expm1, log1p, maximum, tanh
from opfarm_worker.lowering.expression.tensor import Tensor, where


def relu(x: Tensor) -> Tensor:
    return maximum(x, 0)


def _prelu(x: Tensor, slope: Tensor | float) -> Tensor:
    # A GPU's comparison may take a negative subnormal for zero. Its product does too, and a move does not.
    return where(x < 0, x * slope, x * 1)


def sigmoid(x: Tensor) -> Tensor:
    tail = exp(-abs(x))
    return where(x < 0, tail, 1) / (1 + tail)


def _silu(_: LoweringCall, x: Tensor) -> Tensor:
    # Far out the sigmoid is exp(x), which underflows before the answer does. Its root does not.
    root = exp(x * 0.5)
    return where(x < -80, x * root * root, x * sigmoid(x))


def _softsign(_: LoweringCall, x: Tensor) -> Tensor:
    # From here on the answer rounds to 1. Stopping there avoids Infinity / Infinity.
    saturated = 2.0 ** (float_format(x.dtype.numpy).mantissa + 3)
    x = clip(x, -saturated, saturated)
    return x / (1 + abs(x))


def _gelu(_: LoweringCall, x: Tensor) -> Tensor:
    x = maximum(x, -20)  # The answer is -0 well before this, and -Infinity times 0 would be NaN.
    return 0.5 * x * erfc(x * -math.sqrt(0.5))


def _elu(call: LoweringCall, x: Tensor) -> Tensor:
    # WebNN's formula is a sum, which makes +0 of -0, and flushes what the comparison flushed.
    return where(x < 0, call.step.number("alpha") * expm1(x), x + 0)


def _linear(call: LoweringCall, x: Tensor) -> Tensor:
    return call.step.number("alpha") * x + call.step.number("beta")


def softmax(x: Tensor, axis: int) -> Tensor:
    weights = exp(x - greatest(x, [axis]))
    return weights / total(weights, [axis])


def _log_softmax(call: LoweringCall, x: Tensor) -> Tensor:
    """The largest element's 1 is left out of the sum, where it would drown the others."""
    axes = [call.step.integer("axis")]
    shifted = x - greatest(x, axes)
    is_largest = shifted.equals(0)
    ties = total(is_largest.to(shifted.dtype), axes) - 1
    return shifted - log1p(total(where(is_largest, 0, exp(shifted)), axes) + ties)


RULES: dict[str, Lowering] = {
    "elu": _elu,
    "gelu": _gelu,
    "hardSigmoid": lambda call, x: clip(_linear(call, x), 0, 1),
    "hardSwish": lambda _, x: maximum(x, -3) * (clip(x + 3, 0, 6) / 6),
    "leakyRelu": lambda call, x: _prelu(x, call.step.number("alpha")),
    "linear": _linear,
    "logSoftmax": _log_softmax,
    "prelu": lambda _, x, slope: _prelu(x, slope),
    "relu": lambda _, x: relu(x),
    "sigmoid": lambda _, x: sigmoid(x),
    "silu": _silu,
    "softmax": lambda call, x: softmax(x, call.step.integer("axis")),
    "softplus": lambda _, x: relu(x) + log1p(exp(-abs(x))),
    "softsign": _softsign,
    "tanh": lambda _, x: tanh(x),
}
