"""Recipes for tensors. Element i depends only on the recipe and on i, bit for bit on every machine.

That rules out libm and the methods of numpy's `Generator`. What is left is PCG64's raw stream, integer
arithmetic, and single IEEE operations in float64 whose result is rounded once to the tensor's type.
"""

import math
from collections.abc import Callable
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from opfarm_suites.cases.shelf import HASH, Shelf
from opfarm_suites.dtypes import canonical, float_format, format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record, read_non_finite
from opfarm_suites.tensor import MAX_ELEMENTS, Array, DType

_BLOCK = 2**15
"""Elements made at a time, so that the 64-bit intermediates stay in cache."""

Whole: TypeAlias = Annotated[int, Field(ge=-(2**63), lt=2**64)]
Number: TypeAlias = Annotated[int | float, BeforeValidator(read_non_finite)]


class _Recipe(Record):
    kind: str

    def check(self, dtype: DType) -> None:
        """Raises BadInput if the type cannot hold what the recipe asks for."""

    def stated(self) -> list[float]:
        """The numbers that the recipe names, before any type rounds them."""
        return []

    def make(self, dtype: DType, count: int) -> Array:
        """The first `count` elements, as a new flat array."""
        self.check(dtype)
        return canonical(self._make(dtype, count))

    def _make(self, dtype: DType, count: int) -> Array:
        raise NotImplementedError

    @model_serializer(mode="wrap")
    def _with_kind(self, serialize: SerializerFunctionWrapHandler) -> dict[str, object]:
        # A digest leaves defaults out, and two kinds with like fields must not share one.
        return {"kind": self.kind, **serialize(self)}

    def _require(self, dtype: DType, *values: float) -> None:
        held = format_of(dtype.numpy)
        low, high = held.lowest, held.highest
        for value in values:
            if not low <= value <= high:
                raise BadInput(f"the {self.kind} recipe reaches {value}, but {dtype} holds {low} to {high}")

    def _require_float(self, dtype: DType) -> None:
        if not dtype.is_float:
            raise BadInput(f"the {self.kind} recipe makes fractions, which {dtype} cannot hold: use integers")

    def _require_whole(self, dtype: DType, *values: float) -> None:
        for value in values:
            if isinstance(value, float) and not value.is_integer():
                raise BadInput(f"the {self.kind} recipe has {value}, which {dtype} cannot hold")


class _Drawn(_Recipe):
    """Random elements from `low` to `high`, each made of one word of the seed's stream."""

    low: float
    high: float
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        return self

    def stated(self) -> list[float]:
        return [float(self.low), float(self.high)]

    def _make(self, dtype: DType, count: int) -> Array:
        stream = np.random.PCG64(self.seed)
        return _in_blocks(dtype.numpy, count, lambda start, stop: self._from(stream.random_raw(stop - start)))

    def _from(self, words: Array) -> Array:
        raise NotImplementedError


class Values(_Recipe):
    """Literal elements as little-endian bytes of the tensor's type, repeated to fill the tensor."""

    kind: Literal["values"] = "values"
    data: bytes

    @classmethod
    def of(cls, array: Array) -> "Values":
        return cls(data=array.astype(array.dtype.newbyteorder("<")).tobytes())

    def check(self, dtype: DType) -> None:
        if not self.data or len(self.data) % format_of(dtype.numpy).size:
            raise BadInput(f"{len(self.data)} bytes are not one or more {dtype} values")

    def _make(self, dtype: DType, count: int) -> Array:
        return _repeated(np.frombuffer(self.data, dtype.numpy.newbyteorder("<")).astype(dtype.numpy), count)


class Uniform(_Drawn):
    """Floats spread evenly from `low` to `high`."""

    kind: Literal["uniform"] = "uniform"
    low: FiniteFloat
    high: FiniteFloat

    def check(self, dtype: DType) -> None:
        self._require_float(dtype)
        self._require(dtype, self.low, self.high)

    def _from(self, words: Array) -> Array:
        fractions = (words >> 11).view(np.int64) * 2.0**-53
        return fractions * (self.high - self.low) + self.low


