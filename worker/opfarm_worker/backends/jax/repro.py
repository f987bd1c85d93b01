"""A repro script that holds the very source that the backend executes. Writing it needs no JAX."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backends.jax.devices import OVERRIDES
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import Cases, Source, filled
from opfarm_worker.translation.jax.graph import needs_x64, translate

_REQUIRE_DEVICE = """
try:
    jax.devices(PLATFORM)
except RuntimeError:
    not_judged(f"JAX finds no {PLATFORM}")"""


def preamble(variant: str, settings: Mapping[str, str]) -> str:
    """Imports JAX, makes the settings, and defines `run(graph, arrays, x64)`."""
    precision = settings.get("matmul_precision", "default")
    return filled(
        Path(__file__).with_name("preamble.py.template"),
        platform=variant,
        compile=settings.get("compile") == "true",
        precision=None if precision == "default" else precision,
        overrides={name: settings[name.lower()] for name in OVERRIDES if name.lower() in settings},
    )


def write(target: Target, cases: Cases) -> Source:
    variant = Spec.parse(target.spec).variant or "cpu"
    shared = preamble(variant, target.dimensions)
    if variant != "cpu":
        shared += f"\n{_REQUIRE_DEVICE}"
    needs = f"numpy and jax {target.dimensions.get('library_version', '')}"
    return Source(needs, shared, [list(_body(graph)) for graph, _ in cases])


def _body(graph: Graph) -> Iterator[str]:
    function = translate(graph)
    yield from function.lines
    arrays = ", ".join(f"inputs[{name!r}]" for name in graph.inputs)
    yield f"return dict(zip({graph.outputs!r}, run(graph, [{arrays}], x64={needs_x64(graph, function)})))"
