"""A tensor of a graph that is being drawn, with what later steps need to know of it."""

import math
from dataclasses import dataclass, replace

from opfarm_suites.cases.recipes import Integers, LogUniform, Recipe, Uniform
from opfarm_suites.dtypes import wide
from opfarm_suites.exploring.calls import Unfit
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.generators.notation.draft import filled
from opfarm_suites.graph import Option
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.samples import is_signed, uniform, whole
from opfarm_suites.tensor import DType, Shape

FLOATS = (DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
"""The types in which the surrounding steps compute."""
_SAMPLED = 64


@dataclass(frozen=True, eq=False)
class Flow:
    source: Operand | Call
    dtype: DType
    shape: Shape
    low: float
    high: float
    """Most values lie from `low` to `high`. It is an estimate, since drawing computes no result."""
    earlier: tuple["Flow", ...] = ()
    """The results of all steps that lead up to this one."""

    @classmethod
    def of(cls, operand: Operand, dtype: DType) -> "Flow":
        """`dtype` serves an operand that names none."""
        dtype = operand.dtype or dtype
        return cls(replace(operand, dtype=dtype), dtype, operand.shape, *_span(operand.recipe, dtype))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reach(self) -> float:
        return max(abs(self.low), abs(self.high))

    @property
    def steps(self) -> tuple["Flow", ...]:
        """The result of each step that it takes, this one last. An input takes none."""
        return (*self.earlier, self) if isinstance(self.source, Call) else ()

    def then(self, operator: str, /, *others: "Flow", **arguments: "Flow | Option | None") -> "Flow":
        """A step with this first operand. Its result is taken to be like it, until `but` says otherwise."""
        require(self.dtype in OPERATORS[operator].dtypes)
        named = {role: x for role, x in arguments.items() if isinstance(x, Flow)}
        sources = {name: x.source if isinstance(x, Flow) else x for name, x in arguments.items()}
        step = call(operator, self.source, *(x.source for x in others), **sources)
        return self.made_by(step, self, *others, *named.values())

    def made_by(self, step: Call, *operands: "Flow") -> "Flow":
        earlier = tuple(dict.fromkeys(each for x in operands for each in x.steps))
        return Flow(step, self.dtype, self.shape, self.low, self.high, earlier)

    def but(
        self,
        *,
        shape: Shape | None = None,
        span: tuple[float, float] | None = None,
        dtype: DType | None = None,
    ) -> "Flow":
        low, high = span or (self.low, self.high)
        shape = self.shape if shape is None else shape
        return Flow(self.source, dtype or self.dtype, shape, low, high, self.earlier)

    def within(self, reach: float) -> "Flow":
        return self.but(span=(-reach, reach))

    def fresh(self, shape: Shape, low: float, high: float, *, constant: bool) -> "Flow":
        """A new input of this tensor's type."""
        recipe: Recipe
        if self.dtype.is_float:
            recipe = uniform(low, high)
        else:
            least = int(low) if is_signed(self.dtype) else max(int(low), 0)
            recipe = whole(least, max(int(high), least))
        return Flow(Operand(shape, recipe, self.dtype, constant), self.dtype, shape, low, high)

    def scalar(self, value: float, rank: int = 0) -> "Flow":
        """A constant of this tensor's type."""
        operand = Operand((1,) * rank, filled(self.dtype, value), self.dtype, constant=True)
        return Flow(operand, self.dtype, operand.shape, value, value)


def require(condition: object) -> None:
    """Declines a pattern that does not suit a tensor. The caller then draws another."""
    if not condition:
        raise Unfit


def fraction(dice: Dice, low: float, high: float) -> float:
    return low + (high - low) * dice.below(1024) / 1024


def an_axis(dice: Dice, x: Flow, longer_than: int = 0) -> int:
    """Optimisers look for the last axis and the channels', and must tell the others from them."""
    axes = [axis for axis, size in enumerate(x.shape) if size > longer_than]
    require(axes)
    return axes[-1] if dice.chance(0.4) else dice.pick(axes)


def broadcast_shape(dice: Dice, x: Flow) -> Shape:
    """The shape of a second operand: a vector along one axis, a scalar, or any other that broadcasts."""
    kind = dice.weighted({"vector": 6, "scalar": 1, "same": 2, "some": 1})
    if kind == "scalar" or not x.rank:
        return (1,) * dice.pick((0, x.rank))
    if kind == "vector":
        axis = 1 if x.rank == 4 and dice.chance(0.4) else an_axis(dice, x)
        vector = (x.shape[axis], *[1] * (x.rank - 1 - axis))
        return (1,) * dice.pick((0, axis)) + vector
    return tuple(size if kind == "same" or dice.chance(0.5) else 1 for size in x.shape)


def _span(recipe: Recipe, dtype: DType) -> tuple[float, float]:
    if isinstance(recipe, LogUniform) and recipe.sign != "positive":
        return -recipe.high, (recipe.high if recipe.sign == "both" else -recipe.low)
    if isinstance(recipe, Uniform | LogUniform | Integers):
        return recipe.low, recipe.high
    finite = [value for value in wide(recipe.make(dtype, _SAMPLED)).tolist() if math.isfinite(value)]
    return min(finite, default=0.0), max(finite, default=1.0)
