"""The browser's own WebNN."""

from collections.abc import Mapping
from pathlib import Path

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Setup
from opfarm_worker.backends.browser.host import BrowserBackend
from opfarm_worker.browser.backend import Program, Variant
from opfarm_worker.browser.facts import Api
from opfarm_worker.translation.webnn import translate


def _program(graph: Graph, inputs: Mapping[str, Array], _: Setup) -> Program:
    calls = translate(graph)
    tensors = {name: inputs[name] for name in (*calls["inputs"], *calls["constants"])}
    return Program(calls, tensors, calls["decomposed"])


BACKEND = BrowserBackend(
    script=Path(__file__).with_name("webnn.js"),
    variants=(Variant("cpu", Api.WEBNN_CPU), Variant("gpu", Api.WEBNN_GPU), Variant("npu", Api.WEBNN_NPU)),
    translate=_program,
    advice="Chrome and Edge have WebNN. Firefox has none, and Debian builds Chromium without it.",
)
