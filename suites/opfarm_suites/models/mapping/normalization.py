"""Normalizations, outside training. `stash_type` must be its default of float32."""

import math

from onnx import TensorProto

from opfarm_suites.dtypes import format_of
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.tensor import DType, Shape

_EPSILON = 1e-5


def _holds_epsilon(node: Mapper) -> bool:
    """ONNX's epsilon is a float32, and WebNN rounds it to the input's type. In float16, 1e-12 becomes 0.

    1e-5 moves by less than this limit, and so moves no result by more than two units of float16.
    """
    epsilon, dtype = node.number("epsilon", _EPSILON), node.x.dtype
    in_range = dtype.is_float and abs(epsilon) <= format_of(dtype.numpy).highest
    return in_range and math.isclose(float(dtype.rounded(epsilon)), epsilon, rel_tol=2**-9)


def _last_axes(node: Mapper) -> Shape:
    return tuple(range(node.x.axis(node.integer("axis", -1)), node.x.rank))


def _scaled(node: Mapper, normalized: Term) -> Term:
    """The second stage, which works in the input's type."""
    result = node.step("mul", node.cast(normalized, node.x.dtype), node.operand(1))
    return node.step("add", result, node.operand(2)) if node.has(2) else result


def _batch(node: Mapper) -> Term:
    node.ignore("momentum")
    require(_holds_epsilon(node))
    x, scale, bias, mean, variance = node.operands()
    epsilon = node.number("epsilon")
    return node.step("batchNormalization", x, mean, variance, scale=scale, bias=bias, epsilon=epsilon)


def _instance(node: Mapper) -> Term:
    require(_holds_epsilon(node))
    x, scale, bias = node.operands()
    planes = x if x.rank == 4 else node.reshaped(x, (*x.shape[:2], 1, -1))
    result = node.step(
        "instanceNormalization", planes, scale=scale, bias=bias, epsilon=node.number("epsilon")
    )
    return node.reshaped(result, x.shape)


def _layer(node: Mapper) -> Term:
    x, scale, bias = node.x, node.operand(1), node.optional(2)
    axes, epsilon = _last_axes(node), node.number("epsilon")
    if _holds_epsilon(node) and all(each.shape == x.shape[axes[0] :] for each in (scale, bias) if each):
        return node.step("layerNormalization", x, scale=scale, bias=bias, axes=axes, epsilon=epsilon)
    return _scaled(
        node, node.step("layerNormalization", node.cast(x, DType.FLOAT32), axes=axes, epsilon=epsilon)
    )


def _root_mean_square(node: Mapper) -> Term:
    require(node.integer("stash_type", TensorProto.FLOAT) == TensorProto.FLOAT)
    x, scale, axes, epsilon = node.x, node.operand(1), _last_axes(node), node.number("epsilon", _EPSILON)
    if _holds_epsilon(node) and scale.shape == x.shape[axes[0] :]:
        return node.step("rmsNormalization", x, scale=scale, axes=axes, epsilon=epsilon)
    return _scaled(
        node, node.step("rmsNormalization", node.cast(x, DType.FLOAT32), axes=axes, epsilon=epsilon)
    )


def _groups(node: Mapper) -> Term:
    """Before opset 21 the scale and the bias were those of a group, and not of a channel."""
    require(node.version >= 21 and _holds_epsilon(node))
    x, scale, bias = node.operands()
    groups, epsilon = node.integer("num_groups"), node.number("epsilon")
    return node.step("groupNormalization", x, groups=groups, scale=scale, bias=bias, epsilon=epsilon)


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch,
    "GroupNormalization": _groups,
    "InstanceNormalization": _instance,
    "LayerNormalization": _layer,
    "RMSNormalization": _root_mean_square,
    "SimplifiedLayerNormalization": _root_mean_square,
}
