"""One result of a model's case, in printable words for someone who has never heard of an ULP."""

import math
from collections.abc import Iterable

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.measurement import Element, Likeness
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.spelling import show
from opfarm_results.text import printable, shorten
from opfarm_results.wording import evidence
from opfarm_results.wording.highlights import DOES
from opfarm_suites.cases.model import Place
from opfarm_suites.reference.expected import Caveat

WHOLE = "the whole model"


def name(place: Place | None) -> str:
    return shorten(printable(place.node), 120) if place and place.node is not None else WHOLE


def call(place: Place) -> str:
    return shorten(printable(place.call), 180)


def operator(case: CaseInfo) -> str:
    return shorten(printable(case.operator), 60)


def does(entry: Entry) -> str:
    """How a result fails, as a verb."""
    if loss := _loss(entry):
        # The caveat opens with a sentence such as "It overflows."
        return loss.partition(".")[0].removeprefix("It ")
    fault = evidence.blame(entry.faults) or entry.status
    if fault is Finding.INACCURATE and entry.case.place and entry.case.place.precision:
        return "loses accuracy"
    return DOES[fault]


def wrong(entry: Entry, profile: Profile) -> str:
    """The sentence that shows a failure: the number that the type cannot hold, or a wrong value."""
    if loss := _loss(entry):
        return loss.partition(". ")[2] or loss
    if element := evidence.witness(entry, profile):
        return _wrong_value(element)
    return cause(entry, profile)


def cause(entry: Entry, profile: Profile) -> str:
    """Of a backend's own message it keeps the first line. The page and the JSON report have the rest."""
    message = evidence.first_line(entry.result.detail) if entry.result else ""
    words = shorten(printable(message), 280) or evidence.observed(entry, profile)
    return words[:1].upper() + words[1:]


def errors(likenesses: Iterable[Likeness]) -> tuple[str, str]:
    """The greatest error and the lowest cosine among some outputs. A dash stands for no figure."""
    likenesses = list(likenesses)
    error = max((each.max_abs_error for each in likenesses), default=None)
    cosine = min((each.cosine for each in likenesses if each.cosine is not None), default=None)
    if error == math.inf:
        return "NaN or inf", "-"  # The cosine of the remaining elements would only flatter.
    return "-" if error is None else f"{error:.3g}", "-" if cosine is None else f"{cosine:.6f}"


def outputs(entry: Entry) -> dict[str, Likeness]:
    return entry.measurement.outputs if entry.measurement else {}


def _loss(entry: Entry) -> str:
    if entry.status is not Status.FAIL or entry.measurement is None:
        return ""
    return shorten(printable(entry.measurement.caveats.get(Caveat.OUT_OF_RANGE, "")), 300)


def _wrong_value(element: Element) -> str:
    right, given = element.expected.value, element.actual.value
    comparable = element.expected.dtype.is_float and right and math.isfinite(given - right)
    share = abs(given / right - 1) if comparable else math.inf
    size = f" ({100 * share:.2g}% off)" if 1e-6 <= share < 0.99 else ""
    where = f"At [{','.join(map(str, element.index))}]" if element.index else "There"
    return f"{where} it got {show(element.actual)}, which should be {show(element.expected)}{size}."
