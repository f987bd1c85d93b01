"""Gathers and scatters: data movement to places that a tensor of indices decides."""

import math

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.assembly import pick, put, take
from opfarm_worker.lowering.expression.functions import clip, minimum
from opfarm_worker.lowering.expression.tensor import Tensor, positions, where


def _gather(call: LoweringCall, x: Tensor, indices: Tensor) -> Tensor:
    axis = call.step.integer("axis")
    return take(x, axis, _in_range(indices, x.shape[axis]))


def _in_range(indices: Tensor, size: int) -> Tensor:
    """WebNN clamps an index to -size..size-1 and counts a negative one from the end.

    Clamping comes before narrowing to int32, which would wrap.
    """
    if indices.dtype is DType.UINT32:
        return minimum(indices, size - 1).to(DType.INT32)
    clamped = clip(indices, -size, size - 1).to(DType.INT32)
    return where(clamped < 0, clamped + size, clamped)


def _element_places(call: LoweringCall, x: Tensor, indices: Tensor) -> Tensor:
    """Each index replaces its own coordinate along the step's axis."""
    axis = call.step.integer("axis")
    corner = tuple(slice(1 if i == axis else size) for i, size in enumerate(indices.shape))
    origins = positions(x.builder, x.shape)[corner]
    return origins + _in_range(indices, x.shape[axis]) * math.prod(x.shape[axis + 1 :])


def _slice_places(x: Tensor, indices: Tensor) -> Tensor:
    """The last axis of `indices` holds the leading coordinates of a slice."""
    depth = indices.shape[-1]
    slices = _in_range(indices[..., 0], x.shape[0])
    for axis in range(1, depth):
        slices = slices * x.shape[axis] + _in_range(indices[..., axis], x.shape[axis])
    length = math.prod(x.shape[depth:])
    return slices.reshape(slices.size, 1) * length + positions(x.builder, (length,))


RULES: dict[str, Lowering] = {
    "gather": _gather,
    "gatherElements": lambda call, x, indices: pick(x, _element_places(call, x, indices)),
    "gatherND": lambda _, x, indices: pick(x, _slice_places(x, indices)),
    "scatterElements": lambda call, x, indices, updates: put(x, _element_places(call, x, indices), updates),
    "scatterND": lambda _, x, indices, updates: put(x, _slice_places(x, indices), updates),
}
