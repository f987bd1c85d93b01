"""What an operator's lowering is given, and how it is registered."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from opfarm_worker.lowering.expression.tensor import Tensor
from opfarm_worker.walker import StepCall

LoweringCall: TypeAlias = StepCall[Tensor]
Lowering: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""Takes the `LoweringCall`, then the operands. Its results are given the shapes and types in the graph."""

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
