"""A repro script that holds each program's WGSL, and makes its dispatches."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backends.wgpu import compiler
from opfarm_worker.backends.wgpu.memory import bytes_of, word_of
from opfarm_worker.backends.wgpu.races import without_torn_writes
from opfarm_worker.backends.wgpu.runtime import workgroups
from opfarm_worker.backends.wgpu.shaders import shader_for
from opfarm_worker.backends.wgpu.steps import step_for
from opfarm_worker.lowering.dataflow import read, written
from opfarm_worker.lowering.listing import given, lowered, returned
from opfarm_worker.lowering.primitives import Buffer
from opfarm_worker.repro import Cases, Source, filled


def write(target: Target, cases: Cases) -> Source:
    template, facts = Path(__file__).with_name("repro.py.template"), target.dimensions
    preamble = compiler.for_script(facts) + filled(template, api=facts.get("api"), gpu=facts.get("gpu", ""))
    return Source("numpy and wgpu", preamble, [list(_body(graph, target)) for graph, _ in cases])


def _body(graph: Graph, target: Target) -> Iterator[str]:
    program = without_torn_writes(lowered(graph, target, staged=True))
    names: dict[Buffer, str] = {}
    for buffer, source in given(graph, program):
        names[buffer] = f"b{len(names)}"
        yield f"{names[buffer]} = upload({source}, {_storage(buffer)})"
    shaders = list(dict.fromkeys(map(shader_for, program.primitives)))
    for number, shader in enumerate(shaders):
        yield f'shader_{number} = r"""\n{shader.source()}"""'
    for primitive in program.primitives:
        if (out := written(primitive)) not in names:
            names[out] = f"b{len(names)}"
            yield f"{names[out]} = device.create_buffer(size={bytes_of(out)}, usage=USAGE)"
        number, step = shaders.index(shader_for(primitive)), step_for(primitive)
        bound = ", ".join(names[buffer] for buffer in (out, *read(primitive)))
        words = np.trim_zeros(np.frombuffer(step.encode(), "<i4"), "b").tolist()
        yield f"dispatch(shader_{number}, [{bound}], {words}, {workgroups(step.invocations)})"
    yield returned(graph, program, lambda b: f'download({names[b]}, "{b.dtype}", {_storage(b)})')


def _storage(buffer: Buffer) -> str:
    return f'"{buffer.dtype.bits}", "{word_of(buffer.dtype)}"'
