"""How a target does its arithmetic, as small experiments found it. What they could not tell is None."""

from enum import StrEnum

from pydantic import Field

from opfarm_suites.record import Record


class Subnormals(StrEnum):
    KEPT = "kept"
    FLUSHED = "flushed"


class MultiplyAdd(StrEnum):
    """What becomes of a product in matmul before it is added."""

    SEPARATE = "separate"
    """The product is rounded to the type."""
    FUSED = "fused"
    WIDER = "wider"
    """The product is exact in a wider type, so that fusing would change nothing."""


class Arithmetic(Record):
    """Bits are those after the leading one: 10 in float16, 23 in float32 and 52 in float64."""

    mantissa_bits: int | None = Field(default=None, ge=0, le=64)
    """The fewest bits that add, mul and matmul keep."""
    subnormals: Subnormals | None = None
    multiply_add: MultiplyAdd | None = None
    accumulator_bits: int | None = Field(default=None, ge=0, le=64)
    """The fewest bits that the partial sums of reduceSum and matmul keep."""


class Traits(Record):
    float32: Arithmetic = Arithmetic()
    float16: Arithmetic = Arithmetic()
