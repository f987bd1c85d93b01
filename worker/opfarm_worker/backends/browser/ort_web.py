"""ONNX Runtime Web, on the same models as the onnxruntime backend."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array, DType
from opfarm_worker.backend import Setup, Unsupported
from opfarm_worker.backends.browser.host import BrowserBackend
from opfarm_worker.browser import wire
from opfarm_worker.browser.backend import Program, Variant
from opfarm_worker.browser.facts import Api
from opfarm_worker.translation.onnx import opsets, require_onnx
from opfarm_worker.translation.onnx.refusals import OPTIMISER_FAULT, REFUSAL


def _program(graph: Graph, inputs: Mapping[str, Array], setup: Setup) -> Program:
    from opfarm_worker.translation.onnx.model import translate

    model = translate(graph, inputs, opsets.chosen(setup.options))
    if model.exchanges_sequences():
        raise Unsupported("opfarm cannot pass ONNX Runtime Web a sequence as an input or an output")
    for name in sorted(model.exchanged_types()):
        if not re.fullmatch(wire.TYPES, name):
            raise Unsupported(f"opfarm cannot pass ONNX Runtime Web {name} as an input or an output")
    # No tensor of a model can have the empty name.
    tensors = {"": np.frombuffer(model.serialized, np.uint8)}
    tensors |= {name: np.asarray(value) for name, value in model.feeds.items()}
    has_float16 = any(tensor.dtype is DType.FLOAT16 for tensor in graph.types.values())
    calls = {
        "refusal": REFUSAL.pattern,
        "optimiserFault": OPTIMISER_FAULT,
        "hasFloat16": has_float16,
        "alone": model.alone,
    }
    return Program(calls, tensors, model.decomposed, finish=model.finish, onnx_names=model.outputs)


def _variant(name: str, needs: Api) -> Variant:
    """Its builds are what `import "onnxruntime-web"` gives, and what `import "onnxruntime-web/NAME"` does.

    In 1.31.1 the first has JSEP's WebGPU kernels, which are in TypeScript, and the second has those of the
    native provider.
    """
    options = {"optimization": ("all", "extended", "basic", "disabled"), "build": ("default", name)}
    return Variant(name, needs, options=options | opsets.CHOICES)


BACKEND = BrowserBackend(
    script=Path(__file__).with_name("ort_web.js"),
    variants=(_variant("wasm", Api.WASM), _variant("webgpu", Api.WEBGPU)),
    translate=_program,
    onnx=True,
    require_packages=require_onnx,
)
