"""The base of everything that is sent or stored, and the wording of what pydantic refuses."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import BaseModel, ConfigDict
from pydantic_core import ErrorDetails

from opfarm_suites.errors import shown, unknown, wrong

_SHOULD = "Input should be "
# Both tables go by pydantic's types of error, and replace the messages that speak of Python.
_CAUSES = {
    "missing": "is missing.",
    "extra_forbidden": "is not a known key.",
    "too_short": "has {actual_length:,} items, and needs at least {min_length:,}.",
    "too_long": "is over the limit of {max_length:,} items.",
    "string_too_long": "is over the limit of {max_length:,} characters.",
    "union_tag_not_found": "{discriminator} is missing.",
    "value_error": "{error}",
}
_WANTED = {
    "model_type": "a table of keys and values",
    "dict_type": "a table of keys and values",
    "list_type": "a list",
    "float_type": "a number",
    "int_type": "a whole number",
    "string_type": "text in quotes",
    "string_unicode": "valid Unicode",
    "bool_type": "true or false",
}


class Record(BaseModel):
    """A frozen, validated value whose JSON is strict: NaN and the infinities are strings."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        ser_json_inf_nan="strings",
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


def read_non_finite(value: object) -> object:
    """Reads those strings back, for a field whose type would not do so by itself."""
    return float(value) if isinstance(value, str) and value in ("NaN", "Infinity", "-Infinity") else value


class Invalid(Protocol):
    """A `ValidationError` of pydantic, or the error in which FastAPI passes its problems on."""

    def errors(self) -> Sequence[ErrorDetails]: ...


def first_problem(error: Invalid, *, quote: bool = False) -> str:
    """The place and the cause, as in `rule 2: ulp: must be a number.` Items count from 1.

    `quote` adds the refused value. Leave it off for anything that may hold a secret.
    """
    problem = error.errors()[0]
    kind, context, path = problem["type"], problem.get("ctx", {}), list(problem["loc"])
    if kind in _CAUSES:
        cause = _CAUSES[kind].format_map(context)
    elif kind == "union_tag_invalid":
        tags = context["expected_tags"].replace("'", "").split(", ")
        cause = str(unknown(context["discriminator"].strip("'"), context["tag"], tags))
    elif problem["msg"].startswith(_SHOULD):
        wanted = _WANTED.get(kind, problem["msg"].removeprefix(_SHOULD))
        cause = str(wrong(problem["input"], wanted)) if quote else f"must be {wanted}."
    else:
        cause = f"{problem['msg']}."
    # A plain value is known by its quotation, and a file may have given it without a list.
    if quote and path and isinstance(path[-1], int) and not isinstance(problem["input"], dict):
        path.pop()
    return ": ".join([*_places(path), cause])


def _places(path: list[int | str]) -> list[str]:
    places: list[str] = []
    for part in path:
        if isinstance(part, int):
            places.append(f"{places.pop() if places else 'item'} {part + 1}")
        elif part not in ("[key]", "constrained-int"):  # These are labels that pydantic adds.
            places.append(part if part.isidentifier() else shown(part))
    return places
