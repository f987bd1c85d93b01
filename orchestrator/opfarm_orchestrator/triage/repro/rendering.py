"""The templates, and the words for a case that they share."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from opfarm_results.records.measurement import Scalar
from opfarm_results.records.spelling import show
from opfarm_results.reports import md
from opfarm_results.text import printable
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Ramp

_SHOWN = 8
_TEMPLATES = Environment(
    loader=PackageLoader("opfarm_orchestrator.triage.repro"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"printable": printable, "repr": repr, "code": md.as_code}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def call_of(case: Case) -> str:
    """Such as `matmul(float32[2,2], float32[2,2])`. Printable."""
    calls: dict[str, str] = {name: str(tensor) for name, tensor in case.inputs.items()}
    for step in case.steps:
        named = {role: calls[name] for role, name in step.named.items()}
        options = {name: list(v) if isinstance(v, tuple) else v for name, v in step.options.items()}
        words = [*(calls[name] for name in step.inputs), *(f"{k}={v}" for k, v in (named | options).items())]
        calls |= dict.fromkeys(step.outputs, f"{step.operator}({', '.join(words)})"[:400])
    return printable(calls[case.outputs[0]])


def values_of(tensor: Tensor) -> str:
    array = tensor.make().ravel()
    first = ", ".join(map(show, Scalar.first(array, _SHOWN)))
    if array.size <= _SHOWN:
        return first
    if array.tobytes() == array[:1].tobytes() * array.size:
        return f"every element is {first.partition(',')[0]}"
    period = tensor.recipe.period if isinstance(tensor.recipe, Ramp) else array.size
    return f"{first}, ..." + (f", repeating after {period:,}" if period < array.size else "")
