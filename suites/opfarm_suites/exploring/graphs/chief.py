"""A drawn call as a step of a graph: calm values for its operands, and an estimate of its results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from opfarm_suites.cases.recipes import Integers, LogUniform, Uniform
from opfarm_suites.exploring.calls import results_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, Source
from opfarm_suites.operators.definition import Kind
from opfarm_suites.operators.samples import Group
from opfarm_suites.tensor import DType, TensorType

_CALM = 4.0
"""Values up to this size, and down to its reciprocal, leave room for the steps around them."""
_WEIGHTED = Group.PRODUCT | Group.CONVOLUTION
_SPANS: Mapping[str, tuple[float, float]] = {
    **dict.fromkeys(("softmax", "sigmoid", "hardSigmoid"), (0, 1)),
    **dict.fromkeys(("tanh", "erf", "sin", "cos", "softsign", "sign"), (-1, 1)),
    **dict.fromkeys(("exp", "pow"), (0, 16)),
    **dict.fromkeys(("log", "logSoftmax", "sub", "mul", "div"), (-6, 6)),
}
"""The results of calm operands. Any other operator's are taken to be like its operand, or like their sum."""
_SUMS = ("cumulativeSum", "reduceSum", "reduceL1", "reduceSumSquare")


@dataclass(frozen=True)
class Chief:
    call: Call
    operands: Mapping[int | str, Flow]
    """By position, or by role for a named one."""
    result: TensorType

    @classmethod
    def of(cls, dice: Dice, drawn: Call, dtype: DType) -> "Chief":
        given: dict[int | str, Source] = dict([*enumerate(drawn.inputs), *drawn.named.items()])
        operands = {key: Flow.of(x, dtype) for key, x in given.items() if isinstance(x, Operand)}
        chief = cls(drawn, operands, results_of(drawn, dtype)[0])
        return chief._calmed(dice) if dtype in FLOATS else chief

    @property
    def has_weights(self) -> bool:
        return bool(OPERATORS[self.call.operator].samples.groups & _WEIGHTED)

    @property
    def is_calm(self) -> bool:
        """Whether its data is free of the NaNs that some operators' ordinary values have, and no grid has."""
        x = self.operands[self.tested[0]].source
        return isinstance(x, Operand) and isinstance(x.recipe, Uniform | Integers)

    @property
    def tested(self) -> list[int | str]:
        """The operands that hold data. Those with types of their own steer, and stay as they were drawn."""
        record = OPERATORS[self.call.operator]
        roles = dict(enumerate(record.operands))
        return [
            key
            for key in self.operands
            if (key if isinstance(key, str) else roles.get(key)) not in record.other_dtypes
        ]

    def on(self, operands: Mapping[int | str, Flow]) -> "Chief":
        return replace(self, operands={**self.operands, **operands})

    @property
    def channel_axis(self) -> int:
        """The axis of the weights that runs over the channels of the result."""
        options, rank = self.call.options, self.operands[1].rank
        if OPERATORS[self.call.operator].samples.groups & Group.PRODUCT:
            return rank - (2 if options.get("bTranspose") else 1)
        default = OPERATORS[self.call.operator].parameters["filterLayout"].default
        return str(options.get("filterLayout", default)).index("o")

    def with_constants(self) -> "Chief":
        """All operands but the first that holds data are constants, as a model's weights are."""
        constants = {
            key: replace(x, source=replace(x.source, constant=True))
            for key, x in self.operands.items()
            if key != self.tested[0] and isinstance(x.source, Operand)
        }
        return self.on(constants)

    def with_options_of(self, other: Call) -> "Chief":
        return replace(self, call=other, result=results_of(other, self.operands[self.tested[0]].dtype)[0])

    def step(self) -> Flow:
        inputs = (x.source for key, x in self.operands.items() if isinstance(key, int))
        named = {key: x.source for key, x in self.operands.items() if isinstance(key, str)}
        step = replace(self.call, inputs=tuple(inputs), named=named)
        made = self.operands[0].made_by(step, *self.operands.values())
        return made.but(shape=self.result.shape, span=self._span(), dtype=self.result.dtype)

    def _calmed(self, dice: Dice) -> "Chief":
        """Sums and products get both signs, or an activation after them would have nothing to do."""
        record = OPERATORS[self.call.operator]
        any_sign = record.samples.groups & (_WEIGHTED | Group.POOL) or record.kind is Kind.ROUNDED
        signed = any_sign and dice.chance(0.85)
        calm = {}
        for key in self.tested:
            x = self.operands[key]
            assert isinstance(x.source, Operand)
            if x.dtype in FLOATS and isinstance(x.source.recipe, Uniform | LogUniform):
                shrink = max(x.reach / _CALM, 1)
                low, high = x.low / shrink, x.high / shrink
                if signed:
                    low, high = -x.reach / shrink, x.reach / shrink
                elif low > 0:
                    low = max(low, min(1 / _CALM, high / 2))
                calm[key] = x.fresh(x.shape, low, high, constant=x.source.constant)
        return self.on(calm)

    def _span(self) -> tuple[float, float]:
        name, x = self.call.operator, self.operands[self.tested[0]]
        if not self.result.dtype.is_float:
            return 0, 8
        if name in _SPANS:
            return _SPANS[name]
        if self.has_weights:
            weights = self.operands[1]
            terms: float = min(weights.size / weights.shape[self.channel_axis], x.size)
            if min(x.low, weights.low) >= 0:
                return 0, terms * x.reach * weights.reach / 2
            reach = math.sqrt(terms) * x.reach * weights.reach
            return -reach, reach
        if name in _SUMS:
            terms = max(x.shape) if name == "cumulativeSum" else x.size / self.result.size
            return min(x.low, 0) * math.sqrt(terms), x.reach * terms * 0.75
        return min(x.low, 0), max(x.high, 0)
