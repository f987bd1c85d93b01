"""An operator's record in words. What depends on a call's operands is shown for the typical call."""

from collections.abc import Iterator

from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import main_type, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical
from opfarm_suites.graph import Graph, Step
from opfarm_suites.names import is_same_name
from opfarm_suites.numerics.arithmetic import CAPS
from opfarm_suites.operators import EXTENSIONS, OPERATOR_NAMES, OPERATORS
from opfarm_suites.operators.definition import FLOATS, Operator
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.budgets import webnn_limit
from opfarm_suites.tensor import DType

_MOST_STEPS = 6
"""A longer decomposition is summed up in one line."""


def described(operator: Operator) -> Iterator[tuple[str, str]]:
    """Rows of a label and its text."""
    yield from _spellings(operator)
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
        yield "its budget", _budget(operator, dtype)
    for inner in graph.decompositions.values():
        if len(inner.steps) <= _MOST_STEPS:
            yield from (("its decomposition", _written(step, inner)) for step in inner.steps)
        else:
            names = sorted({step.operator for step in inner.steps})
            yield "its decomposition", f"{len(inner.steps)} steps of {', '.join(names)}"


def _spellings(operator: Operator) -> Iterator[tuple[str, str]]:
    """Its other names, and what its own name means in a library that uses it for another operator."""
    if operator.spellings:
        words = (
            f"{each} (or {_others(each, operator)})" if _others(each, operator) else each
            for each in operator.spellings
        )
        yield "also spelt", ", ".join(words)
    for other in OPERATORS.values():
        for spelling in other.spellings:
            is_namesake = is_same_name(spelling.rpartition(".")[2], operator.name)
            if is_namesake and spelling not in operator.spellings:
                yield "not the same as", f"{spelling}, which is {other.name}"


def _others(spelling: str, operator: Operator) -> str:
    return " or ".join(name for name in OPERATOR_NAMES.meanings(spelling) if name != operator.name)


def _budget(operator: Operator, dtype: DType) -> str:
    """The cap holds under every profile but webnn, and there too for what WebNN lacks."""
    limit = webnn_limit(_typical(operator, dtype))
    if limit.absolute:
        return f"{limit.absolute:g} absolute in {dtype}"
    words = f"{min(limit.ulp, CAPS[dtype]):g} ULP in {dtype}"
    if limit.ulp <= CAPS[dtype]:
        return words
    is_published = operator.name not in EXTENSIONS and dtype is dtype.budgeted_as
    return f"{words}, which is the cap" + (f" (WPT allows {limit.ulp:g})" if is_published else "")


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
