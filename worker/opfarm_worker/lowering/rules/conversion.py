"""Casts and linear quantization. An integer zero point is applied in integers of at most 32 bits."""

from opfarm_suites.dtypes import DType, format_of
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.assembly import repeat
from opfarm_worker.lowering.expression.functions import clip, maximum, minimum, round_even
from opfarm_worker.lowering.expression.tensor import Tensor, where


def _cast(call: LoweringCall, x: Tensor) -> Tensor:
    """Only a step whose result is float8 has the option `saturate`."""
    dtype = call.output.dtype
    if call.step.options.get("saturate"):
        limits = format_of(dtype.numpy)
        x = clip(x.to(DType.FLOAT32), limits.lowest, limits.highest)
    return x.to(dtype)


def _quantize_linear(call: LoweringCall, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    limits = format_of(zero.dtype.numpy)
    scale, zero = _blockwise(scale, x), _blockwise(zero, x)
    if zero.dtype.is_float:
        return _cast(call, x.to(DType.FLOAT32) / scale.to(DType.FLOAT32) + zero.to(DType.FLOAT32))
    if limits.width <= 8:
        steps = clip(round_even(x / scale), -255, 255).to(DType.INT32)
        return clip(steps + zero.to(DType.INT32), limits.lowest, limits.highest)

    # float16 cannot count this far. Distances between 32-bit integers fit uint32, whose arithmetic wraps.
    steps = round_even(x.to(DType.FLOAT32) / scale.to(DType.FLOAT32))
    down, size, start = steps < 0, abs(steps), zero.to(DType.UINT32)
    room = where(down, start - limits.lowest % 2**32, limits.highest - start)
    distance = where(size < 2.0**32, minimum(size.to(DType.UINT32), room), room)
    return where(down, start - distance, start + distance)


def _dequantize_linear(call: LoweringCall, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    scale, zero = _blockwise(scale, x), _blockwise(zero, x)
    if x.dtype.is_float:
        return (x.to(DType.FLOAT32) - zero.to(DType.FLOAT32)) * scale.to(DType.FLOAT32)
    if format_of(x.dtype.numpy).width <= 8:
        return (x.to(DType.INT32) - zero.to(DType.INT32)).to(x.builder.compute_type(scale.dtype)) * scale

    # As above: the distance fits uint32 where the difference may not fit int32, nor either float16.
    distance = (maximum(x, zero) - minimum(x, zero)).to(DType.UINT32).to(DType.FLOAT32)
    return where(x < zero, -distance, distance) * scale.to(DType.FLOAT32)


def _blockwise(parameter: Tensor, x: Tensor) -> Tensor:
    """Repeats each value over its block, so that it broadcasts against x."""
    for axis, size in enumerate(x.shape):
        if 1 < parameter.shape[axis] < size:
            parameter = repeat(parameter, axis, size // parameter.shape[axis])
    return parameter


RULES: dict[str, Lowering] = {
    "cast": _cast,
    "dequantizeLinear": _dequantize_linear,
    "quantizeLinear": _quantize_linear,
}
