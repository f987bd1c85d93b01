"""Measuring a model's case, which adds each output's greatest error and its cosine to the reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.merge import identical
from opfarm_results.records.measurement import Likeness, Measurement
from opfarm_suites.dtypes import Array, wide
from opfarm_suites.reference.expected import Caveat, Expected


def measure_model(expected: Sequence[Expected], outputs: Mapping[str, Array]) -> Measurement:
    likenesses = {
        one.name: _likeness(one.values, outputs[one.name])
        for one in expected
        if one.name in outputs and outputs[one.name].shape == one.values.shape
    }
    measurement = measure([_in_any_shape(one, outputs.get(one.name)) for one in expected], outputs)
    return measurement.model_copy(update={"outputs": likenesses})


def not_run(reason: str) -> Measurement:
    """Stands for a case that has nothing to measure, and so is inconclusive."""
    return identical(0, "0" * 16, {}, {Caveat.NO_REFERENCE: reason})


def _in_any_shape(expected: Expected, actual: Array | None) -> Expected:
    """Without a reference even the shape is open, as it is after a random node."""
    open_ = Caveat.NO_REFERENCE in expected.caveats
    if not open_ or actual is None or actual.shape == expected.values.shape or not actual.size:
        return expected
    blank = np.zeros(actual.shape, expected.values.dtype)
    return replace(expected, values=blank, unspecified=np.ones(actual.shape, bool))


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
