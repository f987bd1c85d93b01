"""Normalizations. ONNX fixes where their axes lie, and mostly requires a scale and a bias."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.axes import with_last
from opfarm_worker.translation.onnx import opsets
from opfarm_worker.translation.onnx.call import OnnxCall, Rule, since

_Normalise: TypeAlias = Callable[[OnnxCall, str, str, str, range], str]
"""Takes the names of an input, its scale and its bias, and the input's last axes."""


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


def _layer(normalise: _Normalise, call: OnnxCall) -> str:
    axes, every = call.step.integers("axes"), range(len(call.shape))
    if not axes:
        return _layer_of_single_elements(normalise, call)
    order = with_last(axes, len(every))
    scale = _scale(call, tuple(call.shape[axis] for axis in axes))
    operands = (call.arranged(call.x, every, order), scale, call.operand("bias"))
    result = normalise(call, *operands, every[-len(axes) :])
    return call.arranged(result, order, every)


def _layer_of_single_elements(normalise: _Normalise, call: OnnxCall) -> str:
    x = call.reshaped(call.x, (call.output.size, 1))
    scale, bias = (call.reshaped(operand(call, ()), (1,)) for operand in (_scale, _bias))
    return call.reshaped(normalise(call, x, scale, bias, range(1, 2)), call.shape)


def _in_one_node(call: OnnxCall, x: str, scale: str, bias: str, axes: range) -> str:
    return call.node("LayerNormalization", x, scale, bias, axis=axes.start, epsilon=_epsilon(call))


def _by_means(call: OnnxCall, x: str, scale: str, bias: str, axes: range) -> str:
    """As LayerNormalization does, this takes the statistics of float16 in float32."""
    single, own = np.dtype(np.float32), call.output.dtype.numpy
    two, epsilon = (call.draft.add(np.array(n, single), constant=True) for n in (2, _epsilon(call)))
    last = range(-len(axes), 0)
    if own != single:
        x = call.node("Cast", x, to=single)
    centred = call.node("Sub", x, call.reduced("ReduceMean", x, last, keep=True))
    variance = call.reduced("ReduceMean", call.node("Pow", centred, two), last, keep=True)
    result = call.node("Div", centred, call.node("Sqrt", call.node("Add", variance, epsilon)))
    if own != single:
        result = call.node("Cast", result, to=own)
    result = call.node("Mul", result, scale)
    return call.node("Add", result, bias) if bias else result


def _rms(call: OnnxCall) -> str:
    """Where the opset has none, it goes to ONNX Runtime's own kernel."""
    is_standard = call.draft.opset >= opsets.TRANSFORMERS
    operator = "RMSNormalization" if is_standard else "SimplifiedLayerNormalization"
    axes, every = call.step.integers("axes"), range(len(call.shape))
    order = with_last(axes, len(every))
    size = math.prod(call.shape[axis] for axis in axes)
    rows = call.reshaped(call.arranged(call.x, every, order), (-1, size))
    scale = call.operand("scale")
    scale = call.reshaped(scale, (size,)) if scale else call.constant(np.ones(size))
    result = call.node(operator, rows, scale, axis=-1, epsilon=_epsilon(call))
    return call.arranged(call.reshaped(result, tuple(call.shape[axis] for axis in order)), order, every)


def _groups(call: OnnxCall) -> str:
    channels, groups, epsilon = (call.shape[1],), call.step.integer("groups"), _epsilon(call)
    scale, bias = _scale(call, channels), _bias(call, channels)
    return call.node("GroupNormalization", call.x, scale, bias, num_groups=groups, epsilon=epsilon)


def _groups_as_instances(call: OnnxCall) -> str:
    shape, groups, epsilon = call.shape, call.step.integer("groups"), _epsilon(call)
    rows, neutral = call.reshaped(call.x, (shape[0], groups, -1)), (np.ones(groups), np.zeros(groups))
    result = call.node("InstanceNormalization", rows, *map(call.constant, neutral), epsilon=epsilon)
    result = call.reshaped(result, shape)
    for operator, role in (("Mul", "scale"), ("Add", "bias")):
        if operand := call.operand(role):
            result = call.node(operator, result, call.reshaped(operand, (-1,) + (1,) * (len(shape) - 2)))
    return result


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "groupNormalization": since(21, _groups, before=_groups_as_instances),
    "instanceNormalization": _instance,
    "layerNormalization": since(17, partial(_layer, _in_one_node), before=partial(_layer, _by_means)),
    "rmsNormalization": _rms,
}
