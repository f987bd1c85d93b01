"""Every answer that a profile passes, in a form that a page or a script can check without opfarm.

A value's rank is its place among all the values of its type. As an element's rank rises, its verdict
changes only at the ends of a few limits. So one verdict for each stretch between those ends gives the ranges
that pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_orchestrator.triage.repro import ranks
from opfarm_orchestrator.triage.repro.elements import Elements
from opfarm_results.judging.profile import Profile, Terms
from opfarm_results.judging.rows import summarize
from opfarm_results.judging.verdict import judge, why_inconclusive
from opfarm_results.measuring.measure import BLOCK, measure
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.measurement import Element
from opfarm_results.records.records import Outcome, Result, Status
from opfarm_results.records.statuses import STATUSES
from opfarm_results.text import printable
from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import Array, format_of, is_float
from opfarm_suites.reference.expected import Allowance, Expected


@dataclass(frozen=True)
class Accepted:
    """What passes for one output."""

    name: str
    values: Array
    """The right answer."""
    lows: Array
    highs: Array
    """Ranks, as ranges by flat elements. An element passes if it is in any of its ranges, ends included."""


@dataclass(frozen=True)
class AnswerKey:
    outputs: tuple[Accepted, ...]
    profile: str
    """Its name. Printable, as is the next."""
    inconclusive: str
    """Why an answer that is within the ranges proves nothing. Empty where it is a pass."""

    def position_of(self, element: Element) -> int:
        """Among the flat elements of its output."""
        (shape,) = (output.values.shape for output in self.outputs if output.name == element.output)
        return int(np.ravel_multi_index(element.index, shape))


@np.errstate(all="ignore")
def answer_key(
    case: Case, expected: Sequence[Expected], profile: Profile, dimensions: Mapping[str, str]
) -> AnswerKey:
    """`dimensions` choose among the profile's rules, as in `judge`."""
    info = CaseInfo.of(case)
    terms = profile.on(dimensions).terms(info.operator, info.row, info.dtype, info.has_tolerance)
    right = measure(expected, {output.name: output.values for output in expected})
    rows = summarize([Result(case=0, outcome=Outcome.MEASURED, measurement=right)])
    status = STATUSES[judge(profile, [info], dimensions, rows).status[0]]
    doubt = why_inconclusive(profile, info, dimensions, right) if status is Status.INCONCLUSIVE else ""
    by_default = terms.allowance is Allowance.DEFAULT and terms.floats is None
    if not doubt and by_default and any(output.unbounded is not None for output in expected):
        doubt = "Rounding may take some elements of the output anywhere, so only opfarm can judge them."
    outputs = tuple(_accepted(output, terms) for output in expected)
    return AnswerKey(outputs, printable(profile.name), printable(doubt))


def _accepted(expected: Expected, terms: Terms) -> Accepted:
    size, right = expected.values.size, ranks.of(expected.values.ravel())
    lows: list[Array] = []
    highs: list[Array] = []
    for start in range(0, size, BLOCK):
        block = slice(start, start + BLOCK)
        for number, (where, low, high) in enumerate(_ranges(Elements.of(expected, block), terms)):
            if number == len(lows):
                # An element that needs fewer ranges than another fills them with its right value.
                lows.append(right.copy())
                highs.append(right.copy())
            lows[number][block][where], highs[number][block][where] = low, high
    if (other := expected.as_right) is not None:
        lows.append(ranks.of(other.ravel()))
        highs.append(lows[-1])
    return Accepted(expected.name, expected.values, np.array(lows), np.array(highs))


def _ranges(elements: Elements, terms: Terms) -> Iterator[tuple[Array, Array, Array]]:
    """The elements that have a first range, with its ends; then those that have a second, and so on."""
    starts = np.sort(list(_turning_points(elements, terms)), axis=0)
    starts = np.maximum(starts, ranks.first(elements.values.dtype))
    ends = np.vstack([starts[1:] - 1, np.full_like(starts[:1], format_of(starts.dtype).highest)])
    passes = np.array([elements.passes(ranks.values(row, elements.values.dtype), terms) for row in starts])
    edged = np.pad(passes, ((1, 1), (0, 0)))
    opens, closes = passes & ~edged[:-2], passes & ~edged[2:]
    numbers = opens.cumsum(axis=0)
    for number in range(1, int(numbers.max()) + 1):
        where = np.flatnonzero(numbers[-1] >= number)
        first, last = ((edge & (numbers == number)).argmax(axis=0)[where] for edge in (opens, closes))
        yield where, starts[first, where], ends[last, where]


def _turning_points(elements: Elements, terms: Terms) -> Iterator[Array]:
    """For each element, every rank whose verdict may differ from that of the rank before it."""
    values = elements.values
    spans = [ranks.span(centre, limit) for centre in elements.centres for limit in elements.budgets(terms)]
    spans += [(ranks.of(centre), ranks.of(centre)) for centre in elements.centres]
    if elements.bounds:
        spans.append(ranks.between(*elements.bounds, values.dtype))
    if is_float(values):
        specials = [ranks.of(np.full_like(values, special)) for special in (-np.inf, -0.0, 0.0, np.inf)]
        spans += [(special, special) for special in specials]
    yield np.zeros_like(ranks.of(values))
    for low, high in spans:
        yield low
        yield high + 1  # Past the last rank it wraps to the first, which is a turning point anyway.
