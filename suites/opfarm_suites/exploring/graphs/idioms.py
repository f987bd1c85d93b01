"""Operators written out in simpler ones, as exporters write them, for an optimiser to recognise.

Now and then a constant or an axis is not the usual one, and the steps then are not that operator.
"""

from collections.abc import Mapping

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.after import After
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow, an_axis, require
from opfarm_suites.operators.shapes import with_size

_ROOT_OF_2 = 1.4142135623730951


def _usually(dice: Dice, x: Flow, value: float) -> Flow:
    require(x.dtype in FLOATS and x.reach < 32)
    return x.scalar(value * dice.weighted({1.0: 8, 1.25: 1, 0.5: 1}))


def _gelu(dice: Dice, x: Flow) -> Flow:
    gate = x.then("div", _usually(dice, x, _ROOT_OF_2)).then("erf").then("add", _usually(dice, x, 1))
    half = _usually(dice, x, 0.5)
    return (
        x.then("mul", gate).then("mul", half) if dice.chance(0.5) else x.then("mul", half).then("mul", gate)
    )


def _swish(dice: Dice, x: Flow) -> Flow:
    scaled = x.then("mul", _usually(dice, x, 1.702))
    gate = dice.pick((x.then("sigmoid"), scaled.then("sigmoid"), x.then("hardSigmoid", alpha=1 / 6)))
    first, second = dice.shuffled((x, gate))
    return first.then("mul", second)


def _hard_swish(dice: Dice, x: Flow) -> Flow:
    gate = x.then("add", _usually(dice, x, 3)).then("clamp", minValue=0, maxValue=6)
    return x.then("mul", gate).then("div", _usually(dice, x, 6))


def _normalization(dice: Dice, x: Flow) -> Flow:
    """A layer normalization or, without the mean, an RMS normalization."""
    axis, two = an_axis(dice, x, longer_than=2), _usually(dice, x, 1).scalar(2)

    def mean(of: Flow) -> Flow:
        return of.then("reduceMean", axes=(axis,), keepDimensions=True).but(shape=with_size(x.shape, axis, 1))

    def vector(low: float, high: float) -> Flow:
        return x.fresh(x.shape[-1:], low, high, constant=True)

    centred = x.then("sub", mean(x)) if dice.chance(0.6) else x
    squares = centred.then("pow", two) if dice.chance(0.8) else centred.then("mul", centred)
    deviation = mean(squares).then("add", x.scalar(dice.pick((0.001, 0.01, 0.5)))).then("sqrt")
    result = centred.then("div", deviation).within(3).then("mul", vector(0.5, 1.5))
    return result.then("add", vector(-1, 1)) if dice.chance(0.6) else result


def _attention(dice: Dice, x: Flow) -> Flow:
    """The tensor is taken for the scores."""
    require(x.rank >= 2 and x.shape[-1] > 1)
    scores = x.then(dice.pick(("div", "mul")), _usually(dice, x, 1.5))
    if dice.chance(0.5):
        scores = scores.then("add", x.fresh(x.shape[-dice.between(1, 2) :], -4, 0, constant=dice.chance(0.5)))
    weights = scores.then("softmax", axis=x.rank - dice.weighted({1: 4, 2: 1})).but(span=(0, 1))
    depth = dice.between(2, 9)
    values = x.fresh((*x.shape[:-2], x.shape[-1], depth), -2, 2, constant=False)
    return weights.then("matmul", values).but(shape=(*x.shape[:-1], depth)).within(2)


IDIOMS: Mapping[After, int] = {_gelu: 2, _swish: 2, _hard_swish: 1, _normalization: 3, _attention: 2}
