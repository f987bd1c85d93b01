"""What PyTorch's rules work with, beyond what `source.py` gives."""

from collections.abc import Sequence

from opfarm_suites.tensor import DType
from opfarm_worker.translation.source import Expression, Operand, SourceCall


def wide(x: Operand) -> str:
    """For a formula of several calls: float16 as float32, as PyTorch's own kernels compute it."""
    return f"{x}.float()" if x.dtype is DType.FLOAT16 else str(x)


class TorchCall(SourceCall):
    def typed(self, expression: Expression) -> str:
        """In the output's type, for a call that gives booleans, int64 or the type of `wide`."""
        return f"{expression}.to(torch.{self.output.dtype})"

    def narrowed(self, expression: str) -> str:
        """Undoes `wide`."""
        return f"({expression}).half()" if self.output.dtype is DType.FLOAT16 else expression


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
