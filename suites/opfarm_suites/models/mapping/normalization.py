"""Normalizations, outside training. `stash_type` stays unread, and so must be its default of float32."""

import math

from opfarm_suites.dtypes import format_of
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.tensor import DType, Shape


def _holds_epsilon(node: Mapper) -> bool:
    """ONNX's epsilon is a float32, and WebNN rounds it to the input's type. In float16, 1e-12 becomes 0.

    1e-5 moves by less than this limit, and so moves no result by more than two units of float16.
    """
    epsilon, dtype = node.number("epsilon"), node.x.dtype
    in_range = dtype.is_float and abs(epsilon) <= format_of(dtype.numpy).highest
    return in_range and math.isclose(float(dtype.rounded(epsilon)), epsilon, rel_tol=2**-9)


def _last_axes(node: Mapper) -> Shape:
    return tuple(range(node.x.axis(node.integer("axis")), node.x.rank))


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
    x = node.cast(node.x, DType.FLOAT32)
    mean = node.step("reduceMean", node.step("mul", x, x), axes=_last_axes(node), keepDimensions=True)
    root = node.step("sqrt", node.step("linear", mean, beta=node.number("epsilon")))
    return _scaled(node, node.step("div", x, root))


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch,
    "InstanceNormalization": _instance,
    "LayerNormalization": _layer,
    "RMSNormalization": _root_mean_square,
}
