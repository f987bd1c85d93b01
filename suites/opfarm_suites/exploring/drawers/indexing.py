"""Gathers, scatters and `where`. Indices are of each type, count from either end, and may be out of range."""

import math

import numpy as np

from opfarm_suites.cases.recipes import Ramp, Recipe, Values
from opfarm_suites.exploring import integers
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.drawers.record import broadcasting
from opfarm_suites.exploring.floats import PERIODS
from opfarm_suites.exploring.sizes import Scale
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import is_signed, whole
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType, Shape

_INDEX_TYPES = (DType.INT32, DType.INT64, DType.UINT32)
_MOST_LISTED = 32


def _listed(dtype: DType, indices: list[int]) -> Recipe:
    return Values.of(np.array(indices, dtype.numpy))


def _index(dice: Dice, dtype: DType, length: int, wild: bool) -> int:
    """A `wild` one may be just out of range, or anything that its type holds."""
    low = -length if is_signed(dtype) else 0
    if wild and dice.chance(0.4):
        return dice.pick((length, length + 1, low - 1 if low else length, integers.number(dice, dtype)))
    return dice.pick((length - 1, dice.below(length), dice.below(length), dice.between(low, length - 1)))


def _indices(dice: Dice, shape: Shape, lengths: Shape) -> Operand:
    """Consecutive elements index axes of these lengths in turn."""
    dtype, roll = dice.pick(_INDEX_TYPES), dice.below(100)
    if len(lengths) == 1 and roll < 60:
        from_end = roll < 25 and is_signed(dtype)
        return Operand(shape, whole(-lengths[0] if from_end else 0, lengths[0] - 1), dtype)
    count = min(dice.pick(PERIODS), math.prod(shape) // len(lengths))
    listed = [_index(dice, dtype, length, wild=roll >= 78) for _ in range(count) for length in lengths]
    return Operand(shape, _listed(dtype, listed), dtype)


def _outer_shape(draw: Draw, each: int, least_rank: int = 0) -> Shape:
    """That of the indices of a gather, each of which picks so many elements."""
    room = max(2, (ROOM // 16 if draw.tame else ROOM) // each)
    rank = max(least_rank, draw.dice.pick((0, 1, 1, 2, 2, 3)))
    sizes = [draw.dice.pick((1, 2, 3, 4, 5, 8, 17, 65)) for _ in range(rank)]
    while math.prod(sizes) > room:
        sizes[sizes.index(max(sizes))] //= 2
    return tuple(sizes)


def _gather(draw: Draw) -> Call:
    shape = draw.shape()
    axis = draw.dice.below(len(shape))
    outer = _outer_shape(draw, math.prod(shape) // shape[axis])
    if draw.scale is Scale.LIMIT and draw.dice.chance(0.4):
        outer, shape = (shape[axis],), with_size(shape, axis, draw.dice.between(2, 9))
    return draw.call(draw.x(shape), _indices(draw.dice, outer, (shape[axis],)), axis=axis)


def _gather_elements(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    axis = dice.below(len(shape))
    count = dice.pick((1, shape[axis], dice.between(1, shape[axis] + 3)))
    return draw.call(draw.x(shape), _indices(dice, with_size(shape, axis, count), (shape[axis],)), axis=axis)


def _gather_nd(draw: Draw) -> Call:
    shape = draw.shape()
    depth = draw.dice.between(1, len(shape))
    outer = _outer_shape(draw, math.prod(shape[depth:]))
    return draw.call(draw.x(shape), _indices(draw.dice, (*outer, depth), shape[:depth]))


def _distinct(dice: Dice, count: int, length: int) -> list[int]:
    """So many places below the length, of which no two are the same."""
    step = dice.between(1, length)
    while math.gcd(step, length) > 1:
        step += 1
    first = dice.pick((length - 1, dice.below(length)))
    return dice.shuffled((first + step * number) % length for number in range(count))


def _respelled(dice: Dice, dtype: DType, index: int, length: int, wild: bool) -> int:
    """Another index of the same element: from the end, or one that is clamped to it."""
    if wild and index == length - 1:
        return length + dice.pick((0, 1, 1000))
    if wild and index == 0 and is_signed(dtype):
        return -length - dice.pick((1, 2, 1000))
    return index - length if is_signed(dtype) and dice.chance(0.25) else index


def _scatter_elements(draw: Draw) -> Call:
    """Indices repeat with a period that shares no factor with the axis's stride, so no lane has one twice."""
    dice, shape = draw.dice, draw.shape()
    axis, dtype, wild = dice.below(len(shape)), dice.pick(_INDEX_TYPES), dice.chance(0.2)
    length = period = shape[axis]
    while math.gcd(period, math.prod(shape[axis + 1 :])) > 1:
        period -= 1
    if period <= _MOST_LISTED:
        recipe = _listed(
            dtype, [_respelled(dice, dtype, n, length, wild) for n in _distinct(dice, period, length)]
        )
    else:
        recipe = Ramp(
            start=dice.pick((length - 1, -1 if is_signed(dtype) else length - 1)), step=-1, period=period
        )
    picked = with_size(shape, axis, dice.pick((period, dice.between(1, period))))
    return draw.call(draw.x(shape), Operand(picked, recipe, dtype), draw.other(*picked), axis=axis)


def _scatter_nd(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    depth, dtype, wild = dice.between(1, len(shape)), dice.pick(_INDEX_TYPES), dice.chance(0.2)
    slices = math.prod(shape[:depth])
    most = slices if depth == 1 else min(slices, _MOST_LISTED // 2)
    count = dice.pick((most, dice.between(1, most), dice.between(1, most)))
    if count > _MOST_LISTED:
        recipe: Recipe = Ramp(start=slices - 1, step=-1, period=count)
    else:
        places = np.transpose(np.unravel_index(_distinct(dice, count, slices), shape[:depth])).tolist()
        pairs = (pair for place in places for pair in zip(place, shape, strict=False))
        recipe = _listed(dtype, [_respelled(dice, dtype, index, length, wild) for index, length in pairs])
    rows = dice.pick([each for each in range(1, 5) if count % each == 0])
    outer = dice.pick(((count,) if count > 1 else (), (count,), (rows, count // rows)))
    return draw.call(
        draw.x(shape), Operand((*outer, depth), recipe, dtype), draw.other(*outer, *shape[depth:])
    )


def _where(draw: Draw) -> Call:
    if_true, if_false, condition = broadcasting(draw, 3)
    # Any byte but 0 is true.
    truths = draw.dice.pick((whole(0, 1), whole(0, 1), whole(0, 2), whole(0, 128, 128), whole(0, 255, 255)))
    return draw.call(Operand(condition, truths, DType.UINT8), draw.x(if_true), draw.other(*if_false))


DRAWERS = {
    "gather": _gather,
    "gatherElements": _gather_elements,
    "gatherND": _gather_nd,
    "scatterElements": _scatter_elements,
    "scatterND": _scatter_nd,
    "where": _where,
}
