"""resample2d. Coordinates are exact fractions, so that a tie falls where WebNN says."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from opfarm_suites.dtypes import wide
from opfarm_suites.graph import Option
from opfarm_suites.numerics.approx import Approx, settled
from opfarm_suites.numerics.arithmetic import Arithmetic
from opfarm_suites.numerics.blocks import BLOCK, blockwise
from opfarm_suites.operators import parameters
from opfarm_suites.operators.definition import FLOATS, Budget, Kind, Operator, per_type
from opfarm_suites.operators.parameters import choice, factors, integers
from opfarm_suites.operators.samples import PLANES, POSITIVE_TERMS, Samples, settings
from opfarm_suites.operators.shapes import rank, with_size
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def _coordinates(source: int, target: int) -> tuple[Array, Array]:
    """`(i + 0.5) / scale - 0.5`, clamped to the input, as its whole part and its fraction."""
    numerators = np.clip((2 * np.arange(target) + 1) * source - target, 0, 2 * target * (source - 1))
    whole, remainder = np.divmod(numerators, 2 * target)
    return whole, remainder / (2 * target)


def _in_order(x: Shape, axes: Shape, sizes: Shape) -> list[tuple[int, int]]:
    """The axis that shrinks most comes first, which keeps what lies between the two small."""
    return sorted(zip(axes, sizes, strict=True), key=lambda pair: pair[1] / x[pair[0]])


def _along(axis: int, values: Array) -> Array:
    return values.reshape(-1, *[1] * (3 - axis))


def _nearest(x: Array, axes: Shape, sizes: Shape) -> Array:
    for axis, size in _in_order(x.shape, axes, sizes):
        whole, fraction = _coordinates(x.shape[axis], size)
        x = x.take(whole + (fraction > 0.5), axis)
    return x


def _blend(x: Array, axis: int, whole: Array, fraction: Array) -> Array:
    low, high, t = x.take(whole, axis), x.take(whole + (fraction > 0), axis), _along(axis, fraction)
    return np.where(low == high, low, low * (1 - t) + high * t)


def _resized(function: Callable[[Array, int, Array, Array], Array], x: Array, axis: int, size: int) -> Array:
    """The function at every coordinate along an axis, a few at a time so that temporaries stay small."""
    whole, fraction = _coordinates(x.shape[axis], size)
    x, resized = np.ascontiguousarray(x), np.empty(with_size(x.shape, axis, size))
    run = max(1, 8 * BLOCK * size // resized.size)
    for part in (slice(start, start + run) for start in range(0, size, run)):
        resized[(slice(None),) * axis + (part,)] = function(x, axis, whole[part], fraction[part])
    return resized


def _linear(x: Array, axes: Shape, sizes: Shape, output: TensorType) -> Array:
    x = wide(x)
    for axis, size in _in_order(x.shape, axes, sizes):
        x = _resized(_blend, x, axis, size)
    return x if output.dtype.is_float else np.rint(x)


def _linear_formula(x: Approx, axes: Shape, sizes: Shape, output: TensorType) -> Approx:
    arithmetic = x.arithmetic

    def combined(result: Array, *causes: Array) -> tuple[Array]:
        error = settled(arithmetic.combine(causes))
        return (arithmetic.result(result, error),)

    for axis, size in _in_order(x.shape, axes, sizes):
        value, error = x.read()
        error = None if error is None else _resized(_blend, error, axis, size)
        own = _resized(partial(_blending_error, arithmetic), value, axis, size)
        value = _resized(_blend, value, axis, size)
        (error,) = blockwise(combined, value, *([own] if error is None else [own, error]))
        x = Approx(value, error, arithmetic)
    if output.dtype.is_float:
        return x
    # WebNN does not say how an integer result is rounded.
    return Approx(x.value, np.floor(np.asarray(x.error)) + 1, arithmetic)


def _blending_error(arithmetic: Arithmetic, x: Array, axis: int, whole: Array, fraction: Array) -> Array:
    """The rounding of the blend, and what a coordinate that was computed in float32 does to it."""
    drift = 2.0**-22 * (whole + 1)
    steps = (-1 * (fraction < drift), 0, 1, 1 + (fraction > 1 - drift))
    before, low, high, after = (x.take(whole + step, axis, mode="clip") for step in steps)
    slope = np.maximum(np.maximum(abs(low - before), abs(high - low)), abs(after - high))
    # In the form low + (high - low) * t, the difference can overflow.
    slope = np.where(slope <= arithmetic.accumulator[1], slope, math.inf)
    error = slope * _along(axis, drift) + arithmetic.accumulation(np.fmax(abs(low), abs(high)), 3)
    return np.where(np.isnan(_blend(x, axis, whole, fraction)), 0.0, error)


def _scaled_sizes(x: TensorType, options: Mapping[str, Option]) -> Shape:
    pairs = zip(cast(Shape, options["axes"]), cast(tuple[float, ...], options["scales"]), strict=True)
    return tuple(math.floor(x.shape[axis] * scale) for axis, scale in pairs)


def _shape(x: TensorType, axes: Shape, sizes: Shape) -> Shape:
    resized = dict(zip(axes, sizes, strict=True))
    return tuple(resized.get(axis, size) for axis, size in enumerate(x.shape))


_MODES = ("nearest-neighbor", "linear")
_RESIZINGS: tuple[dict[str, Option], ...] = (
    {},
    {"scales": (2.0, 0.5)},
    {"sizes": (9, 5)},
    {"sizes": (5, 9), "axes": (1, 2)},
    {"scales": (2.0, 3.0), "axes": (3, 0)},
)
_NEAREST = Operator(
    "resample2d",
    _nearest,
    Kind.MOVE,
    dtypes=(*FLOATS, DType.UINT8, DType.INT8),
    parameters={
        "mode": choice(*_MODES),
        "axes": parameters.axes((2, 3), length=2),
        "scales": factors((1.0, 1.0)),
        "sizes": integers(_scaled_sizes, length=2, least=1),
    },
    ranks=rank(4),
    shape=_shape,
    samples=Samples(
        POSITIVE_TERMS,
        typical=lambda s: s.call(s.data.x(1, 1, s.rows, s.columns), mode="linear", scales=(2.0, 2.0)),
        variants=settings(*({"mode": mode, **rest} for mode in _MODES for rest in _RESIZINGS), shape=PLANES),
        twins={"mode": "nearest-neighbor"},
    ),
    spellings=("onnx.Resize", "onnx.Upsample", "torch.interpolate"),
)
_LINEAR = replace(
    _NEAREST,
    reference=_linear,
    kind=Kind.COMPOSITE,
    budget=Budget(per_type(84, 10)),
    formula=_linear_formula,
    interpolates=True,
)

FAMILY = (replace(_NEAREST, variant=lambda step: _LINEAR if step.text("mode") == "linear" else None),)
