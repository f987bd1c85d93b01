"""A value for any option, drawn from what its parameter says that it holds."""

from opfarm_suites.exploring import floats, integers
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.graph import Option
from opfarm_suites.operators.parameters import Holds, Parameter
from opfarm_suites.operators.samples import is_signed
from opfarm_suites.tensor import DType

_COEFFICIENTS = (0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 0.125, -0.3, 0.7, 1.5, -2.5, 3.0, 0.01, 1 / 6)
_SMALL_COEFFICIENTS = (1e-3, 1e-3, 1e-2, 1e-4, 1e-6, 0.1, 0.25, 1.0, 3.0)
_FACTORS = (1.0, 2.0, 2.0, 3.0, 4.0, 0.5, 0.5, 0.25, 1.5, 0.75, 2.5, 0.6, 1.3)


def draw_option(dice: Dice, parameter: Parameter, dtype: DType, rank: int, *, tame: bool) -> Option | None:
    """None leaves it to its default. `dtype` and `rank` are those of the tested operand."""
    default = parameter.default
    if parameter.since > dice.edition:
        return None
    match parameter.holds:
        case Holds.FLAG:
            return dice.chance(0.5)
        case Holds.NAMES if parameter.length is None:
            return dice.pick(parameter.names)
        case Holds.AXIS:
            return dice.pick((rank - 1, dice.below(rank), dice.below(rank)))
        case Holds.AXES:
            return draw_axes(dice, rank, parameter.length)
    if default is not None and dice.chance(0.4):
        return None
    match parameter.holds:
        case Holds.NAMES:
            return tuple(dice.pick(parameter.names) for _ in range(parameter.length or 0))
        case Holds.COEFFICIENT:
            # A tiny default guards a root or a division, where a negative number would make NaN of all.
            guards = isinstance(default, float) and 0 < default < 1e-3
            return dice.pick(_SMALL_COEFFICIENTS if guards else _COEFFICIENTS)
        case Holds.ELEMENT:
            return _element(dice, dtype, tame)
        case Holds.FACTORS:
            return tuple(dice.pick(_FACTORS) for _ in range(parameter.length or 0))
        case Holds.INTEGERS if parameter.length is None:
            return _small(dice, parameter.least)
        case _:
            return tuple(_small(dice, parameter.least) for _ in range(parameter.length or rank))


def draw_axes(dice: Dice, rank: int, length: int | None = None) -> tuple[int, ...]:
    """The last few, the first few, one, or any in any order."""
    if length or not rank:
        return tuple(dice.shuffled(range(rank))[:length])
    count, roll = dice.between(1, rank), dice.below(100)
    if roll < 25:
        return tuple(range(rank - count, rank))
    if roll < 35:
        return tuple(range(count))
    if roll < 55:
        return (dice.below(rank),)
    if roll < 60:
        return ()
    chosen = dice.shuffled(range(rank))[:count]
    return tuple(sorted(chosen) if roll < 80 else chosen)


def _small(dice: Dice, least: int) -> int:
    low = max(least, -4)
    return dice.pick((max(low, 0), dice.between(low, max(low, 0) + 3)))


def _element(dice: Dice, dtype: DType, tame: bool) -> int | float:
    roll = 0 if tame else dice.below(10)
    if roll < 6:
        small = dice.pick((0, 1, 6, dice.between(-7 if is_signed(dtype) else 0, 7)))
        return small / dice.pick((1, 1, 2, 10)) if dtype.is_float else small
    if not dtype.is_float:
        return integers.special(dice, dtype) if roll < 7 else integers.number(dice, dtype)
    if roll < 8:
        return floats.special(dice, dtype)
    return floats.number(dice, dtype, floats.binades(dtype, whole_range=True))
