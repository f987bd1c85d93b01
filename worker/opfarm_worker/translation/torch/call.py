"""What PyTorch's rules work with, beyond what `source.py` gives."""

from collections.abc import Sequence

from opfarm_suites.dtypes import FLOATS_8, FLOATS_16, format_of
from opfarm_worker.translation.source import Expression, Operand, SourceCall


def wide(x: Operand) -> str:
    """For a formula of several calls: a narrow float as float32, as PyTorch's own kernels compute it."""
    return f"{x}.float()" if x.dtype in (*FLOATS_16, *FLOATS_8) else str(x)


class TorchCall(SourceCall):
    def typed(self, expression: Expression) -> str:
        """In the output's type, for a call that gives booleans, int64 or the type of `wide`."""
        return f"{expression}.to(torch.{self.output.dtype})"

    def narrowed(self, expression: str) -> str:
        """Undoes `wide`."""
        return self.typed(f"({expression})") if self.output.dtype in FLOATS_16 else expression

    def as_float8(self, expression: Expression) -> str:
        """PyTorch has no option to saturate, so its users clamp first."""
        if not self.step.flag("saturate"):
            return self.typed(expression)
        limits = format_of(self.output.dtype.numpy)
        return self.typed(f"{expression}.clamp({limits.lowest}, {limits.highest})")


def arranged(x: Expression, source: Sequence[object], target: Sequence[object]) -> str:
    """From one order of axes to another, such as from nhwc to nchw."""
    order = tuple(source.index(axis) for axis in target)
    return str(x) if list(order) == sorted(order) else f"{x}.permute{order}"


def sides(before: Sequence[int], after: Sequence[int]) -> tuple[int, ...]:
    """Padding as `F.pad` takes it, which begins with the last axis."""
    return tuple(amount for pair in zip(before[::-1], after[::-1], strict=True) for amount in pair)
