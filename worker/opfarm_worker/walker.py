"""The one walk over a graph, which the lowering and every translation take."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Generic, TypeVar

from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import DType, Shape, TensorType
from opfarm_worker.backend import Unsupported

Rule = TypeVar("Rule")
Value = TypeVar("Value")

WEBNN_TYPES = tuple(map(DType, ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8")))
"""They are named one by one, so that no backend claims a type just because the table of types gained it."""


@dataclass(frozen=True)
class Rulebook(Generic[Rule]):
    """All that a lowering or a translation can express."""

    name: str
    """The subject of a refusal, such as the `tfjs` of `tfjs has no float16`."""
    rules: Mapping[str, Rule]
    dtypes: Collection[DType]


@dataclass(slots=True)
class StepCall(Generic[Value]):
    """What a rule is given before its positional operands."""

    step: Step
    named: Mapping[str, Value]
    output: TensorType
    """The first output."""

    @property
    def shape(self) -> Shape:
        return self.output.shape


def rules_in(package: ModuleType) -> Mapping[str, Rule]:
    """The `RULES` of all the package's modules, by WebNN's operator name."""
    modules = (import_module(f"{package.__name__}.{each.name}") for each in iter_modules(package.__path__))
    return {operator: rule for module in modules for operator, rule in module.RULES.items()}


class Walk(Generic[Rule]):
    """The steps of a graph, with its decomposition in the place of each step that has no rule.

    Raises Unsupported for a step that has neither, and for a type that the rulebook lacks.
    """

    def __init__(self, graph: Graph, rulebook: Rulebook[Rule]) -> None:
        self.steps: list[Step] = []
        self.types = graph.types
        """The type of every tensor, those inside the decompositions included."""
        self.decomposed: tuple[str, ...] = ()
        """The operators that were replaced, each once, in the order in which they were met."""
        self._rulebook = rulebook
        self._add(graph)

    def visit(self, values: dict[str, Value], apply: Callable[[Rule, Step], Sequence[Value]]) -> None:
        """Calls `apply` for each step in turn, and adds its results to `values` under the step's names."""
        for step in self.steps:
            results = apply(self._rulebook.rules[step.operator], step)
            values.update(zip(step.outputs, results, strict=True))

    def _add(self, graph: Graph) -> None:
        rulebook = self._rulebook
        for index, step in enumerate(graph.steps):
            if step.operator in rulebook.rules:
                for name in (*step.inputs, *step.named.values(), *step.outputs):
                    if (dtype := graph.types[name].dtype) not in rulebook.dtypes:
                        raise Unsupported(f"{rulebook.name} has no {dtype}")
                self.steps.append(step)
            elif index in graph.decompositions:
                self._decompose(step.operator, graph.decompositions[index])
            else:
                raise Unsupported(f"{rulebook.name} has nothing for {step.operator}")

    def _decompose(self, operator: str, decomposition: Graph) -> None:
        if operator not in self.decomposed:
            self.decomposed += (operator,)
        self.types = self.types | decomposition.types
        try:
            self._add(decomposition)
        except Unsupported as lack:
            raise Unsupported(f"{lack}, which the decomposition of {operator} needs") from None
