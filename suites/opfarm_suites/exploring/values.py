"""Gives a call's operands values from any band of their type, in place of the record's ordinary ones."""

from enum import Enum, auto

from opfarm_suites.cases.recipes import Planted, Recipe
from opfarm_suites.exploring import floats, integers
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.generators.notation.draft import filled
from opfarm_suites.operators.definition import Kind, Operator
from opfarm_suites.operators.samples import SIGNED_TERMS, Group, is_signed
from opfarm_suites.tensor import DType


class Theme(Enum):
    """What an operand's values are like."""

    ORDINARY = auto()
    SIGNED = auto()
    BAND = auto()
    MIXTURE = auto()
    DYADIC = auto()
    FAR_FROM_ZERO = auto()
    SPECIAL = auto()
    """Ordinary, but for a special value here and there."""
    EQUAL = auto()
    """One number throughout, of the sort for which an optimiser has a rule."""


_POINTWISE = {
    Theme.ORDINARY: 14,
    Theme.BAND: 32,
    Theme.MIXTURE: 22,
    Theme.DYADIC: 12,
    Theme.SPECIAL: 16,
    Theme.EQUAL: 4,
}
_COMBINING = {
    Theme.ORDINARY: 24,
    Theme.SIGNED: 20,
    Theme.BAND: 24,
    Theme.DYADIC: 8,
    Theme.FAR_FROM_ZERO: 6,
    Theme.SPECIAL: 16,
    Theme.EQUAL: 2,
}
_WEIGHTS = {
    Theme.ORDINARY: 50,
    Theme.SIGNED: 30,
    Theme.DYADIC: 8,
    Theme.BAND: 6,
    Theme.EQUAL: 4,
    Theme.SPECIAL: 2,
}
_INTEGERS = {Theme.ORDINARY: 18, Theme.BAND: 38, Theme.MIXTURE: 26, Theme.SPECIAL: 14, Theme.EQUAL: 4}
_FAVOURITES = (0, 1, 1, 2, 2, 3, 4, -1, -1, -2, 0.5, 0.5, -0.5, 0.25, 1.5)


def is_pointwise(operator: Operator) -> bool:
    """No result is a sum, so that one extreme element cannot drown or spoil the others."""
    return operator.elementwise or operator.kind in (Kind.MOVE, Kind.EXACT)


def draw_values(
    dice: Dice, operator: Operator, dtype: DType, size: int, ordinary: Recipe, *, first: bool
) -> Recipe:
    """For an operand of `size` elements. One that is not the `first` of a sum is milder, as weights are."""
    if not dtype.is_float:
        theme = dice.weighted(_INTEGERS)
    else:
        theme = dice.weighted(_POINTWISE if is_pointwise(operator) else _COMBINING if first else _WEIGHTS)
    if size == 1 and not first and is_pointwise(operator) and dice.chance(0.5):
        theme = Theme.EQUAL

    if theme is Theme.EQUAL:
        usable = (n for n in _FAVOURITES if dtype.is_float or (n == int(n) and (n >= 0 or is_signed(dtype))))
        return filled(dtype, dice.pick(list(usable)))
    if theme is Theme.SPECIAL:
        return _with_specials(dice, operator, dtype, size, ordinary)
    if theme is Theme.ORDINARY:
        return ordinary
    if not dtype.is_float:
        return integers.band(dice, dtype) if theme is Theme.BAND else integers.mixture(dice, dtype)
    return _floats(dice, theme, operator, dtype, first)


def _floats(dice: Dice, theme: Theme, operator: Operator, dtype: DType, first: bool) -> Recipe:
    whole_range = is_pointwise(operator) or (first and dice.chance(0.3))
    among = floats.binades(dtype, whole_range=whole_range)
    match theme:
        case Theme.BAND:
            return floats.band(dice, dtype, among)
        case Theme.MIXTURE:
            return floats.mixture(dice, dtype, among)
        case Theme.DYADIC:
            return floats.dyadic(dice)
        case Theme.FAR_FROM_ZERO:
            return floats.far_from_zero(dice, dtype)
        case _:
            return SIGNED_TERMS.first


def _with_specials(dice: Dice, operator: Operator, dtype: DType, size: int, base: Recipe) -> Recipe:
    """They stand first, last or anywhere, and in a pointwise operator may recur in every lane."""
    finite = Group.FINITE_ONLY in operator.samples.groups
    at = tuple({dice.pick((0, size - 1, dice.below(size))): None for _ in range(dice.between(1, 3))})
    values = tuple(
        floats.special(dice, dtype, finite=finite) if dtype.is_float else integers.special(dice, dtype)
        for _ in at
    )
    if operator.elementwise and dice.chance(0.5):
        period = dice.pick(floats.PERIODS)
        return Planted(base=base, at=tuple(place % period for place in at), values=values, every=period)
    return Planted(base=base, at=at, values=values)
