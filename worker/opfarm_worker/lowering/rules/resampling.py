"""resample2d, one axis after the other. Coordinates are exact fractions of the sizes."""

import numpy as np

from opfarm_suites.tensor import Array, DType
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.assembly import resized, take
from opfarm_worker.lowering.expression.functions import clip, maximum, minimum, round_even
from opfarm_worker.lowering.expression.tensor import Tensor, constant


def _resample2d(call: LoweringCall, x: Tensor) -> Tensor:
    linear = call.step.text("mode") == "linear"
    rounded = linear and not x.dtype.is_float
    if rounded:
        x = x.to(DType.FLOAT32)  # Only bytes are resampled, and float32 holds them exactly.
    # Shrinking before growing keeps the intermediate tensor no larger than the input or the output.
    for axis in sorted(call.step.integers("axes"), key=lambda axis: call.shape[axis] / x.shape[axis]):
        if call.shape[axis] != x.shape[axis]:
            x = (_linear if linear else _nearest)(x, axis, call.shape[axis])
    return round_even(x) if rounded else x


def _coordinates(inputs: int, outputs: int) -> tuple[Array, Array]:
    """Each output's place in the input: a whole part, and a remainder in units of 1 / (2 * outputs)."""
    numerators = (2 * np.arange(outputs, dtype=np.int64) + 1) * inputs - outputs
    return np.divmod(np.clip(numerators, 0, (inputs - 1) * 2 * outputs), 2 * outputs)


def _nearest(x: Tensor, axis: int, size: int) -> Tensor:
    below, remainder = _coordinates(x.shape[axis], size)
    return _slices(x, axis, below + (remainder > size))  # ceil(coordinate - 0.5): a tie goes down.


def _linear(x: Tensor, axis: int, size: int) -> Tensor:
    below, remainder = _coordinates(x.shape[axis], size)
    a, b = _slices(x, axis, below), _slices(x, axis, below + (remainder > 0))
    # On a sample, a is b. Equal weights then spare an infinity from being multiplied by 0.
    t = np.where(remainder, remainder / (2 * size), 0.5).reshape(resized((1,) * x.rank, axis, size))
    dtype = x.builder.compute_type(x.dtype)
    blend = a * constant(x.builder, 1 - t, dtype) + b * constant(x.builder, t, dtype)
    # Rounding must not carry the blend past its ends, least of all to Infinity.
    return clip(blend, minimum(a, b), maximum(a, b))


def _slices(x: Tensor, axis: int, indices: Array) -> Tensor:
    return take(x, axis, constant(x.builder, indices, DType.INT32))


RULES: dict[str, Lowering] = {"resample2d": _resample2d}
