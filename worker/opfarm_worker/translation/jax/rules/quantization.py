"""Quantization, for which JAX has no operator, in the arithmetic that its users write."""

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, format_of
from opfarm_worker.translation.jax.expressions import as_float8, wide
from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _repeated(blocks: Operand, x: Operand) -> str:
    """Each element stands for a run of neighbours. JAX promotes no float8 or 4-bit type unasked."""
    result = f"{blocks}.astype({_roomy(blocks)})" if blocks.dtype in (*FLOATS_8, *INTEGERS_4) else str(blocks)
    for axis, (count, size) in enumerate(zip(blocks.shape, x.shape, strict=True)):
        if 1 < count < size:
            result += f".repeat({size // count}, {axis})"
    return result


def _roomy(x: Operand) -> str:
    """A type that holds each sum and difference of such quantized values."""
    if x.dtype.is_float:
        return "jnp.float32"
    return "jnp.int32" if format_of(x.dtype.numpy).width < 32 else "jnp.int64"


def _quantize(call: SourceCall, x: Operand, scale: Operand, zero_point: Operand) -> str:
    if zero_point.dtype.is_float:
        return as_float8(call, f"{wide(x)} / {_repeated(scale, x)} + {_repeated(zero_point, x)}")
    limits = format_of(zero_point.dtype.numpy)
    reach = float(2 ** (limits.width + 1))
    steps = call.let(f"jnp.round({wide(x)} / {_repeated(scale, x)}).clip({-reach}, {reach})")
    moved = f"{steps}.astype({_roomy(zero_point)}) + {_repeated(zero_point, x)}"
    return f"jnp.clip({moved}, {limits.lowest}, {limits.highest}).astype(jnp.{zero_point.dtype})"


def _dequantize(call: SourceCall, x: Operand, scale: Operand, zero_point: Operand) -> str:
    steps = f"({x}.astype({_roomy(x)}) - {_repeated(zero_point, x)}).astype(jnp.float32)"
    return f"({steps} * {_repeated(scale, x)}).astype(jnp.{scale.dtype})"


RULES: dict[str, Rule] = {"dequantizeLinear": _dequantize, "quantizeLinear": _quantize}
