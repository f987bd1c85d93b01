"""What the outputs of a model's case must be. Nodes that all map need no `onnx` package for that."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Model, Node
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import Array, DType, format_of, is_float, wide
from opfarm_suites.models import kinds
from opfarm_suites.models.carrying import Value, each, holds_floats, measurable, parts_of, restored
from opfarm_suites.models.spread import DEVIATIONS, Disturbed
from opfarm_suites.numerics.scans import greatest, root_mean_square, some
from opfarm_suites.numerics.summation import finite_part
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.expected import Allowance, Caveat, Expected, Limit
from opfarm_suites.reference.reference import expect
from opfarm_suites.reference.sensitivity import blind_spot_of_spread
from opfarm_suites.reference.spread import deviation

_ALLOWANCES = (Allowance.DEFAULT, Allowance.WEBNN, Allowance.WGSL)
"""No standard has a budget for a model, so each profile gets the same limit."""
_SAFE_NODE, _SAFE_MODEL = 0.02, 0.1
"""Under `--precision`, the share of its size, or of its tensor's, by which an element may be off."""
_FEWEST_AVERAGED, _AVERAGE_MARGIN, _MOST_AVERAGE = 1024, 3, 0.5
"""So many elements may be off by this many times the worst run's mean, while that is below this share."""
_FAINT, _MOST_FAINT = 2.0**-21, 2.0**-10
"""An activation may be off by 4 ULP of 1 or of its greatest element, but by no more than 0.1% of that."""
_MASK = -1e4
"""An element at or below this is taken for a masked one, whose rounding says nothing about the others'."""
_FEW_TIPPED = 0.02
"""While a smaller share of whole numbers differs between the runs, the others are held to be exact."""


@np.errstate(all="ignore")
def expect_model(
    case: Case, inputs: Mapping[str, Array], shelf: Shelf | None, wide_sums: bool = False
) -> tuple[Expected, ...]:
    model = case.model
    assert model is not None
    computing = [node for node in model.nodes if node.computes]
    if model.precision:
        return tuple(_in_precision(case, model, name, shelf) for name in case.outputs)
    if len(computing) == 1 and case.steps and not case.expected:
        graph = resolve(case)
        alone = expect(case, graph, {name: inputs[name] for name in graph.inputs}, wide_sums)
        return tuple(map(_with_faint_tail, alone)) if computing[0].operator in kinds.FADING else alone
    disturbed = Disturbed(case, inputs, wide_sums)
    first, *rest = (_by_spread(case, model, name, disturbed, shelf) for name in case.outputs)
    if unseen := _unseen(model):
        first = replace(first, caveats={Caveat.NO_REFERENCE: _reason(case, unseen)})
    return first, *rest


def why_not_run(case: Case) -> str:
    """The reason why a model's case has no output to measure."""
    assert case.model is not None
    node = next((node for node in case.model.nodes if node.unjudged), None)
    if node and not node.writes:  # It stands for a whole model that was not read.
        return node.unjudged
    return _reason(case, node) if node else "It has no output that can be measured."


def _unseen(model: Model) -> Node | None:
    """A node that gives an output of the model which the case lacks, since no tensor can carry it."""
    seen = {*model.results, *(name for node in model.nodes for name in node.reads)}
    return next((node for node in model.nodes if node.unjudged and seen.isdisjoint(node.writes)), None)


def _with_faint_tail(expected: Expected) -> Expected:
    """An error that the next sum would drown makes no culprit. Where it matters, the whole fails."""
    limit = expected.limits[Allowance.DEFAULT]
    largest = greatest(finite_part(abs(wide(expected.values))))
    floor = np.float32(min(_FAINT * max(largest, 1), _MOST_FAINT * largest))
    absolute = np.broadcast_to(np.maximum(limit.absolute, floor), expected.values.shape)
    limits = {**expected.limits, Allowance.DEFAULT: Limit(limit.ulp, absolute)}
    return replace(expected, limits=limits, bounds=None)


def _by_spread(case: Case, model: Model, name: str, disturbed: Disturbed, shelf: Shelf | None) -> Expected:
    cause, stated = disturbed.doubts.get(name), case.expected.get(name)
    if cause and (not stated or cause.operator in kinds.RANDOM):
        blank = np.zeros(model.results[name].shape, model.results[name].dtype.numpy)
        return _unjudged(
            name, _result(model, name, shelf) if model.reads_results else blank, _reason(case, cause)
        )
    if stated:
        values = stated.make(shelf)
        absolute = model.stated.atol + model.stated.rtol_in(stated.dtype) * finite_part(abs(wide(values)))
        absolute = absolute if is_float(values) else np.zeros(values.shape)
        # The file's outputs were themselves computed with errors.
        if not cause and (spread := _spread(name, disturbed)[1]).shape == values.shape:
            absolute = np.maximum(absolute, 2 * spread)
        return _within(name, values, Limit(absolute=absolute))
    values, absolute = _spread(name, disturbed)
    rounds = DType.of(values) in FLOATS and absolute.any()
    expected = _within(name, values, Limit(float(rounds), absolute))
    return _on_average(expected, disturbed) if expected.blind_spots else expected


