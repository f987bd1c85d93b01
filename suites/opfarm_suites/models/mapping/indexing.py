"""Gathers and scatters. An index out of range is an error in ONNX, and WebNN would clamp it."""

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import Shape


def _require_inside(node: Mapper, sizes: int | Shape) -> None:
    indices = node.value(1)
    require(((indices >= np.negative(sizes)) & (indices < sizes)).all())


def _indexed_axis(node: Mapper, x: Term) -> int:
    axis = x.axis(node.integer("axis"))
    _require_inside(node, x.shape[axis])
    return axis


def _along_axis(operator: str) -> Rule:
    return lambda node: node.step(operator, *node.operands(), axis=_indexed_axis(node, node.x))


def _gather_elements(node: Mapper) -> Term:
    """In ONNX the indices may be shorter than the data along the other axes."""
    x, indices = node.operands()
    axis = _indexed_axis(node, x)
    if (reached := with_size(indices.shape, axis, x.shape[axis])) != x.shape:
        x = node.step("slice", x, starts=(0,) * x.rank, sizes=reached)
    return node.step("gatherElements", x, indices, axis=axis)


def _by_coordinates(operator: str) -> Rule:
    def rule(node: Mapper) -> Term:
        x, indices, *updates = node.operands()
        _require_inside(node, x.shape[: indices.shape[-1]])
        return node.step(operator, x, indices, *updates)

    return rule


RULES: dict[str, Rule] = {
    "Gather": _along_axis("gather"),
    "GatherElements": _gather_elements,
    "GatherND": _by_coordinates("gatherND"),
    "Scatter": _along_axis("scatterElements"),
    "ScatterElements": _along_axis("scatterElements"),
    "ScatterND": _by_coordinates("scatterND"),
}
