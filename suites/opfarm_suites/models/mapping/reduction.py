"""Reductions, and the other operators that work along an axis."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.tensor import Array

_KEEP_A_LONE_TERM = ("reduceMax", "reduceMean", "reduceMin", "reduceProduct", "reduceSum")


def _reduction(operator: str) -> Rule:
    def rule(node: Mapper) -> Term:
        x, keeps = node.x, node.flag("keepdims")
        axes = tuple(map(x.axis, node.integers("axes")))
        if node.flag("noop_with_empty_axes") and not axes:
            # Releases of ONNX differ on whether the others still square their input, or take its logarithm.
            require(operator in _KEEP_A_LONE_TERM)
            return x
        return node.step(operator, x, axes=axes or None, keepDimensions=keeps)

    return rule


def _global_pool(operator: str) -> Rule:
    return lambda node: node.step(operator, node.x, axes=tuple(range(2, node.x.rank)), keepDimensions=True)


def _position(operator: str, pick: Callable[..., Array]) -> Rule:
    def rule(node: Mapper) -> Term:
        x, values = node.x, node.value(0)
        axis = x.axis(node.integer("axis"))
        # ONNX says which index of a tie wins, and WebNN does not.
        require(((values == pick(values, axis, keepdims=True)).sum(axis) == 1).all())
        node.ignore("select_last_index")
        return node.step(operator, x, axis=axis, keepDimensions=node.flag("keepdims"), outputDataType="int64")

    return rule


def _cumulative_sum(node: Mapper) -> Term:
    x = node.x
    axis = x.axis(node.integer("axis"))
    return node.step(
        "cumulativeSum", x, axis=axis, exclusive=node.flag("exclusive"), reversed=node.flag("reverse")
    )


def _rows(node: Mapper) -> tuple[Term, int]:
    """The input and its axis. Before opset 13 a softmax took all later axes together with that one."""
    x = node.x
    axis = x.axis(node.integer("axis"))
    flattens = node.version < 13 and math.prod(x.shape[axis + 1 :]) > 1
    return node.reshaped(x, (*x.shape[:axis], -1)) if flattens else x, axis


def _softmax(operator: str, node: Mapper) -> Term:
    rows, axis = _rows(node)
    return node.reshaped(node.step(operator, rows, axis=axis), node.x.shape)


def _top(node: Mapper) -> list[Term]:
    x, k, largest = node.x, node.integer("K" if node.version >= 10 else "k"), bool(node.integer("largest", 1))
    axis = x.axis(node.integer("axis"))
    results = node.step_with_outputs("topK", x, k=k, axis=axis, largest=largest, outputDataType="int64")
    # ONNX says which index of a tie comes first, and opfarm does not.
    ordered = np.sort(np.moveaxis(node.value(0), axis, 0), 0)[:: -1 if largest else 1]
    require((ordered[:-1] != ordered[1:])[:k].all() and not np.isnan(ordered).any())
    return results


RULES: dict[str, Rule] = {
    **{
        f"Reduce{name}": _reduction(f"reduce{name}")
        for name in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare")
    },
    "ArgMax": _position("argMax", np.max),
    "ArgMin": _position("argMin", np.min),
    "CumSum": _cumulative_sum,
    "GlobalAveragePool": _global_pool("reduceMean"),
    "GlobalLpPool": _global_pool("reduceL2"),  # `p` stays unread, and so must be its default of 2
    "GlobalMaxPool": _global_pool("reduceMax"),
    "LogSoftmax": partial(_softmax, "logSoftmax"),
    "ReduceProd": _reduction("reduceProduct"),
    "Softmax": partial(_softmax, "softmax"),
    "TopK": _top,
}
