"""Quantization, by its formulas: PyTorch's quantized tensors are deprecated, and have no blocks."""

from opfarm_suites.dtypes import format_of
from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, wide

_BEYOND_32_BITS = 2**40


def _repeated(call: TorchCall, blocks: Operand) -> str:
    result = f"{blocks}.float()" if blocks.dtype.is_float else f"{blocks}.long()"
    for axis, (count, size) in enumerate(zip(blocks.shape, call.shape, strict=True)):
        if 1 < count < size:
            result += f".repeat_interleave({size // count}, {axis})"
    return result


def _quantize(call: TorchCall, x: Operand, scale: Operand, zero_point: Operand) -> str:
    if zero_point.dtype.is_float:
        return call.as_float8(f"({wide(x)} / {_repeated(call, scale)} + {_repeated(call, zero_point)})")
    limits = format_of(zero_point.dtype.numpy)
    rounded = f"torch.round({wide(x)} / {_repeated(call, scale)})"
    steps = call.let(f"{rounded}.nan_to_num().clamp({-_BEYOND_32_BITS}, {_BEYOND_32_BITS}).long()")
    return call.typed(f"({steps} + {_repeated(call, zero_point)}).clamp({limits.lowest}, {limits.highest})")


def _dequantize(call: TorchCall, x: Operand, scale: Operand, zero_point: Operand) -> str:
    steps = wide(x) if x.dtype.is_float else f"{x}.long()"
    return call.narrowed(f"({steps} - {_repeated(call, zero_point)}) * {_repeated(call, scale)}")


RULES: dict[str, Rule] = {"dequantizeLinear": _dequantize, "quantizeLinear": _quantize}
