"""Runs some nodes of a model in float64, and several more times with each result disturbed.

It does for a model what `reference/spread.py` does for a graph, but keeps no worst-case bounds, which would
pass anything at that depth. It needs nothing of a node but its reference. A value is let go after its last
reader.
"""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Node
from opfarm_suites.cases.parts import outside_operands, upstream
from opfarm_suites.dtypes import FLOATS_8, Array, DType, float_format, numpy_type, wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.models import kinds
from opfarm_suites.models.carrying import (
    TEXT,
    Value,
    as_step_operand,
    each,
    holds_floats,
    parts_of,
    restored,
)
from opfarm_suites.numerics.scans import root_mean_square
from opfarm_suites.numerics.summation import finite_part, plain_sums
from opfarm_suites.numerics.typical import Noise
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.reference.evaluation import is_rounding, operands_of, results_of
from opfarm_suites.reference.spread import deviation, typically

Values: TypeAlias = dict[str, Value]

DEVIATIONS = 12
"""How many standard deviations an element may be off."""
_LARGE = 2**20
_RUNS, _RUNS_OF_A_LARGE_NODE, _RUNS_WHEN_LARGE = 16, 8, 4
_SINGLE = float_format(DType.FLOAT32.numpy).epsilon
_UNKNOWN_FORMULA = 8 * _SINGLE
"""The deviation of a node whose formula is not known, as a share of its result's size."""
_QUOTIENT = 32 * _SINGLE
_MOST_STEP_PUSH = 2.0**-14
"""Errors that are larger than this share of a tensor's size cross the steps by themselves."""
_CORRECTLY_ROUNDED = ("add", "sub", "mul", "cast")
_MOST_TRIPS = 10_000
"""A Loop with a greater count, as one that ends by its condition has, is taken to make so many."""
_MOST_PARAMETERS = 8
"""So few floats may be scales or limits, on which a shape depends."""


