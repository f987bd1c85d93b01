"""The kind and size of a failure, and whether another failure is still the same one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from opfarm_results.judging.profile import Profile
from opfarm_results.judging.selectors import facts_of
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Finding, Status
from opfarm_results.text import listed, printable
from opfarm_results.wording.evidence import first_line

KINDS = (
    Finding.WRONG_SHAPE,
    Finding.OUT_OF_RANGE,
    Finding.NON_FINITE,
    Finding.OUT_OF_BOUNDS,
    Finding.NOT_EXACT,
    Finding.INACCURATE,
    Finding.FLUSHED_SUBNORMAL,
    Finding.SIGNED_ZERO,
    Finding.UNSPECIFIED,
)
"""The findings that can fail a result, the gravest first."""

_ULP_STEPS = tuple(10**power for power in range(1, 19))
_PERCENT_STEPS = (0.001, 0.01, 0.1, 1, 10, 50, 90)
_HEADROOM = 2
"""A failure may grow by this factor and still be the same one."""
_MOSTLY, _NEARLY_ALL = 80, 99
"""A percentage that has no room to double is still not the same as an output that is all wrong."""
_END = 130
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|[\[{(][-\d,x ]*[\]})]|\b0x\w+|-?\b[a-z_]*\d[\w.]*""")
"""What a library's message says of one call: names, shapes, addresses and numbers."""


@dataclass(frozen=True)
class Symptom:
    """How one result fails."""

    kinds: tuple[Finding, ...]
    """The findings that fail the result, in the order of KINDS."""
    ulp: int | None
    """The result's max ULP, where it fails as inaccurate."""
    percent: float
    """The percentage of the result's elements that are wrong."""


@dataclass(frozen=True)
class Bounds:
    """How a known failure may fail. What is left out is not bounded."""

    kinds: tuple[Finding, ...] = ()
    max_ulp: float | None = None
    max_percent: float | None = None

    @classmethod
    def around(cls, symptom: Symptom) -> "Bounds":
        """Rounds a failure's sizes up, so that like failures share bounds and drift stays inside.

        Each becomes the least step that is at least twice the figure. For ULP the steps are powers of ten.
        """
        max_ulp = None if symptom.ulp is None else _step_above(symptom.ulp, _ULP_STEPS)
        max_percent = _step_above(symptom.percent, _PERCENT_STEPS)
        if max_percent is None and symptom.percent <= _MOSTLY:
            max_percent = _NEARLY_ALL
        return cls(symptom.kinds, max_ulp, max_percent)

    def within(self, other: "Bounds") -> "Bounds":
        """These bounds, with each size no larger than the other's."""
        max_ulp = _least(self.max_ulp, other.max_ulp) if Finding.INACCURATE in self.kinds else None
        return Bounds(self.kinds, max_ulp, _least(self.max_percent, other.max_percent))

    def excess(self, symptom: Symptom) -> str:
        """Says how a failure lies outside these bounds, if it does."""
        if self.kinds and (gained := [kind for kind in symptom.kinds if kind not in self.kinds]):
            return f"it fails as {_names(gained)}, and was known as {_names(self.kinds)}"
        return self.growth(symptom)

    def growth(self, symptom: Symptom) -> str:
        """Says how a failure's sizes exceed these bounds, if they do."""
        if self.max_ulp is not None and symptom.ulp is not None and symptom.ulp > self.max_ulp:
            return f"its max ULP is {symptom.ulp:,}, and was known to be at most {self.max_ulp:,.0f}"
        if self.max_percent is not None and symptom.percent > self.max_percent:
            return f"{symptom.percent:.3g}% of its elements are wrong, and at most {self.max_percent:g}% were"
        return ""


def symptom_of(entry: Entry) -> str:
    """A key that like failures share, from all that can be told of one without running anything."""
    case = entry.case
    words = entry.column.target.id, case.operator, case.dtype, entry.status, *entry.faults, gist_of(entry)
    return " ".join(filter(None, words))


def gist_of(entry: Entry) -> str:
    """The first line of a crash, without what differs from case to case. Other results have none."""
    if entry.status is not Status.CRASH or entry.result is None:
        return ""
    return _ends(_PARTICULARS.sub("_", _first_line(entry.result.detail)))


def message_of(entry: Entry) -> str:
    """The first line of a crash. Other results have none."""
    return _ends(_first_line(entry.result.detail)) if entry.result and entry.status is Status.CRASH else ""


def _first_line(detail: str) -> str:
    return printable(first_line(detail)[:4000])


def _ends(line: str) -> str:
    """A library puts its source's path and a function's signature between the error and its reason."""
    return line if len(line) <= 2 * _END else f"{line[:_END]} ... {line[-_END:]}"


def worsening(old: Symptom, new: Symptom) -> str:
    """Says how a failure has become worse, if it has. A change to a milder kind is not worse."""
    bounds = Bounds.around(old)
    gained, lost = set(new.kinds) - set(old.kinds), set(old.kinds) - set(new.kinds)
    gravest_change = next((kind for kind in KINDS if kind in gained | lost), None)
    return bounds.excess(new) if gravest_change in gained else bounds.growth(new)


def symptoms(matrix: Matrix, column: int, cases: Iterable[int]) -> dict[int, Symptom]:
    """Finds how each of these cases of a column fails. Their status must be `fail`."""
    cases = list(cases)
    profile = matrix.profile.on(facts_of(matrix.columns[column].target))
    entries = matrix.entries(column, cases)
    return {case: _symptom(entry, profile) for case, entry in zip(cases, entries, strict=True)}


def _symptom(entry: Entry, profile: Profile) -> Symptom:
    measurement = entry.measurement
    assert measurement is not None
    kinds = tuple(kind for kind in KINDS if kind in entry.faults)
    if Finding.WRONG_SHAPE in kinds:
        return Symptom(kinds, None, 100)
    wrong = sum(tally.count for each, tally in measurement.deviations.items() if Finding(each) in kinds)
    ulp = None
    if Finding.INACCURATE in kinds:
        wrong += _over_budget(entry, measurement, profile)
        ulp = measurement.max_ulp
    return Symptom(kinds, ulp, min(100, 100 * max(wrong, 1) / max(measurement.elements, 1)))


def _over_budget(entry: Entry, measurement: Measurement, profile: Profile) -> int:
    """Counts the elements over budget. Under a flat limit only the histogram tells, and may overcount."""
    case = entry.case
    terms = profile.terms(*case.kind)
    flat = terms.floats if case.dtype.is_float else terms.integers
    if not flat and terms.allowance and (usage := measurement.usage.get(terms.allowance)):
        return usage.over
    least_over = int(flat.value) + 1 if flat and not flat.absolute else 1
    return sum(measurement.histogram[least_over.bit_length() :])


def _step_above(size: float, steps: Iterable[float]) -> float | None:
    return next((step for step in steps if step >= _HEADROOM * size), None)


def _least(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _names(kinds: Iterable[Finding]) -> str:
    return listed(list(kinds), len(KINDS))
