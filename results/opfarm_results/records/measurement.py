"""How one case's output on one target differs from the reference. A measurement holds no opinion."""

from enum import StrEnum
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from opfarm_suites.dtypes import Array, DType, format_of
from opfarm_suites.record import Record
from opfarm_suites.reference.expected import Allowance, Caveat


class Scalar(Record):
    """One value as its bits, which JSON cannot blur."""

    dtype: DType
    bits: int = Field(ge=0)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.bits >> format_of(self.dtype.numpy).width:
            raise ValueError(f"has more bits than {self.dtype} holds")
        return self

    @classmethod
    def first(cls, array: Array, count: int) -> tuple["Scalar", ...]:
        dtype = DType.of(array)
        patterns = array.ravel()[:count].view(dtype.bits) & (2 ** format_of(dtype.numpy).width - 1)
        return tuple(cls(dtype=dtype, bits=bits) for bits in patterns.tolist())

    @property
    def value(self) -> int | float:
        number: int | float = np.array(self.bits, self.dtype.bits).view(self.dtype.numpy).item()
        return number


class Element(Record):
    output: str
    index: tuple[int, ...]
    inputs: tuple[Scalar, ...] = ()
    """The operands at this index, where the graph is elementwise."""
    expected: Scalar
    actual: Scalar
    ulp: int | None
    """The distance between the two; None where either is NaN."""

    @property
    def place(self) -> str:
        return f"{self.output}[{','.join(map(str, self.index))}]"


class Deviation(StrEnum):
    """Differences that are counted apart, since as ULP they would drown the real figure."""

    SIGNED_ZERO = "signed-zero"
    FLUSHED = "flushed-subnormal"
    NON_FINITE = "non-finite"
    UNSPECIFIED = "unspecified"
    OUT_OF_BOUNDS = "out-of-bounds"
    NOT_EXACT = "not-exact"


class Tally(Record):
    count: int
    worst: Element


class Usage(Record):
    """How much of one allowance the output used."""

    ratio: float
    """The worst ratio of error to allowance: over 1 is outside it."""
    over: int = 0
    """The number of elements outside it."""
    worst: Element | None = None
    allowed: float = 0.0
    """What the allowance was at `worst`, in ULP."""
    flushed: int = 0
    """The number of elements that only a flush puts outside it. They enter neither `ratio` nor `over`."""
    non_finite: int = 0
    """The number of NaN and infinity mismatches at elements for which it promises something."""
    unspecified: bool = False
    """Whether an element differs for which it promises nothing."""
    inconclusive: str = ""
    """Why a wrong output could be within it. Empty where a pass means something."""


class Likeness(Record):
    """How near one output of a model's case is to the reference, in the terms that a model's users know."""

    max_abs_error: float
    """It is infinite where only one of the two is finite, or only one is NaN."""
    cosine: float | None
    """Of the elements that are finite in both. None where either has only zeros there."""


class Measurement(Record):
    elements: int
    max_ulp: int | None
    """For integers, the difference. None when every element fell into a class of its own."""
    max_abs: float | None
    worst: Element | None
    """The element at `max_ulp`, unless that is 0."""
    usage: dict[Allowance, Usage]
    deviations: dict[Deviation, Tally] = Field(default_factory=dict)
    histogram: tuple[int, ...] = ()
    """Entry k counts the elements whose distance has k bits: 0, 1, 2-3, 4-7 and so on."""
    binades: dict[int, int] = Field(default_factory=dict)
    """Max ULP by the exponent of the first operand, where it is not 0 and the graph is elementwise.

    Zeros and subnormals share the exponent below the normal ones: -127, or -15 in float16.
    """
    flushed_abs: float = 0.0
    """The greatest absolute error among flushed elements."""
    integer_error: int = 0
    """The greatest difference among integer outputs, which a limit meant for floats must not excuse."""
    caveats: dict[Caveat, str] = Field(default_factory=dict)
    """Each comes with the sentence that a report prints."""
    output_hash: str
    wrong_shape: str | None = None
    """What came back, when it had another shape or type. Nothing else is then measured."""
    outputs: dict[str, Likeness] = Field(default_factory=dict)
    """For a model's case, by each output's name. A node without a reference is held against a stand-in."""