class Disturbed:
    def __init__(self, case: Case, inputs: Mapping[str, Array], wide_sums: bool) -> None:
        assert case.model is not None
        self._model, self._wide_sums, self._noise = case.model, wide_sums, Noise()
        self._tensors = {**case.inputs, **self._model.results}
        self.true: Values = {name: restored(x, self._model.foreign.get(name)) for name, x in inputs.items()}
        self.doubts: dict[str, Node] = {}
        """For each value that has no right answer, the node that is the cause."""
        nodes = upstream(case.outputs, self._model.nodes, inputs)
        large = sum(x.size for x in self._model.results.values()) > _LARGE
        count = _RUNS if not large else _RUNS_OF_A_LARGE_NODE if len(nodes) == 1 else _RUNS_WHEN_LARGE
        self.runs: list[Values] = [{} for _ in range(count)]
        """Each holds only the values that differ from the true ones."""

        last_reader = {name: node for node in nodes for name in node.reads if name not in case.outputs}
        for node in nodes:
            with plain_sums():
                self._advance(node)
            for name in (name for name in node.reads if last_reader.get(name) is node):
                for values in (self.true, *self.runs):
                    values.pop(name, None)

    def own_type(self, name: str, array: Array) -> np.dtype[Any]:
        """The type that the model gives a value, which is here in float64 if it is a float."""
        foreign = self._model.foreign.get(name)
        if foreign and foreign.element != TEXT:
            return numpy_type(foreign.element)
        return self._tensors[name].dtype.numpy if name in self._tensors and not foreign else array.dtype

    def _advance(self, node: Node) -> None:
        cause = (
            node if node.unjudged else next((self.doubts[n] for n in node.reads if n in self.doubts), None)
        )
        if cause:
            self.doubts |= dict.fromkeys(node.writes, cause)
            return
        true = {name: self.true[name] for name in node.reads}
        runs = [{name: run[name] for name in node.reads if name in run} for run in self.runs]
        self._push(node, true, runs)
        if reason := (self._by_steps if node.steps else self._by_onnx)(node, true, runs):
            self.doubts |= dict.fromkeys(node.writes, node.model_copy(update={"unjudged": reason}))
            return
        for kept, found in zip((self.true, *self.runs), (true, *runs), strict=True):
            kept |= {name: found[name] for name in node.writes if name in found}

    def _push(self, node: Node, true: Values, runs: Sequence[Values]) -> None:
        """Few runs seldom cross an edge by themselves. So each pair moves the operands both ways, and far."""
        stepping = node.operator in kinds.STEPPING | kinds.QUANTISING
        smooth = (
            node.operator.startswith("Cast") and node.steps and self._tensors[node.writes[0]].dtype in FLOATS
        )
        if smooth or not (stepping or node.operator in kinds.CHOOSING):
            return
        for name, value in true.items():
            if not isinstance(value, np.ndarray) or not value.size or not holds_floats(value):
                continue
            reach, epsilon = np.zeros(value.shape), self._epsilon(name, value)
            if name in runs[0]:
                reach = finite_part(DEVIATIONS * deviation(value, [np.asarray(run[name]) for run in runs]))
            if stepping:
                reach = np.minimum(reach, max(_MOST_STEP_PUSH, 4 * epsilon) * _size(value))
            if node.operator in kinds.QUANTISING:
                reach = reach + max(_QUOTIENT, 2 * epsilon) * finite_part(abs(wide(value)))
            for one, other in zip(runs[::2], runs[1::2], strict=True) if reach.any() else ():
                draws = self._noise.uniform(value)
                move = reach * (draws + np.copysign(0.5, draws))
                one[name] = np.asarray(wide(np.asarray(one.get(name, value))) + move)
                other[name] = np.asarray(wide(np.asarray(other.get(name, value))) - move)

    def _by_steps(self, node: Node, true: Values, runs: Sequence[Values]) -> str:
        """Adds the results to `true`, and to each run that they differ in."""
        types = ChainMap(node.constants, self._tensors)
        operands = outside_operands(node.steps)
        graph = resolve_steps({name: types[name] for name in operands}, node.steps, node.writes)
        exact = {name: x.make() for name, x in node.constants.items()}
        exact |= {name: as_step_operand(true[name]) for name in operands if name in true}
        moved = [{name: as_step_operand(run[name]) for name in operands if name in run} for run in runs]
        for step in graph.steps:
            shared = operands_of(step, exact)  # A weight is thereby widened once for all runs.
            exact |= (results := _results_of(graph, step, shared))
            errors = self._errors(graph, step, shared | results)
            for run in moved:
                if not run.keys().isdisjoint(step.operands):
                    run |= _results_of(graph, step, shared | run)
                for name, error in errors.items():
                    run[name] = self._noise.disturbed(wide(run.get(name, results[name])), error)
        for values, found in zip((true, *runs), (exact, *moved), strict=True):
            for name in found.keys() & set(node.writes):
                values[name] = found[name].astype(bool) if name in self._model.foreign else found[name]
        return ""

    def _errors(self, graph: Graph, step: Step, values: Mapping[str, Array]) -> dict[str, Array]:
        """The standard deviation of each result of a step that rounds."""
        dtype = graph.types[step.outputs[0]].dtype
        if not (dtype in FLOATS and is_rounding(graph, step)):
            return {}
        typical = typically(graph, step, values, self._wide_sums, self._noise)
        errors = {name: np.asarray(x.error) for name, x in zip(step.outputs, typical, strict=True)}
        if step.operator in _CORRECTLY_ROUNDED:
            # The zeros of a mask must stay zeros, since they are multiplied by the type's greatest value.
            value = values[name := step.outputs[0]]
            normal = (abs(value) >= float_format(dtype.numpy).smallest_normal) | (value == 0)
            errors[name] = np.where(normal & (dtype.rounded(value) == value), 0, errors[name])
        return {name: error for name, error in errors.items() if error.any()}

    def _by_onnx(self, node: Node, true: Values, runs: Sequence[Values]) -> str:
        """As `_by_steps`, or else gives the reason why the node has no right answer here."""
        from onnx import ModelProto, NodeProto

        from opfarm_suites.models.native import NodeReference, NoReference
        from opfarm_suites.models.protos import require_harmless

        proto, header = NodeProto.FromString(node.proto), ModelProto.FromString(self._model.header)
        require_harmless([proto], header)
        like = {name: each(partial(self._blank, name), value) for name, value in true.items()}
        rounds = node.operator not in kinds.EXACT | kinds.CHOOSING | kinds.STEPPING | kinds.QUANTISING
        try:
            reference = NodeReference(proto, header)
            results = dict(zip(node.writes, reference.wide(true, like), strict=True))
            rounds &= any(holds_floats(part) for x in (true | results).values() for part in parts_of(x))
            for run in runs:
                if rounds:  # Rounded operands show how far terms cancel, whatever the formula is.
                    run |= {name: each(partial(self._rounded, name), x) for name, x in (true | run).items()}
                found = reference.wide(true | run, like) if run else results.values() if rounds else ()
                run |= zip(node.writes, found, strict=False)
        except NoReference as reason:
            return str(reason)
        for name, result in results.items():
            if any(
                _shapes(run.get(name, result)) != self._shapes_of(name, result) for run in (results, *runs)
            ):
                return "The shape of its result depends on how earlier results are rounded."
            for run in runs if rounds else ():
                run[name] = each(partial(self._inexact, name, _growth(node, true, result)), run[name])
        true |= results
        return ""

    def _shapes_of(self, name: str, value: Value) -> tuple[tuple[int, ...], ...]:
        """The shapes that the value had when the model was read, for which later nodes are mapped."""
        if foreign := self._model.foreign.get(name):
            return foreign.shapes
        return (self._tensors[name].shape,) if name in self._tensors else _shapes(value)

    def _blank(self, name: str, array: Array) -> Array:
        return np.broadcast_to(np.zeros((), self.own_type(name, array)), array.shape)

    def _epsilon(self, name: str, array: Array) -> float:
        """Doubles are measured as float32, and so count as that."""
        return max(float_format(self.own_type(name, array)).epsilon, _SINGLE)

    def _rounded(self, name: str, array: Array) -> Array:
        if array.size <= _MOST_PARAMETERS or not holds_floats(array):
            return array
        return np.asarray(wide(array) * (1 + self._epsilon(name, array) * self._noise.uniform(array)))

    def _inexact(self, name: str, growth: float, array: Array) -> Array:
        if not array.size or not holds_floats(array):
            return array
        share = max(_UNKNOWN_FORMULA * growth, self._epsilon(name, array) / 2)
        return self._noise.disturbed(wide(array), share * np.maximum(abs(wide(array)), _size(array)))


