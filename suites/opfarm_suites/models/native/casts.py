"""Casts and quantisation, where rounding is the operator's meaning."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from opfarm_suites.dtypes import Array, format_of, wide
from opfarm_suites.models.carrying import holds_floats, is_text
from opfarm_suites.models.native.call import Call, Element, Formula, Ints, NoReference, along
from opfarm_suites.models.native.windows import conv

_BYTE = np.dtype(np.uint8)


def cast(x: Array, *, call: Call, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return _converted(x, helper.tensor_dtype_to_np_dtype(to), call, saturate, round_mode)


def cast_like(x: Array, like: Array, *, call: Call, saturate: int = 1, round_mode: str = "up") -> Array:
    return _converted(x, np.dtype(call.operands[1]), call, saturate, round_mode)


def _converted(x: Array, target: Element, call: Call, saturate: int, round_mode: str) -> Array:
    """Only floats narrower than float32 are rounded, and not where a body merely matches its types."""
    if target == call.operands[0]:
        return x
    if is_text(np.empty(0, target)):
        if holds_floats(x):
            raise NoReference("ONNX does not say how many digits a float has when it is cast to a string.")
        return x.astype(np.uint8 if x.dtype == np.bool_ else x.dtype).astype(str)
    if format_of(target).is_float:
        if call.defining or format_of(target).size >= 4:
            return wide(x)
        if target.name == "float8_e8m0fnu":
            return numpy_helper.to_float8e8m0(x.astype(np.float32), bool(saturate), round_mode)
        return _narrowed(wide(x), target, saturate)
    if holds_floats(x) and target != np.bool_:
        x, limits = np.trunc(x), format_of(target)
        if not np.all((x >= limits.lowest) & (x < limits.highest + 1)):
            raise NoReference(f"ONNX does not say what a float outside the range of {target} is cast to.")
    return (x.astype(np.int64) if is_text(x) or format_of(x.dtype).width < 8 else x).astype(target)


def _narrowed(x: Array, target: Element, saturate: int) -> Array:
    limits = format_of(target)
    return np.asarray(
        np.clip(x, limits.lowest, limits.highest) if saturate and limits.width <= 8 else x, target
    )


def _quantized(quotient: Array, zero: Array | int, target: Element, saturate: int = 1) -> Array:
    """Runtimes divide in float32, so that is where a quotient is a tie or not."""
    quotient, limits = wide(np.asarray(quotient, np.float32)), format_of(target)
    if limits.is_float:
        return _narrowed(np.where(zero == 0, quotient, quotient + zero), target, saturate)
    if np.isnan(quotient).any():
        raise NoReference("ONNX does not say what a NaN is quantised to.")
    return np.asarray(np.clip(np.rint(quotient) + zero, limits.lowest, limits.highest), target)


def _spread(values: Array | None, shape: Ints, axis: int, block_size: int = 0) -> Array:
    """A scale or a zero point of the whole tensor, of each place along an axis, or of each block along it."""
    if values is None:
        return np.zeros(())
    if block_size and values.size > 1:
        return wide(values).take(np.arange(shape[axis]) // block_size, axis)
    return along(wide(values), axis, len(shape))


def quantize_linear(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    call: Call,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    quotient = x / _spread(scale, x.shape, axis, block_size)
    if precision:
        quotient = quotient.astype(helper.tensor_dtype_to_np_dtype(precision))
    stated = helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else _BYTE
    target = stated if zero is None else np.dtype(call.operands[2])
    return _quantized(quotient, _spread(zero, x.shape, axis, block_size), target, saturate)


def dequantize_linear(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    scale, zero = (_spread(values, x.shape, axis, block_size) for values in (scale, zero))
    return np.asarray((wide(x) - zero) * scale)


def dynamic_quantize_linear(x: Array) -> tuple[Array, Array, Array]:
    """The integers are those of the scale as it is handed on, in float32."""
    lowest, highest = x.min(initial=0), x.max(initial=0)
    scale = np.array((highest - lowest) / 255 or 1.0)
    handed = wide(scale.astype(np.float32))
    zero = _quantized(-lowest / handed, 0, _BYTE)
    return _quantized(x / handed, zero, _BYTE), scale, zero


def _of_rows(values: Array | None) -> Array:
    """A vector of scales or zero points of a product's first operand has one for each row."""
    return np.zeros(()) if values is None else along(values, 0, 2) if values.ndim == 1 else values


def matmul_integer(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    """In float64 these sums are exact, and far quicker than in numpy's integers."""
    product = (wide(a) - _of_rows(a_zero)) @ (wide(b) - (0 if b_zero is None else b_zero))
    return np.asarray(product, np.int64).astype(np.int32)


def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    scale: Array,
    zero: Array,
) -> Array:
    if holds_floats(zero):
        raise NoReference("opfarm has a reference for QLinearMatMul only on integers.")
    product = matmul_integer(a, b, a_zero, b_zero) * _of_rows(a_scale) * b_scale
    return _quantized(product / _of_rows(scale), _of_rows(zero), zero.dtype)


def conv_integer(
    x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None, **sliding: Any
) -> Array:
    sums = conv(x - _spread(x_zero, x.shape, 1), w - _spread(w_zero, w.shape, 0), **sliding)
    return sums.astype(np.int64).astype(np.int32)


def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Array | None = None,
    **sliding: Any,
) -> Array:
    sums = conv_integer(x, w, x_zero, w_zero, **sliding) + _spread(bias, x.shape, 1)
    return _quantized(sums * x_scale * along(w_scale, 1, x.ndim) / scale, zero, zero.dtype)


FORMULAS: dict[str, Formula] = {
    "Cast": cast,
    "CastLike": cast_like,
    "ConvInteger": conv_integer,
    "DequantizeLinear": dequantize_linear,
    "DynamicQuantizeLinear": dynamic_quantize_linear,
    "MatMulInteger": matmul_integer,
    "QLinearConv": qlinear_conv,
    "QLinearMatMul": qlinear_matmul,
    "QuantizeLinear": quantize_linear,
}
