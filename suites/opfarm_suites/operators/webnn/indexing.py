"""Operators that move elements as another tensor tells them to."""

import math
from functools import partial

import numpy as np

from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.dtypes import bits_of
from opfarm_suites.errors import BadInput
from opfarm_suites.operators import parameters, shapes
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.definition import ANY, Kind, Operator
from opfarm_suites.operators.samples import BLOCK, I32, Sampler, Samples, Variants, is_signed, spell, whole
from opfarm_suites.operators.shapes import HAS_AN_AXIS, broadcast_operands, rank, with_size
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def _where(condition: Array, if_true: Array, if_false: Array) -> Array:
    return np.where(condition, if_true, if_false)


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
    bits = bits_of(updates)
    last = _scatter(np.zeros(x.shape, bits.dtype), positions, bits)
    contested = np.zeros(x.shape, bool)
    contested.put(positions[last.take(positions) != bits], True)
    return contested


def _elements_shape(x: TensorType, indices: TensorType, axis: int) -> Shape:
    shapes.require_rank("indices", indices, rank(len(x.shape)))
    shapes.require_shape(with_size(x.shape, axis, indices.shape[axis]), indices=indices)
    return indices.shape


def _slices_shape(x: TensorType, indices: TensorType) -> Shape:
    shapes.require_rank("indices", indices, HAS_AN_AXIS)
    if indices.shape[-1] > len(x.shape):
        raise BadInput(f"indices is {indices}, whose last axis holds more coordinates than {x} has axes")
    return indices.shape[:-1] + x.shape[indices.shape[-1] :]


def _scattered_shape(x: TensorType, updates: TensorType, picked: Shape) -> Shape:
    shapes.require_shape(picked, updates=updates)
    return x.shape


def descending(shape: Shape, length: int, step: int = 1, dtype: DType = I32) -> Operand:
    """Indices down an axis from its end. None repeats before the axis is used up, as a scatter needs."""
    return Operand(shape, Ramp(start=length - 1, step=-step, period=-(-length // step)), dtype)


def condition(*shape: int) -> Operand:
    return Operand(shape, whole(0, 2), DType.UINT8)


def _typical_scatter_elements(s: Sampler) -> Call:
    shape = s.rows, (s.columns + 1) // 2
    return s.call(s.x, descending(shape, s.columns, 2), s.data.other(*shape), axis=1)


def _typical_scatter_nd(s: Sampler) -> Call:
    count = (s.rows + 1) // 2
    return s.call(s.x, descending((count, 1), s.rows, 2), s.data.other(count, s.columns))


def _variants(s: Sampler) -> Variants:
    """Each type of index, on another axis or at another depth. Negative indices count from the end."""
    x = s.data.x(*BLOCK)
    for axis, index_type in enumerate((DType.UINT32, DType.INT64, I32)):
        length = BLOCK[axis]
        low = -length if is_signed(index_type) else 0
        lane = with_size(BLOCK, axis, 1)
        anywhere = whole(low, length - 1)
        match s.operator:
            case "gather":
                result = s.call(x, Operand((3, 2)[:axis], anywhere, index_type), axis=axis)
            case "gatherElements":
                result = s.call(x, Operand(BLOCK, anywhere, index_type), axis=axis)
            case "scatterElements":
                result = s.call(x, Operand(lane, anywhere, index_type), s.data.other(*lane), axis=axis)
            case "gatherND":
                result = s.call(x, Operand((3, 2, axis + 1), whole(max(low, -2), 1), index_type))
            case _:
                indices = descending((1, axis + 1), 2, dtype=index_type)
                result = s.call(x, indices, s.data.other(1, *BLOCK[axis + 1 :]))
        yield spell(index_type, "indices"), result


_samples = partial(Samples, variants=_variants)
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
        samples=_samples(
            typical=lambda s: s.call(s.x, descending((s.columns,), s.columns), axis=1), twins={"axis": 0}
        ),
        spellings=("torch.index_select",),
    ),
    _gather(
        "gatherElements",
        lambda x, indices, axis: x.take(_element_positions(x.shape, indices, axis)),
        parameters=_AXIS,
        shape=_elements_shape,
        samples=_samples(
            typical=lambda s: s.call(s.x, Operand(s.x.shape, whole(0, s.columns - 1), I32), axis=1),
            twins={"axis": 0},
        ),
        spellings=("torch.gather", "torch.take_along_dim"),
    ),
    _gather(
        "gatherND",
        lambda x, indices: x.take(_slice_positions(x.shape, indices)),
        shape=_slices_shape,
        samples=_samples(typical=lambda s: s.call(s.x, descending((s.rows, 1), s.rows))),
    ),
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
        samples=_samples(typical=_typical_scatter_elements),
        spellings=("onnx.Scatter", "torch.scatter"),
    ),
    _scattering(
        "scatterND",
        lambda x, indices, updates: _scatter(x, _slice_positions(x.shape, indices), updates),
        shape=lambda x, indices, updates: _scattered_shape(x, updates, _slices_shape(x, indices)),
        unspecified=lambda x, indices, updates: _contested(x, _slice_positions(x.shape, indices), updates),
        samples=_samples(typical=_typical_scatter_nd),
    ),
    Operator(
        "where",
        _where,
        Kind.MOVE,
        dtypes=ANY,
        arguments=("condition", "trueValue", "falseValue"),
        other_dtypes={"condition": (DType.UINT8,)},
        elementwise=True,
        shape=broadcast_operands,
        jumps=True,
        samples=Samples(typical=lambda s: s.call(condition(*s.x.shape), s.x, s.data.other(*s.x.shape))),
    ),
)
