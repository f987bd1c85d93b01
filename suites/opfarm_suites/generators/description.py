"""An operator's record in words. What depends on a call's operands is shown for the typical call."""

from collections.abc import Iterator

from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import main_type, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical
from opfarm_suites.graph import Graph, Step
from opfarm_suites.operators.definition import FLOATS, Operator
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.budgets import webnn_limit
from opfarm_suites.tensor import DType


def described(operator: Operator) -> Iterator[tuple[str, str]]:
    """Rows of a label and its text."""
    yield "arguments", ", ".join(operator.arguments)
    for role in (*operator.operands, *operator.named):
        dtypes = " ".join(operator.other_dtypes.get(role, operator.dtypes))
        yield "optional operand" if role in operator.named else "operand", f"{role}: {dtypes}"
    for name, parameter in operator.parameters.items():
        if name in operator.arguments:
            yield "option", f"{name}, required"
        elif parameter.default is None or callable(parameter.default):
            yield "option", name
        else:
            only = f", for a result in {' or '.join(parameter.results)}" if parameter.results else ""
            yield "option", f"{name} = {parameter.default}{only}"

    graph = example_of(operator)
    yield "example", _written(graph.steps[0], graph)
    for _, dtype in typed([operator.name], FLOATS):
        limit = webnn_limit(_typical(operator, dtype))
        amount = f"{limit.absolute:g} absolute" if limit.absolute else f"{limit.ulp:g} ULP"
        yield "its budget", f"{amount} in {dtype}"
    for inner in graph.decompositions.values():
        yield from (("its decomposition", _written(step, inner)) for step in inner.steps)


def example_of(operator: Operator) -> Graph:
    return _typical(operator, main_type(operator.name))


def _typical(operator: Operator, dtype: DType) -> Graph:
    result = typical(operator.name, dtype, (4, 6), ordinary_data(operator.name, dtype))
    return resolve(case("example", dtype, result))


def _written(step: Step, graph: Graph) -> str:
    named = (f"{role}={name}" for role, name in step.named.items())
    options = (f"{name}={value}" for name, value in step.options.items())
    types = ", ".join(f"{name} is {graph.types[name]}" for name in dict.fromkeys(step.operands))
    arguments = ", ".join((*step.inputs, *named, *options))
    return f"{', '.join(step.outputs)} = {step.operator}({arguments}), where {types}"
