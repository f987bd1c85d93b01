"""Normalizations."""

import math

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.tfjs.layout import as_rows, from_rows
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation


def _batch(call: TfjsCall, x: Operand, mean: Operand, variance: Operand) -> Tensor:
    # tf.batchNorm wants the channels last, and at most four axes.
    axes, named = [call.step.integer("axis")], call.named
    rows = call.tf.batchNorm(
        as_rows(x, axes), mean, variance, named.get("bias"), named.get("scale"), call.real("epsilon")
    )
    return from_rows(rows, axes, x.shape)


def _standardized(call: TfjsCall, rows: Tensor) -> Tensor:
    moments = call.tf.moments(rows, 1, True)
    return (rows - moments.pick("mean")) / call.tf.sqrt(moments.pick("variance") + call.real("epsilon"))


def _scaled(call: TfjsCall, x: Tensor, shape: Shape) -> Tensor:
    """`shape` lines the scale and the bias up with x."""
    if scale := call.named.get("scale"):
        x *= call.tf.reshape(scale, shape)
    if bias := call.named.get("bias"):
        x += call.tf.reshape(bias, shape)
    return x


def _instance(call: TfjsCall, x: Operand) -> Tensor:
    layout = call.step.text("layout")
    plane = [layout.index("h"), layout.index("w")]
    channels = tuple(size if letter == "c" else 1 for letter, size in zip(layout, x.shape, strict=True))
    return _scaled(call, from_rows(_standardized(call, as_rows(x, plane)), plane, x.shape), channels)


def _layer(call: TfjsCall, x: Operand) -> Tensor:
    axes = call.step.integers("axes")
    row = (math.prod(x.shape[axis] for axis in axes),)
    return from_rows(_scaled(call, _standardized(call, as_rows(x, axes)), row), axes, x.shape)


RULES: dict[str, Translation] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "layerNormalization": _layer,
}