def _on_average(expected: Expected, disturbed: Disturbed) -> Expected:
    """In a quantised model one tipped tie tips more, until any element may be far off, though not all."""
    name, values = expected.name, wide(expected.values)
    runs = [_joined(run[name]) for run in disturbed.runs if name in run]
    if values.size < _FEWEST_AVERAGED or not runs or any(run.shape != values.shape for run in runs):
        return expected
    most = _AVERAGE_MARGIN * float(np.max([root_mean_square(wide(run) - values) for run in runs]))
    judged = most < _MOST_AVERAGE * root_mean_square(values)
    return replace(expected, most_rms=most, blind_spots={}) if judged else expected


def _spread(name: str, disturbed: Disturbed) -> tuple[Array, Array]:
    """The right values of an output as they are measured, and how far each may be off."""
    true = disturbed.true[name]
    values = measurable(each(lambda x: x.astype(disturbed.own_type(name, x)), true))
    assert values is not None
    runs = [_joined(run[name]) for run in disturbed.runs if name in run]
    exact = _joined(true)
    if not runs or exact.shape != values.shape or exact.dtype == object:
        return values, np.zeros(values.shape)
    if not holds_floats(exact):
        farthest = np.max([abs(wide(run) - wide(exact)) for run in runs], axis=0)
        if np.count_nonzero(farthest) < max(_FEW_TIPPED * exact.size, 2):
            return values, np.asarray(farthest)
    absolute = DEVIATIONS * deviation(exact, list(map(wide, runs)))
    if some(masked := exact <= _MASK):
        others = DEVIATIONS * deviation(exact, [np.where(masked, exact, run) for run in runs])
        absolute = np.where(masked, absolute, others)
    # The limit counts from the rounded value, and an infinity is right only where it may not be finite.
    absolute = absolute + np.where(absolute > 0, finite_part(abs(wide(exact) - wide(values))), 0)
    return values, np.asarray(absolute)


def _joined(value: Value) -> Array:
    parts = parts_of(value)
    return np.concatenate([part.reshape(-1) for part in parts]) if isinstance(value, list) else parts[0]


def _in_precision(case: Case, model: Model, name: str, shelf: Shelf | None) -> Expected:
    values = _result(model, name, shelf)
    computing = [node for node in model.nodes if node.computes]
    loss = computing[0].loss if len(computing) == 1 else ""
    if not loss and (cause := next((node for node in computing if node.unjudged), None)):
        return _unjudged(name, values, _reason(case, cause))
    overflowed = any(abs(number) > 1 for x in case.inputs.values() if not x.constant for number in x.lost)
    if overflowed and not any(node.loss for node in computing):
        return _unjudged(name, values, f"It reads a result that has already overflowed {model.precision}.")
    size = finite_part(abs(wide(values)))
    share = _SAFE_NODE if len(computing) == 1 else _SAFE_MODEL
    narrow = any(x.dtype is model.precision for x in case.model_tensors)
    # The index beside the right one is as wrong as any other. Narrower integers are quantised numbers.
    exact = not narrow or (not is_float(values) and format_of(values.dtype).size >= 4)
    limit = Limit() if exact else Limit(absolute=np.asarray(share * np.maximum(size, root_mean_square(size))))
    return replace(_within(name, values, limit), caveats={Caveat.OUT_OF_RANGE: loss} if loss else {})


def _result(model: Model, name: str, shelf: Shelf | None) -> Array:
    values = measurable(restored(model.results[name].make(shelf), model.foreign.get(name)))
    assert values is not None
    return values


def _within(name: str, values: Array, limit: Limit) -> Expected:
    limit = Limit(limit.ulp, np.asarray(limit.absolute, np.float32))
    reason = blind_spot_of_spread(name, values, limit)
    blind_spots = dict.fromkeys(_ALLOWANCES, reason) if reason else {}
    return Expected(name, values, dict.fromkeys(_ALLOWANCES, limit), blind_spots=blind_spots)


def _unjudged(name: str, stand_in: Array, reason: str) -> Expected:
    return Expected(
        name,
        stand_in,
        dict.fromkeys(_ALLOWANCES, Limit(absolute=math.inf)),
        unspecified=np.ones(stand_in.shape, bool),
        caveats={Caveat.NO_REFERENCE: reason},
    )


def _reason(case: Case, cause: Node) -> str:
    if case.place and case.place.node is not None and case.place.number == cause.number:
        return cause.unjudged
    return f"It depends on the node {cause.name!r}, which cannot be judged. {cause.unjudged}"
