"""Normalizations: subtract a mean, divide by a deviation, then scale and shift."""

from collections.abc import Callable
from functools import partial

import numpy as np

from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Floats, Value, in_range, norm
from opfarm_suites.numerics.summation import finite_part
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.definition import Budget, Kind, Operator, per_type
from opfarm_suites.operators.parameters import choice, double, every_axis
from opfarm_suites.operators.samples import Data, Group, Sampler, Samples, Variants, spell, uniform
from opfarm_suites.operators.shapes import HAS_AN_AXIS, rank, require_shape
from opfarm_suites.operators.webnn.reduction import Axes, count, mean
from opfarm_suites.operators.windows import arranged
from opfarm_suites.tensor import Shape, TensorType


def _aligned(x: Value, axes: Axes, ndim: int) -> Value:
    """An operand whose dimensions are these axes of the input, in this order, made to broadcast with it."""
    sizes = dict(zip(axes, x.shape, strict=True))
    return x.transpose(tuple(np.argsort(axes))).reshape(tuple(sizes.get(axis, 1) for axis in range(ndim)))


def scale_and_shift(x: Floats, axes: Axes, scale: Floats | None, bias: Floats | None) -> Floats:
    if scale is not None:
        x = x * _aligned(scale, axes, x.ndim)
    return x if bias is None else x + _aligned(bias, axes, x.ndim)


def _batch(
    x: Floats,
    means: Floats,
    variances: Floats,
    axis: int,
    epsilon: float,
    scale: Floats | None = None,
    bias: Floats | None = None,
) -> Floats:
    means, variances = _aligned(means, (axis,), x.ndim), _aligned(variances, (axis,), x.ndim)
    return scale_and_shift((x - means) / np.sqrt(variances + epsilon), (axis,), scale, bias)


def standardize(x: Floats, axes: Axes, epsilon: float) -> Floats:
    centered = x - mean(x, axes)
    deviation: Floats = np.sqrt(mean(centered * centered, axes) + epsilon)
    return centered / deviation


def scale_and_shift_formula(x: Approx, axes: Axes, scale: Approx | None, bias: Approx | None) -> Approx:
    if scale is not None:
        x = x * _aligned(scale, axes, x.ndim)
    return x if bias is None else in_range(x) + _aligned(bias, axes, x.ndim)


def _batch_formula(
    x: Approx,
    means: Approx,
    variances: Approx,
    axis: int,
    epsilon: float,
    scale: Approx | None = None,
    bias: Approx | None = None,
) -> Approx:
    """Runtimes fold this into `x * a + b`, which rounds three times at the size of the mean."""
    means = means.loosened(3 * x.arithmetic.ulp(means.value))
    means, variances = _aligned(means, (axis,), x.ndim), _aligned(variances, (axis,), x.ndim)
    return scale_and_shift_formula(
        in_range(in_range(x - means) / np.sqrt(variances + epsilon)), (axis,), scale, bias
    )


def standardize_formula(x: Approx, axes: Axes, epsilon: float) -> Approx:
    """Two passes, with the squares scaled into range."""
    terms = count(x.shape, axes)
    center = mean(x, axes)
    spread = norm(lambda squares: squares.mean(axes, keepdims=True), x - center.value, terms=terms)
    deviation = with_epsilon(spread, epsilon)
    if x.error is None:
        # Whatever a sum may cost, a mean that misses by half a deviation has lost the answer.
        most = np.maximum(deviation.value / 2, x.arithmetic.ulp(center.value))
        center = center.tightened(np.where(spread.value > 0, most, np.inf))
    # A mean that is off adds its square to the variance, which at worst shrinks the result to nothing.
    growth = np.hypot(deviation.value, np.asarray(center.error)) - deviation.value
    deviation = deviation.loosened(finite_part(np.minimum(growth, deviation.value / 2)))
    result: Approx = in_range(x - center) / deviation
    return result


def with_epsilon(spread: Approx, epsilon: float) -> Approx:
    """`sqrt(spread ** 2 + epsilon)`, where the square has all the range that it needs."""
    arithmetic, rounded = spread.arithmetic, spread.lift(epsilon)
    value = np.sqrt(spread.value**2 + epsilon)
    slack = 0.0 if rounded.error is None else rounded.error
    reach = 0.0 if spread.error is None else spread.error
    least = np.sqrt(np.maximum(np.maximum(spread.value - reach, 0) ** 2 + epsilon - slack, 0))
    error = np.where(np.isfinite(value), value - least, 0.0)
    return Approx(value, error, arithmetic).loosened(2 * arithmetic.ulp(value))


def _instance(standardized: Callable[..., Value], scaled: Callable[..., Value]) -> Callable[..., Value]:
    def instance(
        x: Value, epsilon: float, layout: str, scale: Value | None = None, bias: Value | None = None
    ) -> Value:
        plane = (layout.index("h"), layout.index("w"))
        return scaled(standardized(x, plane, epsilon), (layout.index("c"),), scale, bias)

    return instance


