"""What an operator's lowering is given, and how it is registered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from opfarm_suites.graph import Step
from opfarm_suites.tensor import Shape, TensorType
from opfarm_worker.lowering.expression.tensor import Tensor


@dataclass(frozen=True)
class LoweringCall:
    step: Step
    named: Mapping[str, Tensor]
    output: TensorType
    """The first output. A lowering's results are reshaped and converted to the types in the graph."""

    @property
    def shape(self) -> Shape:
        return self.output.shape


Lowering: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""Takes the `LoweringCall`, then the positional operands."""

L = TypeVar("L", bound=Lowering)


class Family(dict[str, Lowering]):
    """Lowerings by WebNN's operator name."""

    def lowers(self, operator: str) -> Callable[[L], L]:
        def register(lowering: L) -> L:
            self[operator] = lowering
            return lowering

        return register

    def formulas(self, **formulas: Callable[..., Tensor]) -> None:
        """Registers operators that have no options."""
        for operator, formula in formulas.items():
            self[operator] = lambda _, *operands, formula=formula: formula(*operands)
