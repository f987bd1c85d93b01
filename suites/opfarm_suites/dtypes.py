"""The table of data types. No other module asks numpy what a type is like, since numpy knows only its own.

A row of `DType` gives the name under which numpy or ml_dtypes stores the type, and whether it is a float.
It asks neither library anything until `numpy` or `bits` is read, so a loop over all rows should read
neither.

Recipes and measuring follow from a new row's format, and a backend calls it unsupported until its
rulebook lists it. A float that is computed in needs figures in `per_type` and `CAPS`, and ranges in the
few generators that state them by type. One that is only stored joins `FLOATS_8` or `INTEGERS_4` instead,
and so gets the cases of `generators/storage_types.py`.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opfarm_suites.names import Names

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


class DType(StrEnum):
    """The types that a tensor can have."""

    FLOAT32 = "float32", True
    FLOAT16 = "float16", True
    BFLOAT16 = "bfloat16", True
    FLOAT8_E4M3FN = "float8_e4m3fn", True
    FLOAT8_E5M2 = "float8_e5m2", True
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    INT8 = "int8"
    UINT8 = "uint8"
    INT4 = "int4"
    UINT4 = "uint4"

    is_float: bool

    def __new__(cls, name: str, is_float: bool = False) -> "DType":
        member = str.__new__(cls, name)
        member._value_ = name
        member.is_float = is_float
        return member

    @classmethod
    def of(cls, array: Array) -> "DType":
        found = _row_of(array.dtype)
        if found is None:
            raise KeyError(array.dtype)
        return found

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return numpy_type(self.value)

    @cached_property
    def bits(self) -> np.dtype[Any]:
        """The unsigned integer type of the same size, through which values are seen as bits."""
        return format_of(self.numpy).unsigned

    @cached_property
    def budgeted_as(self) -> "DType":
        """The WebNN type from whose budgets those of this float type derive. WPT has two sets."""
        if not self.is_float:
            raise TypeError(f"{self} is not a floating-point type, and so has no budgets")
        return self if self is DType.FLOAT32 else DType.FLOAT16

    def rounded(self, values: ArrayLike) -> Array:
        """The values in this type, rounded once. Before 0.7, ml_dtypes may round by way of float32."""
        return np.asarray(values, self.numpy, "C")


_SPELLINGS = {
    DType.FLOAT32: ("fp32", "f32", "float", "numpy.single"),
    DType.FLOAT16: ("fp16", "f16", "half"),
    DType.BFLOAT16: ("bf16",),
    DType.FLOAT8_E4M3FN: ("fp8_e4m3fn", "f8e4m3fn", "e4m3fn"),
    DType.FLOAT8_E5M2: ("fp8_e5m2", "f8e5m2", "e5m2"),
    DType.INT32: ("i32", "torch.int"),
    DType.UINT32: ("u32",),
    DType.INT64: ("i64", "torch.long", "numpy.int"),
    DType.UINT64: ("u64",),
    DType.INT8: ("i8",),
    DType.UINT8: ("u8",),
}
TYPE_NAMES = Names("type", DType, lambda dtype: _SPELLINGS.get(dtype, ()))

FLOATS_16 = (DType.FLOAT16, DType.BFLOAT16)
"""The types that a target may compute in float32, as its compute mode says."""
FLOATS_8 = (DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2)
"""These are only stored, converted and multiplied as matrices."""
INTEGERS_4 = (DType.INT4, DType.UINT4)
"""These are only quantised to and from. In an array each value takes a byte, whose upper half is ignored."""


@cache
def _row_of(dtype: np.dtype[Any]) -> DType | None:
    return next((row for row in DType if row == dtype.name and row.numpy == dtype), None)


@cache
def _is_float(dtype: np.dtype[Any]) -> bool:
    row = _row_of(dtype)
    return row.is_float if row else dtype == np.float64


def is_float(values: Array) -> bool:
    return _is_float(values.dtype)


def wide(values: Array) -> Array:
    """The values in float64, which holds those of every float type exactly."""
    return np.asarray(values, np.float64)


def canonical(values: Array) -> Array:
    """The same values, with zeros in the half of a 4-bit integer's byte that means nothing."""
    if _row_of(values.dtype) not in INTEGERS_4:
        return values
    return np.asarray(bits_of(values) & 0x0F).view(values.dtype)


def bits_of(values: Array) -> Array:
    """The same memory, seen as unsigned integers."""
    return values.view(format_of(values.dtype).unsigned)
