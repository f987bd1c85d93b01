"""Batch, instance, layer and root-mean-square normalization."""

import math
from collections.abc import Sequence

from opfarm_suites.dtypes import float_format
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import greatest
from opfarm_worker.lowering.expression.functions import maximum, sqrt
from opfarm_worker.lowering.expression.scaling import binade, mean
from opfarm_worker.lowering.expression.tensor import Tensor, where

_PEAK = 32
"""Rows are rescaled to peak near this, where even float16 holds the square of any deviation."""


def _batch_normalization(call: LoweringCall, x: Tensor, average: Tensor, variance: Tensor) -> Tensor:
    axes = [call.step.integer("axis")]
    spread = sqrt(variance + call.step.number("epsilon"))
    return _scale_and_shift(call, (x - _aligned(average, x, axes)) / _aligned(spread, x, axes), axes)


def _instance_normalization(call: LoweringCall, x: Tensor) -> Tensor:
    channel, *plane = map(call.step.text("layout").index, "chw")
    return _scale_and_shift(call, _standardize(x, plane, call.step.number("epsilon")), [channel])


def _layer_normalization(call: LoweringCall, x: Tensor) -> Tensor:
    axes = call.step.integers("axes")
    return _scale_and_shift(call, _standardize(x, axes, call.step.number("epsilon")), axes)


def _rms_normalization(call: LoweringCall, x: Tensor) -> Tensor:
    axes = call.step.integers("axes")
    return _scale_and_shift(call, _standardize(x, axes, call.step.number("epsilon"), center=False), axes)


def _standardize(x: Tensor, axes: Sequence[int], epsilon: float, *, center: bool = True) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon), in units that suit each row."""
    unit = binade(maximum(greatest(abs(x), axes), math.sqrt(abs(epsilon))) * (1 / _PEAK))
    deviation, bound = x / unit, 8 * _PEAK
    if center:
        deviation = _centered(deviation, axes, bound)
    variance = mean(deviation * deviation, axes, bound=bound**2)
    floor = epsilon / unit / unit
    if epsilon > 0:
        # An epsilon that underflowed would turn a constant row into 0 / 0.
        floor = maximum(floor, float_format(floor.dtype.numpy).smallest_normal)
    return deviation / sqrt(variance + floor)


def _centered(x: Tensor, axes: Sequence[int], bound: float) -> Tensor:
    """The mean is rounded, and where it dwarfs the spread that error rivals the deviations.

    A second pass takes it out, but brings in the rounding of the deviations. Where sums are wider than
    differences, that is the greater error unless the mean is the greater number.
    """
    center = mean(x, axes, bound=bound)
    deviation = x - center
    rest = mean(deviation, axes, bound=bound)
    if x.builder.accumulator_type(x.dtype) is not x.builder.compute_type(x.dtype):
        rest = where(abs(center) > greatest(abs(deviation), axes), rest, 0)
    return deviation - rest


def _scale_and_shift(call: LoweringCall, x: Tensor, axes: Sequence[int]) -> Tensor:
    if "scale" in call.named:
        x = x * _aligned(call.named["scale"], x, axes)
    if "bias" in call.named:
        x = x + _aligned(call.named["bias"], x, axes)
    return x


def _aligned(parameter: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    """A parameter whose axes are x's `axes`, in that order, broadcast to x's shape."""
    strides = dict(zip(axes, parameter.strides, strict=True))
    return parameter.strided(x.shape, (strides.get(axis, 0) for axis in range(x.rank)))


RULES: dict[str, Lowering] = {
    "batchNormalization": _batch_normalization,
    "instanceNormalization": _instance_normalization,
    "layerNormalization": _layer_normalization,
    "rmsNormalization": _rms_normalization,
}
