"""A repro script that holds the kernels' module, and writes each program into its memory."""

from collections.abc import Iterator
from pathlib import Path

import wasmtime

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backends.wasmtime import steps
from opfarm_worker.backends.wasmtime.arena import lay_out
from opfarm_worker.backends.wasmtime.runtime import module_path
from opfarm_worker.lowering.listing import given, lowered, returned
from opfarm_worker.repro import Cases, Source, filled, packed


def write(target: Target, cases: Cases) -> Source:
    module = module_path(target.dimensions["variant"]).read_bytes()
    # The module's own data and stack take all of its first memory.
    types = (export.type for export in wasmtime.Module(wasmtime.Engine(), module).exports)
    start = next(each.limits.min for each in types if isinstance(each, wasmtime.MemoryType)) * 2**16
    preamble = f"MODULE = {packed(module)}\n\n{filled(Path(__file__).with_name('repro.py.template'))}"
    return Source("numpy and wasmtime", preamble, [list(_body(graph, target, start)) for graph, _ in cases])


def _body(graph: Graph, target: Target, start: int) -> Iterator[str]:
    program = lowered(graph, target, staged=True)
    arena = lay_out(program, start)
    for buffer, source in given(graph, program):
        yield f"write({arena.addresses[buffer]}, {source}.tobytes())"
    code = b"".join(steps.encode(primitive, arena.addresses) for primitive in program.primitives)
    yield f"write({arena.end}, {packed(code)})"
    yield f'exports["run"](store, {arena.end}, {len(program.primitives)})'
    yield returned(graph, program, lambda b: f'read("{b.dtype}", {b.size}, {arena.addresses[b]})')
