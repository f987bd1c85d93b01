"""Recipes that reach every band of an integer type: the powers of two, what lies between, and the ends."""

import numpy as np

from opfarm_suites.cases.recipes import Integers, Recipe, Values
from opfarm_suites.dtypes import format_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.floats import PERIODS
from opfarm_suites.tensor import DType

_NARROWER_TYPES = (7, 8, 11, 15, 16, 24, 31, 32, 53, 63)
"""Integers or floats of another width end at these powers of two, and kernels pass values through those."""


def _limits(dtype: DType) -> tuple[int, int]:
    held = format_of(dtype.numpy)
    return int(held.lowest), int(held.highest)


def _power(dice: Dice, highest: int) -> int:
    bits = highest.bit_length()
    narrower = [bit for bit in _NARROWER_TYPES if bit < bits]
    return 1 << (dice.pick(narrower) if narrower and dice.chance(0.3) else dice.below(bits))


def band(dice: Dice, dtype: DType, *, positive: bool = False) -> Recipe:
    """From one power of two to the next, close around one, all below one, an end of the type, or all."""
    lowest, highest = _limits(dtype)
    lowest = 0 if positive else lowest
    power, roll = _power(dice, highest), dice.below(20)
    if roll < 8:
        low, high = power, 2 * power - 1
    elif roll < 12:
        low, high = power - 3, power + 3
    elif roll < 15:
        low, high = -power, power
    elif roll < 17:
        low, high = highest - 4, highest + 1
    else:
        low, high = lowest, highest
    if lowest and dice.chance(0.5):
        low, high = -high, -low
    return Integers(low=max(low, lowest), high=min(high, highest))


def special(dice: Dice, dtype: DType) -> int:
    lowest, highest = _limits(dtype)
    return dice.pick((0, 1, max(-1, lowest), lowest, lowest + 1, highest, highest - 1))


def number(dice: Dice, dtype: DType) -> int:
    lowest, highest = _limits(dtype)
    power = _power(dice, highest)
    size = power + (dice.below(power) if dice.chance(0.6) else dice.between(-1, 1))
    return min(-size if lowest and dice.chance(0.5) else size, highest)


def mixture(dice: Dice, dtype: DType) -> Recipe:
    """A short list, repeated, in which neighbours come from different bands."""
    values = [
        special(dice, dtype) if dice.chance(0.2) else number(dice, dtype) for _ in range(dice.pick(PERIODS))
    ]
    return Values.of(np.array(values, dtype.numpy))
