"""The layers of networks: normalizations, recurrences, attention and its rotary embedding."""

import math

from opfarm_suites.cases.recipes import LogUniform, Planted
from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.options import draw_axes
from opfarm_suites.exploring.sizes import Scale, broadcast_from, divisors
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import uniform, whole
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType, Shape


def _affine(draw: Draw, *shape: int) -> dict[str, Operand | None]:
    return {role: draw.optional(*shape) for role in ("scale", "bias") if role in draw.operator.named}


def _batch_normalization(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape()
    axis = dice.pick((min(1, len(shape) - 1), len(shape) - 1, dice.below(len(shape))))
    low = 0.25 if draw.tame or dice.chance(0.6) else math.ldexp(1, dice.between(-14, 8))
    variances = Operand((shape[axis],), LogUniform(low=low, high=8 * low))
    return draw.call(
        draw.x(shape), draw.other(shape[axis]), variances, axis=axis, **_affine(draw, shape[axis])
    )


def _instance_normalization(draw: Draw) -> Call:
    shape = draw.shape()
    return draw.call(draw.x(shape), **_affine(draw, shape[str(draw.option("layout")).index("c")]))


def _over_axes(draw: Draw) -> Call:
    shape = draw.shape()
    axes = (len(shape) - 1,) if shape and draw.dice.chance(0.2) else draw_axes(draw.dice, len(shape))
    return draw.call(draw.x(shape), axes=axes, **_affine(draw, *(shape[axis] for axis in axes)))


def _group_normalization(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 2)
    if draw.on is None and shape[1] < 16:
        shape = with_size(shape, 1, shape[1] * dice.between(1, 4))
    return draw.call(draw.x(shape), groups=dice.pick(divisors(shape[1])), **_affine(draw, shape[1]))


def _before_exponential(draw: Draw, *shape: int) -> Operand:
    """Most bands would saturate a gate or a softmax, so these operands mostly keep near 1."""
    if draw.dice.chance(0.2):
        return draw.x(shape)
    reach = draw.dice.pick((0.25, 1, 1, 2))
    return Operand(shape, uniform(draw.dice.pick((-reach, -reach, 0)), reach))


def _recurrence(draw: Draw) -> Call:
    dice, operator = draw.dice, draw.operator
    is_cell, gates = "steps" not in operator.parameters, len(str(draw.option("layout")))
    batch, width, hidden = draw.sizes(3, ROOM // 2, limit=2048)
    hidden = hidden if hidden <= 65 else dice.pick((31, 32, 33, 64, 65))
    steps = dice.weighted({1: 20, 2: 35, 3: 25, 4: 14, dice.between(5, 9): 6})
    if draw.on is not None:
        steps, (batch, width) = draw.on[0], draw.on[-2:]
    rows: Shape = () if is_cell else (2 if draw.option("direction") == "both" else 1,)

    def weights(terms: int) -> Operand:
        """Larger ones would saturate every gate."""
        reach = 1 / math.sqrt(terms)
        return Operand((*rows, gates * hidden, terms), uniform(dice.pick((-reach, 0)), reach))

    state = (*rows, batch, hidden)
    shapes = {
        "bias": (*rows, gates * hidden),
        "peepholeWeight": (*rows, 3 * hidden),
        "initialHiddenState": state,
    }
    shapes |= {"recurrentBias": shapes["bias"], "initialCellState": state}
    named = {role: draw.optional(*shape) for role, shape in shapes.items() if role in operator.named}
    states = (draw.other(*state) for _ in operator.operands[3:])
    x = _before_exponential(draw, *((batch, width) if is_cell else (steps, batch, width)))
    sizes = {"hiddenSize": hidden} if is_cell else {"hiddenSize": hidden, "steps": steps}
    return draw.call(x, weights(width), weights(hidden), *states, **named, **sizes)


def _mask(draw: Draw, scores: Shape) -> Operand | None:
    """None, one that is added, one that adds minus infinity, or one that keeps most scores."""
    dice, roll = draw.dice, draw.dice.below(100)
    shape = broadcast_from(dice, scores)
    if roll < 35:
        return None
    if roll < 55 or shape[-1:] in ((), (1,)):
        return Operand(shape, uniform(-2, 2))
    if roll < 70:
        return Operand(
            shape, Planted(base=uniform(-2, 2), at=(1,), values=(-math.inf,), every=dice.pick((3, 7)))
        )
    return Operand(shape, Planted(base=whole(0, 3), at=(0,), values=(1,)), DType.UINT8)


def _attention(draw: Draw) -> Call:
    dice = draw.dice
    rows, columns, depth = draw.sizes(3, ROOM, limit=4096)
    most = 2 if draw.scale in (Scale.LIMIT, Scale.TILES) or draw.tame else 3
    batch, shared = dice.between(1, 2), dice.between(1, most)
    heads = shared * dice.pick((1, dice.between(1, most)))
    if draw.on is not None:
        batch, heads, rows, depth = draw.on
        shared = dice.pick(divisors(heads))
    if rows <= 65 and dice.chance(0.3):
        columns = rows
    width = depth if dice.chance(0.6) else dice.pick((1, 3, 4, 8, 17))
    query = _before_exponential(draw, batch, heads, rows, depth)
    key, value = (
        _before_exponential(draw, batch, shared, columns, depth),
        draw.other(batch, shared, columns, width),
    )
    return draw.call(query, key, value, mask=_mask(draw, (batch, heads, rows, columns)))


def _rotary_embedding(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 2)
    if draw.on is None and (shape[3] == 1 or dice.chance(0.6)):
        shape = with_size(shape, 3, 2 * shape[3])
    batch, _, length, depth = shape
    most = max(1, depth // 2)
    pairs, dtype = dice.pick((most, dice.between(1, most))), dice.pick((None, DType.INT32, DType.INT64))
    rows = dice.pick((length, length + dice.between(1, 9), dice.between(1, length) if dtype else length))
    positions = dtype and Operand((batch, length), whole(0, rows - 1), dtype)
    return draw.call(draw.x(shape), draw.other(rows, pairs), draw.other(rows, pairs), positions=positions)


DRAWERS = {
    "batchNormalization": _batch_normalization,
    "instanceNormalization": _instance_normalization,
    "layerNormalization": _over_axes,
    "rmsNormalization": _over_axes,
    "groupNormalization": _group_normalization,
    **dict.fromkeys(("gru", "gruCell", "lstm", "lstmCell"), _recurrence),
    "attention": _attention,
    "rotaryEmbedding": _rotary_embedding,
}
