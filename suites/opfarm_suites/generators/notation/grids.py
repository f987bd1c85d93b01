"""The scales and zero points of a quantised graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opfarm_suites.generators.notation.draft import literal
from opfarm_suites.operators.calls import Call, Operand, Source, call
from opfarm_suites.tensor import DType


@dataclass(frozen=True)
class Grid:
    """The floats that a quantised tensor can stand for. Both operands have the rank of that tensor."""

    scale: Operand
    zero_point: Operand

    @classmethod
    def of(
        cls,
        dtype: DType,
        scales: Sequence[float],
        stored: DType,
        zero_points: Sequence[int],
        rank: int,
        axis: int = 0,
    ) -> "Grid":
        """One scale serves the whole tensor, and several lie along the axis. They are constants."""
        shape = tuple(len(scales) if each == axis else 1 for each in range(rank))
        operands = (literal(dtype, scales), literal(stored, zero_points))
        return cls(*(replace(operand, shape=shape, constant=True) for operand in operands))

    def quantized(self, x: Source) -> Call:
        return call("quantizeLinear", x, self.scale, self.zero_point)

    def dequantized(self, x: Source) -> Call:
        return call("dequantizeLinear", x, self.scale, self.zero_point)

    def snapped(self, x: Source) -> Call:
        """The pair of steps with which a quantised model marks a tensor that may be held as integers."""
        return self.dequantized(self.quantized(x))
