"""One call of any operator, with drawn shapes, options and values."""

import math
from dataclasses import dataclass, replace

from opfarm_suites.cases.recipes import Recipe
from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.checking import results_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.drawers import DRAWERS
from opfarm_suites.exploring.drawers.record import from_record, from_sample
from opfarm_suites.exploring.values import akin, draw_values, sums
from opfarm_suites.generators.notation.sampling import exact_data, typical
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import Data, Group
from opfarm_suites.tensor import DType, Shape

__all__ = ["Drawn", "Unfit", "draw_call", "drawn", "results_of"]

_ATTEMPTS = 12


class Unfit(Exception):
    """The operator has no call on an operand of that shape."""


@dataclass(frozen=True)
class Drawn:
    call: Call
    exact: bool = False
    """Its values give one answer in any order of evaluation."""


def draw_call(
    dice: Dice, operator: str, dtype: DType, *, on: Shape | None = None, tame: bool = False
) -> Call:
    """A valid call, whose operands are all `Operand`s. Those of the tested type have no `dtype`.

    `on` is the shape of the tested operand: the first, but for `where`, whose second it is. Raises `Unfit`
    if the operator cannot take it, and never without it. A `tame` call is for a graph: its tensors are small,
    and its values are ordinary for the operator.
    """
    return drawn(Draw(dice, OPERATORS[operator], dtype, on, tame)).call


def drawn(draw: Draw) -> Drawn:
    result = _with_constants(draw.dice.sub("constants"), _valid_call(draw))
    if draw.tame:
        return Drawn(result)
    dice = draw.dice.sub("values")
    exact = _exact_data(draw, result) if dice.chance(0.3 if sums(draw.operator) else 0.1) else None
    return (
        Drawn(_with_data(draw, result, exact), exact=True)
        if exact
        else Drawn(_with_values(draw, dice, result))
    )


def _valid_call(draw: Draw) -> Call:
    operator = draw.operator
    if draw.on is not None and len(draw.on) not in operator.ranks:
        raise Unfit(operator.name)
    drawer = DRAWERS.get(operator.name, from_record)
    for attempt in range(_ATTEMPTS):
        again = replace(draw, dice=draw.dice.sub(attempt))
        result = (
            drawer(again) if attempt < _ATTEMPTS // 2 or drawer is not from_record else from_sample(again)
        )
        if _is_valid(draw, result):
            return result
    if draw.on is not None:
        raise Unfit(operator.name)
    return typical(operator.name, draw.dtype, (4, 5), draw.data)


def _is_valid(draw: Draw, result: Call) -> bool:
    try:
        results_of(result, draw.dtype)
    except BadInput:
        return False
    roles = zip(draw.operator.operands, result.inputs, strict=False)
    tested = next(x for role, x in roles if role not in draw.operator.other_dtypes)
    return draw.on is None or (isinstance(tested, Operand) and tested.shape == draw.on)


def _with_constants(dice: Dice, result: Call) -> Call:
    """A runtime packs weights that are constants anew, and folds a call that has nothing else."""
    roll, first = dice.below(100), result.inputs[0]
    if roll < 48:
        return result
    if roll < 80:
        return result.changed(lambda x: x if x is first else replace(x, constant=True))
    return result.changed(lambda x: replace(x, constant=dice.chance(0.4)))


def _is_open(draw: Draw, x: Operand) -> bool:
    """Whether its drawer left its values to be drawn."""
    return x.recipe is draw.data.first or x.recipe is draw.data.rest


def _exact_data(draw: Draw, result: Call) -> Data | None:
    """Small whole numbers, with which a float result shows one term that is lost among thousands."""
    operands = result.given
    if not draw.dtype.is_float or any(isinstance(value, float) for value in result.options.values()):
        return None
    if not all(_is_open(draw, x) or not (x.dtype or draw.dtype).is_float for x in operands):
        return None
    # No sum has more terms than the largest operand has elements, and a bias.
    terms = 1 << max(math.prod(x.shape) for x in operands).bit_length()
    data = exact_data(draw.operator.name, draw.dtype, terms)
    return data if data.exact else None


def _with_data(draw: Draw, result: Call, data: Data) -> Call:
    first = next(x for x in result.given if _is_open(draw, x))
    return result.changed(
        lambda x: replace(x, recipe=data.first if x is first else data.rest) if _is_open(draw, x) else x,
    )


def _with_values(draw: Draw, dice: Dice, result: Call) -> Call:
    """Operands that are compared or combined one to one often share a band, and so are near each other."""
    operator, recipes = draw.operator, list[Recipe]()
    compares = Group.COMPARISON in operator.samples.groups
    shared = (
        not sums(operator) and draw.data.first == draw.data.rest and dice.chance(0.7 if compares else 0.3)
    )

    def valued(x: Operand) -> Operand:
        if not _is_open(draw, x):
            return x
        if shared and recipes:
            recipes.append(akin(recipes[-1], draw.dtype))
        else:
            size = math.prod(x.shape)
            recipes.append(draw_values(dice, operator, draw.dtype, size, x.recipe, first=not recipes))
        return replace(x, recipe=recipes[-1])

    return result.changed(valued)
