"""Numbers in a list. A comma may part two of them, group the thousands of one, or be its decimal mark."""

import re
from collections.abc import Sequence

from pydantic import JsonValue

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.files import literals

_SPACERS = " \u00a0\u2009\u202f'\u2019"
"""These group thousands in some countries, whatever the decimal mark is."""
_POINT = re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[,{_SPACERS}]\d{{3}})+(?:\.\d*)?")
_COMMA = re.compile(rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[.{_SPACERS}]\d{{3}})+)(?:,\d+)?(?:[eE][+-]?\d+)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+,\d+")
_PADDED = re.compile(r"\d[, ]0\d")
"""Nobody pads a list's values with zeros, so this shows a group of thousands or a fraction."""
_SPACED = re.compile(r"(?<![\d.])\d{1,3}[\u00a0\u2009\u202f]\d{3}(?!\d)")
_TRUTH = {"true": 1, "false": 0}


def value_in(word: str) -> JsonValue:
    """A number, or bits as text, which only a type can turn into a number. None if the word is neither."""
    word = word.strip().strip("\"'")
    if (number := literals.spelt_number(word)) is not None:
        return number
    return word if literals.is_bits(word) else _TRUTH.get(word.lower())


def not_a_number(word: str) -> BadInput:
    if word == "null":
        return BadInput(f"a value {literals.NULL}")
    return BadInput(f"{shown(word)} is not a number.")


def with_point(cell: str) -> JsonValue:
    """The cell's value where the decimal mark is a point, as in 1,234.5."""
    return value_in(re.sub(f"[,{_SPACERS}]", "", cell) if _POINT.fullmatch(cell) else cell)


def with_comma(cell: str) -> JsonValue:
    """The cell's value where the decimal mark is a comma, as in 1.234,5."""
    if _COMMA.fullmatch(cell):
        return value_in(re.sub(f"[.{_SPACERS}]", "", cell).replace(",", "."))
    return None if "." in cell else value_in(cell)


def shows_one_number(text: str) -> bool:
    """Whether the commas or spaces in the text cannot be meant to part values."""
    return bool(_PADDED.search(text) or _SPACED.search(text))


def ambiguous(word: str, as_list: str | None) -> BadInput:
    """Names each number that the word may be. `as_list` says how to write it as several, if it may be."""
    values = (read(word) for read in (with_point, with_comma))
    numbers = list(dict.fromkeys(str(value) for value in values if value is not None))
    readings = [f"the number {number}" for number in numbers] or ["one number"]
    # A further zero cannot be read as a group of thousands.
    plain = [re.sub(r"(\.\d{3})$", r"\g<1>0", number) for number in numbers]
    fix = f"Write one number as {' or '.join(plain)}" if plain else "Write one number with only a point"
    if as_list:
        readings.append("several values")
        fix += f", and {as_list}"
    return BadInput(f"{shown(word)} is ambiguous: it may be {' or '.join(readings)}. {fix}.")


def refuse_decimal_commas(line: str) -> None:
    """In `0,5, 1,5` only the commas before a space are sure to part values."""
    items = re.split(r",\s+", line.strip().rstrip(","))
    joined = next((item for item in items if "," in item), None)
    if joined and len(items) > 1 and all(with_comma(item) is not None for item in items):
        raise ambiguous(joined, "put a space after every comma between values")


def values_in(text: str, *, bracketed: bool) -> list[JsonValue]:
    """The values of a list without inner brackets. Commas are optional, as numpy prints none."""
    if re.search(r",\s*,", text):
        raise BadInput("a value is missing between two commas.")
    if spaced := _SPACED.search(text):
        raise ambiguous(spaced[0], "put a comma between values")
    if not bracketed:
        refuse_decimal_commas(text)
    words = " ".join(text.split()).replace(" ,", ",").strip(",").split()
    joined = [word.rstrip(",") for word in words if "," in word.rstrip(",")]
    if joined and not _commas_part(words, joined, bracketed):
        return [_one_value(word.rstrip(",")) for word in words]
    if _PADDED.search(text) and (padded := re.search(rf"[\d.]{{0,20}}{_PADDED.pattern}[\d.]{{0,20}}", text)):
        raise ambiguous(padded[0], "leave out the zeros before a value")
    return [_plain_value(item) for word in words for item in word.split(",") if item]


def _commas_part(words: Sequence[str], joined: Sequence[str], bracketed: bool) -> bool:
    """Whether the commas within the `joined` words are sure to part values."""
    if not all(word.endswith(",") for word in words[:-1]):
        return False  # Spaces part the values, as in 0,5 1,5.
    if bracketed and len(words) == 1:
        return True
    return not all(_POINT.fullmatch(word) or _GROUPED_BY_POINTS.fullmatch(word) for word in joined)


def _one_value(word: str) -> JsonValue:
    if "," not in word:
        return _plain_value(word)
    if shows_one_number(word) and with_comma(word) is None and (number := with_point(word)) is not None:
        return number
    raise ambiguous(word, f"several as [{shown(word.replace(',', ', '))[1:-1]}]")


def _plain_value(word: str) -> JsonValue:
    if (value := value_in(word)) is None:
        raise not_a_number(word)
    return value
