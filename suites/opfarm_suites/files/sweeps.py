"""The sweep of a TOML case: each key takes a list of values, and every combination makes a case."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, TypeAlias

from pydantic import Field, JsonValue, TypeAdapter

from opfarm_suites.errors import BadInput
from opfarm_suites.files.forms import Form, OneOrMore, Raw, Table, at

MAX_SWEEP = 10_000

Point: TypeAlias = Mapping[str, JsonValue]
"""One combination of a sweep's values, by key."""

_Whole: TypeAlias = Annotated[int, Field(gt=-(2**60), lt=2**60)]
_LIST: TypeAdapter[Sequence[JsonValue]] = TypeAdapter(OneOrMore[Raw])


class _Range(Form):
    first: _Whole = Field(alias="from")
    to: _Whole
    step: _Whole = Field(default=1, ge=1)
    times: _Whole | None = None

    def values(self) -> Sequence[int]:
        first, last, times = self.first, self.to, self.times
        if first > last:
            raise BadInput(f"runs from {first} down to {last}. Swap them, or give a list.")
        if times is None:
            return range(first, last + 1, self.step)
        if "step" in self.model_fields_set or times < 2 or first < 1:
            raise BadInput("times: must be 2 or more, with from at 1 or more and no step.")
        return [first * times**power for power in range(64) if first * times**power <= last]


class Sweep:
    def __init__(self, table: Table) -> None:
        self.axes: dict[str, Sequence[JsonValue]] = {}
        for key, axis in table.items():
            with at(key):
                is_range = isinstance(axis, dict)
                self.axes[key] = (
                    _Range.model_validate(axis).values() if is_range else _LIST.validate_python(axis)
                )
        self.count = math.prod(map(len, self.axes.values()))
        if self.count > MAX_SWEEP:
            raise BadInput(f"makes {self.count:,} cases, over the limit of {MAX_SWEEP:,} in one sweep.")

    def __iter__(self) -> Iterator[Point]:
        for values in product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))


def variables_in(value: object, variables: Collection[str]) -> set[str]:
    if isinstance(value, str):
        return {value} if value in variables else set()
    if not variables or not isinstance(value, list | dict):
        return set()
    parts = value.values() if isinstance(value, dict) else value
    return {name for part in parts for name in variables_in(part, variables)}


def substituted(value: JsonValue, point: Point) -> JsonValue:
    """The value with each string that names a variable replaced."""
    if isinstance(value, list):
        return [substituted(part, point) for part in value]
    if isinstance(value, dict):
        return {key: substituted(part, point) for key, part in value.items()}
    return point.get(value, value) if isinstance(value, str) else value


def words(point: Point) -> str:
    """One combination as it shows in an id, such as `float16,n=4,strides=2x2`."""
    return ",".join(
        _word(value) if key == "dtype" else f"{key}={_word(value)}" for key, value in point.items()
    )


def _word(value: object) -> str:
    if isinstance(value, list):
        return "x".join(map(_word, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)
