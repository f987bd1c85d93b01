"""What a rule works with: its operands as expressions, and the function that is being written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from opfarm_suites.tensor import DType, Shape
from opfarm_worker.walker import StepCall


@dataclass(frozen=True)
class Operand:
    """A tensor of the graph. In a formatted string it is its variable."""

    variable: str
    dtype: DType
    shape: Shape

    def __str__(self) -> str:
        return self.variable

    @property
    def wide(self) -> str:
        """For a formula of several calls: float16 as float32, as PyTorch's own kernels compute it."""
        return f"{self}.float()" if self.dtype is DType.FLOAT16 else str(self)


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
class TorchCall(StepCall[Operand]):
    body: Body
    shapes: Sequence[Shape]
    """Those of all outputs."""

    def let(self, expression: Expression) -> str:
        """A variable for a value that is read more than once."""
        return str(expression) if str(expression).isidentifier() else self.body.assign(expression)[0]

    def typed(self, expression: Expression) -> str:
        """In the output's type, for a call that gives booleans, int64 or the type of `Operand.wide`."""
        return f"{expression}.to(torch.{self.output.dtype})"

    def narrowed(self, expression: str) -> str:
        """Undoes `Operand.wide`."""
        return f"({expression}).half()" if self.output.dtype is DType.FLOAT16 else expression


Rule: TypeAlias = Callable[..., str | list[str]]
"""Takes a `TorchCall` and the positional operands, and gives an expression for each output."""


def template(text: str) -> Rule:
    """A rule that only fills in: positional operands by number, and options by name."""
    return lambda call, *operands: text.format(*operands, **call.step.options)


def arranged(x: Expression, source: Sequence[object], target: Sequence[object]) -> str:
    """From one order of axes to another, such as from nhwc to nchw."""
    order = tuple(source.index(axis) for axis in target)
    return str(x) if list(order) == sorted(order) else f"{x}.permute{order}"


def with_last(axes: Sequence[int], rank: int) -> list[int]:
    """The order of all axes in which these come last."""
    return [*(axis for axis in range(rank) if axis not in axes), *axes]


def sides(before: Sequence[int], after: Sequence[int]) -> tuple[int, ...]:
    """Padding as `F.pad` takes it, which begins with the last axis."""
    return tuple(amount for pair in zip(before[::-1], after[::-1], strict=True) for amount in pair)
