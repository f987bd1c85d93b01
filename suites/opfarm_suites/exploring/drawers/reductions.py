"""The two operators along an axis whose record does not say all that drawing needs."""

from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.options import draw_axes
from opfarm_suites.exploring.sizes import Scale
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import magnitudes
from opfarm_suites.operators.webnn.reduction import count


def _product(draw: Draw) -> Call:
    """Many factors stay in range, in every order, only if they are near 1."""
    shape = draw.shape()
    axes = draw_axes(draw.dice, len(shape))
    factors, x = count(shape, axes), draw.x(shape)
    if draw.dtype.is_float and (factors > 100 or (factors > 8 and draw.dice.chance(0.7))):
        x = Operand(shape, magnitudes(1 - 4 / factors, 1 + 4 / factors))
    return draw.call(x, axes=axes)


def _top_k(draw: Draw) -> Call:
    """A backend that lacks topK takes a round of steps for each element that it picks."""
    dice, shape = draw.dice, draw.shape(ROOM // 4)
    axis = dice.pick((len(shape) - 1, dice.below(len(shape))))
    most = min(shape[axis], 3 if draw.scale is Scale.LIMIT else dice.pick((5, 5, 9, 33)))
    return draw.call(draw.x(shape), axis=axis, k=dice.pick((1, most, dice.between(1, most))))


DRAWERS = {"reduceProduct": _product, "topK": _top_k}
