"""Quantization. WebNN has blocks along any axes; ONNX has one scale, one axis of them, or one of blocks."""

from collections.abc import Mapping

import numpy as np

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4
from opfarm_suites.tensor import Array, DType, Shape
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.call import OnnxCall, Rule


def _blockwise(call: OnnxCall, operator: str) -> str:
    shape, blocks = call.shape, call.type(1).shape
    varying = [axis for axis, count in enumerate(blocks) if count > 1]
    if not varying:
        return call.node(operator, call.x, *(_flat(call, i, ()) for i in (1, 2)), **call.saturation)
    if len(varying) == 1 and blocks[axis := varying[0]] == shape[axis]:
        rows = (_flat(call, i, (shape[axis],)) for i in (1, 2))
        return call.node(operator, call.x, *rows, axis=axis, **call.saturation)

    # The axis with the longest blocks keeps them. Along the others each element gets its own copy.
    sizes = [length // count for length, count in zip(shape, blocks, strict=True)]
    kept = sizes.index(max(sizes))
    copies = {axis: np.arange(shape[axis]) // n for axis, n in enumerate(sizes) if axis != kept and n > 1}
    parameters = (_copied(call, i, copies) for i in (1, 2))
    return call.node(operator, call.x, *parameters, axis=kept, block_size=sizes[kept], **call.saturation)


def _values_to_arrange(call: OnnxCall, position: int) -> Array | None:
    """Few providers can move float8 or 4-bit values, so such an input is arranged before it is fed."""
    return call.values(position) if call.type(position).dtype in (*FLOATS_8, *INTEGERS_4) else None


def _flat(call: OnnxCall, position: int, shape: Shape) -> str:
    if (values := _values_to_arrange(call, position)) is not None:
        return call.instead(position, values.reshape(shape))
    return call.reshaped(call.operand(position), shape)


def _copied(call: OnnxCall, position: int, copies: Mapping[int, Array]) -> str:
    if (values := _values_to_arrange(call, position)) is not None:
        for axis, places in copies.items():
            values = values.take(places, axis)
        return call.instead(position, values)
    name = call.operand(position)
    for axis, places in copies.items():
        name = call.node("Gather", name, call.integers(places), axis=axis)
    return name


def _dequantize(call: OnnxCall) -> str:
    zero_points = call.values(2)
    if call.type(0).dtype is DType.INT32 and (zero_points is None or zero_points.any()):
        raise Unsupported("ONNX's DequantizeLinear has no zero point for int32")
    return _blockwise(call, "DequantizeLinear")


RULES: dict[str, Rule] = {
    "dequantizeLinear": _dequantize,
    "quantizeLinear": lambda call: _blockwise(call, "QuantizeLinear"),
}
