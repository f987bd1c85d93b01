"""A Python script that makes the calls that a backend made, with only numpy and that backend's library."""

import base64
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.repro.answer_key import AnswerKey
from opfarm_orchestrator.triage.repro.numpy_calls import numpy_calls
from opfarm_orchestrator.triage.repro.rendering import call_of, render
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Float16Mode
from opfarm_worker.lowering import lower
from opfarm_worker.lowering.dataflow import read, written
from opfarm_worker.lowering.primitives import Buffer, Program
from opfarm_worker.protocol.spec import Spec

_LISTED = 64
_FLAT = ("numpy", "wasmtime", "wgpu")
"""Their kernels fill buffers, which have no shape."""


@dataclass(frozen=True)
class _Part:
    """One case. What `body` is depends on the backend's template."""

    title: str
    inputs: dict[str, str]
    body: object


def python_script(target: Target, unit: Unit, key: AnswerKey, shown: Element | None, repeats: int = 1) -> str:
    """`key` is that of the unit's last case. A plugin's script goes through the plugin, and so needs it."""
    kind = target.backend if target.backend in _BODIES else "plugin"
    parts = []
    for case in unit:
        graph, inputs = resolve(case), case.make_inputs()
        body = _BODIES.get(kind, _plugin)(graph, inputs, target)
        parts.append(_Part(call_of(case), {name: literal(x) for name, x in inputs.items()}, body))
    return render(
        f"{kind}.py.jinja",
        target=target,
        spec=Spec.parse(target.spec),
        parts=parts,
        flat=kind in _FLAT,
        key=key,
        reported=shown and (shown.output, key.position_of(shown), _text(shown.actual)),
        repeats=repeats,
        literal=literal,
        packed=_packed,
    )


def literal(array: Array) -> str:
    """Source for these very bits, readable where it can be."""
    flat, kind = array.ravel(), f'"{array.dtype}"'
    for period in (1, min(flat.size, _LISTED), 127):
        texts = [str(value) for value in flat[:period]]
        parsed = np.array(
            [float(text) if array.dtype.kind == "f" else int(text) for text in texts], array.dtype
        )
        if np.resize(parsed, flat.size).tobytes() == flat.tobytes():
            if period == 1:
                return f"np.full({array.shape}, {texts[0]}, {kind})"
            counting = np.array_equal(parsed, np.arange(1, parsed.size + 1))
            values = f"range(1, {parsed.size + 1})" if counting else f"[{', '.join(texts)}]"
            return f"np.resize(np.array({values}, {kind}), {array.shape})"
    return f"np.frombuffer({_packed(flat.tobytes())}, {kind}).reshape({array.shape})"


def _text(scalar: Scalar) -> str:
    """As the script prints its own values."""
    return str(scalar.dtype.numpy.type(scalar.value))


def _packed(data: bytes) -> str:
    text = base64.b64encode(zlib.compress(data)).decode()
    return 'unpack("""\n{}\n""")'.format("\n".join(text[i : i + 100] for i in range(0, len(text), 100)))


def _lowered(graph: Graph, target: Target, *, staged: bool) -> Program:
    mode = Float16Mode(target.dimensions.get("float16", Float16Mode.FLOAT32))
    return lower(graph, float16=mode, staged=staged)


def _given(program: Program) -> Iterator[tuple[Buffer, str]]:
    yield from ((buffer, f"inputs[{name!r}].ravel()") for name, buffer in program.inputs.items())
    yield from ((buffer, literal(values)) for buffer, values in program.constants.items())


def _numpy(graph: Graph, _: Mapping[str, Array], target: Target) -> object:
    program = _lowered(graph, target, staged=False)
    return list(numpy_calls(program, dict(_given(program))))


def _wgpu(graph: Graph, _: Mapping[str, Array], target: Target) -> object:
    from opfarm_worker.backends.wgpu.races import without_torn_writes
    from opfarm_worker.backends.wgpu.runtime import workgroups
    from opfarm_worker.backends.wgpu.shaders import shader_for
    from opfarm_worker.backends.wgpu.steps import step_for

    program = without_torn_writes(_lowered(graph, target, staged=True))
    bound = [(written(primitive), *read(primitive)) for primitive in program.primitives]
    given = dict(_given(program))
    buffers = list(dict.fromkeys((*given, *(buffer for group in bound for buffer in group))))
    shaders = list(dict.fromkeys(map(shader_for, program.primitives)))
    dispatches = [
        (
            shaders.index(shader_for(primitive)),
            [buffers.index(buffer) for buffer in group],
            np.trim_zeros(np.frombuffer(step_for(primitive).encode(), "<i4"), "b").tolist(),
            workgroups(step_for(primitive).invocations),
        )
        for primitive, group in zip(program.primitives, bound, strict=True)
    ]
    return {
        "buffers": [(buffer, given.get(buffer)) for buffer in buffers],
        "shaders": [shader.source() for shader in shaders],
        "dispatches": dispatches,
        "outputs": {name: (buffers.index(b), b.dtype.value) for name, b in program.outputs.items()},
    }


def _wasmtime(graph: Graph, _: Mapping[str, Array], target: Target) -> object:
    from opfarm_worker.backends.wasmtime import steps
    from opfarm_worker.backends.wasmtime.arena import lay_out
    from opfarm_worker.backends.wasmtime.runtime import module_path

    program = _lowered(graph, target, staged=True)
    module = module_path(target.dimensions["variant"]).read_bytes()
    arena = lay_out(program, _first_free_address(module))
    return {
        "module": module,
        "given": [(arena.addresses[buffer], source) for buffer, source in _given(program)],
        "code": b"".join(steps.encode(primitive, arena.addresses) for primitive in program.primitives),
        "end": arena.end,
        "count": len(program.primitives),
        "outputs": {name: (b.dtype.value, b.size, arena.addresses[b]) for name, b in program.outputs.items()},
    }


@cache
def _first_free_address(module: bytes) -> int:
    """The module's own data and stack take all of its first memory."""
    import wasmtime

    types = (export.type for export in wasmtime.Module(wasmtime.Engine(), module).exports)
    return next(each.limits.min for each in types if isinstance(each, wasmtime.MemoryType)) * 2**16


def _onnxruntime(graph: Graph, inputs: Mapping[str, Array], _: Target) -> object:
    import onnx

    from opfarm_worker.translation.onnx.model import translate

    model = translate(graph, inputs)
    names = {id(array): f"inputs[{name!r}]" for name, array in inputs.items()}
    return {
        "model": model.serialized,
        "text": onnx.printer.to_text(onnx.load_from_string(model.serialized))[:4000].splitlines(),
        "feeds": {name: names.get(id(array)) or literal(array) for name, array in model.feeds.items()},
        "outputs": {ours: (theirs, graph.types[ours].dtype.value) for ours, theirs in model.outputs.items()},
    }


def _plugin(graph: Graph, _: Mapping[str, Array], __: Target) -> object:
    return graph.model_dump_json()


_BODIES: dict[str, Callable[[Graph, Mapping[str, Array], Target], object]] = {
    "numpy": _numpy,
    "onnxruntime": _onnxruntime,
    "wasmtime": _wasmtime,
    "wgpu": _wgpu,
}
