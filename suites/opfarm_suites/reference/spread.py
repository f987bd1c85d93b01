"""Runs a graph several more times in float64, with each step's result disturbed by its typical error.

Worst-case bounds multiply from step to step, and soon pass anything. The spread of these runs grows as real
errors do: it cancels, fades and is amplified wherever they are.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from opfarm_suites.dtypes import Array, DType, format_of, is_float, wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.approx import Approx, settled
from opfarm_suites.numerics.scans import agreeing, some
from opfarm_suites.numerics.typical import Noise, Typical
from opfarm_suites.operators import definition_of
from opfarm_suites.reference.evaluation import formula_of, is_quantized, is_rounding, results_of, working_type

_DEVIATIONS = 8
"""How many standard deviations an element may be off."""
_RUNS = 16
_LARGE, _RUNS_WHEN_LARGE, _DEVIATIONS_WHEN_LARGE = 2**20, 4, 12
"""A tensor of more elements gets fewer runs, and a margin for what they leave uncertain."""


def typically(
    graph: Graph, step: Step, values: Mapping[str, Array], wide_sums: bool, noise: Noise
) -> list[Approx]:
    """The results of one step on exact operands, each with its standard deviation."""
    arithmetic = Typical(working_type(graph, step) or DType.FLOAT32, wide_sums, noise)
    operands = {name: Approx(values[name], None, arithmetic) for name in step.operands}
    results = []
    for name, result in zip(step.outputs, formula_of(graph, step, operands), strict=True):
        shape, value = values[name].shape, wide(result.value)
        error = arithmetic.at_least_rounded(value, result.error)
        results.append(Approx(value.reshape(shape), error.reshape(shape), arithmetic))
    return results


def deviation(true: Array, runs: Sequence[Array]) -> Array:
    """The standard deviation of the runs from the true value. One element has too few, so others count."""
    value = wide(true)
    squares = np.zeros(value.shape)
    for run in runs:
        squares += np.where(agreeing(run, value), 0.0, run - value) ** 2
    variance = settled(squares / len(runs))
    known = variance < math.inf
    if variance.ndim and some(known):
        row = np.where(known, variance, 0.0).mean(-1, keepdims=True)
        variance = np.maximum(variance, np.maximum(row, np.median(variance[known])))
    return np.asarray(np.sqrt(variance))


class Spread:
    """Call `advance` with each step in turn. `values` are the true ones, of every tensor."""

    def __init__(self, graph: Graph, values: Mapping[str, Array], wide_sums: bool) -> None:
        self._graph, self._values, self._wide_sums = graph, values, wide_sums
        large = any(values[name].size > _LARGE for step in graph.steps for name in step.outputs)
        self._deviations = _DEVIATIONS_WHEN_LARGE if large else _DEVIATIONS
        inputs = {name: values[name] for name in graph.inputs}
        self._runs = [dict(inputs) for _ in range(_RUNS_WHEN_LARGE if large else _RUNS)]
        self._noise = Noise()
        self._last_reader = {name: step for step in graph.steps for name in step.operands}

    def advance(self, step: Step) -> None:
        if definition_of(step).recurs:
            # Its formula draws the error of each state as it goes.
            for run in self._runs:
                results = self._typically(step, {**self._values, **run})
                run |= zip(step.outputs, [self._drawn(x.value, x) for x in results], strict=True)
        else:
            floats = [name for name in step.outputs if not is_quantized(self._graph.types[name].dtype)]
            typical = self._typically(step, self._values) if floats and is_rounding(self._graph, step) else []
            for run in self._runs:
                run |= results_of(self._graph, step, run)
                for name, result in zip(step.outputs, typical, strict=False):
                    if name in floats:
                        run[name] = self._drawn(wide(run[name]), result)
        for name in {name for name in step.operands if self._last_reader[name] is step}:
            for run in self._runs:
                del run[name]

    def allowance(self, name: str) -> Array:
        """How far a float of the last step may be off."""
        return np.asarray(self._deviations * deviation(self._values[name], [run[name] for run in self._runs]))

    def tip(self, name: str, jump: Array) -> None:
        """Moves each element by its jump in every fourth run: few runs seldom cross an edge by themselves."""
        value = self._values[name]
        jump = np.where(jump < math.inf, jump, 0.0)
        turn = np.floor(2 * self._noise.uniform(value))
        for number, run in enumerate(self._runs):
            moves = np.copysign(jump, self._noise.uniform(value)) * (turn == number % 4 - 2)
            if is_float(value):
                run[name] = wide(run[name]) + moves
            else:
                limits = format_of(value.dtype)
                at_an_end = np.where(moves < 0, run[name] == limits.lowest, run[name] == limits.highest)
                inward = np.where(at_an_end, -moves, moves).astype(np.int64)
                run[name] = run[name] + inward.astype(value.dtype)

    def _typically(self, step: Step, values: Mapping[str, Array]) -> list[Approx]:
        return typically(self._graph, step, values, self._wide_sums, self._noise)

    def _drawn(self, value: Array, typical: Approx) -> Array:
        assert typical.error is not None
        return self._noise.disturbed(value, typical.error)
