"""The range that an output keeps to on every correct implementation, however inaccurate."""

import math
from collections.abc import Mapping

import numpy as np

from opfarm_suites.graph import Graph
from opfarm_suites.numerics.extremes import flush
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Range, call
from opfarm_suites.tensor import Array, TensorType

_UNBOUNDED = (-math.inf, math.inf)


def bounds_of(graph: Graph, inputs: Mapping[str, Array]) -> Range | None:
    """The range of a graph's one output. Integers need none unless they are left open."""
    output, first = graph.types[graph.outputs[0]], graph.steps[0]
    candidates = definition_of(first).candidates
    if len(graph.steps) == 1 and candidates and graph.outputs[0] == first.outputs[-1]:
        least, most = call(candidates, first, inputs)
        return np.reshape(least, output.shape), np.reshape(most, output.shape)
    if not output.dtype.is_float or definition_of(graph.steps[-1]).bounds is None:
        return None
    ranges: dict[str, Range] = {}
    for step in graph.steps:
        operator, result = definition_of(step), graph.types[step.outputs[0]]
        if operator.bounds is None or not result.dtype.is_float:
            continue
        operands = {name: ranges.get(name, _UNBOUNDED) for name in step.operands}
        # In max(x, limit) it is the limit that bounds. An x that comes back changed is merely inaccurate.
        for position, name in enumerate(step.inputs):
            if name in inputs and (position > 0 or inputs[name].size == 1):
                operands[name] = _exactly(inputs[name])
        ranges[step.outputs[0]] = call(operator.bounds, step, operands)

    low, high = ranges[graph.outputs[0]]
    return _finished(low, np.minimum, output), _finished(high, np.maximum, output)


def _exactly(x: Array) -> Range:
    nan = np.isnan(x)
    return (np.where(nan, -math.inf, x), np.where(nan, math.inf, x)) if nan.any() else (x, x)


def _finished(bound: Array | float, looser: np.ufunc, output: TensorType) -> Array | float:
    """A device may flush a subnormal bound, which is a finding of its own."""
    typed = output.dtype.rounded(bound)
    typed = looser(typed, flush(typed))
    if typed.size == 1 or (typed == typed.flat[0]).all():
        return float(typed.flat[0])
    return np.broadcast_to(typed, output.shape)
