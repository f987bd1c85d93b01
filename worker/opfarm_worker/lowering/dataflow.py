"""Which buffers each primitive touches, and so when each can be freed."""

from opfarm_worker.lowering.primitives import Buffer, Gather, Iota, Map, MatMul, Primitive, Program, Scatter


def written(primitive: Primitive) -> Buffer:
    return primitive.out.buffer if isinstance(primitive, Map) else primitive.out


def read(primitive: Primitive) -> tuple[Buffer, ...]:
    match primitive:
        case Map():
            return tuple(view.buffer for view in primitive.operands)
        case MatMul():
            return primitive.a.buffer, primitive.b.buffer
        case Gather() | Scatter():
            return primitive.source, primitive.indices
        case Iota():
            return ()
        case _:
            return (primitive.source,)


def last_uses(program: Program) -> list[list[Buffer]]:
    """For each primitive, the buffers that nothing needs once it has run."""
    last = {
        buffer: position
        for position, primitive in enumerate(program.primitives)
        for buffer in (*read(primitive), written(primitive))
    }
    kept = set(program.outputs.values())
    finished: list[list[Buffer]] = [[] for _ in program.primitives]
    for buffer, position in last.items():
        if buffer not in kept:
            finished[position].append(buffer)
    return finished
