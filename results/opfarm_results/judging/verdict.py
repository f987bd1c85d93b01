"""Judging: a profile turns rows of measurements into statuses and findings, all rows at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from opfarm_results.judging.profile import FlatLimit, Policy, Profile, Terms
from opfarm_results.judging.rows import (
    ALLOWANCES,
    CAVEAT_BITS,
    DEVIATION_BITS,
    FLUSHED,
    INCONCLUSIVE,
    KNOWN,
    NON_FINITE,
    OUTCOMES,
    OVER,
    ROUNDED_INPUT,
    UNSPECIFIED,
    WRONG_SHAPE,
)
from opfarm_results.records.case_info import CaseInfo, CaseTable, Kind
from opfarm_results.records.measurement import Deviation, Measurement
from opfarm_results.records.records import Finding, Outcome, Status
from opfarm_results.records.statuses import STATUSES
from opfarm_suites.reference.expected import Allowance, Caveat
from opfarm_suites.tensor import Array

FINDING_BITS = {finding: 1 << position for position, finding in enumerate(Finding)}

_STATUS_OF_OUTCOME = np.array(
    [STATUSES.index(Status.PASS if outcome is Outcome.MEASURED else Status(outcome)) for outcome in OUTCOMES],
    np.uint8,
)

_TERMS = np.dtype(
    [
        ("allowance", "i1"),  # Its position in ALLOWANCES, or -1 for none.
        ("ulp", "f8"),  # Each of the three flat limits is NaN where it is not given.
        ("absolute", "f8"),
        ("integer", "f8"),
        ("fail_signed_zero", "?"),
        ("fail_flush", "?"),
        ("measure_flush", "?"),
        ("fail_unspecified", "?"),
    ]
)


@dataclass(frozen=True)
class Verdicts:
    status: Array
    """For each row, a uint8 position in STATUSES."""
    findings: Array
    """For each row, a uint16 of FINDING_BITS. Passing rows have findings too."""
    faults: Array
    """For each row, the FINDING_BITS of the findings that fail it."""
    share: Array
    """For each row, the share of its budget that the worst element uses. It is NaN without a budget."""


@cache
def findings_of(mask: int) -> tuple[Finding, ...]:
    return tuple(finding for finding, bit in FINDING_BITS.items() if int(mask) & bit)


def judge(
    profile: Profile, cases: Sequence[CaseInfo], dimensions: Mapping[str, str], rows: Array
) -> Verdicts:
    """Judges one target's rows. To judge several targets, pass the same CaseTable each time."""
    table = cases if isinstance(cases, CaseTable) else CaseTable(cases)
    terms = _terms_by_kind(profile.on(dimensions), table.kinds).take(table.kind[rows["case"]])
    seen = {deviation: _has(rows["deviations"], bit) for deviation, bit in DEVIATION_BITS.items()}
    usage = _usage(rows, terms)
    flat = ~np.isnan(terms["ulp"]) | ~np.isnan(terms["absolute"])

    # Each finding, with the rows that show it and those among them that it fails.
    inaccurate, flush_over = _over_budget(rows, terms, usage, flat)
    flushed = seen[Deviation.FLUSHED] | (~flat & _has(usage, FLUSHED))
    unspecified = seen[Deviation.UNSPECIFIED] | (~flat & _has(usage, UNSPECIFIED))
    # A stand-in is no right answer, so no profile may hold a target to it.
    fail_unspecified = terms["fail_unspecified"] & ~_with_caveat(rows, Caveat.NO_REFERENCE)
    verdicts: dict[Finding, tuple[Array, Array | bool]] = {
        Finding.INACCURATE: (inaccurate, True),
        Finding.SIGNED_ZERO: (seen[Deviation.SIGNED_ZERO], terms["fail_signed_zero"]),
        Finding.FLUSHED_SUBNORMAL: (flushed, terms["fail_flush"] | (terms["measure_flush"] & flush_over)),
        Finding.NON_FINITE: (seen[Deviation.NON_FINITE], flat | _has(usage, NON_FINITE)),
        Finding.OUT_OF_BOUNDS: (seen[Deviation.OUT_OF_BOUNDS], True),
        Finding.NOT_EXACT: (seen[Deviation.NOT_EXACT], True),
        Finding.WRONG_SHAPE: (_has(rows["deviations"], WRONG_SHAPE), True),
        Finding.UNSPECIFIED: (unspecified, fail_unspecified),
        Finding.ROUNDED_INPUT: (_has(rows["deviations"], ROUNDED_INPUT), False),
        Finding.OUT_OF_RANGE: (_with_caveat(rows, Caveat.OUT_OF_RANGE), True),
    }

    measured = rows["outcome"] == OUTCOMES.index(Outcome.MEASURED)
    status = _STATUS_OF_OUTCOME[rows["outcome"]]
    status[measured & _proves_nothing(rows, terms, usage, flat)] = STATUSES.index(Status.INCONCLUSIVE)
    findings, faults = np.zeros((2, len(rows)), np.uint16)
    for finding, (shown, fails) in verdicts.items():
        findings |= (shown & measured) * np.uint16(FINDING_BITS[finding])
        faults |= (shown & fails & measured) * np.uint16(FINDING_BITS[finding])
    status[faults != 0] = STATUSES.index(Status.FAIL)
    return Verdicts(status, findings, faults, _share(rows, terms, flat))


