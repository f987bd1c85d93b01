"""Gives a call's operands values from any band of their type, in place of the record's ordinary ones."""

from enum import Enum, auto

from opfarm_suites.cases.recipes import Planted, Recipe, Values
from opfarm_suites.dtypes import format_of
from opfarm_suites.exploring import floats, integers
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.generators.notation.draft import filled
from opfarm_suites.operators.definition import Kind, Operator
from opfarm_suites.operators.samples import (
    SIGNED_TERMS,
    Group,
    clipped,
    is_signed,
    uniform,
    whole,
    whole_limit,
)
from opfarm_suites.tensor import DType


class Theme(Enum):
    """What an operand's values are like."""

    ORDINARY = auto()
    SIGNED = auto()
    NEGATIVE = auto()
    """These show a maximum that starts from 0, and padding that is taken for an element."""
    BAND = auto()
    MIXTURE = auto()
    NEIGHBOURS = auto()
    DYADIC = auto()
    FAR_FROM_ZERO = auto()
    SPECIAL = auto()
    """Ordinary, but for a special value here and there."""
    EQUAL = auto()
    """One number throughout, of the sort for which an optimiser has a rule."""


# The weights of the themes: for an elementwise operator, for one that moves or selects elements, for the
# first operand of a sum, for its others, and for integers in an elementwise operator and in any other.
_TABLE = {
    Theme.ORDINARY: (12, 22, 20, 46, 14, 22),
    Theme.SIGNED: (0, 0, 18, 32, 0, 0),
    Theme.NEGATIVE: (0, 12, 5, 0, 0, 8),
    Theme.BAND: (30, 28, 23, 8, 40, 38),
    Theme.MIXTURE: (24, 10, 0, 0, 30, 12),
    Theme.NEIGHBOURS: (5, 3, 2, 0, 0, 0),
    Theme.DYADIC: (11, 6, 7, 8, 0, 0),
    Theme.FAR_FROM_ZERO: (0, 0, 7, 0, 0, 0),
    Theme.SPECIAL: (16, 18, 16, 2, 14, 19),
    Theme.EQUAL: (2, 1, 2, 4, 2, 1),
}
_ELEMENTWISE, _MOVED, _TERMS, _WEIGHTS, _ELEMENTWISE_INTEGERS, _INTEGERS = (
    dict(zip(_TABLE, column, strict=True)) for column in zip(*_TABLE.values(), strict=True)
)
_FAVOURITES = (0, 1, 1, 2, 2, 3, 4, -1, -1, -2, 0.5, 0.5, -0.5, 0.25, 1.5)


def sums(operator: Operator) -> bool:
    """Whether its results are made of many elements, so that an extreme one can drown or spoil the others."""
    return not operator.elementwise and operator.kind not in (Kind.MOVE, Kind.EXACT)


def draw_values(
    dice: Dice, operator: Operator, dtype: DType, size: int, ordinary: Recipe, *, first: bool
) -> Recipe:
    """For an operand of `size` elements. One that is not the `first` of a sum is milder, as weights are."""
    theme = dice.weighted(_themes(operator, dtype, first))
    if size == 1 and not first and operator.elementwise and dice.chance(0.5):
        theme = Theme.EQUAL
    if theme is Theme.ORDINARY:
        return ordinary
    if theme is Theme.SPECIAL:
        return _with_specials(dice, operator, dtype, size, ordinary)
    if theme is Theme.NEGATIVE:
        negative = uniform(-6, -0.25) if dtype.is_float else whole(max(-100, -whole_limit(dtype)), -1)
        return negative if is_signed(dtype) else ordinary
    if theme is Theme.EQUAL:
        held = [n for n in _FAVOURITES if dtype.is_float or (n == int(n) and (n >= 0 or is_signed(dtype)))]
        return filled(dtype, dice.pick(held))

    # Where ordinary values are never negative, negative ones are often outside the operator's domain.
    positive = operator.elementwise and min(ordinary.stated(), default=-1) >= 0 and dice.chance(0.6)
    if dtype.is_float:
        recipe = _floats(dice, theme, operator, dtype, first=first, positive=positive)
    elif theme is Theme.BAND:
        recipe = integers.band(dice, dtype, positive=positive)
    else:
        recipe = integers.mixture(dice, dtype)
    if operator.dtypes == (DType.UINT8,):  # These are truth values, and every band is true.
        return Planted(base=recipe, at=(dice.below(2),), values=(0,), every=dice.pick((2, 3, 5)))
    return ordinary.model_copy(update={"base": recipe}) if isinstance(ordinary, Planted) else recipe


def akin(recipe: Recipe, dtype: DType) -> Recipe:
    """Other elements from the same band. A list loses one value, so that each of the rest meets all of it."""
    if isinstance(recipe, Values):
        return Values(data=recipe.data[format_of(dtype.numpy).size :] or recipe.data)
    return recipe


def _themes(operator: Operator, dtype: DType, first: bool) -> dict[Theme, int]:
    if not dtype.is_float:
        return _ELEMENTWISE_INTEGERS if operator.elementwise else _INTEGERS
    if sums(operator):
        return _TERMS if first else _WEIGHTS
    return _ELEMENTWISE if operator.elementwise else _MOVED


def _floats(
    dice: Dice, theme: Theme, operator: Operator, dtype: DType, *, first: bool, positive: bool
) -> Recipe:
    among = floats.binades(dtype, whole_range=not sums(operator) or (first and dice.chance(0.3)))
    match theme:
        case Theme.BAND:
            return floats.band(dice, dtype, among, positive=positive)
        case Theme.MIXTURE:
            # The list repeats, so a NaN in it would reach every maximum.
            return floats.mixture(
                dice, dtype, among, finite=not operator.elementwise and operator.kind is not Kind.MOVE
            )
        case Theme.NEIGHBOURS:
            return floats.neighbours(dice, dtype, among)
        case Theme.DYADIC:
            return floats.dyadic(dice)
        case Theme.FAR_FROM_ZERO:
            return floats.far_from_zero(dice, dtype)
        case _:
            return SIGNED_TERMS.first


def _with_specials(dice: Dice, operator: Operator, dtype: DType, size: int, base: Recipe) -> Recipe:
    """They stand first, last or anywhere, and in an elementwise operator may recur in every lane."""
    decisive, finite = operator.samples.decisive, Group.FINITE_ONLY in operator.samples.groups
    if decisive is not None and dice.chance(0.35):
        value = clipped(decisive, dtype)
        return Planted(base=base, at=(dice.pick((0, size - 1, size - 1)),), values=(value,))
    places = (dice.pick((0, size - 1, dice.below(size))) for _ in range(dice.between(1, 3)))
    at = tuple(dict.fromkeys(places))
    values = tuple(
        floats.special(dice, dtype, finite=finite) if dtype.is_float else integers.special(dice, dtype)
        for _ in at
    )
    if operator.elementwise and dice.chance(0.5):
        period = dice.pick(floats.PERIODS)
        return Planted(base=base, at=tuple(place % period for place in at), values=values, every=period)
    return Planted(base=base, at=at, values=values)
