"""A case of one call."""

import math

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Values
from opfarm_suites.exploring.calls import drawn
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.layout import Layout, place
from opfarm_suites.operators import OPERATORS

_LAYOUTS = (Layout.TRANSPOSED, Layout.STEPPED, Layout.EXPANDED, Layout.CHANNELS_LAST, Layout.OFFSET)
_MOST_REPEATED = 256


def single_call(origin: Origin) -> Case:
    dice = origin.dice()
    result = drawn(Draw(dice.sub("call"), OPERATORS[origin.operator], origin.dtype, on=None, tame=False))
    return with_layouts(
        dice.sub("layouts"), case(origin.variant, origin.dtype, result.call, exact=result.exact)
    )


def with_layouts(dice: Dice, plain: Case) -> Case:
    """Now and then, the same case with inputs that are not contiguous. Few backends can run those."""
    if not dice.chance(0.1):
        return plain
    names = [name for name, tensor in plain.inputs.items() if not tensor.constant]
    chosen = dice.some(names) or names[:1]
    return plain.but(inputs=plain.inputs | {name: _laid_out(dice, plain.inputs[name]) for name in chosen})


def _laid_out(dice: Dice, tensor: Tensor) -> Tensor:
    shape, inner = tensor.shape, math.prod(tensor.shape[1:])
    for layout in dice.shuffled(_LAYOUTS):
        if layout is not Layout.EXPANDED:
            if place(layout, np.broadcast_to(0, shape)):
                return tensor.model_copy(update={"layout": layout})
        elif tensor.dtype.is_float and tensor.size > inner and inner <= _MOST_REPEATED:
            repeated = Values.of(tensor.recipe.make(tensor.dtype, inner))
            return tensor.model_copy(update={"layout": layout, "recipe": repeated})
    return tensor
