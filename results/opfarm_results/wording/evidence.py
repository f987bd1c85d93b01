"""Why one result is what it is: the finding to blame, and the element that shows it."""

from opfarm_results.judging.profile import Profile
from opfarm_results.judging.selectors import facts_of
from opfarm_results.judging.verdict import budget, why_inconclusive
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.measurement import Deviation, Element
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.spelling import show
from opfarm_results.text import printable, shorten
from opfarm_suites.reference.expected import Caveat

BLAME = (
    Finding.WRONG_SHAPE,
    Finding.OUT_OF_BOUNDS,
    Finding.NOT_EXACT,
    Finding.OUT_OF_RANGE,
    Finding.INACCURATE,
    Finding.NON_FINITE,
    Finding.FLUSHED_SUBNORMAL,
    Finding.SIGNED_ZERO,
    Finding.UNSPECIFIED,
    Finding.ORDER_DEPENDENT,
    Finding.FLAKY,
)
"""A failure is put down to the first of these findings that it has. The first four fail under any profile."""


def blame(findings: tuple[Finding, ...]) -> Finding | None:
    return next((finding for finding in BLAME if finding in findings), None)


def fault(entry: Entry) -> Finding | None:
    """What a result is put down to. A finding that the profile tolerates never hides one that fails it."""
    return blame(entry.faults or entry.findings)


def witness(entry: Entry, profile: Profile) -> Element | None:
    """The element that shows a failure. It is not always the one at max ULP, which may be within budget."""
    measurement = entry.measurement
    if measurement is None or entry.status is not Status.FAIL:
        return None
    finding, case = fault(entry), entry.case
    for deviation in Deviation:
        if deviation.value == finding and deviation in measurement.deviations:
            return measurement.deviations[deviation].worst
    terms = profile.on(facts_of(entry.column.target)).terms(*case.kind)
    flat = terms.floats if case.dtype.is_float else terms.integers
    usage = measurement.usage.get(terms.allowance) if terms.allowance and not flat else None
    return usage.worst if usage and usage.over and usage.worst else measurement.worst


def budget_of(entry: Entry, profile: Profile) -> str:
    return printable(budget(profile, entry.case, facts_of(entry.column.target), entry.measurement))


def caveats(entry: Entry, profile: Profile) -> str:
    """Printable sentences on why a result is inconclusive, on rounded inputs, and on decompositions."""
    if (measurement := entry.measurement) is None:
        return ""
    reason = ""
    if entry.status is Status.INCONCLUSIVE:
        reason = why_inconclusive(profile, entry.case, facts_of(entry.column.target), measurement)
        if coverage := entry.coverage:
            reason += f" That holds for {coverage.inconclusive:,} of its {coverage.pieces:,} pieces."
    rounded = measurement.caveats.get(Caveat.ROUNDED_INPUT, "")
    sentences = [
        "" if rounded in reason else rounded,
        reason,
        measurement.caveats.get(Caveat.OUT_OF_RANGE, ""),
    ]
    if entry.result and entry.result.decomposed:
        sentences.append(
            f"The backend lacks {', '.join(entry.result.decomposed)}, and ran its decomposition."
        )
    return " ".join(shorten(printable(sentence), 600) for sentence in sentences if sentence)


def detail(entry: Entry, profile: Profile) -> str:
    """All that a result has to say besides its figures. It may hold outside text, as it came."""
    if entry.result is None:
        return ""
    misshapen = entry.measurement.wrong_shape if entry.measurement else None
    return " ".join(filter(None, (misshapen or entry.result.detail, caveats(entry, profile))))


def explain(entry: Entry, profile: Profile) -> str:
    """One printable line on a result that did not pass."""
    return " ".join(filter(None, (observed(entry, profile), excess(entry, profile))))


def observed(entry: Entry, profile: Profile) -> str:
    if entry.result is None:
        return str(entry.coverage) if entry.coverage and entry.coverage.measured else "it never ran."
    measurement = entry.result.measurement
    if measurement is None:
        return _gist(entry.result.detail) or f"it ended as {entry.status}."
    if measurement.wrong_shape is not None:
        return shorten(printable(f"what came back: {measurement.wrong_shape}"), 300)
    element = witness(entry, profile)
    seen = f"{describe(element)}." if element else f"findings: {', '.join(entry.findings) or 'none'}."
    sentences = (
        "" if entry.status is Status.INCONCLUSIVE else seen,
        caveats(entry, profile),
        str(entry.coverage or "").capitalize(),
    )
    return " ".join(filter(None, sentences))


def excess(entry: Entry, profile: Profile) -> str:
    """Sets the error against its budget. It is empty unless the result failed as inaccurate."""
    element = witness(entry, profile)
    if element is None or element.ulp is None or fault(entry) is not Finding.INACCURATE:
        return ""
    unit = " ULP" if element.expected.dtype.is_float else ""
    return f"Off by {element.ulp:,}{unit}; the budget is {budget_of(entry, profile)}."


def case_name(entry: Entry) -> str:
    return shorten(printable(with_node(entry.case)), 200)


def with_node(case: CaseInfo) -> str:
    """A case's id, and the name of its node where it is one of a model's."""
    return f"{case.id} ({case.place.node})" if case.place and case.place.node is not None else case.id


def describe(element: Element) -> str:
    inputs = ", ".join(map(show, element.inputs))
    where = f"input {inputs}" if inputs else printable(element.place)
    return f"{where}: expected {show(element.expected)}, got {show(element.actual)}"


def first_line(detail: str) -> str:
    """The cause that a result's detail opens with, without a child's last output."""
    return detail.strip().partition("\n")[0].removesuffix(". Its last output:")


def _gist(detail: str) -> str:
    """Keeps the first line, which has the cause, and the last, which has a child's last words."""
    lines = [line.strip() for line in detail.splitlines() if line.strip()]
    kept = lines if len(lines) <= 2 else [lines[0], "...", lines[-1]]
    return " ".join(shorten(printable(line), 200) for line in kept)
