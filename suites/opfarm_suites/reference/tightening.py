"""Cuts worst-case bounds down to the error that sound arithmetic shows, before they pass anything."""

import math
from collections.abc import Mapping

import numpy as np

from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.approx import tighter
from opfarm_suites.numerics.arithmetic import Default, InStep, Nearest
from opfarm_suites.numerics.scans import greatest, root_mean_square, some
from opfarm_suites.numerics.summation import finite_part
from opfarm_suites.numerics.typical import Noise
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Kind
from opfarm_suites.reference.evaluation import is_quantized, is_rounding
from opfarm_suites.reference.spread import Spread, typically
from opfarm_suites.tensor import Array, DType

_SHORT_RECURRENCE = 4
"""Up to so many time steps, a recurrence's worst case stays close to its typical one."""
_LOOSE = {DType.FLOAT32: 2**-8, DType.FLOAT16: 2**-5}
"""The share of a tensor's size past which the worst case of a lone step says too little."""
_DEVIATIONS_ALONE = 12
"""A lone step gets more deviations than a graph: some partial sums wander far, and nothing averages that."""
_ELEMENTWISE_MARGIN = 3
"""An elementwise step does not average errors, so their tails are longer than a spread tells."""


def is_deep(graph: Graph) -> bool:
    """Whether errors feed on errors."""
    rounding = [step for step in graph.steps if is_rounding(graph, step)]
    return len(rounding) > 1 or any(
        definition_of(step).recurs and step.integer("steps") > _SHORT_RECURRENCE for step in rounding
    )


class Tightening:
    """Call it with each step in turn. `wide_sums` says that 16-bit terms are added up in float32."""

    def __init__(self, graph: Graph, values: Mapping[str, Array], wide_sums: bool) -> None:
        self._graph, self._values, self._wide_sums = graph, values, wide_sums
        self._spread = Spread(graph, values, wide_sums) if is_deep(graph) else None
        self._tipped = False
        self.cuts: dict[str, Array] = {}
        """What the spread allows each tensor that a step so far has rounded."""

    def model_for(self, step: Step) -> type[Default]:
        """A root sum of squares is no bound on errors that come whole, or that repeat."""
        in_step = self._tipped or (self._spread is not None and definition_of(step).recurs)
        return InStep if in_step else Default

    def __call__(self, step: Step, bounds: list[Array | None], open_operand: bool) -> list[Array | None]:
        """`open_operand` says that nothing is promised for some element that the step reads."""
        if self._spread is None:
            return self._alone(step, bounds)
        self._spread.advance(step)
        return [
            None if bound is None else self._in_graph(self._spread, step, name, bound, open_operand)
            for name, bound in zip(step.outputs, bounds, strict=True)
        ]

    def _in_graph(self, spread: Spread, step: Step, name: str, bound: Array, open_operand: bool) -> Array:
        operator = definition_of(step)
        if operator.jumps or (operator.kind is not Kind.MOVE and self._is_quantized(name)):
            # Where errors are larger than a whole number, the runs cross edges by themselves.
            whole_numbers = operator.kind is not Kind.MOVE and self._graph.types[name].dtype not in FLOATS_8
            spread.tip(name, np.where(bound < math.inf, np.minimum(bound, 1), 0) if whole_numbers else bound)
            self._tipped |= some(bound)
            return bound
        if not is_rounding(self._graph, step):
            return bound
        self.cuts[name] = narrow = spread.allowance(name) * (
            _ELEMENTWISE_MARGIN if operator.elementwise else 1
        )
        # Only a recurrence grows to infinity by itself. Any other infinity is a pole or an overflow.
        grown = operator.recurs and not open_operand
        return np.minimum(bound, narrow) if grown else tighter(bound, narrow)

    def _alone(self, step: Step, bounds: list[Array | None]) -> list[Array | None]:
        operator = definition_of(step)
        if operator.elementwise or operator.kind is not Kind.COMPOSITE:
            return bounds
        if not any(map(self._is_loose, step.outputs, bounds)):
            return bounds
        if operator.recurs:
            self._spread = Spread(self._graph, self._values, self._wide_sums)
            for earlier in self._graph.steps[: self._graph.steps.index(step)]:
                self._spread.advance(earlier)
            return self(step, bounds, open_operand=True)
        typical = typically(self._graph, step, self._values, self._wide_sums, Noise())
        return [
            bound if bound is None or x.error is None else tighter(bound, _DEVIATIONS_ALONE * x.error)
            for bound, x in zip(bounds, typical, strict=True)
        ]

    def _is_loose(self, name: str, bound: Array | None) -> bool:
        if bound is None or self._is_quantized(name):
            return False
        size = root_mean_square(finite_part(self._values[name]))
        return greatest(finite_part(bound)) > _LOOSE[self._graph.types[name].dtype.budgeted_as] * size

    def _is_quantized(self, name: str) -> bool:
        return is_quantized(self._graph.types[name].dtype)


class SameCuts:
    """For a second walk, in correctly rounded arithmetic. It cuts as a `Tightening` did, with no new runs."""

    def __init__(self, first: Tightening) -> None:
        self._cuts = first.cuts

    def model_for(self, step: Step) -> type[Default]:
        return Nearest

    def __call__(self, step: Step, bounds: list[Array | None], open_operand: bool) -> list[Array | None]:
        return [
            tighter(bound, self._cuts[name]) if bound is not None and name in self._cuts else bound
            for name, bound in zip(step.outputs, bounds, strict=True)
        ]
