"""A repro script that holds each case's ONNX model. Writing it needs no ONNX Runtime."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from opfarm_results.records.records import Target
from opfarm_results.text import printable
from opfarm_suites.dtypes import DType, format_of
from opfarm_suites.graph import Graph
from opfarm_suites.models.carrying import TEXT, Value, is_text, parts_of
from opfarm_worker.backend import Unsupported
from opfarm_worker.backends.onnxruntime import hardware
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import Cases, Source, filled, literal, packed
from opfarm_worker.translation.onnx import opsets, require_onnx

if TYPE_CHECKING:
    from opfarm_worker.translation.onnx.model import Model

_MOST_LISTED_BYTES = 2**20
_OWN_OPTIONS = ("optimization", opsets.OPTION)
_ELEMENTS = {"bfloat16": 16, "float8_e4m3fn": 17, "float8_e5m2": 19, "uint4": 21, "int4": 22}


def write(target: Target, cases: Cases) -> Source:
    require_onnx()
    from opfarm_worker.translation.onnx.model import translate

    spec = Spec.parse(target.spec)
    variant = spec.variant or ""
    level = target.dimensions.get("optimization", "all")
    preamble = filled(
        Path(__file__).with_name("repro.py.template"),
        provider=f"{variant.partition('-')[0]}executionprovider".replace("directml", "dml"),
        level="ORT_DISABLE_ALL" if level == "disabled" else f"ORT_ENABLE_{level.upper()}",
        flags=hardware.flags(variant)
        | {name: value for name, value in spec.options.items() if name not in _OWN_OPTIONS},
    )
    needs = f"numpy and onnxruntime {target.dimensions.get('library_version', '')}"
    models = [translate(graph, inputs, opsets.chosen(spec.options)) for graph, inputs in cases]
    if any(model.needs_ort_values() for model in models):
        template = Path(__file__).with_name("as_bits.py.template")
        widths = {name: format_of(DType(name).numpy).width for name in _ELEMENTS}
        preamble += "\n\n" + filled(template, elements=_ELEMENTS, widths=widths)
    return Source(needs, preamble, [list(_body(model)) for model in models], reads_inputs=False)


def _body(model: "Model") -> Iterator[str]:
    import onnx

    graph = model.graph
    if len(model.serialized) <= _MOST_LISTED_BYTES:
        for line in onnx.printer.to_text(onnx.load_from_string(model.serialized))[:4000].splitlines():
            yield f"# {printable(line)}"
    yield f"model = {packed(model.serialized)}"
    yield "feeds = {"
    yield from (f"    {name!r}: {_source_of(value)}," for name, value in model.feeds.items())
    yield "}"
    outputs = {ours: (theirs, _measured_as(graph, ours)) for ours, theirs in model.outputs.items()}
    fetch = ", fetch=fetch_as_bits" if model.needs_ort_values() else ""
    yield f"return run(model, feeds, {outputs!r}, alone={model.alone}{fetch})"


def _source_of(value: Value) -> str:
    if not isinstance(value, np.ndarray):
        return f"[{', '.join(map(_source_of, parts_of(value)))}]"
    if is_text(value):
        return f"np.array({value.ravel().tolist()!r}, object).reshape({value.shape})"
    if not hasattr(np, value.dtype.name) and value.dtype.name not in _ELEMENTS:
        raise Unsupported(f"numpy has no {value.dtype.name}")
    return literal(value) if value.size else f'np.zeros({value.shape}, "{value.dtype}")'


def _measured_as(graph: Graph, output: str) -> str:
    foreign = graph.onnx.foreign.get(output) if graph.onnx else None
    if foreign and (foreign.element == TEXT or not hasattr(np, foreign.element)):
        raise Unsupported(f"a script cannot judge an output of the type {foreign.element}")
    return "float32" if foreign and foreign.element == "float64" else graph.types[output].dtype.value