@np.errstate(all="ignore")
def _share(rows: Array, terms: Array, flat: Array) -> Array:
    share: Array = rows["ratio"][np.arange(len(rows)), terms["allowance"]]
    if flat.any():
        share[flat] = np.fmax(rows["max_ulp"] / terms["ulp"], rows["max_abs"] / terms["absolute"])[flat]
    return share


def _has(bits: Array, bit: int) -> Array:
    return (bits & bit).astype(bool)


def _with_caveat(rows: Array, caveat: Caveat) -> Array:
    allowance, bit = CAVEAT_BITS[caveat]
    return _has(rows["usage"][:, allowance], bit)


def _proves_nothing(rows: Array, terms: Array, usage: Array, flat: Array) -> Array:
    """Which rows would not have failed with a wrong output. `why_inconclusive` puts the same into words."""
    unknown = _with_caveat(rows, Caveat.NAN_FROM_ROUNDING) | _with_caveat(rows, Caveat.NO_REFERENCE)
    all_excused = _with_caveat(rows, Caveat.NOTHING_SPECIFIED) & ~terms["fail_unspecified"]
    too_wide = _has(usage, INCONCLUSIVE) & ~flat
    nothing: Array = unknown | all_excused | too_wide
    return nothing


def _usage(rows: Array, terms: Array) -> Array:
    """The usage bits of each row's allowance. Where there is none to go by, nothing is allowed."""
    differs = (
        (rows["max_ulp"] > 0) * np.uint8(OVER)
        | _has(rows["deviations"], DEVIATION_BITS[Deviation.FLUSHED]) * np.uint8(FLUSHED)
        | np.uint8(NON_FINITE)
    )
    usage = rows["usage"][np.arange(len(rows)), terms["allowance"]]
    return np.where((terms["allowance"] >= 0) & _has(usage, KNOWN), usage, differs)


def _over_budget(rows: Array, terms: Array, usage: Array, flat: Array) -> tuple[Array, Array]:
    """Which rows have an ordinary element over the budget, and which a flushed one."""
    over = _has(usage, OVER)
    integer_error = rows["integer_error"]
    floats_over = (rows["max_ulp"] > integer_error) & (
        (rows["max_ulp"] > terms["ulp"]) | (rows["max_abs"] > terms["absolute"])
    )
    integers_over = np.where(
        np.isnan(terms["integer"]), over & (integer_error > 0), integer_error > terms["integer"]
    )
    flush_over = (rows["flushed_ulp"] > terms["ulp"]) | (rows["flushed_abs"] > terms["absolute"])
    return (
        np.where(flat, floats_over | integers_over, over),
        np.where(flat, flush_over, _has(usage, FLUSHED)),
    )


@lru_cache(maxsize=64)
def _terms_by_kind(profile: Profile, kinds: tuple[Kind, ...]) -> Array:
    return np.array([_encode(profile.terms(*kind)) for kind in kinds], _TERMS)


def _encode(terms: Terms) -> tuple[object, ...]:
    floats = terms.floats
    return (
        -1 if terms.allowance is None else ALLOWANCES.index(terms.allowance),
        floats.value if floats and not floats.absolute else np.nan,
        floats.value if floats and floats.absolute else np.nan,
        terms.integers.value if terms.integers else np.nan,
        terms.signed_zero is Policy.FAIL,
        terms.subnormals is Policy.FAIL,
        terms.subnormals is Policy.MEASURE,
        terms.unspecified is Policy.FAIL,
    )


_ORIGINS = {
    Allowance.DEFAULT: "the default allowance",
    Allowance.WEBNN: "the Web Platform Tests' budget",
    Allowance.WGSL: "WGSL's accuracy rules",
    Allowance.CASE: "the case file's tolerance",
}


def budget(
    profile: Profile, case: CaseInfo, dimensions: Mapping[str, str], measurement: Measurement | None
) -> str:
    """The budget and where it comes from, such as "2 ULP, by rule 3 of lab.toml"."""
    terms = profile.on(dimensions).terms(*case.kind)
    integers = bool(measurement and measurement.integer_error) or not case.dtype.is_float
    if limit := terms.integers if integers else terms.floats:
        return f"{_flat_amount(limit, integers)}, by {limit.origin}"
    if terms.allowance is None:
        return "no difference, by the exact profile"
    origin = _ORIGINS[terms.allowance]
    if measurement is None or measurement.wrong_shape is not None:
        return origin
    usage = measurement.usage.get(terms.allowance)
    if usage is None:
        return f"no difference, since this case was not measured against {origin}"
    if usage.worst is None:
        return f"nothing is promised here by {origin}" if usage.unspecified else origin
    return f"{_amount(usage.allowed, integers)} at the worst element, by {origin}"


def why_inconclusive(
    profile: Profile, case: CaseInfo, dimensions: Mapping[str, str], measurement: Measurement
) -> str:
    """The reason for a result that `judge` calls inconclusive, as whole sentences."""
    for caveat in CAVEAT_BITS:
        if caveat in measurement.caveats:
            return measurement.caveats[caveat]
    terms = profile.on(dimensions).terms(*case.kind)
    assert terms.allowance is not None
    return f"By {_ORIGINS[terms.allowance]}, {measurement.usage[terms.allowance].inconclusive}."


def _flat_amount(limit: FlatLimit, integers: bool) -> str:
    return f"an absolute error of {limit.value:g}" if limit.absolute else _amount(limit.value, integers)


def _amount(ulp: float, integers: bool) -> str:
    figure = f"{ulp:,.0f}" if 100 <= ulp < 1e10 else f"{ulp:.3g}"
    return f"a difference of {figure}" if integers else f"{figure} ULP"
