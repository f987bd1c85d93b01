"""From a graph to the source of a Python function, for a library that is called from Python.

A backend executes that source and its repro script prints it, so the two cannot differ. Writing it needs no
library. Its tensors are numbered, since a case's own names may be anything.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import DType, Shape
from opfarm_worker.walker import Rulebook, StepCall, Walk


@dataclass(frozen=True)
class Operand:
    """A tensor of the graph. In a formatted string it is its variable."""

    variable: str
    dtype: DType
    shape: Shape

    def __str__(self) -> str:
        return self.variable


Expression: TypeAlias = str | Operand


@dataclass
class Body:
    lines: list[str] = field(default_factory=list)
    _count: int = 0

    def assign(self, expression: Expression, count: int = 1) -> list[str]:
        """Adds a statement, and returns its new variables. Several of them unpack the expression."""
        variables = [f"t{self._count + i}" for i in range(count)]
        self._count += count
        self.lines.append(f"{', '.join(variables)} = {expression}")
        return variables


@dataclass(slots=True)
class SourceCall(StepCall[Operand]):
    body: Body
    shapes: Sequence[Shape]
    """Those of all outputs."""

    def let(self, expression: Expression) -> str:
        """A variable for a value that is read more than once."""
        return str(expression) if str(expression).isidentifier() else self.body.assign(expression)[0]


Rule: TypeAlias = Callable[..., str | list[str]]
"""Takes a `SourceCall` and the positional operands, and gives an expression for each output."""


def template(text: str) -> Rule:
    """A rule that only fills in: positional operands by number, and options by name."""
    return lambda call, *operands: text.format(*operands, **call.step.options)


def is_usual_hard_sigmoid(step: Step) -> bool:
    """Whether it has the fixed slope and offset of PyTorch's and JAX's. Its options have been rounded."""
    return math.isclose(step.number("alpha"), 1 / 6, rel_tol=2**-24) and step.number("beta") == 0.5


@dataclass(frozen=True)
class Function:
    lines: list[str]
    """It is named `graph`, takes the graph's inputs in their order, and returns a list of its outputs."""
    decomposed: tuple[str, ...]


def function_of(graph: Graph, rulebook: Rulebook[Rule], call_type: type[SourceCall] = SourceCall) -> Function:
    walk, body = Walk(graph, rulebook), Body()

    def operand(variable: str, name: str) -> Operand:
        return Operand(variable, walk.types[name].dtype, walk.types[name].shape)

    def apply(rule: Rule, step: Step) -> list[Operand]:
        named = {role: operands[name] for role, name in step.named.items()}
        types = [walk.types[name] for name in step.outputs]
        call = call_type(step, named, types[0], body, [each.shape for each in types])
        results = rule(call, *(operands[name] for name in step.inputs))
        pairs = zip([results] if isinstance(results, str) else results, step.outputs, strict=True)
        return [operand(call.let(result), name) for result, name in pairs]

    operands = {name: operand(f"x{i}", name) for i, name in enumerate(graph.inputs)}
    heading = f"def graph({', '.join(map(str, operands.values()))}):"
    walk.visit(operands, apply)
    body.lines.append(f"return [{', '.join(str(operands[name]) for name in graph.outputs)}]")
    return Function([heading, *(f"    {line}" for line in body.lines)], walk.decomposed)
