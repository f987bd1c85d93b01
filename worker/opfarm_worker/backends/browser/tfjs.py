"""TensorFlow.js, on each of its four backends."""

from collections.abc import Mapping
from pathlib import Path

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Setup
from opfarm_worker.backends.browser.host import Api, BrowserBackend, Program, Variant
from opfarm_worker.translation.tfjs import translate


def _program(graph: Graph, inputs: Mapping[str, Array], setup: Setup) -> Program:
    script = translate(graph, inputs, setup.version)
    return Program({"steps": script.steps, "outputs": script.outputs}, script.arrays, script.decomposed)


BACKEND = BrowserBackend(
    script=Path(__file__).with_name("tfjs.js"),
    variants=(
        Variant("cpu", Api.JAVASCRIPT),
        Variant("wasm", Api.WASM),
        Variant("webgl", Api.WEBGL),
        Variant("webgpu", Api.WEBGPU),
    ),
    translate=_program,
    flags=True,
)
