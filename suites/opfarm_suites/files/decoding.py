"""Text, JSON and TOML from files as editors and shells really save them."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import JsonValue

from opfarm_suites.errors import BadInput

T = TypeVar("T")

MAX_FILE_BYTES = 64 * 2**20
MAX_JSON5_BYTES = 2 * 2**20
"""Its parser takes some five seconds for each MiB."""

_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
# Where plain JSON stops at a comment, a trailing comma, a single quote, a bare key or hexadecimal.
_JSON5 = re.compile(r",?\s*[/\]}']|\w+\s*:|(?<=0)[xX]")
_TOML_SPELLINGS = {"-0": "-0.0", "NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}
_TOML_NUMBER = re.compile(
    # Comments and the four kinds of string match first, so that nothing in them is taken for a number.
    r"#[^\n]*+"
    r'|"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|"(?:\\.|[^"\\\n])*+"?'
    r"|'''.*?(?:'{3,5}|\Z)|'[^'\n]*+'?"
    r"|(?<=[\s=,\[])(-0|NaN|-?Infinity)(?=[ \t]*+(?:[\n,\]}#]|\Z))",
    re.DOTALL,
)


def read_bytes(path: Path, limit: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise BadInput(f"{path}: is over the limit of {limit >> 20} MiB for {what}.")
    return data


def read_text(path: Path) -> str:
    return as_text(read_bytes(path, MAX_FILE_BYTES, "a text file"), str(path))


def as_text(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32 as text, with plain newlines and no byte-order mark."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        cause = f"line {line} is not {error.encoding.upper()} text"
        raise BadInput(f"{name}: {cause}. Save it as UTF-8.") from error
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str) -> dict[str, JsonValue]:
    """As in JSON, a bare NaN or Infinity is read, and `-0` keeps its sign."""
    return _parse(text, "TOML", lambda text: tomllib.loads(_TOML_NUMBER.sub(_respelt, text)))


def _respelt(match: re.Match[str]) -> str:
    # Padded, so that an error further along the line keeps its column.
    return _TOML_SPELLINGS[match[1]].ljust(len(match[1])) if match[1] else match[0]


def parse_json(text: str) -> JsonValue:
    """Bare NaN and Infinity are read, `-0` keeps its sign, and a repeated key is refused.

    Comments, trailing commas and the rest of JSON5 are read too, by a slower parser that only they need.
    """
    if not text.strip():
        raise BadInput("is empty.")
    return _parse(text, "JSON", _load_json)


def _load_json(text: str) -> JsonValue:
    try:
        document: JsonValue = json.loads(text, object_pairs_hook=_unique_keys, parse_int=_integer)
    except json.JSONDecodeError as error:
        if not _JSON5.match(text, error.pos):
            raise
        if len(text) > MAX_JSON5_BYTES:
            raise BadInput(
                f"line {error.lineno} is not plain JSON. A file with comments or trailing commas has a limit "
                f"of {MAX_JSON5_BYTES >> 20} MiB: remove them, or split the file."
            ) from error
        import json5

        document, problem, position = json5.parse(text, object_pairs_hook=_unique_keys, parse_int=_integer)
        if problem:
            raise json.JSONDecodeError("Unexpected text", text, position) from error
    return document


def _parse(text: str, language: str, parse: Callable[[str], T]) -> T:
    try:
        try:
            return parse(text)
        except ValueError:
            # Text pasted from a bug report brings its code fence and the web page's no-break spaces.
            text = _FENCE.sub("", text).replace("\u00a0", " ")
            return parse(text)
    except RecursionError:
        raise BadInput("is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise BadInput(f"is not valid JSON: {error}.") from error
    except ValueError as error:
        raise BadInput(f"is not valid {language}: {error}.{_quoted(text, error)}") from error


def _quoted(text: str, error: ValueError) -> str:
    """tomllib gives a place, but not what stands there."""
    if not (place := re.search(r"at line (\d+), column (\d+)\)$", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    start = max(int(place[2]) - 30, 0)
    return f" There it reads {line[start : start + 60]!r}."


def _integer(digits: str) -> int | float | str:
    """JSON5's hexadecimal stays text, since for a float type it means the bits."""
    if "x" in digits or "X" in digits:
        return digits
    return -0.0 if digits == "-0" else int(digits)


def _unique_keys(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise BadInput(f"has the key {key!r} twice in one object.")
        table[key] = value
    return table
