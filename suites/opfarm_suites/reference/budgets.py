"""The flat part of each allowance: what holds for every element of an output alike."""

from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.arithmetic import CAPS
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Kind, call
from opfarm_suites.reference.evaluation import is_quantized, is_rounding
from opfarm_suites.reference.expected import Limit
from opfarm_suites.tensor import DType


def webnn_limit(graph: Graph) -> Limit:
    """As WPT publishes it: one sum for the whole graph, looked up for the type of its first output."""
    dtype = graph.types[graph.outputs[0]].dtype
    if len(graph.steps) == 1:
        return _published(graph, graph.steps[0], dtype)
    counted = [step for step in graph.steps if definition_of(step).budget.in_graphs]
    return Limit(ulp=sum(_published(graph, step, dtype).ulp for step in counted))


def capped(graph: Graph, step: Step) -> Limit:
    """WPT's budget in ULP for one step, as the default allowance takes it. Quantised values are exact."""
    dtype = graph.types[step.outputs[0]].dtype
    if is_quantized(dtype) or definition_of(step).budget.nearest:
        return Limit()
    limit = _published(graph, step, dtype)
    least = 0 if definition_of(step).kind in (Kind.MOVE, Kind.EXACT) else 1
    return Limit(min(max(limit.ulp, least), CAPS[dtype]))


def default_floor(graph: Graph) -> Limit:
    """For a graph with one output. Each step's budget is in the errors that run through a longer one."""
    if len(graph.steps) == 1:
        return capped(graph, graph.steps[0])
    rounds = any(is_rounding(graph, step) for step in graph.steps)
    return Limit(ulp=float(rounds and not is_quantized(graph.types[graph.outputs[0]].dtype)))


def wgsl_floor(graph: Graph) -> Limit:
    """For a graph with one output. WGSL fixes no rounding mode, so either neighbour is right."""
    rounded = len(graph.steps) == 1 and definition_of(graph.steps[0]).kind is Kind.ROUNDED
    return Limit(ulp=float(rounded and graph.types[graph.outputs[0]].dtype.is_float))


def _published(graph: Graph, step: Step, dtype: DType) -> Limit:
    budget = definition_of(step).budget
    if callable(budget.ulp):
        return Limit(ulp=float(call(budget.ulp, step, graph.types, graph.types[step.outputs[0]])))
    if not dtype.is_float:
        return Limit()
    absolute = budget.absolute[dtype] if budget.absolute else 0
    return Limit(float(budget.ulp[dtype]), float(absolute))
