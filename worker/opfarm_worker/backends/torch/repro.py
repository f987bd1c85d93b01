"""A repro script that holds the very source that the backend executes. Writing it needs no PyTorch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backends.torch import flags
from opfarm_worker.backends.torch.devices import OVERRIDES
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import Cases, Source, filled
from opfarm_worker.translation.torch.graph import translate

Placements: TypeAlias = dict[int, tuple[tuple[int, ...], int]]
"""The strides and the offset of each input that has a layout, by its position."""


def preamble(variant: str, options: Mapping[str, str]) -> str:
    """Imports PyTorch, makes the settings, and defines `run(graph, arrays)`."""
    template = Path(__file__).with_name("preamble.py.template")
    overrides = {name: options[name.lower()] for name in OVERRIDES if name.lower() in options}
    compile_ = options.get("compile") == "true"
    definitions = filled(template, device=variant, compile=compile_, overrides=overrides)
    return definitions + "\n".join(flags.statements(variant, options))


def placements(graph: Graph) -> Placements:
    found = enumerate(map(graph.placements.get, graph.inputs))
    return {index: (each.strides, each.offset) for index, each in found if each}


def write(target: Target, cases: Cases) -> Source:
    variant = Spec.parse(target.spec).variant or "cpu"
    shared = preamble(variant, target.dimensions)
    if variant != "cpu":
        shared += f"\nif not torch.{variant}.is_available():\n    not_judged('PyTorch finds no {variant}')"
    needs = f"numpy and torch {target.dimensions.get('library_version', '')}"
    return Source(needs, shared, [list(_body(graph)) for graph, _ in cases])


def _body(graph: Graph) -> Iterator[str]:
    yield from translate(graph).lines
    arrays = ", ".join(f"inputs[{name!r}]" for name in graph.inputs)
    placed = f", {placements(graph)}" if graph.placements else ""
    yield f"return dict(zip({graph.outputs!r}, run(graph, [{arrays}]{placed})))"
