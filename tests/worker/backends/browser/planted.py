"""A browser backend whose operators misbehave in known ways. planted.js has the faults."""

from pathlib import Path

from opfarm_worker.backend import Unsupported
from opfarm_worker.backends.browser.host import BrowserBackend
from opfarm_worker.browser.backend import Program, Variant
from opfarm_worker.browser.facts import Api


def translate(graph, inputs, setup):
    step, *more = graph.steps
    if more or step.operator == "tan":
        raise Unsupported("no tan in Python")
    return Program({"operator": step.operator, "options": step.options, "y": step.outputs[0]}, inputs)


BACKEND = BrowserBackend(
    script=Path(__file__).with_name("planted.js"),
    variants=(
        Variant("cpu", Api.JAVASCRIPT),
        Variant("wasm", Api.WASM),
        Variant("webgl", Api.WEBGL, usual=False),
        Variant("webgpu", Api.WEBGPU, usual=False),
        Variant("npu", Api.WEBNN_NPU),
    ),
    translate=translate,
    flags=True,
)
