"""Checks JSON against a record several times faster than pydantic, for a reader who only passes it on.

Each record has a msgspec struct that is derived from it, with the same fields, bounds and checks. That
accepts no text that the record refuses, and refuses some that the record would coerce.
"""

from collections.abc import Callable
from enum import StrEnum
from functools import cache, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from pydantic.fields import FieldInfo

from opfarm_suites.record import Record

_FLOAT = float | Literal["Infinity", "-Infinity", "NaN"]
_BOUNDS = {"Ge": "ge", "Gt": "gt", "Le": "le", "Lt": "lt", "MinLen": "min_length", "MaxLen": "max_length"}


def read_struct(record: type[Record], text: bytes) -> Any:
    """None where the struct refuses, which leaves the last word to the record.

    A struct has no methods, and a float that is not finite stays the string that JSON has for it.
    """
    try:
        return msgspec.json.decode(text, type=_struct(record))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


@cache
def _struct(record: type[Record]) -> type[msgspec.Struct]:
    """Raises TypeError for a record with a rule that its struct would not keep."""
    validators = record.__pydantic_decorators__
    checks = validators.model_validators.values()
    if validators.field_validators or any(check.info.mode != "after" for check in checks):
        raise TypeError(f"a struct cannot follow the validators of {record.__name__}")
    return msgspec.defstruct(
        record.__name__,
        [(name, _bounded(field), _default(field)) for name, field in record.model_fields.items()],
        namespace={"__post_init__": _all_of([check.func for check in checks])} if checks else {},
        frozen=True,
        kw_only=True,
        forbid_unknown_fields=True,
        gc=False,
    )


def _all_of(checks: list[Callable[..., object]]) -> Callable[[object], None]:
    def run(struct: object) -> None:
        for check in checks:
            check(struct)

    return run


def _default(field: FieldInfo) -> object:
    if field.is_required():
        return msgspec.NODEFAULT
    default = field.get_default(call_default_factory=True)
    return (
        msgspec.convert(default.model_dump(), _struct(type(default)))
        if isinstance(default, Record)
        else default
    )


def _bounded(field: FieldInfo) -> Any:
    bounds = {}
    for rule in field.metadata:
        if (name := _BOUNDS.get(type(rule).__name__)) is None:
            raise TypeError(f"a struct cannot follow the rule {rule}")
        bounds[name] = getattr(rule, name)
    return _type(field.annotation, bounds)


def _type(kind: Any, bounds: dict[str, Any]) -> Any:
    origin = get_origin(kind)
    if origin is UnionType:
        return reduce(or_, (None if part is NoneType else _type(part, bounds) for part in get_args(kind)))
    if origin in (tuple, dict):
        kind = origin[tuple(part if part is ... else _type(part, {}) for part in get_args(kind))]
    elif kind is float:
        kind = float if bounds else _FLOAT
    elif isinstance(kind, type) and issubclass(kind, Record):
        kind = _struct(kind)
    elif kind not in (bool, int, str) and not (isinstance(kind, type) and issubclass(kind, StrEnum)):
        raise TypeError(f"a struct cannot follow the type {kind}")
    return Annotated[kind, msgspec.Meta(**bounds)] if bounds else kind
