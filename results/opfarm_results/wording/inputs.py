"""What a case was given, in printable words: its call, and the first values of its inputs."""

from opfarm_results.records.measurement import Scalar
from opfarm_results.records.spelling import show
from opfarm_results.text import printable, shorten
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Stored

_VALUES_SHOWN = 8
_INPUTS_SHOWN = 6


def call_of_steps(case: Case) -> str:
    """Such as `matmul(float32[2,2], float32[2,2])`."""
    calls = {name: f"{x.layout} {x}" if x.layout else str(x) for name, x in case.inputs.items()}
    for step in case.steps:
        named = {role: calls[name] for role, name in step.named.items()}
        options = {name: list(v) if isinstance(v, tuple) else v for name, v in step.options.items()}
        words = [*(calls[name] for name in step.inputs), *(f"{k}={v}" for k, v in (named | options).items())]
        calls |= dict.fromkeys(step.outputs, f"{step.operator}({', '.join(words)})"[:400])
    return printable(calls[case.outputs[0]])


def first_values(case: Case) -> list[tuple[str, str]]:
    """The names of the first inputs, each with its first values. No whole tensor is made for that."""
    shown = list(case.inputs.items())[:_INPUTS_SHOWN]
    return [(shorten(printable(name), 60), _values(tensor)) for name, tensor in shown]


def _values(tensor: Tensor) -> str:
    if not tensor.size:
        return "no values"
    if isinstance(tensor.recipe, Stored):
        return f"{tensor.size:,} values, stored with the run"
    count = min(tensor.size, _VALUES_SHOWN)
    first = ", ".join(map(show, Scalar.first(tensor.recipe.make(tensor.dtype, count), count)))
    return first if count == tensor.size else f"{first}, and {tensor.size - count:,} more"
