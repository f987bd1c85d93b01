"""The templates, and the words for a case that they share."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from opfarm_results.records.measurement import Scalar
from opfarm_results.records.spelling import show
from opfarm_results.reports import md
from opfarm_results.text import printable, shorten
from opfarm_results.wording.inputs import call_of_steps
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.parts import Cutter, outside_reads
from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.cases.shelf import Shelf

_SHOWN = 8
_NODES_SHOWN = 4
_INPUTS_SHOWN = 32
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
    return printable(_nodes_of(Cutter.of(case))) if case.model else call_of_steps(case)


def _nodes_of(cutter: Cutter) -> str:
    nodes = [node for node in cutter.model.nodes if node.computes]
    if len(nodes) > _NODES_SHOWN:
        return shorten(
            f"a graph of {len(nodes):,} nodes from {nodes[0].operator} to {nodes[-1].operator}", 400
        )
    calls = (cutter.place_of(node).call.rpartition(" -> ")[0] for node in nodes)
    return " with ".join(shorten(call, 200) for call in calls)


def inputs_of(case: Case, shelf: Shelf | None = None) -> dict[str, str]:
    """The first values of the first inputs, by their printable names."""
    names = outside_reads(case.model.nodes) if case.model else list(case.inputs)
    foreign = case.model.foreign if case.model else {}
    shown = {}
    for name in names[:_INPUTS_SHOWN]:
        carried = name in foreign and foreign[name].element != "bool"
        shown[printable(name)] = "see the test folder" if carried else values_of(case.inputs[name], shelf)
    return shown


def values_of(tensor: Tensor, shelf: Shelf | None = None) -> str:
    array = tensor.make(shelf).ravel()
    first = ", ".join(map(show, Scalar.first(array, _SHOWN)))
    if array.size <= _SHOWN:
        return first
    if array.tobytes() == array[:1].tobytes() * array.size:
        return f"every element is {first.partition(',')[0]}"
    period = tensor.recipe.period if isinstance(tensor.recipe, Ramp) else array.size
    return f"{first}, ..." + (f", repeating after {period:,}" if period < array.size else "")
