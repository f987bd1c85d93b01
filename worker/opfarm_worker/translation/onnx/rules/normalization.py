"""Normalizations. ONNX fixes where their axes lie, and mostly requires a scale and a bias."""

import math

import numpy as np

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.onnx.call import OnnxCall, Rule


def _scale(call: OnnxCall, shape: Shape) -> str:
    return call.operand("scale") or call.constant(np.ones(shape))


def _bias(call: OnnxCall, shape: Shape) -> str:
    return call.operand("bias") or call.constant(np.zeros(shape))


def _epsilon(call: OnnxCall) -> float:
    return float(call.step.number("epsilon"))


def _batch(call: OnnxCall) -> str:
    shape, axis = call.shape, call.step.integer("axis")
    channels = (shape[axis],)
    x, means, variances = call.operands()
    if axis != 1:
        x = call.reshaped(x, (math.prod(shape[:axis]), *channels, math.prod(shape[axis + 1 :]), 1))
    operands = (x, _scale(call, channels), _bias(call, channels), means, variances)
    result = call.node("BatchNormalization", *operands, epsilon=_epsilon(call))
    return result if axis == 1 else call.reshaped(result, shape)


def _instance(call: OnnxCall) -> str:
    layout = call.step.text("layout")
    channels = (call.shape[layout.index("c")],)
    operands = (call.arranged(call.x, layout, "nchw"), _scale(call, channels), _bias(call, channels))
    result = call.node("InstanceNormalization", *operands, epsilon=_epsilon(call))
    return call.arranged(result, "nchw", layout)


def _layer(call: OnnxCall) -> str:
    axes, every = call.step.integers("axes"), range(len(call.shape))
    if not axes:
        return _layer_of_single_elements(call)
    order = [*(axis for axis in every if axis not in axes), *axes]
    scale = _scale(call, tuple(call.shape[axis] for axis in axes))
    operands = (call.arranged(call.x, every, order), scale, call.operand("bias"))
    result = call.node("LayerNormalization", *operands, axis=len(every) - len(axes), epsilon=_epsilon(call))
    return call.arranged(result, order, every)


def _layer_of_single_elements(call: OnnxCall) -> str:
    x = call.reshaped(call.x, (call.output.size, 1))
    scale, bias = (call.reshaped(operand(call, ()), (1,)) for operand in (_scale, _bias))
    result = call.node("LayerNormalization", x, scale, bias, axis=1, epsilon=_epsilon(call))
    return call.reshaped(result, call.shape)


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "layerNormalization": _layer,
}
