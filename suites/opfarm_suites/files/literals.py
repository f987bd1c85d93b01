"""Numbers and arrays as files spell them."""

import math
import re
from typing import Any

import numpy as np

from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput, shown, wrong
from opfarm_suites.files.forms import TEXT, at
from opfarm_suites.graph import Option
from opfarm_suites.tensor import MAX_RANK, Array, DType, Shape

NULL = 'is null, which JSON.stringify writes for "NaN", "Infinity" and "-Infinity" alike.'

# The suffixes are those of JavaScript, C and WGSL.
_WHOLE = re.compile(r"([+-]?[0-9]{1,400})(?:n|u?l{0,2})", re.IGNORECASE)
_FLOAT = re.compile(
    r"([+-]?(?:nan|inf|infinity))|([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?)[fh]?", re.IGNORECASE
)
_HEX_FLOAT = re.compile(r"([+-]?0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[+-]?[0-9]+)[fh]?", re.IGNORECASE)
_BITS = re.compile(r"([+-]?)0x([0-9a-f]{1,16})(?:n|u?l{0,2})", re.IGNORECASE)
_UNDERSCORE = re.compile(r"(?<=[0-9])_(?=[0-9]{3})")


def spelt_number(text: str) -> int | float | None:
    """The number in a string such as "NaN", "-0", "1.5f", "0x1p-3" or the BigInt "5n", or else None."""
    text = text.strip().replace("\u2212", "-")
    if len(text) > 800:
        return None
    if "_" in text:
        text = _UNDERSCORE.sub("", text)
    if text != "-0" and (match := _WHOLE.fullmatch(text)):
        return int(match[1])
    if match := _FLOAT.fullmatch(text):
        return float(match[1] or match[2])
    if match := _HEX_FLOAT.fullmatch(text):
        try:
            return float.fromhex(match[1])
        except OverflowError:
            return -math.inf if text.startswith("-") else math.inf
    return None


def is_bits(text: str) -> bool:
    """Whether this is hexadecimal without an exponent, whose value depends on the type."""
    return _BITS.fullmatch(text.strip()) is not None


def of_bits(text: str, dtype: np.dtype[Any]) -> int | float:
    """The value that has these bits. An integer may also have a sign, or fewer digits than its type."""
    match = _BITS.fullmatch(text.strip())
    assert match
    sign, digits, held = match[1], match[2], format_of(dtype)
    number, is_full = int(digits, 16), not sign and 4 * len(digits) == held.width
    if not held.is_float:
        if is_full and number > held.highest:
            return number - (1 << held.width)
        return -number if sign == "-" else number
    if not is_full and (number or sign):
        raise BadInput(
            f"{shown(text)} is ambiguous: the bits of {dtype.name} are {held.width // 4} hexadecimal digits "
            f"without a sign. Name the type whose bits these are, or write the number {sign}{number}."
        )
    with np.errstate(invalid="ignore"):
        value = float(np.array(number, held.unsigned).view(dtype))
        kept = np.array(value).astype(dtype).view(held.unsigned)
    if kept != number:
        raise BadInput(
            f"{shown(text)} is a NaN whose bits would change to {int(kept):#x}, since numbers in text are "
            "read as float64. Write nan, or give the values in a .npy file, which keeps their bits."
        )
    return value


def spell(number: int | float) -> int | float | str:
    """The number as strict JSON that JavaScript reads without loss."""
    if isinstance(number, int):
        return number if abs(number) <= 2**53 else f"{number}n"
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    return "-0" if number == 0 and math.copysign(1, number) < 0 else number


def option(value: object) -> Option:
    if not isinstance(value, list):
        return _option_item(value)
    items = [_option_item(item) for item in value]
    kinds = set(map(type, items))
    if kinds <= {int}:
        return tuple(int(item) for item in items)
    if kinds <= {int, float}:
        return tuple(_as_float(item) for item in items)
    if kinds == {str}:
        return tuple(str(item) for item in items)
    raise wrong(value, "a list of numbers or a list of words")


def _option_item(value: object) -> bool | int | float | str:
    if isinstance(value, str):
        number = spelt_number(value)
        return TEXT.validate_python(value) if number is None else number
    if not isinstance(value, bool | int | float):
        raise wrong(value, "a number, a word, true or false, or a list")
    return value


def array(data: object, dtype: DType) -> Array:
    """A number or nested lists, in the shape of the nesting. Floats are not yet rounded to the type."""
    shape, flat = flatten(data)
    plain = {int, float} if dtype.is_float else {int}
    if not set(map(type, flat)) <= plain:
        flat = [_element(item, index, dtype) for index, item in enumerate(flat)]
    if not dtype.is_float:
        return np.array(flat, object).reshape(shape)
    try:
        values = np.array(flat, np.float64)
    except OverflowError:
        values = np.array([_as_float(item) for item in flat])
    return values.reshape(shape)


def convert(values: Array, dtype: DType) -> Array:
    """Rounds to a float type. An integer type must hold every value as it is."""
    with np.errstate(all="ignore"):
        if not dtype.is_float:
            if np.any(values % 1 != 0):
                raise BadInput(f"holds values that are not whole numbers, as {dtype} needs.")
            limits = format_of(dtype.numpy)
            for value in (int(values.min()), int(values.max())):
                if not limits.lowest <= value <= limits.highest:
                    raise BadInput(
                        f"holds {value}, but {dtype} runs from {limits.lowest} to {limits.highest}."
                    )
        return values.astype(dtype.numpy)


def flatten(data: object) -> tuple[Shape, list[object]]:
    shape: Shape = ()
    level = [data]
    while isinstance(level[0], list):
        length = len(level[0])
        if not length:
            raise BadInput("holds an empty list. A tensor has at least one element.")
        if len(shape) == MAX_RANK:
            raise BadInput(f"is nested deeper than the limit of {MAX_RANK} dimensions.")
        below: list[object] = []
        for index, row in enumerate(level):
            if not isinstance(row, list) or len(row) != length:
                raise BadInput(f"is ragged: row {index} is not a list of {length}, as row 0 is.")
            below += row
        shape, level = (*shape, length), below
    return shape, level


def _element(item: object, index: int, dtype: DType) -> int | float:
    number = spelt_number(item) if isinstance(item, str) else item
    with at(f"element {index}"):
        if item is None:
            raise BadInput(NULL)
        if isinstance(item, str) and is_bits(item):
            return of_bits(item, dtype.numpy)
        if not isinstance(number, int | float) or (isinstance(number, bool) and dtype is not DType.UINT8):
            raise wrong(item, "a number")
        if dtype.is_float:
            return number
        if isinstance(number, float) and not number.is_integer():
            raise wrong(item, f"a whole number, since the type is {dtype}")
    return int(number)


def _as_float(number: object) -> float:
    # By way of text, an integer beyond float64's range becomes infinity as any other literal would.
    return float(str(number))
