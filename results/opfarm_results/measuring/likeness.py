"""Measuring a model's case, which adds each output's greatest error and its cosine to the reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.merge import identical
from opfarm_results.records.measurement import Likeness, Measurement
from opfarm_suites.dtypes import Array, wide
from opfarm_suites.numerics.scans import root_mean_square
from opfarm_suites.reference.expected import Caveat, Expected, Limit


def measure_model(expected: Sequence[Expected], outputs: Mapping[str, Array]) -> Measurement:
    likenesses = {
        one.name: _likeness(one.values, outputs[one.name])
        for one in expected
        if one.name in outputs and outputs[one.name].shape == one.values.shape
    }
    measurement = measure([fitted(one, outputs.get(one.name)) for one in expected], outputs)
    return measurement.model_copy(update={"outputs": likenesses})


def not_run(reason: str) -> Measurement:
    """Stands for a case that has nothing to measure, and so is inconclusive."""
    return identical(0, "0" * 16, {}, {Caveat.NO_REFERENCE: reason})


@np.errstate(all="ignore")
def fitted(expected: Expected, actual: Array | None) -> Expected:
    """The terms that hold for this very output."""
    if actual is None or not actual.size:
        return expected
    if actual.shape != expected.values.shape:
        if Caveat.NO_REFERENCE not in expected.caveats or expected.unspecified is None:
            return expected
        # Without a reference even the shape is open, as it is after a random node.
        blank = np.zeros(actual.shape, expected.values.dtype)
        return replace(expected, values=blank, unspecified=np.ones(actual.shape, bool))
    most = expected.most_rms
    if most == math.inf or root_mean_square(wide(actual) - wide(expected.values)) <= most:
        return expected
    # The errors are too large on the whole, so those above the mean that is allowed are the wrong ones.
    return replace(expected, limits=dict.fromkeys(expected.limits, Limit(absolute=most)))


@np.errstate(all="ignore")
def _likeness(expected: Array, actual: Array) -> Likeness:
    right, given = wide(expected).reshape(-1), wide(actual).reshape(-1)
    finite = np.isfinite(right) & np.isfinite(given)
    alike = True
    if not finite.all():
        alike = np.array_equal(right[~finite], given[~finite], equal_nan=True)
        right, given = right[finite], given[finite]
    error = float(abs(right - given).max(initial=0)) if alike else math.inf
    lengths = math.sqrt(right @ right) * math.sqrt(given @ given)
    return Likeness(max_abs_error=error, cosine=min(float(right @ given) / lengths, 1) if lengths else None)
