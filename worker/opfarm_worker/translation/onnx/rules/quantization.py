"""Quantization. WebNN has blocks along any axes; ONNX has one scale, one axis of them, or one of blocks."""

import numpy as np

from opfarm_suites.tensor import DType
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.call import OnnxCall, Rule


def _blockwise(call: OnnxCall, operator: str) -> str:
    x, *parameters = call.operands()
    shape, blocks = call.shape, call.type(1).shape
    varying = [axis for axis, count in enumerate(blocks) if count > 1]
    if not varying:
        return call.node(operator, x, *(call.reshaped(name, ()) for name in parameters))
    if len(varying) == 1 and blocks[axis := varying[0]] == shape[axis]:
        return call.node(
            operator, x, *(call.reshaped(name, (shape[axis],)) for name in parameters), axis=axis
        )

    # The axis with the longest blocks keeps them. Along the others each element gets its own copy.
    sizes = [length // count for length, count in zip(shape, blocks, strict=True)]
    kept = sizes.index(max(sizes))
    for axis, size in enumerate(sizes):
        if axis != kept and size > 1:
            copies = call.integers(np.arange(shape[axis]) // size)
            parameters = [call.node("Gather", name, copies, axis=axis) for name in parameters]
    return call.node(operator, x, *parameters, axis=kept, block_size=sizes[kept])


def _dequantize(call: OnnxCall) -> str:
    zero_points = call.values(2)
    if call.type(0).dtype is DType.INT32 and (zero_points is None or zero_points.any()):
        raise Unsupported("ONNX's DequantizeLinear has no zero point for int32")
    return _blockwise(call, "DequantizeLinear")


RULES: dict[str, Rule] = {
    "dequantizeLinear": _dequantize,
    "quantizeLinear": lambda call: _blockwise(call, "QuantizeLinear"),
}
