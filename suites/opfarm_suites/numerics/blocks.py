"""Elementwise work in blocks, so that the temporaries of a large tensor stay small."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from opfarm_suites.tensor import Array, Shape

BLOCK = 2**15


def blockwise(function: Callable[..., Sequence[Array | None]], *arrays: Array | None) -> list[Array | None]:
    """`function(*arrays)`, for an elementwise function with several results. None stands for zeros."""
    shapes = {array.shape for array in arrays if array is not None}
    # The product of the sizes is no less than the size of the result, and is far quicker to find.
    if math.prod(map(math.prod, shapes)) <= BLOCK:
        return list(function(*arrays))
    shapes.discard(())
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    if math.prod(shape) <= BLOCK:
        return list(function(*arrays))

    spread = [a if a is None or a.ndim == 0 else np.broadcast_to(a, shape) for a in arrays]
    wholes: dict[int, Array] = {}
    for block in _blocks(shape):
        parts = function(*(a if a is None or a.ndim == 0 else a[block] for a in spread))
        for position, part in enumerate(parts):
            if part is not None:
                if position not in wholes:
                    wholes[position] = np.zeros(shape, part.dtype)
                wholes[position][block] = part
    return [wholes.get(position) for position in range(len(parts))]


def _blocks(shape: Shape) -> Iterator[tuple[int | slice, ...]]:
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK)
    rows = BLOCK // math.prod(shape[axis + 1 :])
    for leading in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], rows):
            yield (*leading, slice(start, start + rows))
