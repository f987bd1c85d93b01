"""Steps that follow a tensor: those that optimisers fuse into its producer, and near misses of them.

Any finite value is in their domain. None adds to or multiplies an integer that might then overflow.
"""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from opfarm_suites.exploring.calls import draw_call
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.before import permutation
from opfarm_suites.exploring.graphs.chief import Chief
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow, an_axis, broadcast_shape, fraction, require
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.samples import I32
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import MAX_RANK, DType

After: TypeAlias = Callable[[Dice, Flow], Flow]

_SMALL = 2**12
"""A tensor of more elements is not made any larger."""
_WIDE_INTEGERS = (I32, DType.INT64)


def _other(dice: Dice, x: Flow, low: float, high: float) -> Flow:
    return x.fresh(broadcast_shape(dice, x), low, high, constant=dice.chance(0.75))


def _either_way(dice: Dice, operator: str, x: Flow, other: Flow) -> Flow:
    result = x.then(operator, other) if dice.chance(0.7) else other.then(operator, x)
    return result.but(shape=x.shape, span=(x.low, x.high))


def _bias(dice: Dice, x: Flow) -> Flow:
    require(x.dtype in (*FLOATS, *_WIDE_INTEGERS))
    size = min(max(x.reach / 2, 1), 2**10)
    operator = dice.weighted({"add": 4, "sub": 1})
    return _either_way(dice, operator, x, _other(dice, x, -size, size)).within(x.reach + size)


def _scale(dice: Dice, x: Flow) -> Flow:
    require(x.dtype in FLOATS)
    if dice.chance(0.25):
        return x.then("div", _other(dice, x, 0.7, 2))
    if dice.chance(0.2):
        return x.then("linear", alpha=dice.pick((-1.0, 0.5, 1.5)), beta=dice.pick((0.0, 0.25))).within(
            x.reach
        )
    return _either_way(dice, "mul", x, _other(dice, x, dice.pick((-1.5, 0.5)), 1.5)).within(x.reach)


def _neutral(dice: Dice, x: Flow) -> Flow:
    """A step that an optimiser drops. It may still broadcast, or have its operands the other way round."""
    require(x.dtype in (*FLOATS, *_WIDE_INTEGERS) and x.rank < MAX_RANK)
    operator, value = dice.pick((("add", 0), ("sub", 0), ("mul", 1), ("div", 1)))
    neutral = x.scalar(value, dice.pick((0, 1, x.rank, x.rank + 1)))
    result = x.then(operator, neutral) if operator == "div" else _either_way(dice, operator, x, neutral)
    return result.but(shape=(1,) * (neutral.rank - x.rank) + x.shape).within(x.reach)


def _relu(dice: Dice, x: Flow) -> Flow:
    require(x.high > 0)
    return x.then("relu").but(span=(0, x.high))


def _clamp(dice: Dice, x: Flow) -> Flow:
    require(x.high > x.low)
    middle, half = (x.low + x.high) / 2, (x.high - x.low) / 2
    low, high = middle - half * fraction(dice, 0.1, 0.7), middle + half * fraction(dice, 0.1, 0.7)
    if not x.dtype.is_float:
        low, high = max(int(low), 0), max(int(high), 0) + 1
    elif x.low <= 0 < x.high and dice.chance(0.4):
        low, high = dice.pick(((0, 6), (-1, 1), (0, 1)))
    bounds = dice.weighted({(low, high): 4, (low, None): 1, (None, high): 1})
    return x.then("clamp", minValue=bounds[0], maxValue=bounds[1])


def _activation(dice: Dice, x: Flow) -> Flow:
    """A runtime fuses these with their options, which are therefore seldom the defaults."""
    alpha = dice.pick((None, 0.125, 0.3, 1.5))
    match dice.pick(
        ("leakyRelu", "elu", "hardSigmoid", "prelu", "unbounded", "unbounded", "bounded", "bounded")
    ):
        case "leakyRelu" | "elu" as operator:
            return x.then(operator, alpha=alpha)
        case "prelu":
            require(x.dtype in FLOATS)
            return x.then("prelu", _other(dice, x, -0.5, 1.5))
        case "unbounded":
            return x.then(dice.pick(("gelu", "hardSwish", "softplus", "neg", "abs"))).within(x.reach)
        case "hardSigmoid":
            require(x.reach < 16)
            return x.then("hardSigmoid", alpha=alpha, beta=dice.pick((None, 0.25))).but(span=(0, 1))
    require(x.reach < 16)
    return x.then(dice.pick(("sigmoid", "tanh", "softsign"))).within(1)


def _limit(dice: Dice, x: Flow) -> Flow:
    return _either_way(dice, dice.pick(("max", "min")), x, _other(dice, x, x.low / 2, x.high / 2))


def _select(dice: Dice, x: Flow) -> Flow:
    comparison = dice.pick(("greater", "lesser", "greaterOrEqual", "lesserOrEqual"))
    test = x.then(comparison, _other(dice, x, x.low / 2, x.high / 2)).but(dtype=DType.UINT8, span=(0, 1))
    if dice.chance(0.3):
        test = test.then("logicalNot")
    branches = dice.shuffled((x, _other(dice, x, x.low, x.high)))
    return x.made_by(call("where", test.source, *(each.source for each in branches)), test, *branches)


