"""Keeps the race among a Scatter's duplicate indices harmless."""

import dataclasses

from opfarm_suites.tensor import DType
from opfarm_worker.backends.wgpu.memory import word_of
from opfarm_worker.lowering.primitives import Buffer, Gather, Iota, Primitive, Program, Scatter


def without_torn_writes(program: Program) -> Program:
    """Racing writes of two words could leave one half from each, so they are first made to agree."""
    primitives = tuple(safe for primitive in program.primitives for safe in _untorn(primitive))
    return dataclasses.replace(program, primitives=primitives)


def _untorn(primitive: Primitive) -> tuple[Primitive, ...]:
    if not isinstance(primitive, Scatter) or word_of(primitive.out.dtype) is DType.UINT32:
        return (primitive,)
    out, source, indices = primitive.out, primitive.source, primitive.indices
    writers, winners = Buffer(DType.INT32, indices.size), Buffer(DType.INT32, out.size)
    chosen, agreed = Buffer(DType.INT32, indices.size), Buffer(out.dtype, indices.size)
    return (
        Iota(writers),
        Scatter(winners, writers, indices),
        Gather(chosen, winners, indices),
        Gather(agreed, source, chosen),
        Scatter(out, agreed, indices),
    )
