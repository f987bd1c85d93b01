"""Runs a graph through its operators' references."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opfarm_suites.dtypes import FLOATS_8, FLOATS_16, is_float, wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Kind, call
from opfarm_suites.tensor import Array, DType


def true_values(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Every tensor of the graph. Computed floats stay in float64, and integers wrap to their type."""
    values = dict(inputs)
    for step in graph.steps:
        values |= results_of(graph, step, values)
    return values


def results_of(graph: Graph, step: Step, values: Mapping[str, Array]) -> dict[str, Array]:
    operator = definition_of(step)
    results = call(operator.reference, step, operands_of(step, values), graph.types[step.outputs[0]])
    found = {}
    for name, result in zip(step.outputs, results if operator.count else [results], strict=True):
        tensor = graph.types[name]
        value = np.asarray(result)
        if not tensor.dtype.is_float:
            value = value.astype(tensor.dtype.numpy, copy=False)
        # An elementwise step may be working on one block of its tensors.
        found[name] = value if operator.elementwise else value.reshape(tensor.shape)
    return found


def formula_of(graph: Graph, step: Step, operands: Mapping[str, Approx]) -> list[Approx]:
    """The step's results by its stable formula, with the errors that it leaves in them."""
    operator = definition_of(step)
    formula: Callable[..., Any] = operator.formula or operator.reference
    results = call(formula, step, operands, graph.types[step.outputs[0]])
    return list(results) if operator.count else [results]


def is_quantized(dtype: DType) -> bool:
    """Nothing is computed in float8. Like an integer, such a value is right or a whole step off."""
    return not dtype.is_float or dtype in FLOATS_8


def working_type(graph: Graph, step: Step) -> DType | None:
    """The float type that a step rounds in. None if it has only quantised values."""
    dtypes = (graph.types[name].dtype for name in (*step.outputs, *step.operands))
    return next((dtype for dtype in dtypes if not is_quantized(dtype)), None)


def is_rounding(graph: Graph, step: Step) -> bool:
    operator = definition_of(step)
    has_floats = operator.interpolates or working_type(graph, step) is not None
    return has_floats and operator.kind not in (Kind.MOVE, Kind.EXACT)


def has_float16_sums(graph: Graph) -> bool:
    """In either 16-bit float type."""
    return any(
        not definition_of(step).elementwise
        and is_rounding(graph, step)
        and working_type(graph, step) in FLOATS_16
        for step in graph.steps
    )


def operands_of(step: Step, values: Mapping[str, Array]) -> dict[str, Array]:
    """The operands as the reference takes them. What does not round keeps its type, and so its bits."""
    widen = definition_of(step).kind not in (Kind.MOVE, Kind.EXACT)
    operands = {name: values[name] for name in step.operands}
    return {name: wide(x) if widen and is_float(x) else x for name, x in operands.items()}


def is_elementwise(graph: Graph) -> bool:
    return all(definition_of(step).elementwise for step in graph.steps)


def upstream(graph: Graph, output: str) -> Graph:
    """The part of the graph that an output depends on, for the reference: it may lack decompositions."""
    needed, steps = {output}, []
    for step in reversed(graph.steps):
        if needed.intersection(step.outputs):
            needed.update(step.operands)
            steps.append(step)
    if len(steps) == len(graph.steps) and needed.issuperset(graph.inputs) and graph.outputs == (output,):
        return graph
    inputs = tuple(name for name in graph.inputs if name in needed)
    part = {"inputs": inputs, "steps": tuple(reversed(steps)), "outputs": (output,), "decompositions": {}}
    return graph.model_copy(update=part)