def _layer(standardized: Callable[..., Value], scaled: Callable[..., Value]) -> Callable[..., Value]:
    def layer(
        x: Value, epsilon: float, axes: Axes, scale: Value | None = None, bias: Value | None = None
    ) -> Value:
        return scaled(standardized(x, axes, epsilon), axes, scale, bias)

    return layer


def _batch_shape(
    x: TensorType,
    means: TensorType,
    variances: TensorType,
    axis: int,
    scale: TensorType | None = None,
    bias: TensorType | None = None,
) -> Shape:
    require_shape((x.shape[axis],), mean=means, variance=variances, scale=scale, bias=bias)
    return x.shape


def layer_shape(
    x: TensorType, axes: Axes, scale: TensorType | None = None, bias: TensorType | None = None
) -> Shape:
    require_shape(tuple(x.shape[axis] for axis in axes), scale=scale, bias=bias)
    return x.shape


def variances(count: int) -> Operand:
    return Operand((count,), uniform(0.25, 2))


def offsets(*shape: int) -> Operand:
    """Biases that keep normalized values clear of zero."""
    return Operand(shape, uniform(3, 4))


def _typical_batch(s: Sampler) -> Call:
    means, scale, bias = (s.data.other(s.columns) for _ in range(3))
    return s.call(s.x, means, variances(s.columns), scale=scale, bias=bias)


def _typical_layer(s: Sampler) -> Call:
    size = s.x.shape[s.axis]
    return s.call(s.x, axes=(s.axis,), scale=s.data.other(size), bias=offsets(size))


def _with_bias(s: Sampler, name: str, result: Call, *shape: int) -> Variants:
    bias = offsets(*shape)
    yield f"{name}-bias", result.but(bias=bias)
    yield f"{name}-scale-bias-epsilon", result.but(scale=s.data.other(*shape), bias=bias, epsilon=0.25)


def _batch_variants(s: Sampler) -> Variants:
    for axis, size in enumerate(_SIZES):
        result = s.call(s.data.x(*_SIZES), s.data.other(size), variances(size), axis=axis)
        yield from _with_bias(s, spell(axis=axis), result, size)


def _instance_variants(s: Sampler) -> Variants:
    for layout in ("nchw", "nhwc"):
        yield from _with_bias(
            s, layout, s.call(s.data.x(*arranged(_SIZES, "nchw", layout)), layout=layout), 3
        )


def _layer_variants(s: Sampler) -> Variants:
    x = s.data.x(*_SIZES)
    yield from _with_bias(s, "default", s.call(x), *_SIZES[1:])
    for axes in ((), (1,), (3, 1), (0, 1, 2, 3)):
        yield from _with_bias(s, spell(axes=axes), s.call(x, axes=axes), *(_SIZES[axis] for axis in axes))


_SIZES = (2, 3, 4, 5)
_samples = partial(
    Samples, floats=Data(uniform(-1, 1), uniform(0.5, 1)), groups=Group.NORMALIZATION, twins={"epsilon": 0.5}
)
_normalization = partial(Operator, kind=Kind.COMPOSITE, named=("scale", "bias"))
_EPSILON = {"epsilon": double(1e-5)}

FAMILY = (
    _normalization(
        "batchNormalization",
        _batch,
        budget=Budget(per_type(6, 6)),
        arguments=("input", "mean", "variance"),
        parameters={"axis": parameters.axis(1), **_EPSILON},
        ranks=HAS_AN_AXIS,
        shape=_batch_shape,
        formula=_batch_formula,
        samples=_samples(
            floats=Data(uniform(2, 6), uniform(0.5, 1)), typical=_typical_batch, variants=_batch_variants
        ),
        spellings=("torch.batch_norm", "torch.BatchNorm2d"),
    ),
    _normalization(
        "instanceNormalization",
        _instance(standardize, scale_and_shift),
        budget=Budget(per_type(840, 8400), in_graphs=False),
        parameters={**_EPSILON, "layout": choice("nchw", "nhwc")},
        ranks=rank(4),
        shape=lambda x, layout, scale=None, bias=None: layer_shape(x, (layout.index("c"),), scale, bias),
        formula=_instance(standardize_formula, scale_and_shift_formula),
        samples=_samples(
            typical=lambda s: s.call(s.image, scale=s.data.other(2), bias=offsets(2)),
            variants=_instance_variants,
        ),
        spellings=("torch.instance_norm", "torch.InstanceNorm2d"),
    ),
    _normalization(
        "layerNormalization",
        _layer(standardize, scale_and_shift),
        budget=Budget(per_type(14, 30), in_graphs=False),
        parameters={"axes": parameters.axes(lambda x, options: every_axis(x, options)[1:]), **_EPSILON},
        shape=layer_shape,
        formula=_layer(standardize_formula, scale_and_shift_formula),
        samples=_samples(
            groups=Group.NORMALIZATION | Group.AXIAL, typical=_typical_layer, variants=_layer_variants
        ),
        spellings=("torch.layer_norm", "torch.native_layer_norm"),
    ),
)
