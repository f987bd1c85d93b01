"""The right answer to a case, and how far from it is still right."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import wide
from opfarm_suites.errors import OpfarmError
from opfarm_suites.graph import Graph, Step
from opfarm_suites.numerics.arithmetic import Default, Exact, Unflushed, Unrounded, Wgsl, is_often_flushed
from opfarm_suites.numerics.blocks import blockwise
from opfarm_suites.numerics.extremes import flush, has_subnormal, may_be_flushed
from opfarm_suites.numerics.scans import greatest, some
from opfarm_suites.operators import definition_of
from opfarm_suites.operators.definition import Kind, call
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.reference import rounding
from opfarm_suites.reference.allowance import Model, allowances
from opfarm_suites.reference.bounds import bounds_of
from opfarm_suites.reference.budgets import default_floor, webnn_limit, wgsl_floor
from opfarm_suites.reference.evaluation import is_elementwise, true_values, upstream
from opfarm_suites.reference.expected import Allowance, Expected, Limit
from opfarm_suites.reference.known_answers import KNOWN_ANSWERS
from opfarm_suites.reference.lost_numbers import caveats_of
from opfarm_suites.reference.sensitivity import with_blind_spots
from opfarm_suites.reference.tightening import is_deep
from opfarm_suites.tensor import Array, DType, Shape, TensorType


@dataclass(frozen=True)
class _Output:
    values: Array
    undecided: Array | None
    limits: dict[Model, Array | None]

    @property
    def as_right(self) -> Array | None:
        if self.undecided is None:
            return None
        bits = DType.of(self.values).bits
        return np.asarray(self.values.view(bits) + self.undecided.astype(bits)).view(self.values.dtype)


@np.errstate(all="ignore")
def evaluate(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Each output, rounded once to its type."""
    return {name: output.values for name, output in _run(graph, inputs, ()).items()}


@np.errstate(all="ignore")
def expect(
    case: Case, graph: Graph, inputs: Mapping[str, Array], wide_sums: bool = False
) -> tuple[Expected, ...]:
    """What each output of a case must be. `graph` is the case once resolved.

    `wide_sums` says that the target adds up 16-bit terms in float32, and is to be held to that.
    """
    models = (Exact,) if case.exact else (Default, Wgsl)
    outputs = _run(graph, inputs, models, wide_sums)
    unspecified = _unspecified(graph, inputs, {name: x.limits[models[0]] for name, x in outputs.items()})
    tiny = {name: flush(x) for name, x in inputs.items() if has_subnormal(x) and may_be_flushed(DType.of(x))}
    flushed = evaluate(graph, {**inputs, **tiny}) if tiny else {}
    own = {name: output.values for name, output in outputs.items() if name not in case.expected}
    caveats = caveats_of(case, graph, inputs, own)

    published = {Allowance.WEBNN: webnn_limit(graph)}
    if tolerance := case.tolerance:
        in_ulp = tolerance.metric == "ULP"
        published[Allowance.CASE] = Limit(ulp=tolerance.value) if in_ulp else Limit(absolute=tolerance.value)

    expectations = []
    for name, output in outputs.items():
        part, values, zeroed = upstream(graph, name), output.values, flushed.get(name)
        if case.exact:
            default = wgsl = Limit()
        else:
            kept, zeroed = _without_flushes(part, inputs, values, output.limits[Default], zeroed)
            default, wgsl = _limit(default_floor(part), kept), _limit(wgsl_floor(part), output.limits[Wgsl])
        if flushed:
            wgsl = replace(wgsl, if_flushed=_if_flushed(part, inputs))
        operands = part.inputs if is_elementwise(part) else ()
        # A file's own baseline may itself be rounded or out of bounds, so only its budget holds against it.
        baseline = case.expected.get(name)
        # With a budget, it also settles what WebNN leaves open, but for ties: any tied index is as right.
        ties = len(part.steps) == 1 and definition_of(part.steps[0]).candidates is not None
        settled = baseline and case.tolerance and not ties
        expected = Expected(
            name=name,
            values=baseline.make() if baseline else values,
            limits={Allowance.DEFAULT: default, Allowance.WGSL: wgsl, **published},
            operands=tuple(_broadcast(inputs[operand], values.shape) for operand in operands),
            unspecified=None if settled else unspecified[name],
            flushed=zeroed,
            bounds=None if baseline and not ties else bounds_of(part, inputs),
            moved=not baseline and all(definition_of(step).kind is Kind.MOVE for step in part.steps),
            as_right=None if baseline else output.as_right,
            caveats=caveats,
        )
        # A piece is measured only where it differs, and is judged together with all the others.
        expectations.append(expected if case.piece else with_blind_spots(expected, part))
    return tuple(expectations)


