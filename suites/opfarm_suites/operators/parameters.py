"""The kinds of option that operators take: how each is checked and normalised, and its default."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput, shown, unknown
from opfarm_suites.graph import Option
from opfarm_suites.tensor import DType, TensorType

Default: TypeAlias = Option | Callable[[TensorType, Mapping[str, Option]], Option] | None
"""A value, or a function of the tested operand and the options declared earlier. None stays absent."""

_LARGEST = 2**32 - 1  # WebIDL's unsigned long


class NotAList(BadInput):
    """An option that takes a list got a lone value."""


class Holds(Enum):
    """What sort of value an option takes, which is how `explore` knows what to draw for it."""

    FLAG = auto()
    COEFFICIENT = auto()
    ELEMENT = auto()
    AXIS = auto()
    AXES = auto()
    NAMES = auto()
    INTEGERS = auto()
    PER_AXIS = auto()
    FACTORS = auto()


@dataclass(frozen=True)
class Parameter:
    read: Callable[[Option, TensorType], Option]
    """Checks a value against the tested operand, and gives its normal form."""
    holds: Holds
    default: Default = None
    results: tuple[DType, ...] | None = None
    """The only types of result that it applies to. A step with another result does not have the option."""
    length: int | None = None
    """The number of items of a list. It is 0 for a list of any length, and None for a lone value."""
    least: int = 0
    names: tuple[str, ...] = ()
    since: int = 1
    """The first edition of `explore` that draws it. Earlier ones leave it to its default."""


def flag(default: bool, results: tuple[DType, ...] | None = None) -> Parameter:
    def read(value: Option, _: TensorType) -> bool:
        if not isinstance(value, bool):
            raise BadInput(f"must be true or false, not {_shown(value)}")
        return value

    return Parameter(read, Holds.FLAG, default, results)


def double(default: float) -> Parameter:
    """A finite coefficient, which WebNN casts to the tested operand's float type."""
    return Parameter(lambda value, x: _cast(_finite(value), x), Holds.COEFFICIENT, default)


def single(default: Default) -> Parameter:
    """A finite coefficient in float32, whatever the tested operand's type is."""

    def read(value: Option, _: TensorType) -> float:
        with np.errstate(over="ignore", under="ignore"):
            return _finite(float(np.float32(_finite(value))))

    return Parameter(read, Holds.COEFFICIENT, default)


def integer(default: int | None = None, *, least: int = 0, most: int = _LARGEST) -> Parameter:
    return Parameter(lambda value, _: _whole(value, least, most), Holds.INTEGERS, default, least=least)


def integers(default: Default = None, *, length: int | None = None, least: int = 0) -> Parameter:
    def read(value: Option, _: TensorType) -> tuple[int, ...]:
        return _wholes(value, length, least)

    return Parameter(read, Holds.INTEGERS, default, length=length or 0, least=least)


def per_axis(default: Default = None, *, least: int = 0) -> Parameter:
    """One integer for each axis of the tested operand."""
    return Parameter(
        lambda value, x: _wholes(value, len(x.shape), least), Holds.PER_AXIS, default, least=least
    )


def count_or_sizes() -> Parameter:
    return Parameter(
        lambda value, _: _wholes(value, None, 1) if isinstance(value, tuple) else _whole(value, 1),
        Holds.INTEGERS,
        least=1,
    )


def axis(default: Default = None) -> Parameter:
    return Parameter(_axis, Holds.AXIS, default)


def axes(default: Default, *, length: int | None = None) -> Parameter:
    def read(value: Option, x: TensorType) -> tuple[int, ...]:
        chosen = tuple(_axis(item, x) for item in _items(value, length))
        if len(set(chosen)) < len(chosen):
            raise BadInput(f"{list(chosen)} names an axis twice")
        return chosen

    return Parameter(read, Holds.AXES, default, length=length or 0)


def every_axis(x: TensorType, _: Mapping[str, Option]) -> tuple[int, ...]:
    return tuple(range(len(x.shape)))


def choice(*names: str, required: bool = False) -> Parameter:
    """One of the names. The first is the default."""
    default = None if required else names[0]
    return Parameter(lambda value, _: _one_of(value, names), Holds.NAMES, default, names=names)


def choices(default: tuple[str, ...], names: tuple[str, ...]) -> Parameter:
    def read(value: Option, _: TensorType) -> tuple[str, ...]:
        return tuple(_one_of(item, names) for item in _items(value, len(default)))

    return Parameter(read, Holds.NAMES, default, length=len(default), names=names)


def factors(default: tuple[float, ...]) -> Parameter:
    """Positive numbers in single precision, which is what WebIDL's `float` holds."""

    def read(value: Option, _: TensorType) -> tuple[float, ...]:
        with np.errstate(over="ignore", under="ignore"):
            singles = tuple(float(np.float32(_finite(item))) for item in _items(value, len(default)))
        if not all(0 < single < math.inf for single in singles):
            raise BadInput(f"must hold positive float32 numbers, not {_shown(value)}")
        return singles

    return Parameter(read, Holds.FACTORS, default, length=len(default))


def element(default: float, *, for_nan: float = math.nan) -> Parameter:
    """WebNN's MLNumber: a number that is cast to the tested operand's type."""

    def read(value: Option, x: TensorType) -> int | float:
        number = _number(value)
        if x.dtype.is_float:
            rounded = _cast(_as_float(number), x)
            return for_nan if math.isnan(rounded) else rounded
        limits = format_of(x.dtype.numpy)
        # The specification rounds a fraction to even, but WPT's mlNumber cases truncate it.
        return 0 if number != number else int(min(max(number, limits.lowest), limits.highest))

    return Parameter(read, Holds.ELEMENT, default)


def _cast(number: float, x: TensorType) -> float:
    with np.errstate(over="ignore", under="ignore"):
        return float(x.dtype.rounded(number))


def _shown(value: object) -> str:
    return shown(list(value) if isinstance(value, tuple) else value)


def _number(value: object) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadInput(f"must be a number, not {_shown(value)}")
    return value


def _as_float(number: int | float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _finite(value: object) -> float:
    number = _as_float(_number(value))
    if not math.isfinite(number):
        raise BadInput(f"must be finite, not {number}")
    return number


def _whole(value: object, least: int, most: int = _LARGEST) -> int:
    number = _number(value)
    if not least <= number <= most or number != int(number):
        raise BadInput(f"must be a whole number from {least} to {most}, not {_shown(value)}")
    return int(number)


def _items(value: Option, length: int | None) -> tuple[object, ...]:
    if not isinstance(value, tuple):
        raise NotAList(f"must be a list, not {_shown(value)}")
    if length is not None and len(value) != length:
        raise BadInput(f"must have {length} items, but {_shown(value)} has {len(value)}")
    return value


def _wholes(value: Option, length: int | None, least: int) -> tuple[int, ...]:
    return tuple(_whole(item, least) for item in _items(value, length))


def _axis(value: object, x: TensorType) -> int:
    number, rank = _number(value), len(x.shape)
    if number not in range(rank):
        known = f"its axes are 0 to {rank - 1}" if rank else "a scalar has none"
        raise BadInput(f"{_shown(value)} is not an axis of {x}: {known}")
    return int(number)


def _one_of(value: object, names: tuple[str, ...]) -> str:
    if value not in names:
        raise unknown("value", str(value), names)
    return str(value)
