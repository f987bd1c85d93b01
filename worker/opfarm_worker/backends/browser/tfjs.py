"""TensorFlow.js, on each of its four backends."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Setup
from opfarm_worker.backends.browser.host import BrowserBackend
from opfarm_worker.browser.backend import Program, Variant
from opfarm_worker.browser.facts import Api
from opfarm_worker.translation.tfjs.graph import Script, translate


def _program(graph: Graph, inputs: Mapping[str, Array], setup: Setup) -> Program:
    script = translate(graph, inputs, setup.version)
    calls = {"steps": script.steps, "outputs": script.outputs}
    return Program(calls, script.arrays, script.decomposed, listing=lambda: _listing(script, inputs))


def _listing(script: Script, inputs: Mapping[str, Array]) -> Iterator[str]:
    known = {
        theirs: ours
        for theirs, array in script.arrays.items()
        for ours in inputs
        if np.array_equal(array, inputs[ours], equal_nan=True)
    }
    for step in script.steps:
        text = json.dumps(step["arguments"], default=str)
        arguments = re.sub(r'\{"tensor": "(\w+)"\}', lambda match: known.get(match[1], match[1]), text)
        yield f"{step['result']} = tf.{step['function']}({arguments[1:-1]});"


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