def _broadcast(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _unspecified(
    graph: Graph, inputs: Mapping[str, Array], limits: Mapping[str, Array | None]
) -> dict[str, Array | None]:
    """Where WebNN leaves each output open. An allowance that merely grew without bound is not that."""
    masks = {name: _infinite(limit) for name, limit in limits.items()}
    recurs = any(definition_of(step).recurs for step in graph.steps)
    infinite = any(mask is not None for mask in masks.values())
    # A long recurrence's infinities have all been tightened away, those of a true overflow too.
    if (infinite and (recurs or len(graph.steps) > 1)) or (recurs and is_deep(graph)):
        return {name: _infinite(x.limits[Unrounded]) for name, x in _run(graph, inputs, (Unrounded,)).items()}
    return masks


def _without_flushes(
    graph: Graph, inputs: Mapping[str, Array], values: Array, limit: Array | None, flushed: Array | None
) -> tuple[Array | None, Array | None]:
    """The limit and the flushed values of one output.

    An inner value that is flushed can make a lone elementwise result zero. That is a flush like any
    other, and no reason to let the result be off by its own size.
    """
    lone = len(graph.steps) == 1 and is_elementwise(graph)
    if limit is None or not lone or not is_often_flushed(DType.of(values)):
        return limit, flushed
    size = abs(values)
    vanishes = (size > 0) & (size <= limit) & (limit < math.inf)
    if not some(vanishes):
        return limit, flushed
    strict = _run(graph, inputs, (Unflushed,))[graph.outputs[0]].limits[Unflushed]
    strict = np.zeros_like(limit) if strict is None else strict
    flushed = values if flushed is None else flushed
    by_flush = vanishes & (strict < size) & (flushed == values)
    return np.where(vanishes, np.minimum(strict, limit), limit), np.where(by_flush, values * 0, flushed)


def _if_flushed(graph: Graph, inputs: Mapping[str, Array]) -> Array | float:
    """What WGSL further allows a lone operator for a subnormal operand."""
    step, *others = graph.steps
    further = definition_of(step).if_flushed
    if others or further is None:
        return 0.0
    x = inputs[step.inputs[0]]
    distance = call(further, step, {name: wide(inputs[name]) for name in step.operands})
    return np.where(abs(flush(x)) < abs(x), distance, 0.0)


def self_check() -> None:
    """Holds the reference against known answers, since a broken one would blame every backend."""
    for operator, operands, answer in KNOWN_ANSWERS:
        inputs = {str(position): x for position, x in enumerate(operands)}
        types = {name: TensorType(dtype=DType.of(x), shape=x.shape) for name, x in inputs.items()}
        step = Step(operator=operator, inputs=tuple(inputs), outputs=("result",))
        result = evaluate(resolve_steps(types, [step], step.outputs), inputs)["result"]
        if result.tobytes() != answer.tobytes():
            raise OpfarmError(
                f"the reference is wrong on this machine: {operator} of {[x.tolist() for x in operands]} "
                f"gives {result.tolist()}, not {answer.tolist()}. Reinstall numpy, and check that no "
                "library has changed the processor's rounding or flushing mode."
            )


def _run(
    graph: Graph, inputs: Mapping[str, Array], models: Sequence[Model], wide_sums: bool = False
) -> dict[str, _Output]:
    if len(graph.outputs) == 1 and is_elementwise(graph):
        graph = upstream(graph, graph.outputs[0])
        run = partial(blockwise, partial(_run_whole, graph, models, wide_sums))
    else:
        run = partial(_run_whole, graph, models, wide_sums)
    flat = run(*(inputs[name] for name in graph.inputs))
    outputs = {}
    for position, name in enumerate(graph.outputs):
        values, undecided, *limits = flat[position :: len(graph.outputs)]
        assert values is not None
        outputs[name] = _Output(values, undecided, dict(zip(models, limits, strict=True)))
    return outputs


def _run_whole(graph: Graph, models: Sequence[Model], wide_sums: bool, *inputs: Array) -> list[Array | None]:
    values = true_values(graph, dict(zip(graph.inputs, inputs, strict=True)))
    rounded = {name: _rounded(graph, name, values) for name in graph.outputs}
    undecided = [rounding.undecided(graph, values[name], graph.types[name].dtype) for name in graph.outputs]
    running = [limit for model in models for limit in allowances(graph, values, rounded, model, wide_sums)]
    return [*rounded.values(), *undecided, *running]


def _rounded(graph: Graph, name: str, values: Mapping[str, Array]) -> Array:
    dtype, (step, *others) = graph.types[name].dtype, graph.steps
    if others:
        return dtype.rounded(values[name])
    return rounding.rounded(step, [values[operand] for operand in step.inputs], values[name], dtype)


def _limit(floor: Limit, running: Array | None) -> Limit:
    if running is None:
        return floor
    return Limit(floor.ulp, running)


def _infinite(running: Array | None) -> Array | None:
    return None if running is None or greatest(running) < math.inf else np.asarray(running == math.inf)
