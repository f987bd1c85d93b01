"""Normalization by a root mean square, and by the mean and deviation of each group of channels."""

from collections.abc import Callable

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Floats, Value, norm
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, call, reshape, widened
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator, per_type
from opfarm_suites.operators.samples import Data, Group, Sampler, Samples, Variants, spell, uniform
from opfarm_suites.operators.shapes import HAS_AN_AXIS, HAS_TWO_AXES
from opfarm_suites.operators.webnn.normalization import (
    layer_shape,
    offsets,
    scale_and_shift,
    scale_and_shift_formula,
    standardize,
    standardize_formula,
    with_epsilon,
)
from opfarm_suites.operators.webnn.reduction import Axes, count, mean
from opfarm_suites.tensor import Shape, TensorType


def _rms(x: Floats, axes: Axes, epsilon: float, scale: Floats | None = None) -> Floats:
    return scale_and_shift(x / np.sqrt(mean(x * x, axes) + epsilon), axes, scale, None)


def _rms_formula(x: Approx, axes: Axes, epsilon: float, scale: Approx | None = None) -> Approx:
    size = norm(lambda squares: squares.mean(axes, keepdims=True), x, terms=count(x.shape, axes))
    return scale_and_shift_formula(x / with_epsilon(size, epsilon), axes, scale, None)


def _aligned(parameter: Named, axes: Axes, x: Named) -> Call:
    ordered = call("transpose", parameter, permutation=tuple(map(axes.index, sorted(axes))))
    return reshape(ordered, *(size if axis in axes else 1 for axis, size in enumerate(x.shape)))


def _rms_in_parts(x: Named, axes: Axes, epsilon: float, scale: Named | None = None) -> Call:
    """A large row is divided by its peak first, so that no square overflows."""
    wide = widened(x)
    peak = call("reduceMax", call("abs", wide), axes=axes, keepDimensions=True)
    unit = call("reciprocal", call("clamp", peak, minValue=1, maxValue=2.0**100))
    small = call("mul", wide, unit)
    mean_square = call("reduceMean", call("mul", small, small), axes=axes, keepDimensions=True)
    floor = call("linear", call("mul", unit, unit), alpha=epsilon)
    quotient = call("div", small, call("sqrt", call("add", mean_square, floor)))
    result = quotient if wide is x else call("cast", quotient, dataType=x.dtype.value)
    return call("mul", result, _aligned(scale, axes, x)) if scale else result


def _by_groups(standardized: Callable[..., Value], scaled: Callable[..., Value]) -> Callable[..., Value]:
    def by_groups(
        x: Value, groups: int, epsilon: float, scale: Value | None = None, bias: Value | None = None
    ) -> Value:
        rows = standardized(x.reshape((x.shape[0] * groups, -1)), (1,), epsilon)
        return scaled(rows.reshape(x.shape), (1,), scale, bias)

    return by_groups


def _groups_in_parts(
    x: Named,
    groups: int,
    epsilon: float,
    output: TensorType,
    scale: Named | None = None,
    bias: Named | None = None,
) -> Call:
    rows = reshape(x, x.shape[0] * groups, output.size // (x.shape[0] * groups))
    result = reshape(call("layerNormalization", rows, epsilon=epsilon), *x.shape)
    result = call("mul", result, _aligned(scale, (1,), x)) if scale else result
    return call("add", result, _aligned(bias, (1,), x)) if bias else result


def _groups_shape(
    x: TensorType, groups: int, scale: TensorType | None = None, bias: TensorType | None = None
) -> Shape:
    if x.shape[1] % groups:
        raise BadInput(f"input has {x.shape[1]} channels, which {groups} groups cannot share equally")
    return layer_shape(x, (1,), scale, bias)


def _rms_variants(s: Sampler) -> Variants:
    x = s.data.x(2, 3, 4, 5)
    yield "default", s.call(x)
    for axes in ((3,), (1,), (2, 3), (3, 1)):
        scale = s.data.other(*(x.shape[axis] for axis in axes))
        yield spell("scale-epsilon", axes=axes), s.call(x, axes=axes, scale=scale, epsilon=0.25)


def _typical_groups(s: Sampler) -> Call:
    """Each row is a group of two channels."""
    channels = 2 * s.rows
    x = s.data.x(1, channels, s.columns)
    return s.call(x, groups=s.rows, scale=s.data.other(channels), bias=offsets(channels))


def _group_variants(s: Sampler) -> Variants:
    for groups, shape in ((1, (2, 6, 4, 5)), (3, (2, 6, 4, 5)), (6, (2, 6, 7)), (2, (5, 6))):
        result = s.call(s.data.x(*shape), groups=groups, bias=offsets(6))
        name = spell(groups=groups, rank=len(shape))
        yield name, result.but(scale=s.data.other(6), epsilon=0.25) if groups % 2 else result


_DATA = Data(uniform(-1, 1), uniform(0.5, 1))
_EPSILON = {"epsilon": parameters.double(1e-5)}

FAMILY = (
    Operator(
        "rmsNormalization",
        _rms,
        Kind.COMPOSITE,
        Budget(per_type(14, 30)),
        named=("scale",),
        parameters={"axes": parameters.axes(lambda x, _: (len(x.shape) - 1,)), **_EPSILON},
        ranks=HAS_AN_AXIS,
        shape=layer_shape,
        decomposition=_rms_in_parts,
        formula=_rms_formula,
        examples=(Example((np.array([1, -5], "f"),), np.array([0.25, -1.25], "f"), {"epsilon": 3}),),
        samples=Samples(
            _DATA,
            Group.AXIAL | Group.NORMALIZATION,
            typical=lambda s: s.call(s.x, axes=(s.axis,), scale=s.data.other(s.x.shape[s.axis])),
            variants=_rms_variants,
            twins={"epsilon": 0.5, "axes": (0,)},
        ),
        spellings=("onnx.SimplifiedLayerNormalization", "torch.rms_norm"),
    ),
    Operator(
        "groupNormalization",
        _by_groups(standardize, scale_and_shift),
        Kind.COMPOSITE,
        Budget(per_type(16, 32)),
        arguments=("input", "groups"),
        named=("scale", "bias"),
        parameters={"groups": parameters.integer(least=1), **_EPSILON},
        ranks=HAS_TWO_AXES,
        shape=_groups_shape,
        decomposition=_groups_in_parts,
        formula=_by_groups(standardize_formula, scale_and_shift_formula),
        examples=(
            Example(
                (np.array([[1, 3, 9, 7]], "f"),),
                np.array([[-0.5, 0.5, 0.5, -0.5]], "f"),
                {"groups": 2, "epsilon": 3},
            ),
        ),
        samples=Samples(
            _DATA,
            Group.NORMALIZATION,
            typical=_typical_groups,
            ordinary_shape=(16, 64),
            variants=_group_variants,
            twins={"epsilon": 0.5, "groups": 1},
        ),
        spellings=("torch.group_norm",),
    ),
)
