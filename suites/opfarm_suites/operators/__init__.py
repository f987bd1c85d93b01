"""Every operator's definition, by name."""

from collections.abc import Mapping
from types import MappingProxyType

from opfarm_suites.graph import Step
from opfarm_suites.operators.definition import Operator
from opfarm_suites.operators.webnn import (
    activation,
    binary,
    conversion,
    convolution,
    indexing,
    logical,
    matrix,
    movement,
    normalization,
    pooling,
    recurrent,
    reduction,
    resampling,
    unary,
)

_FAMILIES = (
    activation.FAMILY,
    binary.FAMILY,
    conversion.FAMILY,
    convolution.FAMILY,
    indexing.FAMILY,
    logical.FAMILY,
    matrix.FAMILY,
    movement.FAMILY,
    normalization.FAMILY,
    pooling.FAMILY,
    recurrent.FAMILY,
    reduction.FAMILY,
    resampling.FAMILY,
    unary.FAMILY,
)

OPERATORS: Mapping[str, Operator] = MappingProxyType(
    dict(sorted((operator.name, operator) for family in _FAMILIES for operator in family))
)


def definition_of(step: Step) -> Operator:
    """The definition that holds for a resolved step."""
    operator = OPERATORS[step.operator]
    return (operator.variant and operator.variant(step)) or operator
