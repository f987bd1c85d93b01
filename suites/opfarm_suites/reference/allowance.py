"""Carries allowances through a graph, from step to step.

Inputs are exact. Each step runs its operator's stable formula on values that carry an error (`approx`),
under one model of arithmetic. Where WebNN leaves an answer open the error is infinite, and so it
is for everything that is computed from that answer. Under the default model `tightening` keeps each bound
from growing past the error that sound arithmetic shows.
"""

import math
from collections.abc import Iterable, Mapping
from functools import cache, partial, reduce
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.approx import Approx, open_up, settled
from opfarm_suites.numerics.arithmetic import Arithmetic, Default, Exact, InStep, Wgsl
from opfarm_suites.numerics.blocks import blockwise
from opfarm_suites.numerics.extremes import is_tame
from opfarm_suites.numerics.scans import agreeing, all_finite, greatest, some
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Kind, call
from opfarm_suites.reference.budgets import capped
from opfarm_suites.reference.evaluation import formula_of, is_quantized, operands_of, results_of, working_type
from opfarm_suites.reference.tightening import SameCuts, Tightening, is_deep
from opfarm_suites.tensor import Array, DType

Model: TypeAlias = type[Arithmetic]
Tensors: TypeAlias = Mapping[str, Array]
Errors: TypeAlias = Mapping[str, Array | None]

_FLAT_KINDS: dict[Model, tuple[Kind, ...]] = {Default: (Kind.ROUNDED, Kind.FLAT), Wgsl: (Kind.ROUNDED,)}


def allowances(
    graph: Graph, values: Tensors, rounded: Tensors, model: Model, wide_sums: bool = False
) -> list[Array | None]:
    """For each output, how far from its rounded value a correct result may be. None stands for zeros.

    A lone operator with a flat budget gets only the infinities here: the rest is in `budgets`.
    """
    first = graph.steps[0]
    flat = len(graph.steps) == 1 and definition_of(first).kind in _FLAT_KINDS.get(model, ())
    if flat and all(map(is_tame, (*(values[name] for name in first.operands), *rounded.values()))):
        errors = dict(zip(first.outputs, _with_unspecified(graph, first, values, [None]), strict=True))
    elif model is Default:
        errors = _default_errors(graph, values, wide_sums)
    else:
        errors = _walk(graph, values, model, None)

    limits = []
    for name in graph.outputs:
        limit = errors[name]
        if limit is not None:
            finish = partial(_from_rounded, graph.types[name].dtype)
            (limit,) = blockwise(finish, values[name], rounded[name], limit)
        if limit is not None and flat and model is Default:
            limit = open_up(None, limit == math.inf)
        limits.append(None if limit is None else limit.astype(np.float32, copy=False))
    return limits


def _default_errors(graph: Graph, values: Tensors, wide_sums: bool) -> dict[str, Array | None]:
    """A root sum of squares is no bound, so a deep graph also gets what correct rounding can add up to.

    One with a sum does not: a budget that grows with size is a worst case already.
    """
    tightening = Tightening(graph, values, wide_sums)
    errors = _walk(graph, values, Default, tightening)
    of_floats = (step for step in graph.steps if not is_quantized(graph.types[step.outputs[0]].dtype))
    has_sum = any(callable(definition_of(step).budget.ulp) for step in of_floats)
    if is_deep(graph) and not has_sum:
        worst = _walk(graph, values, Default, SameCuts(tightening))
        for name in graph.outputs:
            if (error := errors[name]) is not None and (other := worst[name]) is not None:
                errors[name] = np.where(other < math.inf, np.maximum(error, other), error)
    return errors


def _walk(
    graph: Graph, values: Tensors, model: Model, tighten: Tightening | SameCuts | None
) -> dict[str, Array | None]:
    errors: dict[str, Array | None] = dict.fromkeys(graph.inputs)
    for step in graph.steps:
        found = _step_errors(graph, step, values, errors, tighten.model_for(step) if tighten else model)
        found = _with_unspecified(graph, step, values, _with_overflow(graph, step, values, errors, found))
        if tighten:
            read = (errors[name] for name in step.operands)
            open_operand = any(error is not None and not all_finite(error) for error in read)
            found = tighten(step, found, open_operand)
        errors |= zip(step.outputs, found, strict=True)
    return errors


@cache
def _arithmetic(model: Model, dtype: DType) -> Arithmetic:
    return model(dtype)


def _with_overflow(
    graph: Graph, step: Step, values: Tensors, errors: Errors, found: list[Array | None]
) -> list[Array | None]:
    """Between steps a backend may keep more range than the type has, or may overflow.

    That opens the results that it changes, and no others: a masked score weighs nothing either way.
    """
    if definition_of(step).kind is Kind.MOVE:
        return found
    overflowed = {}
    for name in step.operands:
        dtype, value, error = graph.types[name].dtype, values[name], errors[name]
        computed = name not in graph.inputs and not is_quantized(dtype)
        if computed and some(where := _may_overflow(dtype, value, error)):
            overflowed[name] = np.where(where, np.copysign(math.inf, value), value)
    if not overflowed:
        return found
    others = results_of(graph, step, {**values, **overflowed})
    return [
        open_up(error, ~_comes_to_the_same(graph.types[name].dtype, values[name], error, other))
        for (name, other), error in zip(others.items(), found, strict=True)
    ]


def _comes_to_the_same(dtype: DType, value: Array, error: Array | None, other: Array) -> Array:
    """An infinity is no change to a result that may overflow by itself: the next step looks at that."""
    same = agreeing(other, value)
    if dtype.is_float:
        same |= _may_overflow(dtype, value, error) & (other == np.copysign(math.inf, value))
    return same


