"""Pools. In tfjs, as in WebNN, padding counts toward nothing."""

import math
from collections.abc import Callable

import numpy as np

from opfarm_suites.tensor import MAX_ELEMENTS, Array
from opfarm_worker.backend import Unsupported
from opfarm_worker.sliding import Slide, sizes, slides
from opfarm_worker.translation.tfjs.layout import relaid
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation
from opfarm_worker.translation.tfjs.windows import padding_of


def _pool(function: str | None, fold: Callable[[TfjsCall, Operand, list[Slide]], Tensor]) -> Translation:
    """tfjs's `function`, or else `fold`: tf.avgPool and tf.maxPool take no dilations."""

    def translation(call: TfjsCall, x: Operand) -> Tensor:
        step, layout = call.step, call.step.text("layout")
        window, strides = step.integers("windowDimensions"), step.integers("strides")
        axes = slides(step, x.shape, call.shape)
        if function and all(slide.span == slide.taps for slide in axes):
            result = call.tf.call(function, relaid(x, layout, "nhwc"), window, strides, padding_of(axes))
            order = "nhwc"
        else:
            result, order = call.tf.reshape(fold(call, x, axes), sizes(call.shape, layout, "nchw")), "nchw"
        for letter, slide in zip("hw", axes, strict=True):
            result = _zero_where_empty(call, result, order.index(letter), slide)
        return relaid(result, order, layout)

    return translation


def _zero_where_empty(call: TfjsCall, result: Tensor, axis: int, slide: Slide) -> Tensor:
    """A window that holds only padding gives 0 in WPT, where the maximum of nothing is -Infinity in tfjs."""
    filled = _reads_input(slide).any(1)
    if filled.all():
        return result
    padded = call.tf.pad(result, [(0, int(each == axis)) for each in range(4)], 0)
    return call.tf.gather(
        padded, call.tf.table(np.where(filled, np.arange(slide.outputs), slide.outputs)), axis
    )


def _places(slide: Slide) -> Array:
    """For each window, the positions that it reads. Some may lie outside the input."""
    starts = np.arange(slide.outputs) * slide.stride - slide.before
    return np.add.outer(starts, np.arange(slide.taps) * slide.dilation)


def _reads_input(slide: Slide) -> Array:
    places = _places(slide)
    return (places >= 0) & (places < slide.inputs)


def _inside(axes: list[Slide]) -> Array:
    """Whether each tap reads the input, as [rows, columns, height, width]."""
    down, along = map(_reads_input, axes)
    return np.asarray(down[:, None, :, None] & along[None, :, None, :])


def _windows(call: TfjsCall, x: Operand, axes: list[Slide], fill: float) -> Tensor:
    """[planes, windows, taps], with `fill` for the padding."""
    tf, (down, along) = call.tf, axes
    plane, taps = down.inputs * along.inputs, down.taps * along.taps
    planes = math.prod(x.shape) // plane
    if call.output.size * taps > MAX_ELEMENTS:
        raise Unsupported("tfjs has no such pool, and these windows are too many to copy out")
    positions = _places(down)[:, None, :, None] * along.inputs + _places(along)[None, :, None, :]
    flat = tf.reshape(relaid(x, call.step.text("layout"), "nchw"), (planes, plane))
    table = tf.table(np.where(_inside(axes), positions, plane).ravel())
    gathered = tf.gather(tf.pad(flat, [(0, 0), (0, 1)], fill), table, 1)
    return tf.reshape(gathered, (planes, down.outputs * along.outputs, taps))


def _average(call: TfjsCall, x: Operand, axes: list[Slide]) -> Tensor:
    total = call.tf.sum(_windows(call, x, axes, 0), 2)
    return total / call.tf.upload(_inside(axes).sum((2, 3)).clip(1).ravel().astype(np.float32))


def _max(call: TfjsCall, x: Operand, axes: list[Slide]) -> Tensor:
    return call.tf.max(_windows(call, x, axes, -math.inf if x.dtype.is_float else -(2**31)), 2)


RULES: dict[str, Translation] = {
    "averagePool2d": _pool("avgPool", _average),
    "l2Pool2d": _pool(None, lambda call, x, axes: call.tf.norm(_windows(call, x, axes, 0), "euclidean", 2)),
    "maxPool2d": _pool("maxPool", _max),
}
