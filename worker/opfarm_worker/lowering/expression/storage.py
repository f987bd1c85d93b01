"""Conversions to and from the types that kernels only move: bfloat16, float8 and the 4-bit integers.

They work on bits, in uint32, so that they are exact on a device that flushes subnormals. Multiplying and
dividing by a power of two stand for shifts.
"""

import numpy as np

from opfarm_suites.dtypes import INTEGERS_4, DType, float_format, format_of
from opfarm_worker.lowering.expression.assembly import pick
from opfarm_worker.lowering.expression.functions import is_nan, minimum, round_even
from opfarm_worker.lowering.expression.tensor import Tensor, apply, constant, where
from opfarm_worker.lowering.primitives import STORAGE_TYPES, Function

_SINGLE = float_format(DType.FLOAT32.numpy)


def convert(x: Tensor, dtype: DType) -> Tensor:
    """As `Convert` would, if kernels had both types. An overflow gives infinity, or NaN for want of one."""
    if x.dtype in STORAGE_TYPES:
        return _widened(x).to(dtype)
    if dtype in INTEGERS_4:
        return _low_bits(x.to(DType.UINT32), 4).reinterpreted(dtype)
    if dtype is DType.BFLOAT16:
        return _bfloat16_bits(_without_double_rounding(x).to(DType.FLOAT32)).reinterpreted(dtype)
    # An integer that float32 must round is far beyond the range of float8.
    return _float8_bits(x.to(DType.FLOAT32), dtype).reinterpreted(dtype)


def _widened(x: Tensor) -> Tensor:
    """The same values, in float32 or int32."""
    if x.dtype is DType.BFLOAT16:
        return (x.reinterpreted(DType.UINT32) * 2**16).reinterpreted(DType.FLOAT32)
    every_byte = np.arange(256, dtype=np.uint8).view(x.dtype.numpy)
    table = constant(x.builder, every_byte, DType.FLOAT32 if x.dtype.is_float else DType.INT32)
    return pick(table, x.reinterpreted(DType.INT32))


def _bfloat16_bits(x: Tensor) -> Tensor:
    """bfloat16 is the upper half of float32. A carry out of the mantissa raises the exponent, to infinity."""
    return where(is_nan(x), _nan_bits(DType.BFLOAT16), _shifted_to_nearest(x.reinterpreted(DType.UINT32), 16))


def _float8_bits(x: Tensor, dtype: DType) -> Tensor:
    narrow, bits, size = float_format(dtype.numpy), x.reinterpreted(DType.UINT32), abs(x)
    rebiased = _low_bits(bits, 31) - ((narrow.min_exponent - _SINGLE.min_exponent) << _SINGLE.mantissa)
    normal = _shifted_to_nearest(rebiased, _SINGLE.mantissa - narrow.mantissa)
    subnormal = round_even(size * (1 / narrow.smallest_subnormal)).to(DType.UINT32)
    magnitude = where(size < narrow.smallest_normal, subnormal, minimum(normal, narrow.highest_bits + 1))
    return where(is_nan(x), _nan_bits(dtype), bits / _SINGLE.sign_bit * narrow.sign_bit + magnitude)


def _without_double_rounding(x: Tensor) -> Tensor:
    """Moves each long integer to one that float32 holds, without reaching or passing a tie of bfloat16.

    From 2^length on, the ties are multiples of 2^(length - 8). An integer between two such multiples goes
    to their middle, which needs no more than 24 bits while it is below 2^(length + 15).
    """
    if x.dtype.is_float:
        return x
    for length in range(24, format_of(x.dtype.numpy).width, 15):
        spacing = 2 ** (length - 8)
        multiple = x / spacing * spacing
        middle = multiple + apply(Function.SIGN, x - multiple) * (spacing // 2)
        x = where((x / 2**length).equals(0), x, middle)
    return x


def _shifted_to_nearest(bits: Tensor, places: int) -> Tensor:
    """bits / 2^places, with ties to even."""
    is_odd = bits * (1 << (31 - places)) / 2**31
    return (bits + ((1 << (places - 1)) - 1) + is_odd) / (1 << places)


def _low_bits(bits: Tensor, count: int) -> Tensor:
    shift = 1 << (32 - count)
    return bits * shift / shift


def _nan_bits(dtype: DType) -> int:
    return int(dtype.rounded(np.nan).view(dtype.bits))
