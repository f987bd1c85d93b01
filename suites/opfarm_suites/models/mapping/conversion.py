"""Casts and quantisation."""

import math

import numpy as np
from onnx import TensorProto, helper

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, dtype_of, require
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType

_FOR_8_BIT_FLOATS = ("saturate", "round_mode")


def _numpy_type(code: int) -> np.dtype[np.generic]:
    require(code in helper.get_all_tensor_dtypes())
    return helper.tensor_dtype_to_np_dtype(code)


def _cast(node: Mapper, to: np.dtype[np.generic]) -> Term:
    node.ignore(*_FOR_8_BIT_FLOATS)
    x = node.x
    return (
        node.step("notEqual", x, node.constant(0, x.dtype)) if to == np.bool_ else node.cast(x, dtype_of(to))
    )


def _quantization(node: Mapper, operator: str, quantized: DType) -> Term:
    """WebNN wants the scale and the zero point in the input's rank, with blocks that divide its sizes."""
    x, scale = node.x, node.operand(1)
    # WebNN defines nothing for other scales.
    require((node.value(1) > 0).all())
    axis, block = node.integer("axis"), node.integer("block_size")
    shape, scales = (1,) * x.rank, math.prod(scale.shape)
    if block:
        axis = x.axis(axis)
        shape = with_size(x.shape, axis, x.shape[axis] // block)
        require(x.shape[axis] % block == 0 and scale.shape == shape)
    elif scales > 1:
        require(node.version >= 13 and scale.shape == (x.shape[axis],))
        shape = with_size(shape, x.axis(axis), scales)
    zero_point = node.optional(2) or node.constant(np.zeros(shape), quantized)
    return node.step(operator, x, node.reshaped(scale, shape), node.reshaped(zero_point, shape))


def _quantize(node: Mapper) -> Term:
    node.ignore(*_FOR_8_BIT_FLOATS)
    wanted = node.integer("output_dtype") or TensorProto.UINT8
    return _quantization(node, "quantizeLinear", dtype_of(_numpy_type(wanted)))


def _dequantize(node: Mapper) -> Term:
    result, wanted = _quantization(node, "dequantizeLinear", node.x.dtype), node.integer("output_dtype")
    require(not wanted or _numpy_type(wanted) == result.dtype.numpy)
    return result


def _quantize_dynamically(node: Mapper) -> list[Term]:
    # For other inputs opfarm leaves the scale open.
    require(node.value(0).any() and np.isfinite(node.value(0)).all())
    return node.step_with_outputs("dynamicQuantizeLinear", node.x)


RULES: dict[str, Rule] = {
    "Cast": lambda node: _cast(node, _numpy_type(node.integer("to"))),
    "CastLike": lambda node: _cast(node, node.value(1).dtype),
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "QuantizeLinear": _quantize,
}
