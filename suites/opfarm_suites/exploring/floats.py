"""Recipes that reach every band of a float type: each binade, ties and special values."""

import math
from typing import Literal

import numpy as np

from opfarm_suites.cases.recipes import Integers, LogUniform, Recipe, Scaled, Uniform, Values
from opfarm_suites.dtypes import float_format
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.tensor import DType

PERIODS = (5, 7, 11, 13, 17)
"""The lengths of literal lists. They are prime, so a value meets every lane and all of another list."""


def binades(dtype: DType, *, whole_range: bool) -> range:
    """Short of the whole range, they are those whose squares can be summed without leaving the type."""
    layout = float_format(dtype.numpy)
    if whole_range:
        return range(layout.min_exponent - layout.mantissa, layout.max_exponent)
    return range(layout.min_exponent // 2 + 1, layout.max_exponent // 2 - 3)


def _binade(dice: Dice, among: range) -> int:
    """Most functions do all that is of interest near 1, and most arithmetic goes wrong at the ends."""
    roll = dice.below(10)
    if roll < 4:
        return dice.between(max(among[0], -6), min(among[-1], 8))
    if roll < 5:
        return among[dice.pick((0, 1, -2, -1))]
    return dice.pick(among)


def band(dice: Dice, dtype: DType, among: range, *, positive: bool) -> Recipe:
    """Magnitudes from one binade, a few, or all."""
    layout, first = float_format(dtype.numpy), _binade(dice, among)
    last = min(first + dice.pick((0, 0, 1, 3, 8)), among[-1])
    # The least subnormals alone would say nothing, since an allowance of a few ULP is more than they are.
    last = max(last, layout.min_exponent - max(0, layout.mantissa - 8))
    if dice.chance(0.1):
        first, last = among[0], among[-1]
    high = min(math.ldexp(2, last), layout.highest)
    signs: tuple[Literal["both", "positive", "negative"], ...] = ("both", "both", "positive", "negative")
    return LogUniform(low=math.ldexp(1, first), high=high, sign="positive" if positive else dice.pick(signs))


def neighbours(dice: Dice, dtype: DType, among: range) -> Recipe:
    """A few consecutive values, which differ only in their last bits."""
    layout = float_format(dtype.numpy)
    mantissa, among = layout.mantissa, range(max(among.start, layout.min_exponent), among.stop)
    low = (1 << mantissa) + dice.pick((0, dice.below((1 << mantissa) - 2)))
    low = dice.pick((low, -low - 2))
    # The last binade is left out, since a type without an infinity has no room at its end.
    return Scaled(base=Integers(low=low, high=low + 2), exponent=_binade(dice, among[:-1]) - mantissa)


def dyadic(dice: Dice) -> Recipe:
    """Halves, quarters or whole numbers, which are ties when rounded, and often equal when compared."""
    top = dice.pick((2, 7, 30, 250))
    low, high = dice.pick(((-top, top), (-top, top), (0, top), (-top, 0)))
    return Scaled(base=Integers(low=low, high=high), exponent=dice.pick((0, -1, -1, -2)))


def far_from_zero(dice: Dice, dtype: DType) -> Recipe:
    """A mean that is large beside the spread, so that differences cancel."""
    mean = dice.pick((1, -1)) * math.ldexp(
        3, dice.between(0, max(0, float_format(dtype.numpy).mantissa // 2 - 2))
    )
    return Uniform(low=mean - 1, high=mean + 1)


def special(dice: Dice, dtype: DType, *, finite: bool = False) -> float:
    layout = float_format(dtype.numpy)
    sizes = [0.0, 0.0, 1.0, layout.smallest_subnormal, layout.smallest_normal, layout.highest]
    if not finite:
        sizes += [math.nan, math.nan, *[math.inf] * (3 * layout.has_infinity)]
    size = dice.pick(sizes)
    return -size if dice.chance(0.5) and not math.isnan(size) else size


def number(dice: Dice, dtype: DType, among: range) -> float:
    """A finite value that the type holds: any, a power of two, a tie, or a neighbour of those two."""
    layout = float_format(dtype.numpy)
    exponent, unit = _binade(dice, among), 1 << layout.mantissa
    steps, roll = unit + dice.below(unit), dice.below(4)
    if roll == 0:
        steps = dice.pick((unit, unit, unit + 1, 2 * unit - 1))
    elif roll == 1:
        # Cut short at any bit, it is a tie for whatever rounds at the bit before.
        cut = dice.pick((layout.mantissa - exponent - 1, dice.below(layout.mantissa)))
        if 0 <= cut < layout.mantissa:
            steps = ((steps >> cut | 1) << cut) + dice.pick((-1, 0, 0, 1))
    lost = max(0, layout.min_exponent - exponent)
    size = min(math.ldexp(steps >> lost, exponent - layout.mantissa + lost), layout.highest)
    return -size if dice.chance(0.5) else size


def mixture(dice: Dice, dtype: DType, among: range, *, finite: bool = False) -> Recipe:
    """A short list, repeated, in which neighbours come from different bands."""
    values = [
        special(dice, dtype, finite=finite) if dice.chance(0.25) else number(dice, dtype, among)
        for _ in range(dice.pick(PERIODS))
    ]
    return Values.of(np.array(values, dtype.numpy))