def _batch_normalization(dice: Dice, x: Flow) -> Flow:
    require(x.dtype in FLOATS)
    axis = 1 if x.rank > 1 and dice.chance(0.6) else an_axis(dice, x)
    constant, size = dice.chance(0.85), min(max(x.reach / 2, 0.5), 64)

    def vector(low: float, high: float) -> Flow:
        return x.fresh((x.shape[axis],), low, high, constant=constant)

    return x.then(
        "batchNormalization",
        vector(-size / 2, size / 2),
        vector(size * size / 4, size * size),
        scale=vector(-1.5, 1.5) if dice.chance(0.8) else None,
        bias=vector(-1, 1) if dice.chance(0.8) else None,
        axis=axis,
        epsilon=dice.pick((None, 0.001, 0.25)),
    ).within(4)


def _transpose(dice: Dice, x: Flow) -> Flow:
    require(x.rank >= 2)
    order = permutation(dice, x.rank)
    return x.then("transpose", permutation=order).but(shape=tuple(x.shape[axis] for axis in order))


def _reshape(dice: Dice, x: Flow) -> Flow:
    cut = dice.between(0, x.rank)
    matrix = (math.prod(x.shape[:cut]), math.prod(x.shape[cut:]))
    unsqueezed = (*x.shape[:cut], 1, *x.shape[cut:]) if x.rank < 5 else matrix
    shape = dice.pick((matrix, unsqueezed, (x.size,), tuple(size for size in x.shape if size > 1)))
    return x.then("reshape", newShape=shape).but(shape=shape)


def _slice(dice: Dice, x: Flow) -> Flow:
    axis = an_axis(dice, x, longer_than=2)
    start, stride = dice.between(0, 1), dice.between(1, 2)
    size = x.shape[axis] - start - dice.between(0, 1)
    return x.then(
        "slice",
        starts=with_size((0,) * x.rank, axis, start),
        sizes=with_size(x.shape, axis, size),
        strides=with_size((1,) * x.rank, axis, stride),
    ).but(shape=with_size(x.shape, axis, -(-size // stride)))


def _concat(dice: Dice, x: Flow) -> Flow:
    require(x.size <= _SMALL)
    axis = an_axis(dice, x)
    other = dice.pick([x, *alike(x)])
    return x.then("concat", other, axis=axis).but(shape=with_size(x.shape, axis, 2 * x.shape[axis]))


def _reduce(dice: Dice, x: Flow) -> Flow:
    axis, keep = an_axis(dice, x, longer_than=1), dice.chance(0.5)
    require(x.size >= 4 * x.shape[axis])
    operator = dice.pick(("reduceMax", "reduceMin", *(("reduceSum", "reduceMean") * x.dtype.is_float)))
    shape = with_size(x.shape, axis, 1) if keep else x.shape[:axis] + x.shape[axis + 1 :]
    result = x.then(operator, axes=(axis,), keepDimensions=keep).but(shape=shape)
    return result.within(x.reach * math.sqrt(x.shape[axis])) if operator == "reduceSum" else result


def _cast(dice: Dice, x: Flow) -> Flow:
    """To a type that holds the values, if not all of their digits."""
    other = dice.pick(FLOATS if x.dtype.is_float else (DType.INT64, DType.FLOAT32))
    require(other is not x.dtype and x.reach < 2**10 and (other, x.dtype) != (DType.INT64, DType.UINT64))
    there = x.then("cast", dataType=other.value).but(dtype=other)
    back = x.dtype in FLOATS and dice.chance(0.4)
    return there.then("cast", dataType=x.dtype.value).but(dtype=x.dtype) if back else there


def alike(x: Flow) -> list[Flow]:
    """The earlier tensors of its type and shape."""
    return [each for each in x.earlier if (each.dtype, each.shape) == (x.dtype, x.shape)]


def _residual(dice: Dice, x: Flow) -> Flow:
    require(x.dtype in FLOATS and x.reach < 64)
    other = dice.pick([*alike(x), x.fresh(x.shape, -x.reach, x.reach, constant=False)])
    operator = dice.weighted({"add": 4, "mul": 1})
    reach = x.reach + other.reach if operator == "add" else x.reach * other.reach / 2
    return _either_way(dice, operator, x, other).within(reach)


def next_layer(dice: Dice, x: Flow) -> Chief:
    """A second operator with options of its own. Runtimes keep a private layout between two of them."""
    require(x.dtype in FLOATS and 4 <= x.size <= _SMALL and x.reach < 16)
    of_images = ("conv2d", "conv2d", "maxPool2d", "averagePool2d", "resample2d") * (x.rank == 4)
    operator = dice.pick(("matmul", "gemm", "softmax", "layerNormalization", *of_images))
    drawn = draw_call(dice.sub(dice.word()), operator, x.dtype, on=x.shape, tame=True)
    layer = Chief.of(dice, drawn, x.dtype)
    require(layer.result.size > 1)
    return layer.with_constants().on({0: x})


def _layer(dice: Dice, x: Flow) -> Flow:
    return next_layer(dice, x).step()


WITHOUT_WEIGHTS: Mapping[After, int] = {
    _bias: 8,
    _scale: 5,
    _relu: 6,
    _clamp: 4,
    _activation: 6,
    _residual: 4,
    _batch_normalization: 3,
    _transpose: 4,
    _reshape: 3,
    _cast: 2,
    _reduce: 2,
    _neutral: 2,
    _select: 1,
    _limit: 1,
    _slice: 1,
    _concat: 1,
}
AFTER: Mapping[After, int] = {**WITHOUT_WEIGHTS, _layer: 5}
FOLDED_INTO_A_GRID: Mapping[After, int] = {_relu: 4, _clamp: 4, _bias: 1, _transpose: 1, _reshape: 1}
"""What stands between an operator and the step that quantises its result."""
