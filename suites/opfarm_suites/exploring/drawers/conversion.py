"""Casts and quantisation. Their types are listed here, so that a new type changes no case of this edition."""

import math

from opfarm_suites.cases.recipes import LogUniform, Recipe
from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.exploring import integers
from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.sizes import divisors
from opfarm_suites.generators.notation.draft import filled
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import BF16, F16, F32, I32, uniform, up_to
from opfarm_suites.tensor import DType, Shape

_FLOATS = {F32: 4, F16: 2, BF16: 1}
_BYTES = (DType.INT8, DType.UINT8)
_FLOATS_8 = dict.fromkeys((DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2), 1)
_CAST_TO = _FLOATS | _FLOATS_8 | dict.fromkeys((I32, DType.UINT32, DType.INT64, DType.UINT64, *_BYTES), 2)
_QUANTIZED = (
    dict.fromkeys(_BYTES, 4) | _FLOATS_8 | dict.fromkeys((I32, DType.UINT32, DType.INT4, DType.UINT4), 1)
)


def _saturate(draw: Draw, result: DType) -> bool | None:
    return bool(draw.option("saturate")) if result in FLOATS_8 else None


def _cast(draw: Draw) -> Call:
    result = draw.dice.weighted(_CAST_TO)
    return draw.call(draw.x(draw.shape()), dataType=str(result), saturate=_saturate(draw, result))


def _blocks(draw: Draw, shape: Shape) -> Shape:
    """One scale for the tensor, for each place along one axis, for each block along one, or any mixture."""
    dice, roll = draw.dice, draw.dice.below(100)
    axis = dice.below(len(shape))
    if roll < 30:
        return (1,) * len(shape)
    if roll < 60:
        return tuple(size if each == axis else 1 for each, size in enumerate(shape))
    if roll < 85:
        return tuple(dice.pick(divisors(size)) if each == axis else size for each, size in enumerate(shape))
    return tuple(dice.pick(divisors(size)) for size in shape)


def _scales(draw: Draw, dtype: DType) -> Recipe:
    """A power of two makes ties of many quotients."""
    dice, roll = draw.dice, draw.dice.below(3)
    if roll == 0:
        return filled(dtype, math.ldexp(1, dice.between(-4, 1)))
    if roll == 1 or draw.tame:
        return uniform(0.03, 0.1)
    low = math.ldexp(1, dice.between(-12, 4))
    return LogUniform(low=low, high=4 * low)


def _zero_points(draw: Draw, dtype: DType) -> Recipe:
    """Symmetric quantisation has zeros, and a float8 type hardly ever has anything else."""
    if draw.dice.chance(0.85 if dtype.is_float else 0.3):
        return filled(dtype, 0)
    if dtype.is_float or draw.tame or draw.dice.chance(0.5):
        return up_to(7, dtype).first
    return integers.band(draw.dice, dtype)


def _quantize(draw: Draw) -> Call:
    shape, result = draw.shape(), draw.dice.weighted(_QUANTIZED)
    blocks = _blocks(draw, shape)
    scale, zeros = (
        Operand(blocks, _scales(draw, draw.dtype)),
        Operand(blocks, _zero_points(draw, result), result),
    )
    return draw.call(draw.x(shape), scale, zeros, saturate=_saturate(draw, result))


def _dequantize(draw: Draw) -> Call:
    shape, result = draw.shape(), draw.dice.weighted(_FLOATS)
    blocks = _blocks(draw, shape)
    scale, zeros = (
        Operand(blocks, _scales(draw, result), result),
        Operand(blocks, _zero_points(draw, draw.dtype)),
    )
    return draw.call(draw.x(shape), scale, zeros)


DRAWERS = {"cast": _cast, "quantizeLinear": _quantize, "dequantizeLinear": _dequantize}