def _results_of(graph: Graph, step: Step, values: Mapping[str, Array]) -> dict[str, Array]:
    """Rounding to float8 is a node's meaning, as that to integers is, and no error."""
    results, dtype = results_of(graph, step, values), graph.types[step.outputs[0]].dtype
    return {name: dtype.rounded(x) for name, x in results.items()} if dtype in FLOATS_8 else results


def _growth(node: Node, operands: Values, result: Value) -> float:
    """How much more than usual a node may be off: a long sum, axis or loop loses more."""
    arrays = [part for value in operands.values() for part in parts_of(value)]
    terms = max((x.size for x in arrays), default=0) / max(sum(x.size for x in parts_of(result)), 1)
    longest = max((size for x in arrays for size in x.shape), default=0)
    growth = max(1, math.sqrt(terms) / 8, longest / 16 if node.operator in kinds.INTERPOLATING else 0)
    if node.operator == "Loop" and (first := arrays[0]).size == 1 and first.dtype == np.int64:
        return max(growth, math.sqrt(np.clip(first.item(), 1, _MOST_TRIPS)))
    return max(growth, math.sqrt(longest)) if node.operator == "Scan" else growth


def _shapes(value: Value) -> tuple[tuple[int, ...], ...]:
    return tuple(part.shape for part in parts_of(value))


def _size(array: Array) -> float:
    return root_mean_square(finite_part(wide(array)))
