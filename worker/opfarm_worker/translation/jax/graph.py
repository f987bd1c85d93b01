"""A graph's function, and the mode that JAX must be in to run it."""

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, DType, format_of
from opfarm_suites.graph import Graph
from opfarm_worker.translation.jax import rules
from opfarm_worker.translation.source import Function, Rule, function_of
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, rules_in

_TYPES = (*WEBNN_TYPES, DType.BFLOAT16, *FLOATS_8, *INTEGERS_4)
RULEBOOK: Rulebook[Rule] = Rulebook("jax", rules_in(rules), _TYPES)


def translate(graph: Graph) -> Function:
    return function_of(graph, RULEBOOK)


def needs_x64(graph: Graph, function: Function) -> bool:
    """Without that mode JAX narrows 64-bit types. With it some operators differ from what most users get."""
    is_given = any(format_of(graph.types[name].dtype.numpy).width == 64 for name in graph.inputs)
    return is_given or any("int64" in line for line in function.lines)
