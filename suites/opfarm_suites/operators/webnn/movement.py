"""Operators that rearrange elements by their positions alone."""

import math
from functools import partial
from itertools import permutations

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.definition import ANY, Kind, Operator
from opfarm_suites.operators.parameters import (
    choice,
    count_or_sizes,
    element,
    every_axis,
    flag,
    integer,
    integers,
    per_axis,
)
from opfarm_suites.operators.samples import BLOCK, Sampler, Samples, Variants, settings, spell, whole
from opfarm_suites.operators.shapes import HAS_AN_AXIS, HAS_TWO_AXES, require_broadcast, with_size
from opfarm_suites.tensor import MAX_RANK, Array, Shape, TensorType

MAX_TENSOR_COUNT = 8192
"""WebNN's limit on what concat joins and what split makes."""

_move = partial(Operator, kind=Kind.MOVE, dtypes=ANY)
_to_shape = partial(_move, arguments=("input", "newShape"), parameters={"newShape": integers(least=1)})


def _concat_shape(*inputs: TensorType, axis: int) -> Shape:
    _check_count(len(inputs))
    first = inputs[0]
    for x in inputs:
        if len(x.shape) != len(first.shape) or with_size(x.shape, axis, 1) != with_size(first.shape, axis, 1):
            raise BadInput(f"{first} and {x} may differ only along axis {axis}")
    return with_size(first.shape, axis, sum(x.shape[axis] for x in inputs))


def _split(x: Array, splits: int | Shape, axis: int) -> list[Array]:
    return np.split(x, splits if isinstance(splits, int) else np.cumsum(splits[:-1], dtype=int), axis)


