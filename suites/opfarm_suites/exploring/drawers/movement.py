"""Operators whose options name positions or sizes of their operand."""

import math
from itertools import pairwise

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.sizes import Scale, broadcast_from, divisors
from opfarm_suites.operators.calls import Call
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import Shape

_COUNTS = {1: 6, 2: 36, 3: 22, 4: 12, 5: 8, 7: 4, 8: 3, 9: 4, 17: 3, 33: 2}
"""A kernel takes only so many tensors at once, often 4, 8 or 16."""


def _parts(dice: Dice, length: int, count: int) -> Shape:
    """At most `count` sizes that add up to the length."""
    cuts = sorted({0, length, *(dice.below(length) for _ in range(count - 1))})
    return tuple(end - start for start, end in pairwise(cuts))


def _concat(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 4)
    axis, x = dice.below(len(shape)), draw.x(shape)
    count = dice.between(1, 3) if draw.tame or draw.scale is Scale.LIMIT else dice.weighted(_COUNTS)
    equal = dice.chance(0.3)
    lengths = (shape[axis] if equal else dice.between(1, min(shape[axis] + 3, 20)) for _ in range(count - 1))
    others = (x if dice.chance(0.1) else draw.other(*with_size(shape, axis, length)) for length in lengths)
    return draw.call(x, *others, axis=axis)


def _split(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 4)
    axis, count = dice.below(len(shape)), dice.between(2, 3) if draw.tame else dice.weighted(_COUNTS)
    if draw.on is None and shape[axis] < 2 * count:
        shape = with_size(shape, axis, count * dice.between(1, 4))
    equal = max(each for each in divisors(shape[axis]) if each <= count)
    return draw.call(
        draw.x(shape), axis=axis, splits=equal if dice.chance(0.4) else _parts(dice, shape[axis], count)
    )


def _expand(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    if draw.on is None:
        return draw.call(draw.x(broadcast_from(dice, broadcast_from(dice, shape))), newShape=shape)
    grown = (dice.between(1, 3) if size == 1 else size for size in (*(1,) * dice.below(2), *shape))
    return draw.call(draw.x(shape), newShape=tuple(grown))


def _reshape(draw: Draw) -> Call:
    """Axes are joined, cut in two, added and dropped, or else the sizes change places."""
    dice, shape = draw.dice, draw.shape()
    sizes: list[int] = []
    for size in dice.shuffled(shape) if dice.chance(0.3) else shape:
        roll = dice.below(10)
        if roll < 4 and sizes:
            sizes[-1] *= size
        elif roll < 7:
            factor = dice.pick(divisors(size))
            sizes += [factor, size // factor]
        elif size > 1:
            sizes.append(size)
    if dice.chance(0.2):
        sizes.insert(dice.between(0, len(sizes)), 1)
    return draw.call(draw.x(shape), newShape=tuple(sizes))


def _some_axes(draw: Draw, rank: int) -> list[int]:
    """Up to four, so that a tensor of high rank does not grow along all of its axes."""
    return draw.dice.shuffled(range(rank))[: draw.dice.between(1, 2 if draw.scale is Scale.LIMIT else 4)]


def _pad(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 4)
    padded, reflects = _some_axes(draw, len(shape)), draw.option("mode") == "reflection"

    def width(axis: int) -> int:
        size = shape[axis]
        wanted = dice.pick((0, 1, 1, 2, 3, min(size - 1, 9), min(size + 1, 9))) if axis in padded else 0
        return min(wanted, size - 1) if reflects else wanted

    before = tuple(map(width, range(len(shape))))
    after = before if dice.chance(0.25) else tuple(map(width, range(len(shape))))
    return draw.call(draw.x(shape), beginningPadding=before, endingPadding=after)


def _slice(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    starts = tuple(dice.pick((0, 0, min(1, size - 1), dice.below(size))) for size in shape)
    rests = (size - start for size, start in zip(shape, starts, strict=True))
    sizes = tuple(dice.pick((rest, dice.between(1, rest))) for rest in rests)
    strides = tuple(dice.pick((1, 1, 2, 2, 3, dice.between(1, size + 1))) for size in sizes)
    return draw.call(draw.x(shape), starts=starts, sizes=sizes, strides=strides if dice.chance(0.6) else None)


def _tile(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 8)
    repeated, most = _some_axes(draw, len(shape)), 9 if math.prod(shape) < 64 and not draw.tame else 3
    repetitions = tuple(dice.between(1, most) if axis in repeated else 1 for axis in range(len(shape)))
    return draw.call(draw.x(shape), repetitions=repetitions)


def _transpose(draw: Draw) -> Call:
    """Any order, or one axis moved elsewhere, as a change of layout does."""
    dice, shape = draw.dice, draw.shape()
    order = list(range(len(shape)))
    if order and dice.chance(0.4):
        moved = order.pop(dice.below(len(shape)))
        order.insert(dice.below(len(shape)), moved)
    else:
        order = dice.shuffled(order)
    return draw.call(draw.x(shape), permutation=None if dice.chance(0.15) else tuple(order))


def _triangular(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    anywhere = dice.between(-shape[-2] - 1, shape[-1] + 1)
    diagonals = {0: 20, 1: 12, -1: 12, -(2**31): 2, 2**31 - 1: 2} | {anywhere: 50}
    return draw.call(draw.x(shape), diagonal=dice.weighted(diagonals))


DRAWERS = {
    "concat": _concat,
    "split": _split,
    "expand": _expand,
    "reshape": _reshape,
    "pad": _pad,
    "slice": _slice,
    "tile": _tile,
    "transpose": _transpose,
    "triangular": _triangular,
}
