"""Casts and quantisation."""

import math

import numpy as np
from onnx import TensorProto, helper

from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, dtype_of, require
from opfarm_suites.operators.definition import ANY
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType


def _numpy_type(code: int) -> np.dtype[np.generic]:
    require(code in helper.get_all_tensor_dtypes())
    return helper.tensor_dtype_to_np_dtype(code)


def _saturation(node: Mapper, dtype: DType) -> bool | None:
    """Only a float8 result has the option. `round_mode` is for a type that opfarm lacks."""
    node.ignore("round_mode")
    saturate = bool(node.integer("saturate", 1))
    return saturate if dtype in FLOATS_8 else None


def _cast(node: Mapper, to: np.dtype[np.generic]) -> Term:
    x, dtype = node.x, dtype_of(to)
    saturate = _saturation(node, dtype)
    if to == np.bool_:
        return node.step("notEqual", x, node.constant(0, x.dtype))
    if saturate is None:
        return node.cast(x, dtype)
    require(x.dtype != dtype)  # Runtimes differ on whether that saturates an infinity.
    return node.step("cast", x, dataType=dtype.value, saturate=saturate)


def _quantization(node: Mapper, operator: str, quantized: DType, saturate: bool | None = None) -> Term:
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
    if zero_point.dtype not in ANY and zero_point.shape != shape:
        require(node.is_fixed(2))  # No step reshapes a type that is only for storage.
        zero_point = node.constant(node.value(2).reshape(shape))
    return node.step(
        operator, x, node.reshaped(scale, shape), node.reshaped(zero_point, shape), saturate=saturate
    )


def _quantize(node: Mapper) -> Term:
    stated = _numpy_type(node.integer("output_dtype") or TensorProto.UINT8)
    quantized = dtype_of(node.value(2).dtype if node.has(2) else stated)
    return _quantization(node, "quantizeLinear", quantized, _saturation(node, quantized))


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
