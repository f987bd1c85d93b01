"""One call of any operator, with drawn shapes, options and values."""

from dataclasses import replace

from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.checking import results_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.generators.notation.sampling import ordinary_data, typical
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.tensor import DType, Shape

__all__ = ["Unfit", "draw_call", "results_of"]


class Unfit(Exception):
    """The operator has no call on an operand of that shape."""


def draw_call(
    dice: Dice, operator: str, dtype: DType, *, on: Shape | None = None, tame: bool = False
) -> Call:
    """A valid call, whose operands are all `Operand`s. Those of the tested type have `dtype` None or this one.

    `on` is the shape of the tested operand: the first, but for `where`, whose second it is. Raises `Unfit`
    if the operator cannot take it, and never without it. A `tame` call is for a graph: its tensors are small,
    and its values are ordinary for the operator.
    """
    result = typical(
        operator, dtype, (dice.between(2, 9), dice.between(2, 9)), ordinary_data(operator, dtype)
    )
    if on is None:
        return result
    first = result.inputs[0]
    assert isinstance(first, Operand)
    result = result.on(*(replace(x, shape=on) if x.shape == first.shape else x for x in result.inputs))
    try:
        results_of(result, dtype)
    except BadInput:
        raise Unfit(operator) from None
    return result
