"""What both file formats need to turn a graph into a case: its id and its place in the matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence

from opfarm_suites.cases.case import Tensor
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files import fields
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import DType

MAX_CASES = 100_000
MAX_NAME = 400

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


def place(number: int, entry: object) -> str:
    """How a refusal names a case."""
    name = entry.get("name") if isinstance(entry, dict) else None
    return f"case {number} ({name[:MAX_NAME]!r})" if isinstance(name, str) else f"case {number}"


def label(value: object) -> str:
    text = fields.text(value)
    if len(text) > MAX_NAME:
        raise BadInput(f"is over the limit of {MAX_NAME} characters.")
    return text


def operator_name(value: object) -> str:
    name = fields.text(value)
    if name not in OPERATORS:
        raise unknown("operator", name, OPERATORS)
    return name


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
    read = [name for step in steps for name in (step.operands[step.operator == "where" :])]
    dtypes = [inputs[name].dtype for name in (*read, *inputs) if name in inputs]
    return next((dtype for dtype in dtypes if dtype.is_float), dtypes[0])
