"""The table of data types. No other module asks numpy what a type is like, since numpy knows only its own."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Format:
    """What the values of one type are like. Working types, such as float64 and bool, have a format too."""

    numpy: np.dtype[Any]
    width: int
    """The number of bits that a value has."""
    size: int
    """The number of bytes that a value takes in an array."""
    unsigned: np.dtype[Any]
    """The unsigned integer type of that size, through which values are seen as bits."""
    lowest: int | float
    highest: int | float
    """The greatest finite value."""

    @property
    def is_float(self) -> bool:
        return isinstance(self, FloatFormat)

    @property
    def is_signed(self) -> bool:
        return self.lowest < 0

    @cached_property
    def signed(self) -> np.dtype[Any]:
        """The signed integer type of the same size."""
        return np.dtype(f"i{self.size}")


@dataclass(frozen=True)
class FloatFormat(Format):
    """A binary floating-point format with a sign bit and subnormals."""

    mantissa: int
    """The number of bits after the point."""
    min_exponent: int
    """The smallest normal value is 2 to this power."""
    max_exponent: int
    """All finite values are below 2 to this power."""
    has_infinity: bool
    """In a type without one, an overflow rounds to NaN."""

    @cached_property
    def epsilon(self) -> float:
        """The step from 1 to the next value."""
        return math.ldexp(1, -self.mantissa)

    @cached_property
    def smallest_normal(self) -> float:
        return math.ldexp(1, self.min_exponent)

    @cached_property
    def smallest_subnormal(self) -> float:
        return math.ldexp(1, self.min_exponent - self.mantissa)

    @cached_property
    def beyond(self) -> float:
        """The value that would follow the greatest finite one. An infinity counts as that in a distance."""
        return self.highest + math.ldexp(self.epsilon, self.max_exponent - 1)

    @cached_property
    def sign_bit(self) -> int:
        return 1 << (self.width - 1)

    @cached_property
    def highest_bits(self) -> int:
        """The bits of the greatest finite value. Those of infinity follow, if any, and then the NaNs."""
        return int(np.array(self.highest, self.numpy).view(self.unsigned))


def _library_of(name: str) -> ModuleType:
    """Importing ml_dtypes 0.7 takes most of a second, so only the types that numpy lacks pay for it."""
    return np if hasattr(np, name) else import_module("ml_dtypes")


def numpy_type(name: str) -> np.dtype[Any]:
    """The type that numpy or ml_dtypes has under this name."""
    scalar: type[np.generic] = getattr(_library_of(name), name)
    return np.dtype(scalar)


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    """Raises ValueError for a type that does not hold real numbers of at most 64 bits."""
    size = dtype.itemsize
    if dtype.kind not in "biufV" or dtype.type is np.void or size not in (1, 2, 4, 8):
        raise ValueError(f"{dtype} does not hold real numbers of at most 64 bits")
    unsigned = np.dtype(f"u{size}")
    if dtype == np.bool_:
        return Format(dtype, 1, size, unsigned, 0, 1)
    try:
        whole = _library_of(dtype.name).iinfo(dtype)
    except ValueError:
        return _float_format(dtype, unsigned)
    return Format(dtype, whole.bits, size, unsigned, int(whole.min), int(whole.max))


def _float_format(dtype: np.dtype[Any], unsigned: np.dtype[Any]) -> FloatFormat:
    facts = _library_of(dtype.name).finfo(dtype)
    return FloatFormat(
        numpy=dtype,
        width=facts.bits,
        size=dtype.itemsize,
        unsigned=unsigned,
        lowest=float(facts.min),
        highest=float(facts.max),
        mantissa=facts.nmant,
        min_exponent=facts.minexp,
        max_exponent=facts.maxexp,
        has_infinity=bool(np.isinf(np.array(math.inf).astype(dtype))),
    )


@cache
def float_format(dtype: np.dtype[Any]) -> FloatFormat:
    """The format of a type that the caller knows to be a float."""
    found = format_of(dtype)
    if not isinstance(found, FloatFormat):
        raise TypeError(f"{dtype} is not a floating-point type")
    return found


def _check_float_row(name: str, found: FloatFormat, budgets: str | None) -> None:
    """Refuses a row that would be misjudged without an error."""
    if budgets not in ("float32", "float16"):
        raise TypeError(f"the row of {name} must say whether it takes the budgets of float32 or of float16")
    negative_zero = np.array(-0.0, found.numpy).view(found.unsigned)
    if found.width not in (8, 16, 32) or negative_zero != found.sign_bit:
        raise TypeError(f"{name} cannot be measured: a float needs 8, 16 or 32 bits, and a negative zero")


class DType(StrEnum):
    """The types that a tensor can have.

    A row gives the name under which numpy or ml_dtypes stores the type. A float's row also names the WebNN
    type whose budgets it takes, since WPT has budgets for float32 and float16 only.
    """

    FLOAT32 = "float32", "float32"
    FLOAT16 = "float16", "float16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    INT8 = "int8"
    UINT8 = "uint8"

    numpy: np.dtype[Any]
    bits: np.dtype[Any]
    """The unsigned integer type of the same size, through which values are seen as bits."""
    is_float: bool
    _budgets: str | None

    def __new__(cls, name: str, budgets: str | None = None) -> "DType":
        found = format_of(numpy_type(name))
        if isinstance(found, FloatFormat):
            _check_float_row(name, found, budgets)
        member = str.__new__(cls, name)
        member._value_ = name
        member.numpy, member.bits, member.is_float = found.numpy, found.unsigned, found.is_float
        member._budgets = budgets
        return member

    @classmethod
    def of(cls, array: Array) -> "DType":
        return _BY_NUMPY[array.dtype]

    @cached_property
    def budgeted_as(self) -> "DType":
        """The WebNN type whose budgets this float type takes."""
        if self._budgets is None:
            raise TypeError(f"{self} is not a floating-point type, and so has no budgets")
        return DType(self._budgets)

    def rounded(self, values: ArrayLike) -> Array:
        """The values in this type, rounded once. Before 0.7, ml_dtypes may round by way of float32."""
        return np.asarray(values, self.numpy, "C")


_BY_NUMPY = {dtype.numpy: dtype for dtype in DType}
_FLOATS = frozenset({np.dtype(np.float64), *(dtype.numpy for dtype in DType if dtype.is_float)})


def is_float(values: Array) -> bool:
    return values.dtype in _FLOATS


def wide(values: Array) -> Array:
    """The values in float64, which holds those of every float type exactly."""
    return np.asarray(values, np.float64)


def bits_of(values: Array) -> Array:
    """The same memory, seen as unsigned integers."""
    return values.view(format_of(values.dtype).unsigned)
