"""Results as rows of a numpy array: all that a profile or a matrix needs, for a million at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.records import float16
from opfarm_results.records.measurement import Deviation, Measurement, Usage
from opfarm_results.records.records import Outcome, Result
from opfarm_suites.reference.expected import Allowance, Caveat
from opfarm_suites.tensor import Array

# The orders and bits below are stored, so they may only grow at the end.
OUTCOMES = (Outcome.MEASURED, Outcome.CRASH, Outcome.TIMEOUT, Outcome.UNSUPPORTED, Outcome.ERROR)
ALLOWANCES = (Allowance.DEFAULT, Allowance.WEBNN, Allowance.WGSL, Allowance.CASE)

DEVIATION_BITS = {
    Deviation.SIGNED_ZERO: 1,
    Deviation.FLUSHED: 2,
    Deviation.NON_FINITE: 4,
    Deviation.UNSPECIFIED: 8,
    Deviation.OUT_OF_BOUNDS: 16,
    Deviation.NOT_EXACT: 32,
}
WRONG_SHAPE, ROUNDED_INPUT = 64, 128

# The bits of `usage`: whether the allowance was measured, and which fields of its Usage are not 0.
KNOWN, OVER, FLUSHED, NON_FINITE, UNSPECIFIED, INCONCLUSIVE = 1, 2, 4, 8, 16, 32
CAVEAT_BITS = {
    Caveat.NAN_FROM_ROUNDING: (0, 64),
    Caveat.NOTHING_SPECIFIED: (0, 128),
    Caveat.NO_REFERENCE: (1, 64),
    Caveat.OUT_OF_RANGE: (1, 128),
}
"""A caveat holds for the whole measurement, and takes a spare bit of one allowance's `usage`."""

NO_DISTANCE = 2**64 - 1
"""The `flushed_ulp` of a flush that led to or from NaN."""

COLUMNS = np.dtype(
    [
        ("case", "<u4"),
        ("outcome", "u1"),
        ("seconds", "<f4"),
        ("computed_as", "u1"),
        ("has_ulp", "?"),
        ("max_ulp", "<u8"),
        ("max_abs", "<f8"),
        ("integer_error", "<u8"),
        ("flushed_ulp", "<u8"),
        ("flushed_abs", "<f8"),
        ("deviations", "u1"),
        ("ratio", "<f4", (len(ALLOWANCES),)),
        ("usage", "u1", (len(ALLOWANCES),)),
        ("output_hash", "<u8"),
    ]
)
"""`ratio` and `usage` have an entry for each of ALLOWANCES. A ratio that was not measured is NaN."""

# COLUMNS without its nesting, which numpy fills several times faster.
_FLAT = np.dtype(
    [("", COLUMNS[name].base) for name in COLUMNS.names or () for _ in np.ndindex(COLUMNS[name].shape)]
)
_UNMEASURED = (False, 0, 0.0, 0, 0, 0.0, 0, *[np.nan] * len(ALLOWANCES), *[0] * len(ALLOWANCES), 0)
_MEASURED, _ERROR = OUTCOMES.index(Outcome.MEASURED), OUTCOMES.index(Outcome.ERROR)


@dataclass(frozen=True)
class TargetResults:
    """What one target has in one run."""

    target: str
    rows: Array
    """There is a row of COLUMNS for each case that has a result, in the order of their positions."""
    serials: Array
    """For each row, the stored batch that has its details."""


def summarize(results: Sequence[Result]) -> Array:
    with np.errstate(over="ignore"):
        return np.array([_row(result) for result in results], _FLAT).view(COLUMNS)


def _row(result: Result) -> tuple[object, ...]:
    outcome, measurement = OUTCOMES.index(result.outcome), result.measurement
    if outcome == _MEASURED and measurement is None:
        outcome = _ERROR  # Its row of zeros would otherwise read as a pass.
    figures = _UNMEASURED if measurement is None else _figures(measurement)
    return (result.case, outcome, result.seconds, float16.code(result.computed_as), *figures)


def _figures(measurement: Measurement) -> tuple[object, ...]:
    ratios, usages = [], []
    for usage in map(measurement.usage.get, ALLOWANCES):
        ratios.append(np.nan if usage is None else usage.ratio)
        usages.append(0 if usage is None else _usage_bits(usage))
    deviations = 0 if measurement.wrong_shape is None else WRONG_SHAPE
    for caveat in measurement.caveats:
        allowance, bit = CAVEAT_BITS.get(caveat, (0, 0))
        usages[allowance] |= bit
        deviations |= ROUNDED_INPUT if caveat is Caveat.ROUNDED_INPUT else 0
    flushed_ulp = 0
    for deviation, tally in measurement.deviations.items():
        deviations |= DEVIATION_BITS[deviation]
        if deviation is Deviation.FLUSHED:
            flushed_ulp = NO_DISTANCE if tally.worst.ulp is None else tally.worst.ulp
    return (
        measurement.max_ulp is not None,
        measurement.max_ulp or 0,
        measurement.max_abs or 0.0,
        measurement.integer_error,
        flushed_ulp,
        measurement.flushed_abs,
        deviations,
        *ratios,
        *usages,
        int(measurement.output_hash or "0", 16),
    )


def _usage_bits(usage: Usage) -> int:
    return (
        KNOWN
        | (OVER if usage.over else 0)
        | (FLUSHED if usage.flushed else 0)
        | (NON_FINITE if usage.non_finite else 0)
        | (UNSPECIFIED if usage.unspecified else 0)
        | (INCONCLUSIVE if usage.inconclusive else 0)
    )