def _may_overflow(dtype: DType, value: Array, error: Array | None) -> Array:
    return _arithmetic(Default, dtype).may_overflow(wide(value), 0.0 if error is None else error)


def _step_errors(
    graph: Graph, step: Step, values: Tensors, errors: Errors, model: Model
) -> list[Array | None]:
    operator = definition_of(step)
    given = all(errors[name] is None for name in step.operands)
    if operator.kind is Kind.MOVE:
        return [None] * len(step.outputs) if given else _moved_errors(graph, step, values, errors)

    dtype = working_type(graph, step)
    if dtype is None and not operator.interpolates:
        return [open_up(None, _in_doubt(step, step.operands, errors))] * len(step.outputs)
    nothing_rounds = operator.kind is Kind.EXACT or model is Exact
    if given and nothing_rounds and all(is_tame(values[name]) for name in step.operands):
        return [None] * len(step.outputs)
    return _formula_errors(graph, step, values, errors, _arithmetic(model, dtype or DType.FLOAT32))


def _formula_errors(
    graph: Graph, step: Step, values: Tensors, errors: Errors, arithmetic: Arithmetic
) -> list[Array | None]:
    operands = {name: Approx(values[name], errors[name], arithmetic) for name in step.operands}
    found = [result.error for result in formula_of(graph, step, operands)]

    floor = 0.0
    if type(arithmetic) in (Default, InStep) and definition_of(step).kind in (Kind.FLAT, Kind.COMPOSITE):
        floor = capped(graph, step).ulp
    for i, name in enumerate(step.outputs):
        if (error := found[i]) is not None:
            found[i] = error.reshape(values[name].shape)
        if floor:
            (found[i],) = blockwise(partial(_at_least, floor, arithmetic), values[name], found[i])
    return found


def _at_least(ulps: float, arithmetic: Arithmetic, value: Array, error: Array | None) -> tuple[Array]:
    least = ulps * arithmetic.ulp(value)
    return (least if error is None else np.maximum(error, least),)


def _moved_errors(graph: Graph, step: Step, values: Tensors, errors: Errors) -> list[Array | None]:
    """Errors move as their elements do. Indices and conditions steer, and what is filled in is exact."""
    operator = definition_of(step)
    operands, steering = {}, []
    for position, (role, name) in enumerate(operator.roles(step)):
        error = errors[name]
        if role in operator.other_dtypes:
            steering.append(name)
            error = values[name]
        operands[str(position)] = np.zeros(values[name].shape) if error is None else error
    on_errors = step.model_copy(update={"inputs": tuple(operands), "options": {**step.options, "value": 0}})
    moved = call(operator.reference, on_errors, operands, graph.types[step.outputs[0]])
    doubt = _in_doubt(step, steering, errors)
    if operator.jumps and some(doubt):
        return [np.where(doubt, _either_branch(step, values, errors), moved)]
    return [open_up(np.asarray(error), doubt) for error in (moved if operator.count else [moved])]


def _either_branch(step: Step, values: Tensors, errors: Errors) -> Array:
    """For `where`: a condition that rounding may tip gives one of two values, and not just any."""
    condition, *branches = step.inputs
    gap = abs(wide(values[branches[0]]) - wide(values[branches[1]]))
    reach = sum((error for name in branches if (error := errors[name]) is not None), start=gap)
    return np.where(np.asarray(errors[condition]) < math.inf, settled(reach), math.inf)


def _in_doubt(step: Step, integers: Iterable[str], errors: Errors) -> Array | bool:
    """Where a result depends on an integer that may be another one. Wrapping leaves no telling how much."""
    doubts = [error > 0 for name in integers if (error := errors[name]) is not None]
    if doubts and definition_of(step).elementwise:
        return reduce(np.logical_or, doubts)
    return any(doubt.any() for doubt in doubts)


def _with_unspecified(
    graph: Graph, step: Step, values: Tensors, found: list[Array | None]
) -> list[Array | None]:
    """Adds what the operator leaves open, and gives each error the shape of its tensor."""
    operator = definition_of(step)
    if operator.unspecified:
        output = graph.types[step.outputs[0]]
        where = call(operator.unspecified, step, operands_of(step, values), output)
        if not isinstance(where, list):
            fills = np.size(where) == output.size and not operator.elementwise
            where = [np.reshape(where, output.shape) if fills else np.asarray(where)] * len(found)
        found = list(map(open_up, found, where))
    return [
        error
        if error is None or error.shape == values[name].shape
        else np.broadcast_to(error, values[name].shape)
        for name, error in zip(step.outputs, found, strict=True)
    ]


def _from_rounded(dtype: DType, value: Array, rounded: Array, error: Array) -> tuple[Array]:
    """Turns a distance from the true value into one from the rounded value."""
    if not is_quantized(dtype):
        value, rounded = wide(value), wide(rounded)
        distance = (error + abs(value - rounded)) * (1 + 2.0**-22)  # which outlasts rounding to float32
        overflow = _arithmetic(Default, dtype).overflow
        if greatest(abs(value) + distance) < overflow:
            return (np.asarray(distance, np.float32),)
        # Within the error of the threshold, infinity and a finite number are both right.
        either = (error > 0) & (abs(abs(value) - overflow) <= error)
        error = np.where(
            either | ~(error < math.inf), math.inf, np.where(np.isfinite(rounded), distance, 0.0)
        )
    return (np.asarray(settled(error), np.float32),)
