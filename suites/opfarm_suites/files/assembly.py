"""What both file formats need to turn a graph into a case: its id and its place in the matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, TypeAlias

from pydantic import Field, JsonValue

from opfarm_suites.cases.case import Tensor
from opfarm_suites.errors import BadInput
from opfarm_suites.files.forms import Text, named_in, respelt_type
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATOR_NAMES
from opfarm_suites.operators.definition import Operator
from opfarm_suites.tensor import DType

MAX_CASES = 100_000
MAX_NAME = 400

Label: TypeAlias = Annotated[Text, Field(max_length=MAX_NAME)]
OperatorName: TypeAlias = Annotated[str, named_in(OPERATOR_NAMES)]

_QUANTIZERS = ("quantizeLinear", "dequantizeLinear")
_PLUMBING = (*_QUANTIZERS, "cast", "reshape", "transpose")


class Ids:
    """Makes a suite's ids unique by numbering the file's part, so that each still ends with its name."""

    def __init__(self) -> None:
        self._repeats: Counter[str] = Counter()
        self._taken: set[str] = set()

    def claim(self, file: str, name: str) -> str:
        claimed = plain = f"{file}/{name}"
        while claimed in self._taken:
            self._repeats[plain] += 1
            claimed = f"{file}#{self._repeats[plain] + 1}/{name}"
        self._taken.add(claimed)
        return claimed


def require_room(count: int) -> None:
    if count > MAX_CASES:
        raise BadInput(f"makes {count:,} cases, over the limit of {MAX_CASES:,} in a suite.")


def name_of(entry: object) -> str | None:
    """The name of a case that may not be valid."""
    name = entry.get("name") if isinstance(entry, dict) else None
    return name[:MAX_NAME] if isinstance(name, str) else None


def place(number: int, entry: object) -> str:
    """How a refusal names a case."""
    return f"case {number} ({name!r})" if (name := name_of(entry)) else f"case {number}"


def respelt_option(operator: Operator, key: str, value: JsonValue) -> JsonValue:
    """An option's value, with our own name for a type. Anything else is left for the operator to check."""
    parameter = operator.parameters.get(key)
    return respelt_type(value) if parameter and set(parameter.names) & set(DType) else value


def unconsumed(steps: Sequence[Step]) -> tuple[str, ...]:
    consumed = {name for step in steps for name in step.operands}
    return tuple(name for step in steps for name in step.outputs if name not in consumed)


def operator_and_row(steps: Sequence[Step]) -> tuple[str, str]:
    """The operator under test is the first that does more than convert or rearrange."""
    names = list(dict.fromkeys(step.operator for step in steps))
    core = [name for name in names if name not in _PLUMBING]
    if core and any(name in _QUANTIZERS for name in names):
        return core[0], f"quantized {_joined(core)}"
    return (core or names)[0], _joined(names)


def _joined(names: Sequence[str]) -> str:
    return "+".join(names if len(names) <= 4 else [*names[:3], "more"])


def tested_dtype(inputs: Mapping[str, Tensor], steps: Sequence[Step]) -> DType:
    """The first float type that the graph reads, or else its first type that is not a condition's."""
    read: list[str] = []
    for step in steps:
        read += step.operands[1:] if step.operator == "where" else step.operands
    dtypes = [inputs[name].dtype for name in (*read, *inputs) if name in inputs]
    return next((dtype for dtype in dtypes if dtype.is_float), dtypes[0])
