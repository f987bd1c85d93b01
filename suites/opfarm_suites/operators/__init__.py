"""Every operator's definition, by name. Each module in a folder of this package lists some as `FAMILY`."""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from types import MappingProxyType

from opfarm_suites.graph import Step
from opfarm_suites.names import Names
from opfarm_suites.operators.definition import Operator


def defined_in(folder: str) -> list[Operator]:
    package = import_module(f"{__name__}.{folder}")
    modules = iter_modules(package.__path__, f"{package.__name__}.")
    return [operator for module in modules for operator in import_module(module.name).FAMILY]


def _discovered() -> dict[str, Operator]:
    found = {}
    for folder in (entry.name for entry in iter_modules(__path__) if entry.ispkg):
        for operator in defined_in(folder):
            if operator.name in found:
                raise ValueError(f"the operator {operator.name} is defined twice, once in {folder}/")
            found[operator.name] = operator
    return dict(sorted(found.items()))


OPERATORS: Mapping[str, Operator] = MappingProxyType(_discovered())
OPERATOR_NAMES = Names("operator", OPERATORS, lambda name: OPERATORS[name].spellings)
EXTENSIONS = frozenset(OPERATORS) - {operator.name for operator in defined_in("webnn")}
"""The names of those that WebNN lacks."""


def definition_of(step: Step) -> Operator:
    """The definition that holds for a resolved step."""
    operator = OPERATORS[step.operator]
    return (operator.variant and operator.variant(step)) or operator
