"""Steps that make an operand of the chief. Each keeps its shape, and its values in the chief's domain.

A pattern gets the input that it replaces, and `source`, which makes a tensor of such values in any shape.
"""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow, an_axis, broadcast_shape, require
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Operand
from opfarm_suites.operators.samples import I32, whole
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType, Shape

Source: TypeAlias = Callable[[Shape], Flow]
Before: TypeAlias = Callable[[Dice, Flow, Source], Flow]


def permutation(dice: Dice, rank: int) -> tuple[int, ...]:
    """One that an optimiser knows, or as often another, which it must not take for one of those.

    It knows that of a matrix, those between image layouts, and that of attention's heads.
    """
    known = [(*range(rank - 2), rank - 1, rank - 2)]
    if rank == 4:
        known += [(0, 2, 3, 1), (0, 3, 1, 2), (0, 2, 1, 3)]
    if dice.chance(0.5):
        return dice.pick(known)
    # Few axes have few orders, so a shuffle often gives a known one or moves nothing.
    for _ in range(3):
        order = tuple(dice.shuffled(range(rank)))
        if order not in (*known, tuple(range(rank))):
            break
    return order


def _transposed(dice: Dice, x: Flow, source: Source) -> Flow:
    require(x.rank >= 2)
    order = permutation(dice, x.rank)
    shape = tuple(x.shape[order.index(axis)] for axis in range(x.rank))
    return source(shape).then("transpose", permutation=order)


def _sliced(dice: Dice, x: Flow, source: Source) -> Flow:
    cut = {an_axis(dice, x), an_axis(dice, x)}
    starts, strides, spare = (
        tuple(dice.pick(choices) if axis in cut else choices[0] for axis in range(x.rank))
        for choices in ((0, 1, 2), (1, 1, 2, 3), (0, 1))
    )
    sizes = tuple((size - 1) * stride + 1 for size, stride in zip(x.shape, strides, strict=True))
    shape = tuple(map(sum, zip(starts, sizes, spare, strict=True)))
    return source(shape).then("slice", starts=starts, sizes=sizes, strides=strides)


def _padded(dice: Dice, x: Flow, source: Source) -> Flow:
    axes = dice.pick(((x.rank - 2, x.rank - 1), (1, 2), (an_axis(dice, x, longer_than=1),)))
    mode = dice.weighted({"constant": 4, "edge": 1, "reflection": 1})
    # A reflection is shorter than what it reflects.
    most = [min(2, (size - 1) // 3 if mode == "reflection" else size // 2) for size in x.shape]
    first = tuple(dice.between(0, most[axis]) if axis in axes else 0 for axis in range(x.rank))
    last = tuple(
        dice.between(0, min(most[axis], x.shape[axis] - 1 - first[axis])) if axis in axes else 0
        for axis in range(x.rank)
    )
    require(any(first + last))
    shape = tuple(size - before - after for size, before, after in zip(x.shape, first, last, strict=True))
    zeros = mode != "constant" or (x.low <= 0 <= x.high and dice.chance(0.8))
    value = None if zeros else dice.pick((x.low, x.high))
    return source(shape).then("pad", beginningPadding=first, endingPadding=last, mode=mode, value=value)


def _expanded(dice: Dice, x: Flow, source: Source) -> Flow:
    require(x.size > max(x.shape, default=1))
    return source(with_size(x.shape, an_axis(dice, x, longer_than=1), 1)).then("expand", newShape=x.shape)


def _reshaped(dice: Dice, x: Flow, source: Source) -> Flow:
    shape = dice.pick(((x.size,), x.shape[::-1], (math.prod(x.shape[:-1]), *x.shape[-1:]), (1, x.size)))
    return source(shape).then("reshape", newShape=x.shape)


def _reversed(dice: Dice, x: Flow, source: Source) -> Flow:
    return source(x.shape).then("reverse", axes=(an_axis(dice, x),))


def _joined(dice: Dice, x: Flow, source: Source) -> Flow:
    axis = an_axis(dice, x, longer_than=1)
    size = dice.between(1, x.shape[axis] - 1)
    rest = x.fresh(with_size(x.shape, axis, x.shape[axis] - size), x.low, x.high, constant=dice.chance(0.3))
    return source(with_size(x.shape, axis, size)).then("concat", rest, axis=axis)


def _gathered(dice: Dice, x: Flow, source: Source) -> Flow:
    axis = an_axis(dice, x)
    size = x.shape[axis] + dice.between(1, 4)
    indices = Operand((x.shape[axis],), whole(0, size - 1), I32, constant=dice.chance(0.7))
    return source(with_size(x.shape, axis, size)).then("gather", Flow.of(indices, I32), axis=axis)


def _passed(dice: Dice, x: Flow, source: Source) -> Flow:
    return source(x.shape).then("identity")


def _converted(dice: Dice, x: Flow, source: Source) -> Flow:
    require(x.reach <= 2**11 and x.dtype in OPERATORS["cast"].dtypes)
    other = dice.pick(FLOATS if x.dtype.is_float else (I32, DType.INT64, DType.FLOAT32))
    require(other is not x.dtype and (x.dtype.is_float or x.high > x.low))
    given = x.but(dtype=other).fresh(x.shape, x.low, x.high, constant=dice.chance(0.2))
    return given.then("cast", dataType=x.dtype.value).but(dtype=x.dtype)


def _scaled(dice: Dice, x: Flow, source: Source) -> Flow:
    require(x.dtype in FLOATS)
    operator = dice.pick(("mul", "div"))
    low, high = (0.6, 1) if operator == "mul" else (1, 1.6)
    return source(x.shape).then(operator, x.fresh(broadcast_shape(dice, x), low, high, constant=True))


def _shifted(dice: Dice, x: Flow, source: Source) -> Flow:
    """A residual or a bias, as it comes before a normalization."""
    require(x.dtype in FLOATS and x.low < 0 < x.high)
    shape = x.shape if dice.chance(0.5) else broadcast_shape(dice, x)
    return source(x.shape).then("add", x.fresh(shape, x.low / 2, x.high / 2, constant=dice.chance(0.4)))


def _activated(dice: Dice, x: Flow, source: Source) -> Flow:
    require(x.low < 0 < x.high)
    return source(x.shape).then(dice.pick(("relu", "relu", "neg", "abs", "tanh")))


BEFORE: Mapping[Before, int] = {
    _transposed: 6,
    _padded: 5,
    _sliced: 3,
    _reshaped: 2,
    _scaled: 3,
    _shifted: 3,
    _activated: 2,
    _converted: 2,
    _expanded: 1,
    _reversed: 1,
    _joined: 1,
    _gathered: 1,
    _passed: 1,
}
