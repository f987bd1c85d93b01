"""Operators that move elements as another tensor tells them to."""

import math
from functools import partial

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.operators import parameters
from opfarm_suites.operators.definition import ANY, Kind, Operator
from opfarm_suites.operators.shapes import (
    HAS_AN_AXIS,
    broadcast_operands,
    rank,
    require_rank,
    require_shape,
    with_size,
)
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def _clamped(indices: Array, size: int | Shape) -> Array:
    """A negative index counts from the end, and WebNN clamps one that is out of range."""
    sizes = np.asarray(size)
    return np.asarray(np.clip(indices.astype(np.int64), -sizes, sizes - 1) % sizes)


def _element_positions(shape: Shape, indices: Array, axis: int) -> Array:
    """The flat position of the element that each index picks along the axis."""
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = _clamped(indices, shape[axis])
    return np.asarray(np.ravel_multi_index(coordinates, shape))


def _slice_positions(shape: Shape, indices: Array) -> Array:
    """The flat position of each element of the slices that the indices' last axis addresses."""
    outer, inner = shape[: indices.shape[-1]], shape[indices.shape[-1] :]
    slices = np.ravel_multi_index(tuple(np.moveaxis(_clamped(indices, outer), -1, 0)), outer)
    return np.asarray(np.add.outer(slices * math.prod(inner), np.arange(math.prod(inner)).reshape(inner)))


def _scatter(x: Array, positions: Array, updates: Array) -> Array:
    result = x.astype(np.result_type(x, updates), order="C")
    result.put(positions, updates)
    return result


def _contested(x: Array, positions: Array, updates: Array) -> Array:
    """Where different updates go to one place, since any of them may come last."""
    bits = updates.view(f"u{updates.itemsize}")
    last = _scatter(np.zeros(x.shape, bits.dtype), positions, bits)
    contested = np.zeros(x.shape, bool)
    contested.put(positions[last.take(positions) != bits], True)
    return contested


def _elements_shape(x: TensorType, indices: TensorType, axis: int) -> Shape:
    require_rank("indices", indices, rank(len(x.shape)))
    require_shape(with_size(x.shape, axis, indices.shape[axis]), indices=indices)
    return indices.shape


def _slices_shape(x: TensorType, indices: TensorType) -> Shape:
    require_rank("indices", indices, HAS_AN_AXIS)
    if indices.shape[-1] > len(x.shape):
        raise BadInput(f"indices is {indices}, whose last axis holds more coordinates than {x} has axes")
    return indices.shape[:-1] + x.shape[indices.shape[-1] :]


def _scattered_shape(x: TensorType, updates: TensorType, picked: Shape) -> Shape:
    require_shape(picked, updates=updates)
    return x.shape


_gather = partial(
    Operator,
    kind=Kind.MOVE,
    dtypes=ANY,
    arguments=("input", "indices"),
    other_dtypes={"indices": (DType.INT32, DType.UINT32, DType.INT64)},
    ranks=HAS_AN_AXIS,
)
_scattering = partial(_gather, arguments=("input", "indices", "updates"))
_AXIS = {"axis": parameters.axis(0)}

FAMILY = (
    _gather(
        "gather",
        lambda x, indices, axis: x.take(_clamped(indices, x.shape[axis]), axis),
        parameters=_AXIS,
        shape=lambda x, indices, axis: x.shape[:axis] + indices.shape + x.shape[axis + 1 :],
    ),
    _gather(
        "gatherElements",
        lambda x, indices, axis: x.take(_element_positions(x.shape, indices, axis)),
        parameters=_AXIS,
        shape=_elements_shape,
    ),
    _gather("gatherND", lambda x, indices: x.take(_slice_positions(x.shape, indices)), shape=_slices_shape),
    _scattering(
        "scatterElements",
        lambda x, indices, updates, axis: _scatter(x, _element_positions(x.shape, indices, axis), updates),
        parameters=_AXIS,
        shape=lambda x, indices, updates, axis: _scattered_shape(
            x, updates, _elements_shape(x, indices, axis)
        ),
        unspecified=lambda x, indices, updates, axis: _contested(
            x, _element_positions(x.shape, indices, axis), updates
        ),
    ),
    _scattering(
        "scatterND",
        lambda x, indices, updates: _scatter(x, _slice_positions(x.shape, indices), updates),
        shape=lambda x, indices, updates: _scattered_shape(x, updates, _slices_shape(x, indices)),
        unspecified=lambda x, indices, updates: _contested(x, _slice_positions(x.shape, indices), updates),
    ),
    Operator(
        "where",
        lambda condition, if_true, if_false: np.where(condition, if_true, if_false),
        Kind.MOVE,
        dtypes=ANY,
        arguments=("condition", "trueValue", "falseValue"),
        other_dtypes={"condition": (DType.UINT8,)},
        elementwise=True,
        shape=broadcast_operands,
        jumps=True,
    ),
)