class LogUniform(_Drawn):
    """Floats whose magnitudes run from `low` to `high`, with as many in one binade as in the next."""

    kind: Literal["log-uniform"] = "log-uniform"
    low: FiniteFloat = Field(gt=0)
    high: FiniteFloat = Field(gt=0)
    sign: Literal["positive", "negative", "both"] = "positive"

    def check(self, dtype: DType) -> None:
        self._require_float(dtype)
        self._require(dtype, self.high)

    def _from(self, words: Array) -> Array:
        # A float's bit pattern is close to its logarithm, and needs no libm.
        first, last = (int(np.float64(bound).view(np.int64)) for bound in (self.low, self.high))
        offsets = (words >> 11).view(np.int64) * ((last - first) * 2.0**-53)
        bits: Array = np.minimum(offsets.astype(np.int64) + first, last).view(np.uint64)
        if self.sign != "positive":
            bits |= words << 63 if self.sign == "both" else np.uint64(2**63)
        return bits.view(np.float64)


class Integers(_Drawn):
    """Random whole numbers among `low`, `low + step`, ... up to and including `high`, in any type."""

    kind: Literal["integers"] = "integers"
    low: Whole
    high: Whole
    step: int = Field(default=1, gt=0, lt=2**64)

    def check(self, dtype: DType) -> None:
        self._require(dtype, self.low, self.high)
        if self.low < 0 and self.high >= 2**63:
            raise BadInput(f"no 64-bit integer type holds both {self.low} and {self.high}")

    def _from(self, words: Array) -> Array:
        choices = (self.high - self.low) // self.step + 1
        if choices < 2**64:
            words -= words // choices * choices  # numpy divides by a scalar far faster than it takes %
        values: Array = words * self.step + self.low % 2**64
        return values.view(np.int64) if self.low < 0 else values


class Ramp(_Recipe):
    """`start + step * (i % period)`, so that a wrong value shows where it was read from.

    A prime period shares no factor with a kernel's vector or tile size.
    """

    kind: Literal["ramp"] = "ramp"
    start: Whole | FiniteFloat = 0
    step: Whole | FiniteFloat = 1
    period: int = Field(default=127, gt=0, le=MAX_ELEMENTS)

    def check(self, dtype: DType) -> None:
        start, step = self.start, self.step
        if not dtype.is_float:
            self._require_whole(dtype, start, step)
            start, step = int(start), int(step)
        self._require(dtype, start, start + step * (self.period - 1))

    def stated(self) -> list[float]:
        return [float(self.start), float(self.start + self.step)]

    def _make(self, dtype: DType, count: int) -> Array:
        def block(start: int, stop: int) -> Array:
            if dtype.is_float:
                return np.arange(start, stop) * float(self.step) + float(self.start)
            return _wrapping(int(self.start), int(self.step), start, stop)

        return _repeated(_in_blocks(dtype.numpy, min(count, self.period), block), count)


class Bits(_Recipe):
    """The values whose bit patterns are `start`, `start + step`, ..., wrapping at the type's width."""

    kind: Literal["bits"] = "bits"
    start: int = Field(default=0, ge=0, lt=2**64)
    step: Whole = 1

    def check(self, dtype: DType) -> None:
        if self.start >> format_of(dtype.numpy).width:
            raise BadInput(f"the bits recipe starts at {self.start:#x}, which is wider than {dtype}")

    def _make(self, dtype: DType, count: int) -> Array:
        bits = _in_blocks(
            dtype.bits, count, lambda start, stop: _wrapping(self.start, self.step, start, stop)
        )
        return bits.view(dtype.numpy)