def _split_shapes(x: TensorType, splits: int | Shape, axis: int) -> list[Shape]:
    _check_count(splits if isinstance(splits, int) else len(splits))
    length = x.shape[axis]
    sizes = (length // splits,) * splits if isinstance(splits, int) else splits
    if sum(sizes) != length:
        cause = (
            f"{splits} does not divide" if isinstance(splits, int) else f"{list(splits)} does not add up to"
        )
        raise BadInput(f"option splits: {cause} {length}, the size of {x} along axis {axis}")
    return [with_size(x.shape, axis, size) for size in sizes]


def _split_count(step: Step) -> int:
    splits = step.options.get("splits")
    if isinstance(splits, bool) or not isinstance(splits, int | float | tuple):
        raise BadInput("option splits: is required, as a count or a list of sizes")
    count = len(splits) if isinstance(splits, tuple) else splits
    _check_count(count)
    return int(count)


def _check_count(count: float) -> None:
    if not 1 <= count <= MAX_TENSOR_COUNT:
        raise BadInput(f"the number of tensors must be from 1 to {MAX_TENSOR_COUNT}, not {count}")


def _expand_shape(x: TensorType, new_shape: Shape) -> Shape:
    require_broadcast("input", x, new_shape)
    return new_shape


def _reshape_shape(x: TensorType, new_shape: Shape) -> Shape:
    if len(new_shape) <= MAX_RANK and math.prod(new_shape) != x.size:
        raise BadInput(f"option newShape: {list(new_shape)} does not hold the {x.size} elements of {x}")
    return new_shape


def _pad(x: Array, beginning_padding: Shape, ending_padding: Shape, mode: str, value: float) -> Array:
    widths = list(zip(beginning_padding, ending_padding, strict=True))
    if not widths:
        return x
    if mode == "constant":
        return np.pad(x, widths, constant_values=np.array(value, x.dtype))
    return np.pad(x, widths, "edge" if mode == "edge" else "reflect")


def _pad_shape(x: TensorType, beginning_padding: Shape, ending_padding: Shape, mode: str) -> Shape:
    sides = list(zip(beginning_padding, x.shape, ending_padding, strict=True))
    for axis, (before, size, after) in enumerate(sides):
        if mode == "reflection" and max(before, after) >= size:
            raise BadInput(f"axis {axis} of {x} is too short to reflect {max(before, after)} elements")
    return tuple(map(sum, sides))


def _slice(x: Array, starts: Shape, sizes: Shape, strides: Shape) -> Array:
    spans = zip(starts, sizes, strides, strict=True)
    return x[tuple(slice(start, start + size, stride) for start, size, stride in spans)]


def _slice_shape(x: TensorType, starts: Shape, sizes: Shape, strides: Shape) -> Shape:
    for axis, (start, size, length) in enumerate(zip(starts, sizes, x.shape, strict=True)):
        if start + size > length:
            raise BadInput(f"starts and sizes: {size} elements from {start} run past axis {axis} of {x}")
    return tuple(-(-size // stride) for size, stride in zip(sizes, strides, strict=True))


def _transpose_shape(x: TensorType, permutation: Shape) -> Shape:
    if len(permutation) != len(x.shape):
        raise BadInput(f"option permutation: {list(permutation)} must name every axis of {x}")
    return tuple(x.shape[axis] for axis in permutation)


def _triangular(x: Array, upper: bool, diagonal: int) -> Array:
    rows, columns = np.ogrid[: x.shape[-2], : x.shape[-1]]
    return np.where(columns >= rows + diagonal if upper else columns <= rows + diagonal, x, 0)


def _concat_variants(s: Sampler) -> Variants:
    for axis, lengths in enumerate(((2,), (1, 3, 2), (1, 2, 3, 1, 2, 3, 1, 2, 3))):
        parts = [Operand(with_size(BLOCK, axis, length), whole(1, 127)) for length in lengths]
        yield spell(axis=axis, parts=len(parts)), s.call(*parts, axis=axis)


def _typical_slice(s: Sampler) -> Call:
    starts = s.rows // 3, s.columns // 2
    return s.call(s.x, starts=starts, sizes=(s.rows - starts[0], s.columns - starts[1]))


def _typical_split(s: Sampler) -> Call:
    return s.call(s.x, splits=((s.columns + 1) // 2, s.columns // 2) if s.columns > 1 else 1, axis=1)


_PADDING = {"beginningPadding": (1, 0, 4), "endingPadding": (0, 3, 2)}

FAMILY = (
    _move(
        "concat",
        lambda *inputs, axis: np.concatenate(inputs, axis),
        arguments=("inputs", "axis"),
        parameters={"axis": parameters.axis()},
        ranks=HAS_AN_AXIS,
        shape=_concat_shape,
        samples=Samples(
            typical=lambda s: s.call(s.x, s.data.other(s.rows, (s.columns + 1) // 2), axis=1),
            variants=_concat_variants,
        ),
        spellings=("torch.cat", "torch.concatenate"),
    ),
    _move(
        "split",
        _split,
        arguments=("input", "splits"),
        parameters={"splits": count_or_sizes(), "axis": parameters.axis(0)},
        ranks=HAS_AN_AXIS,
        shape=_split_shapes,
        count=_split_count,
        samples=Samples(
            typical=_typical_split,
            variants=settings({"splits": 2}, {"splits": 4, "axis": 1}, {"splits": (1, 3, 1), "axis": 2}),
        ),
    ),
    _to_shape(
        "expand",
        lambda x, new_shape: np.broadcast_to(x, new_shape),
        shape=_expand_shape,
        samples=Samples(
            typical=lambda s: s.call(s.data.x(s.rows, 1, s.columns), newShape=(s.rows, 2, s.columns))
        ),
        spellings=("torch.broadcast_to",),
    ),
    _to_shape(
        "reshape",
        lambda x, new_shape: x.reshape(new_shape),
        shape=_reshape_shape,
        samples=Samples(
            typical=lambda s: s.call(s.x, newShape=(s.columns, s.rows)),
            variants=settings({"newShape": (40,)}, {"newShape": (1, 5, 2, 2, 2)}),
        ),
        spellings=("torch.view",),
    ),
    _move(
        "pad",
        _pad,
        arguments=("input", "beginningPadding", "endingPadding"),
        parameters={
            "beginningPadding": per_axis(),
            "endingPadding": per_axis(),
            "mode": choice("constant", "edge", "reflection"),
            "value": element(0),
        },
        shape=_pad_shape,
        samples=Samples(
            required={"beginningPadding": (0, 1), "endingPadding": (1, 2)},
            variants=settings(
                {**_PADDING, "value": 9}, {**_PADDING, "mode": "edge"}, {**_PADDING, "mode": "reflection"}
            ),
            twins={"value": 7, "mode": "edge"},
        ),
    ),
    _move(
        "reverse",
        lambda x, axes: np.flip(x, axes),
        parameters={"axes": parameters.axes(every_axis)},
        samples=Samples(
            variants=settings({"axes": ()}, {"axes": (1,)}, {"axes": (2, 0)}), twins={"axes": (0,)}
        ),
        spellings=("torch.flip",),
    ),
    _move(
        "slice",
        _slice,
        arguments=("input", "starts", "sizes"),
        parameters={
            "starts": per_axis(),
            "sizes": per_axis(least=1),
            "strides": per_axis(lambda x, _: (1,) * len(x.shape), least=1),
        },
        shape=_slice_shape,
        samples=Samples(
            typical=_typical_slice,
            variants=settings(
                {"starts": (1, 1, 2), "sizes": (1, 2, 3)},
                {"starts": (0, 1, 0), "sizes": (2, 3, 5), "strides": (1, 2, 3)},
            ),
            twins={"starts": (0, 0)},
        ),
        spellings=("torch.narrow",),
    ),
    _move(
        "tile",
        lambda x, repetitions: np.tile(x, repetitions),
        arguments=("input", "repetitions"),
        parameters={"repetitions": per_axis(least=1)},
        shape=lambda x, repetitions: tuple(n * times for n, times in zip(x.shape, repetitions, strict=True)),
        samples=Samples(required={"repetitions": (1, 2)}, variants=settings({"repetitions": (2, 1, 3)})),
        spellings=("torch.repeat",),
    ),
    _move(
        "transpose",
        lambda x, permutation: x.transpose(permutation),
        parameters={"permutation": parameters.axes(lambda x, options: every_axis(x, options)[::-1])},
        shape=_transpose_shape,
        samples=Samples(
            variants=settings(*({"permutation": order} for order in permutations(range(3)))),
            twins={"permutation": (0, 1)},
        ),
        spellings=("torch.permute",),
    ),
    _move(
        "triangular",
        _triangular,
        parameters={"upper": flag(True), "diagonal": integer(0, least=-(2**31), most=2**31 - 1)},
        ranks=HAS_TWO_AXES,
        samples=Samples(
            variants=settings(
                {"upper": False}, {"diagonal": 2}, {"upper": False, "diagonal": -1}, {"diagonal": -9}
            ),
            twins={"upper": False, "diagonal": 1},
        ),
        spellings=("onnx.Trilu", "torch.triu"),
    ),
)
