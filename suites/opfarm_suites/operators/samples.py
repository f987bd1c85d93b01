"""What an operator's record tells the built-in suites: its sample calls, and the data that suits it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import TypeAlias

from opfarm_suites.cases.recipes import Integers, LogUniform, Recipe, Uniform
from opfarm_suites.dtypes import float_format, format_of
from opfarm_suites.graph import Option
from opfarm_suites.operators.calls import Call, Operand, Source, call
from opfarm_suites.tensor import DType, Shape

F32, F16, BF16, I32 = DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16, DType.INT32
WEBNN_FLOATS = (F32, F16)
WEBNN_INTEGERS = (I32, DType.UINT32, DType.INT64, DType.UINT64, DType.INT8, DType.UINT8)
WEBNN_TYPES = (*WEBNN_FLOATS, *WEBNN_INTEGERS)
"""`quick` keeps to these, which numpy has by itself."""


@dataclass(frozen=True)
class Data:
    """The recipes of a call's first operand and of the rest."""

    first: Recipe
    rest: Recipe
    exact: bool = False
    constant: bool = False
    """The rest are constants, as weights usually are."""

    @classmethod
    def all(cls, recipe: Recipe) -> "Data":
        return cls(recipe, recipe)

    def led_by(self, first: Recipe) -> "Data":
        return replace(self, first=first, exact=False)

    def x(self, *shape: int) -> Operand:
        return Operand(shape, self.first)

    def other(self, *shape: int) -> Operand:
        return Operand(shape, self.rest, constant=self.constant)


def uniform(low: float, high: float) -> Uniform:
    return Uniform(low=low, high=high)


def magnitudes(low: float, high: float) -> LogUniform:
    return LogUniform(low=low, high=high, sign="both")


def whole(low: int, high: int, step: int = 1) -> Integers:
    return Integers(low=low, high=high, step=step)


def between(low: float, high: float) -> Data:
    return Data.all(uniform(low, high))


def is_signed(dtype: DType) -> bool:
    return format_of(dtype.numpy).is_signed


def largest(dtype: DType) -> float:
    return format_of(dtype.numpy).highest


def whole_limit(dtype: DType) -> int:
    """The type holds every whole number from 0 to this one."""
    return 2 << float_format(dtype.numpy).mantissa if dtype.is_float else int(largest(dtype))


def clipped(value: int, dtype: DType) -> int:
    """The value, cut to `whole_limit` in size, and at 0 in a type without a sign."""
    top = whole_limit(dtype)
    return min(max(value, -top if is_signed(dtype) else 0), top)


def up_to(size: int, dtype: DType) -> Data:
    """Whole numbers of at most this size, as far as the type holds them."""
    top = min(whole_limit(dtype), size)
    return Data.all(whole(-top if is_signed(dtype) else 0, top))


def odd_terms(dtype: DType, terms: int) -> Data | None:
    """Exact data for a sum of products. No term is zero, so dropping any one changes the sum."""
    for top in (7, 3, 1):
        if terms * top * top <= whole_limit(dtype):
            return Data.all(whole(-top if is_signed(dtype) else 1, top, 2))
    return None


SIGNED_TERMS = between(-1, 1)
POSITIVE_TERMS = between(0.1, 1)
BLOCK, PLANES = (2, 4, 5), (2, 3, 7, 8)
"""The usual shapes on which options are tried."""


@dataclass(frozen=True)
class Sampler:
    """What a generator asks for: this operator, on rows by columns of this data."""

    operator: str
    dtype: DType
    data: Data
    rows: int = 1
    columns: int = 1
    axis: int = 1
    """Only an operator that combines elements along one axis heeds it."""

    def call(self, /, *inputs: Source, **arguments: Source | Option | None) -> Call:
        return call(self.operator, *inputs, **arguments)

    @property
    def x(self) -> Operand:
        return self.data.x(self.rows, self.columns)

    @property
    def image(self) -> Operand:
        return self.data.x(1, 2, self.rows, self.columns)


Variants: TypeAlias = Iterator[tuple[str, Call]]
"""Calls, each with the words that end the id of its case."""


def settings(*choices: Mapping[str, Option], shape: Shape = BLOCK) -> Callable[[Sampler], Variants]:
    """Each of these sets of options, on one operand."""
    return lambda s: ((spell(**options), s.call(s.data.x(*shape), **options)) for options in choices)


def spell(*words: object, **options: object) -> str:
    """A variant that a shell and a glob leave alone, such as `window-7x9-strides2x1-bias`."""
    named = (name + ("" if value is True else _word(value)) for name, value in options.items())
    return "-".join((*map(_word, words), *named))


def _word(value: object) -> str:
    if isinstance(value, tuple):
        return "x".join(map(_word, value)) or "Empty"
    return str(value).replace("+", "")


class Group(Flag):
    """The families of cases that an operator joins, beyond those that its kind and operands give it."""

    NONE = 0
    ACTIVATION = auto()
    TRIGONOMETRY = auto()
    ROUNDING = auto()
    COMPARISON = auto()
    LOGIC = auto()
    REDUCTION = auto()
    SEARCH = auto()
    AXIAL = auto()
    """It combines the elements along any one axis, which its option `axis` or `axes` names."""
    NORMALIZATION = auto()
    PRODUCT = auto()
    CONVOLUTION = auto()
    POOL = auto()
    RECURRENT = auto()
    """This group and the three before it call their members with the operands and options of WebNN's."""
    OPEN_AT_NAN = auto()
    """An input of nothing but NaN could not fail, so its case also gets numbers."""
    OPEN_AT_EXTREMES = auto()
    """An input of NaN, infinities and the largest values could not fail, so its case also gets small ones."""
    FINITE_ONLY = auto()
    """One NaN or infinity leaves all of its answer open, so no case has any."""


@dataclass(frozen=True)
class Samples:
    """The defaults suit an elementwise operator without options, whose domain is all numbers."""

    floats: Data = field(default=between(-5, 5))
    """Ordinary values: well inside the domain, with results that neither overflow nor cancel.

    Where terms cancel, max ULP measures how near to zero the luckiest result fell, and not the device.
    """
    groups: Group = Group.NONE
    integers: Callable[[DType], Data] = lambda dtype: up_to(500, dtype)
    """Ordinary values of an integer type."""
    exact: Callable[[DType, int], Data | None] = lambda dtype, terms: None
    """Small whole numbers that give an exact answer, where a sum has up to so many terms."""
    decisive: int | None = None
    """A value that is sure to change the result for a row of that data. It is clipped to the type."""
    typical: Callable[[Sampler], Call] | None = None
    """A call at any size. By default each operand is rows by columns, and options are as `required` says."""
    required: Mapping[str, Option] = field(default_factory=dict)
    """A value for each option that has no default, but for an axis."""
    ordinary_shape: tuple[int, int] = (64, 64)
    """The rows and columns that give about a thousand results or more."""
    variants: Callable[[Sampler], Variants] = field(default=settings())
    """Calls in which every option takes two values or more."""
    twins: Mapping[str, Option] = field(default_factory=dict)
    """Another value for each option of the typical call, which a cache of kernels must tell apart."""
