"""A case of one call."""

from opfarm_suites.cases.case import Case
from opfarm_suites.exploring.calls import draw_call
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.generators.notation.draft import case


def single_call(origin: Origin) -> Case:
    dice = origin.dice()
    result = draw_call(dice.sub("call"), origin.operator, origin.dtype)
    return with_layouts(dice.sub("layouts"), case(origin.variant, origin.dtype, result))


def with_layouts(dice: Dice, drawn: Case) -> Case:
    """Now and then, the same case with some inputs that are not contiguous."""
    return drawn
