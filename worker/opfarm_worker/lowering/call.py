"""What an operator's lowering is given, and what it gives."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from opfarm_worker.lowering.expression.tensor import Tensor
from opfarm_worker.walker import StepCall

LoweringCall: TypeAlias = StepCall[Tensor]
Lowering: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""Takes the `LoweringCall`, then the operands. Its results are given the shapes and types in the graph."""
