"""What the pydantic models of suite files, profiles and expectations share. Such a model is a form."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.errors import BadInput, unknown, wrong
from opfarm_suites.names import N, Names
from opfarm_suites.record import first_problem

T = TypeVar("T")

FORMAT = 1
"""The newest format of the files that users write. A file that does not state its format has format 1."""


class Form(BaseModel):
    """A table of a user's file. It is strict: `true` is not 1, and neither is "1"."""

    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, table: object) -> object:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in keys:
                cls.on_other_key(key, keys)
        return table

    @classmethod
    def on_other_key(cls, key: str, keys: Collection[str]) -> None:
        """Refuses a key that is not a field, since a misspelt one would otherwise be ignored."""
        raise ValueError(unknown("key", key, keys))


@contextmanager
def at(place: object = None) -> Iterator[None]:
    """Makes any refusal inside a BadInput that starts with `place`. Nested, it names file, case and key."""
    prefix = "" if place is None else f"{place}: "
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{prefix}{error}") from error
    except ValidationError as error:
        raise BadInput(f"{prefix}{first_problem(error, quote=True)}") from error


def read_by(read: Callable[[JsonValue], object]) -> BeforeValidator:
    """Makes a validator of a function that raises BadInput, so that pydantic notes the place."""

    def validate(value: JsonValue) -> object:
        try:
            return read(value)
        except BadInput as error:
            raise ValueError(error) from error

    return BeforeValidator(validate)


def one_of(kind: str, known: Iterable[str]) -> BeforeValidator:
    """A validator for a name, or a member of a StrEnum, that suggests the nearest to an unknown one."""
    return named_in(Names(kind, known))


def named_in(names: Names[N]) -> BeforeValidator:
    """A validator that gives our own name for any of its spellings."""
    return read_by(lambda value: names.find(str(value)))


def respelt_type(value: JsonValue) -> JsonValue:
    """Our own name for a type, or for each of a list. What is no type is left for its reader to refuse."""
    if isinstance(value, list):
        return list(map(respelt_type, value))
    return str(TYPE_NAMES.get(value) or value) if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty.")
    return text


def _limit(value: object) -> object:
    if isinstance(value, int | float) and not 0 <= value < 1e300:
        raise wrong(value, "a finite number that is 0 or more")
    return value


def _as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


Raw: TypeAlias = SkipValidation[JsonValue]
"""A value as it was parsed. It can be read only once its data type, or a sweep's variables, are known."""
Table: TypeAlias = dict[str, Raw]
# Any constraint on a string makes pydantic refuse a lone surrogate, which could not be stored.
Text: TypeAlias = Annotated[str, Field(strict=True, min_length=0), AfterValidator(_not_blank)]
TEXT: TypeAdapter[str] = TypeAdapter(Text, config=Form.model_config)
Limit: TypeAlias = Annotated[float, read_by(_limit)]
Items: TypeAlias = Annotated[tuple[T, ...], Field(fail_fast=True), BeforeValidator(_as_tuple)]
"""A list, or one value that stands for a list of one."""
OneOrMore: TypeAlias = Annotated[Items[T], Field(min_length=1)]


def versioned(document: Table) -> Table:
    """A file's top table without `format`. It is checked first, since a newer file may have any keys."""
    rest = dict(document)
    number = rest.pop("format", FORMAT)
    if type(number) is not int or number < 1:
        raise BadInput(f"format: {wrong(number, f'the number {FORMAT}')}")
    if number > FORMAT:
        raise BadInput(f"has format {number}, and this opfarm reads format {FORMAT}. Upgrade opfarm.")
    return rest
