"""Operators that change the data type."""

import math
from itertools import product

import numpy as np

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, format_of, is_float, wide
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Value
from opfarm_suites.operators import samples
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.definition import ANY, FLOATS, Budget, Kind, Operator, per_type
from opfarm_suites.operators.parameters import choice, flag
from opfarm_suites.operators.samples import Data, Group, Sampler, Samples, Variants
from opfarm_suites.operators.shapes import require_shape
from opfarm_suites.tensor import Array, DType, Shape, TensorType

_QUANTIZED = (DType.UINT8, DType.INT8, DType.UINT32, DType.INT32, *INTEGERS_4, *FLOATS_8)
_CASTABLE = (*ANY, *FLOATS_8)
_SATURATE = flag(True, FLOATS_8)
"""As in ONNX. What is beyond the range gives the greatest value, or else infinity, or NaN for want of one."""


def _to_float8(x: Array, dtype: DType, saturate: bool) -> Array:
    limits = format_of(dtype.numpy)
    return dtype.rounded(np.clip(wide(x), limits.lowest, limits.highest) if saturate else wide(x))


def _cast(x: Array, output: TensorType, saturate: bool = False) -> Array:
    if output.dtype in FLOATS_8:
        return _to_float8(x, output.dtype, saturate)
    if output.dtype.is_float or not is_float(x):
        return output.dtype.rounded(x)
    # Out of range any answer will do. Saturating is the same on every machine.
    limits = format_of(output.dtype.numpy)
    inside = np.where(_out_of_range(x, output), 0, x).astype(output.dtype.numpy)
    return np.where(x >= limits.highest, limits.highest, np.where(x <= limits.lowest, limits.lowest, inside))


def _out_of_range(x: Array, output: TensorType) -> Array | bool:
    if output.dtype.is_float or not is_float(x):
        return False
    limits = format_of(output.dtype.numpy)
    return np.asarray(~((x >= float(limits.lowest)) & (np.trunc(x) < float(limits.highest + 1))))


def _cast_formula(x: Approx, output: TensorType, saturate: bool = False) -> Approx:
    if output.dtype in FLOATS_8:
        return x.through(lambda value: _to_float8(value, output.dtype, saturate))
    if output.dtype.is_float:
        return _converted(x)
    value, error = x.read()
    ends = (value,) if error is None else (value - error, value + error)
    return x.through(np.trunc).opened(
        np.asarray(_out_of_range(ends[0], output) | _out_of_range(ends[-1], output))
    )


def _converted(x: Approx) -> Approx:
    value, error = x.read()
    arithmetic = x.arithmetic
    exact = arithmetic.holds(value) & (error is None or error == 0)
    rounding = np.where(exact, 0.0, arithmetic.ulp(value))
    # The reference is itself rounded here, so both sides may be off.
    error = rounding if error is None else error + rounding
    either = (error > 0) & (abs(abs(value) - arithmetic.overflow) <= error)
    return Approx(value, arithmetic.result(value, np.where(either, math.inf, error)), arithmetic)


