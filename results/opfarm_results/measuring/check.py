"""Holding the expected outputs of a suite file against the reference."""

from dataclasses import dataclass, replace

from opfarm_results.measuring import folder_check
from opfarm_results.measuring.measure import measure
from opfarm_results.records.measurement import Deviation, Element, Measurement, Scalar
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Skipped, Suite
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.expected import Allowance, Caveat
from opfarm_suites.reference.reference import expect


@dataclass(frozen=True)
class Disagreement:
    case: str
    words: str


@dataclass(frozen=True)
class Check:
    agree: int
    disagreements: tuple[Disagreement, ...]
    skipped: tuple[Skipped, ...]
    """Those that could not be loaded, have no expected outputs, or would agree with wrong ones."""


def check(suite: Suite, shelf: Shelf | None = None) -> Check:
    """A model counts once, since only the whole has expected outputs. Its tensors lie on the shelf."""
    agree, disagreements, skipped = 0, [], list(suite.skipped)
    for case in suite.cases:
        if case.place and case.place.node is not None:
            continue
        if case.place:
            name = case.place.model
            words, reason = folder_check.difference(case, shelf), folder_check.why_unchecked(case)
        else:
            name, (words, reason) = case.id, _findings(case)
        if words:
            disagreements.append(Disagreement(name, words))
        elif reason:
            skipped.append(Skipped(name, reason))
        else:
            agree += 1
    return Check(agree, tuple(disagreements), tuple(skipped))


def _findings(case: Case) -> tuple[str, str]:
    """How a case disagrees, and why it would be skipped if it did not.

    It agrees within its own tolerance, or else the default allowance. A flush gets no leniency.
    """
    if not case.expected:
        return "", folder_check.NO_OUTPUTS
    allowance = Allowance.CASE if case.tolerance else Allowance.DEFAULT
    measurement = _measured(case, allowance)
    reason = _why_inconclusive(allowance, measurement)
    return _disagreement(case, allowance, measurement) or "", reason and f"it is inconclusive: {reason}"


def _why_inconclusive(allowance: Allowance, measurement: Measurement) -> str:
    if Caveat.NOTHING_SPECIFIED in measurement.caveats:
        return "WebNN leaves the whole of an output open"
    if Caveat.NAN_FROM_ROUNDING in measurement.caveats:
        return "its NaN comes from a finite number that the type cannot hold"
    return measurement.usage[allowance].inconclusive


def _measured(case: Case, allowance: Allowance) -> Measurement:
    references = [
        replace(output, limits={allowance: output.limits[allowance]}, flushed=None)
        for output in expect(case.but(expected={}), resolve(case), case.make_inputs())
        if output.name in case.expected
    ]
    return measure(references, {name: tensor.make() for name, tensor in case.expected.items()})


def _disagreement(case: Case, allowance: Allowance, measurement: Measurement) -> str | None:
    usage = measurement.usage[allowance]
    outside = usage.over + usage.flushed + usage.non_finite
    if not outside:
        # A tie leaves an index open, and so outside every count above, but only among its candidates.
        strays = measurement.deviations.get(Deviation.OUT_OF_BOUNDS)
        if strays is None or strays.worst.actual.dtype.is_float:
            return None
        return f"{_describe(strays.worst)}; {strays.count:,} of {measurement.elements:,} out of bounds"
    if case.tolerance:
        unit = "ULP" if case.tolerance.metric == "ULP" else "absolute"
        budget = f"the tolerance of {case.tolerance.value:g} {unit}"
    else:
        budget = "the default allowance"
    worst = _describe(_worst(measurement, allowance))
    return f"{worst}; {outside:,} of {measurement.elements:,} outside {budget}"


def _worst(measurement: Measurement, allowance: Allowance) -> Element:
    usage = measurement.usage[allowance]
    if usage.over and usage.worst:
        return usage.worst
    return measurement.deviations[Deviation.NON_FINITE if usage.non_finite else Deviation.FLUSHED].worst


def _describe(element: Element) -> str:
    actual, expected = _number(element.actual), _number(element.expected)
    words = f"{element.place} is {actual} in the file and {expected} by the reference"
    return f"{words}, {element.ulp:,} ULP apart" if element.ulp and element.actual.dtype.is_float else words


def _number(scalar: Scalar) -> str:
    return str(scalar.dtype.numpy.type(scalar.value))
