"""New tensors made of the elements of others. Every bit is kept."""

import math
from collections.abc import Sequence

from opfarm_suites.tensor import Shape
from opfarm_worker.lowering.expression.tensor import Tensor, empty, positions
from opfarm_worker.lowering.primitives import Gather, Scatter


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Parts without elements are left out."""
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    length = sum(part.shape[axis] for part in parts)
    out = empty(parts[0].builder, parts[0].dtype, resized(parts[0].shape, axis, length))
    start = 0
    for part in parts:
        out.along(axis, start, start + part.shape[axis]).assign(part)
        start += part.shape[axis]
    return out


def embed(x: Tensor, shape: Shape, place: tuple[slice, ...], fill: int | float) -> Tensor:
    """A tensor of `shape` that holds x at `place`, and `fill` elsewhere."""
    if shape == x.shape:
        return x
    out = x.like(fill).broadcast(shape).copy()
    out[place].assign(x)
    return out


def repeat(x: Tensor, axis: int, count: int) -> Tensor:
    """Each element `count` times over: a a b b."""
    return _duplicate(x, axis, axis + 1, count)


def tile(x: Tensor, axis: int, count: int) -> Tensor:
    """The whole axis `count` times over: a b a b."""
    return _duplicate(x, axis, axis, count)


def pick(x: Tensor, places: Tensor) -> Tensor:
    """The elements at these row-major positions."""
    out = empty(x.builder, x.dtype, places.shape)
    x.builder.emit(Gather(out.buffer, x.packed(), places.packed()))
    return out


def put(x: Tensor, places: Tensor, updates: Tensor) -> Tensor:
    """A copy of x with the elements at these row-major positions replaced."""
    out = x.copy()
    x.builder.emit(Scatter(out.buffer, updates.packed(), places.packed()))
    return out


def take(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    """The slices along `axis` at these int32 indices, which are in range."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    outer, inner = math.prod(before), math.prod(after)
    places = indices.reshape(1, indices.size, 1)
    if outer > 1:
        places = positions(x.builder, (outer, 1, 1)) * x.shape[axis] + places
    if inner > 1:
        places = places * inner + positions(x.builder, (inner,))
    return pick(x, places).reshape(*before, *indices.shape, *after)


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _duplicate(x: Tensor, axis: int, new_axis: int, count: int) -> Tensor:
    rows = x.reshape(math.prod(x.shape[:new_axis]), 1, math.prod(x.shape[new_axis:]))
    copies = rows.broadcast(resized(rows.shape, 1, count))
    return copies.reshape(*resized(x.shape, axis, x.shape[axis] * count))
