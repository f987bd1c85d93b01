"""Convolutions. tfjs wants inputs as nhwc and filters as hwio, and knows no groups but depthwise."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from opfarm_worker.sliding import Slide, sizes, slides
from opfarm_worker.translation.tfjs.layout import relaid
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation
from opfarm_worker.translation.tfjs.windows import padding_of


def _conv2d(call: TfjsCall, x: Operand, weights: Operand) -> Tensor:
    tf, step = call.tf, call.step
    axes, groups = slides(call.step, x.shape, call.shape, weights.shape), step.integer("groups")
    *window, inputs, outputs = sizes(weights.shape, step.text("filterLayout"), "hwio")
    image = relaid(x, step.text("inputLayout"), "nhwc")
    filters = relaid(weights, step.text("filterLayout"), "hwio")
    if groups > 1 and inputs == 1:
        filters = tf.reshape(filters, (*window, groups, outputs // groups))
        return _finished(call, _convolved(call, "depthwiseConv2d", image, filters, axes))
    convolve = partial(_convolved, call, "conv2d", axes=axes)
    return _finished(call, _by_group(call, image, filters, convolve))


def _convolved(call: TfjsCall, function: str, image: Tensor, filters: Tensor, axes: list[Slide]) -> Tensor:
    tf = call.tf
    strides, dilations = [slide.stride for slide in axes], [slide.dilation for slide in axes]
    if max(strides) == 1 or max(dilations) == 1:
        return tf.call(function, image, filters, strides, padding_of(axes), "NHWC", dilations)
    # tfjs takes strides or dilations, and not both.
    every = [replace(slide, stride=1, outputs=(slide.outputs - 1) * slide.stride + 1) for slide in axes]
    result = _convolved(call, function, image, filters, every)
    for axis, slide in enumerate(axes, 1):
        result = tf.gather(result, tf.table(np.arange(slide.outputs) * slide.stride), axis)
    return result


def _conv_transpose2d(call: TfjsCall, x: Operand, weights: Operand) -> Tensor:
    step, axes = call.step, slides(call.step, x.shape, call.shape, weights.shape)
    (batches,) = sizes(x.shape, step.text("inputLayout"), "n")
    (outputs,) = sizes(weights.shape, step.text("filterLayout"), "o")

    def transposed(image: Tensor, filters: Tensor) -> Tensor:
        if any(slide.dilation > 1 for slide in axes):
            return _as_convolution(call, image, filters, axes)
        # WebNN's padding cuts the result's edges off.
        whole = [max((s.inputs - 1) * s.stride + s.span, s.before + s.outputs) for s in axes]
        strides, counts = [slide.stride for slide in axes], [slide.outputs for slide in axes]
        result = call.tf.conv2dTranspose(image, filters, (batches, *whole, outputs), strides, "valid")
        start = (0, *(slide.before for slide in axes), 0)
        return result if whole == counts else call.tf.slice(result, start, (batches, *counts, outputs))

    image = relaid(x, step.text("inputLayout"), "nhwc")
    filters = relaid(weights, step.text("filterLayout"), "hwoi")
    return _finished(call, _by_group(call, image, filters, transposed))


def _as_convolution(call: TfjsCall, image: Tensor, filters: Tensor, axes: list[Slide]) -> Tensor:
    """tf.conv2dTranspose has no dilations. So the input is spread out with zeros, and the filter turned."""
    tf = call.tf
    image = tf.pad(image, [(0, 0), (0, 1), (0, 1), (0, 0)])
    for axis, slide in enumerate(axes, 1):
        source, between = np.divmod(np.arange(1 - slide.span, slide.outputs) + slide.before, slide.stride)
        inside = (between == 0) & (source >= 0) & (source < slide.inputs)
        image = tf.gather(image, tf.table(np.where(inside, source, slide.inputs)), axis)
    turned = tf.reverse(relaid(filters, "hwoi", "hwio"), (0, 1))
    return tf.conv2d(image, turned, 1, "valid", "NHWC", [slide.dilation for slide in axes])


def _by_group(call: TfjsCall, image: Tensor, filters: Tensor, convolve: Callable[..., Tensor]) -> Tensor:
    tf, groups = call.tf, call.step.integer("groups")
    if groups == 1:
        return convolve(image, filters)
    images, banks = tf.split(image, groups, 3), tf.split(filters, groups, 3)
    return tf.concat([convolve(images.pick(group), banks.pick(group)) for group in range(groups)], 3)


def _finished(call: TfjsCall, result: Tensor) -> Tensor:
    biased = result + call.named["bias"] if "bias" in call.named else result
    return relaid(biased, "nhwc", call.step.text("inputLayout"))


RULES: dict[str, Translation] = {"conv2d": _conv2d, "convTranspose2d": _conv_transpose2d}