class Planted(_Recipe):
    """Another recipe with `values` in place of the elements `at` these flat positions.

    One value serves all positions. With `every`, each recurs at that distance to the tensor's end.
    """

    kind: Literal["planted"] = "planted"
    base: "Recipe"
    at: tuple[NonNegativeInt, ...] = Field(min_length=1)
    values: tuple[Number, ...] = Field(min_length=1)
    every: PositiveInt | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.values) not in (1, len(self.at)):
            raise ValueError(f"{len(self.at)} positions need as many values or one, not {len(self.values)}")
        return self

    def check(self, dtype: DType) -> None:
        self.base.check(dtype)
        if not dtype.is_float:
            self._require_whole(dtype, *self.values)
        elif not float_format(dtype.numpy).has_infinity and math.inf in map(abs, self.values):
            raise BadInput(f"the planted recipe has an infinity, which {dtype} cannot hold")
        self._require(
            dtype, *(value for value in self.values if isinstance(value, int) or math.isfinite(value))
        )

    def stated(self) -> list[float]:
        return [*map(float, self.values), *self.base.stated()]

    def _make(self, dtype: DType, count: int) -> Array:
        elements = self.base._make(dtype, count)
        for index, position in enumerate(self.at):
            value = self.values[index % len(self.values)]
            # JSON does not carry a NaN's sign, so it may not matter here.
            elements[position :: self.every or max(count, 1)] = math.nan if value != value else value
        return elements


class Scaled(_Recipe):
    """Another recipe's floats times `2 ** exponent`: the same mantissas at another magnitude."""

    kind: Literal["scaled"] = "scaled"
    base: "Recipe"
    exponent: int = Field(ge=-300, le=300)

    def check(self, dtype: DType) -> None:
        self._require_float(dtype)
        self.base.check(dtype)

    def stated(self) -> list[float]:
        return [number * 2.0**self.exponent for number in self.base.stated()]

    def _make(self, dtype: DType, count: int) -> Array:
        elements = self.base._make(dtype, count)
        # Arithmetic on a NaN changes its bits in a way that depends on the processor.
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            factor = np.float64(math.ldexp(1, self.exponent))
            np.multiply(elements, factor, out=elements, where=~np.isnan(elements))
        return elements


class Stored(_Recipe):
    """Literal elements that lie on a shelf, such as a model's weights."""

    kind: Literal["stored"] = "stored"
    hash: str = Field(pattern=HASH)

    def read(self, shelf: Shelf, dtype: DType, count: int) -> Array:
        data = shelf.read(self.hash)
        if data.size != count * format_of(dtype.numpy).size:
            raise BadInput(
                f"the tensor {self.hash[:12]} has {data.size:,} bytes, not {count:,} {dtype} values"
            )
        return data.view(dtype.numpy.newbyteorder("<")).astype(dtype.numpy, copy=False)

    def _make(self, dtype: DType, count: int) -> Array:
        raise BadInput("a stored tensor can be read only as a whole, and from its shelf")


Recipe: TypeAlias = Annotated[
    Values | Uniform | LogUniform | Integers | Ramp | Bits | Planted | Scaled | Stored,
    Field(discriminator="kind"),
]


@np.errstate(under="ignore")
def _in_blocks(dtype: np.dtype[np.generic], count: int, block: Callable[[int, int], Array]) -> Array:
    if count <= _BLOCK:
        return block(0, count).astype(dtype, copy=False)
    elements = np.empty(count, dtype)
    for start in range(0, count, _BLOCK):
        stop = min(start + _BLOCK, count)
        elements[start:stop] = block(start, stop)
    return elements


def _wrapping(first: int, step: int, start: int, stop: int) -> Array:
    """`first + step * i` modulo 2^64, which a cast to a narrower integer type reduces further."""
    return np.arange(start, stop, dtype=np.uint64) * (step % 2**64) + first % 2**64


def _repeated(values: Array, count: int) -> Array:
    return values[:count] if values.size >= count else np.tile(values, -(-count // values.size))[:count]
