"""What a drawer is given: the dice of one call, and the means to draw its sizes, operands and options."""

import math
from dataclasses import dataclass
from functools import cached_property

from opfarm_suites.cases.recipes import Recipe
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.options import draw_option
from opfarm_suites.exploring.sizes import SCALES, TAME_SCALES, USUAL_LIMIT, Scale, draw_sizes
from opfarm_suites.exploring.values import draw_values
from opfarm_suites.generators.notation.sampling import ordinary_data
from opfarm_suites.graph import Option
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.definition import Operator
from opfarm_suites.operators.samples import Data
from opfarm_suites.tensor import DType, Shape

ROOM = 2**14
"""The elements that a tensor usually has room for, so that most cases take milliseconds."""

_RANKS = {0: 3, 1: 14, 2: 25, 3: 22, 4: 24, 5: 8, 6: 2, 7: 1, 8: 1}
_TAME_RANK = 4
_TAME_SHARE = 16


@dataclass(frozen=True)
class Draw:
    dice: Dice
    operator: Operator
    dtype: DType
    on: Shape | None
    """The shape that the tested operand must have, where an earlier step made it."""
    tame: bool

    @cached_property
    def data(self) -> Data:
        """An operand that is given one of these ordinary recipes gets drawn values afterwards."""
        return ordinary_data(self.operator.name, self.dtype)

    @cached_property
    def scale(self) -> Scale:
        return self.dice.sub("scale").weighted(TAME_SCALES if self.tame or self.on is not None else SCALES)

    def sizes(self, count: int, room: int = ROOM, limit: int = USUAL_LIMIT) -> Shape:
        """A drawer asks for all its free sizes at once, so that their product can be kept within the room."""
        return draw_sizes(self.dice, count, self.scale, room // _TAME_SHARE if self.tame else room, limit)

    def rank(self) -> int:
        if self.on is not None:
            return len(self.on)
        ranks = self.operator.ranks
        if self.tame:
            ranks = range(max(ranks.start, 1), min(ranks.stop, _TAME_RANK + 1)) or ranks
        return self.dice.weighted({rank: _RANKS[rank] for rank in ranks})

    def shape(self, room: int = ROOM, limit: int = USUAL_LIMIT) -> Shape:
        """One for the tested operand, of any rank that the operator allows."""
        return self.sizes(self.rank(), room, limit) if self.on is None else self.on

    def x(self, shape: Shape) -> Operand:
        return self.data.x(*shape)

    def other(self, *shape: int) -> Operand:
        return self.data.other(*shape)

    def optional(self, *shape: int) -> Operand | None:
        return self.other(*shape) if self.dice.chance(0.5) else None

    def typed(self, shape: Shape, dtype: DType, ordinary: Recipe) -> Operand:
        """An operand of another type than the tested one, with values from any band of that."""
        if self.tame:
            return Operand(shape, ordinary, dtype)
        recipe = draw_values(self.dice, self.operator, dtype, math.prod(shape), ordinary, first=False)
        return Operand(shape, recipe, dtype)

    def option(self, name: str, rank: int = 0) -> Option | None:
        """The value that `call` gives the option. It is keyed by its name, so no other option moves it."""
        parameter = self.operator.parameters[name]
        value = draw_option(self.dice.sub(name), parameter, self.dtype, rank, tame=self.tame)
        return parameter.default if value is None and not callable(parameter.default) else value

    def call(self, /, *inputs: Operand, **arguments: Operand | Option | None) -> Call:
        """Every option that the drawer does not name is drawn. One that has its default is left out."""
        rank = len(inputs[0].shape)
        for name, parameter in self.operator.parameters.items():
            value = arguments[name] if name in arguments else self.option(name, rank)
            is_default = repr(value) == repr(parameter.default) and name not in self.operator.arguments
            arguments[name] = None if is_default else value
        return call(self.operator.name, *inputs, **arguments)
