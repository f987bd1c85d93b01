"""A repro script that holds each case's ONNX model. Writing it needs no ONNX Runtime."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from opfarm_results.records.records import Target
from opfarm_results.text import printable
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import Cases, Source, filled, literal, packed
from opfarm_worker.translation.onnx import require_onnx


def write(target: Target, cases: Cases) -> Source:
    require_onnx()
    spec = Spec.parse(target.spec)
    level = target.dimensions.get("optimization", "all")
    preamble = filled(
        Path(__file__).with_name("repro.py.template"),
        provider=f"{spec.variant}executionprovider".replace("directml", "dml"),
        level="ORT_DISABLE_ALL" if level == "disabled" else f"ORT_ENABLE_{level.upper()}",
        flags={name: value for name, value in spec.options.items() if name != "optimization"},
    )
    needs = f"numpy and onnxruntime {target.dimensions.get('library_version', '')}"
    return Source(needs, preamble, [list(_body(graph, inputs)) for graph, inputs in cases])


def _body(graph: Graph, inputs: Mapping[str, Array]) -> Iterator[str]:
    import onnx

    from opfarm_worker.translation.onnx.model import translate

    model = translate(graph, inputs)
    for line in onnx.printer.to_text(onnx.load_from_string(model.serialized))[:4000].splitlines():
        yield f"# {printable(line)}"
    yield f"model = {packed(model.serialized)}"
    names = {id(array): f"inputs[{name!r}]" for name, array in inputs.items()}
    feeds = (f"{name!r}: {names.get(id(array)) or literal(array)}" for name, array in model.feeds.items())
    outputs = {ours: (theirs, graph.types[ours].dtype.value) for ours, theirs in model.outputs.items()}
    yield f"return run(model, {{{', '.join(feeds)}}}, {outputs!r})"
