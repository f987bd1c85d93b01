"""Activations."""

import math

from opfarm_worker.translation.tfjs.layout import expanded
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation, same_as


def _clamp(call: TfjsCall, x: Operand) -> Tensor:
    return call.tf.clipByValue(x, call.step.number("minValue"), call.step.number("maxValue"))


def _elu(call: TfjsCall, x: Operand) -> Tensor:
    tf, alpha = call.tf, call.real("alpha")
    unit = tf.elu(x)
    return unit if alpha == 1 else tf.where(tf.less(x, tf.lift(0.0)), unit * alpha, unit)


def _gelu(call: TfjsCall, x: Operand) -> Tensor:
    """As tfjs's own layer has it. The library has no erfc."""
    return x * ((call.tf.erf(x / math.sqrt(2)) + 1.0) * 0.5)


def _linear(call: TfjsCall, x: Operand) -> Tensor:
    return x * call.real("alpha") + call.real("beta")


def _hard_sigmoid(call: TfjsCall, x: Operand) -> Tensor:
    tf = call.tf
    return tf.maximum(tf.minimum(_linear(call, x), tf.lift(1.0)), tf.lift(0.0))


def _prelu(call: TfjsCall, x: Operand, slope: Operand) -> Tensor:
    # tf.prelu broadcasts only the slope, and gives floats.
    tf, whole = call.tf, expanded(x, call.shape)
    if x.dtype.is_float:
        return tf.prelu(whole, slope)
    return tf.where(tf.less(whole, tf.lift(0)), whole * slope, whole)


RULES: dict[str, Translation] = {
    **{operator: same_as(operator) for operator in ("relu", "sigmoid", "softplus", "tanh")},
    "clamp": _clamp,
    "elu": _elu,
    "gelu": _gelu,
    "hardSigmoid": _hard_sigmoid,
    "hardSwish": lambda call, x: x * (call.tf.relu6(x + 3.0) / 6.0),
    "leakyRelu": lambda call, x: call.tf.leakyRelu(x, call.real("alpha")),
    "linear": _linear,
    "prelu": _prelu,
    "softsign": lambda call, x: x / (call.tf.abs(x) + 1.0),
}