def _repeated(blocks: Value, shape: Shape) -> Value:
    """Blockwise broadcasting: each element stands for a run of neighbours."""
    for axis, size in enumerate(shape):
        if 1 < blocks.shape[axis] < size:
            blocks = blocks[(slice(None),) * axis + (np.arange(size) // (size // blocks.shape[axis]),)]
    return blocks


def _quantize(x: Array, scale: Array, zero_point: Array, output: TensorType, saturate: bool = False) -> Array:
    if output.dtype.is_float:
        return _to_float8(
            x / _repeated(scale, x.shape) + _repeated(zero_point, x.shape), output.dtype, saturate
        )
    limits, zero_point = format_of(output.dtype.numpy), wide(zero_point)
    steps = np.rint(x / _repeated(scale, x.shape))
    return np.asarray(
        np.clip(np.nan_to_num(steps) + _repeated(zero_point, x.shape), limits.lowest, limits.highest)
    )


def _quantize_formula(
    x: Approx, scale: Approx, zero_point: Approx, output: TensorType, saturate: bool = False
) -> Approx:
    limits = format_of(output.dtype.numpy)
    scales, zeros = _repeated(scale, x.shape), _repeated(zero_point, x.shape)
    quotient: Approx = x / scales
    if output.dtype.is_float:
        total: Approx = quotient + zeros
        return total.through(lambda value: _to_float8(value, output.dtype, saturate))
    result = quotient.through(
        lambda q: np.clip(np.rint(q) + wide(zeros.value), limits.lowest, limits.highest)
    )
    if quotient.error is not None:
        result = result.opened(quotient.error == math.inf)
    return result if zeros.error is None else result.loosened(zeros.error)


def _dequantize(x: Array, scale: Array, zero_point: Array) -> Array:
    return np.asarray((wide(x) - _repeated(wide(zero_point), x.shape)) * _repeated(scale, x.shape))


def _bad_scale(x: Array, scale: Array) -> Array:
    """WebNN defines nothing for a scale that is not positive."""
    return np.broadcast_to(_repeated(~(scale > 0), x.shape), x.shape)


def _open_when_quantized(x: Array, scale: Array, output: TensorType) -> Array:
    """No integer stands for NaN."""
    nan = not output.dtype.is_float and np.isnan(x / _repeated(scale, x.shape))
    return np.asarray(_bad_scale(x, scale) | nan)


def _blockwise_shape(x: TensorType, scale: TensorType, zero_point: TensorType) -> Shape:
    require_shape(scale.shape, zeroPoint=zero_point)
    if len(scale.shape) != len(x.shape) or any(n % m for n, m in zip(x.shape, scale.shape, strict=True)):
        raise BadInput(f"scale is {scale}, but must have the rank of {x}, and sizes that divide its sizes")
    return x.shape


def _quantization(s: Sampler, x: Operand, blocks: Shape, result: DType) -> Call:
    quantizing = not result.is_float
    scale = Operand(blocks, samples.uniform(0.03, 0.1), None if quantizing else result)
    return s.call(x, scale, Operand(blocks, samples.whole(1, 9), result if quantizing else None))


def _quantization_samples(groups: Group, *results: DType) -> Samples:
    def variants(s: Sampler) -> Variants:
        for result, blocks in product(results, ((1, 1), (4, 1), (2, 3), (4, 6))):
            yield samples.spell(result, blocks=blocks), _quantization(s, s.data.x(4, 6), blocks, result)

    return Samples(
        groups=groups, typical=lambda s: _quantization(s, s.x, (1, 1), results[0]), variants=variants
    )


FAMILY = (
    Operator(
        "cast",
        _cast,
        Kind.ROUNDED,
        Budget(per_type(1, 1), in_graphs=False, nearest=True),
        _CASTABLE,
        arguments=("input", "dataType"),
        parameters={
            "dataType": choice(*(dtype.value for dtype in _CASTABLE), required=True),
            "saturate": _SATURATE,
        },
        elementwise=True,
        result=lambda x, data_type: DType(data_type),
        formula=_cast_formula,
        unspecified=_out_of_range,
        samples=Samples(
            samples.between(0, 100),
            Group.OPEN_AT_NAN | Group.OPEN_AT_EXTREMES,
            integers=lambda _: Data.all(samples.whole(0, 100)),
            typical=lambda s: s.call(s.x, dataType="int32" if s.dtype == DType.FLOAT32 else "float32"),
            required={"dataType": "float16"},
            variants=samples.settings(*({"dataType": str(dtype)} for dtype in _CASTABLE)),
        ),
        spellings=("torch.to",),
    ),
    Operator(
        "quantizeLinear",
        _quantize,
        Kind.COMPOSITE,
        Budget(lambda *_: 1, in_graphs=False),
        arguments=("input", "scale", "zeroPoint"),
        parameters={"saturate": _SATURATE},
        other_dtypes={"zeroPoint": _QUANTIZED},
        shape=_blockwise_shape,
        result=lambda x, scale, zero: zero.dtype,
        formula=_quantize_formula,
        unspecified=lambda x, scale, zero, output: _open_when_quantized(x, scale, output),
        samples=_quantization_samples(Group.OPEN_AT_NAN, DType.INT8, DType.UINT8, DType.INT32, DType.UINT32),
        spellings=("torch.quantize_per_tensor",),
    ),
    Operator(
        "dequantizeLinear",
        _dequantize,
        Kind.COMPOSITE,
        Budget(per_type(1, 1), in_graphs=False),
        _QUANTIZED,
        arguments=("input", "scale", "zeroPoint"),
        other_dtypes={"scale": FLOATS},
        shape=_blockwise_shape,
        result=lambda x, scale, zero: scale.dtype,
        formula=lambda x, scale, zero: (x - _repeated(zero, x.shape)) * _repeated(scale, x.shape),
        unspecified=lambda x, scale, zero: _bad_scale(x, scale),
        samples=_quantization_samples(Group.NONE, *FLOATS),
        spellings=("torch.dequantize",),
    ),
)
