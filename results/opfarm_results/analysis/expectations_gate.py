"""The gate that fails only on news: the bad results that no expectation covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.analysis.causes import drawn_in
from opfarm_results.analysis.expectations import (
    ALL_DRAWN,
    NEWS,
    Choice,
    Expectation,
    Expectations,
)
from opfarm_results.analysis.symptoms import KINDS, Bounds, Symptom, symptoms
from opfarm_results.judging.verdict import findings_of
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Finding, Status, Target
from opfarm_results.records.statuses import OWED, UNMEASURED, among
from opfarm_results.text import plural, printable
from opfarm_results.wording.evidence import blame
from opfarm_suites.errors import BadInput
from opfarm_suites.spelling import matching_ids
from opfarm_suites.tensor import Array


@dataclass(frozen=True)
class Gate:
    news: Array
    """Columns by cases: true where a result is bad, and not expected to be."""
    unlike: dict[tuple[int, int], str]
    """By column and case, for news that an entry expects to fail: words for how this failure differs."""
    expected: int
    gone: tuple[Choice, ...]
    """What is required, and matches neither a target of the run nor an absent one."""
    unmeasured: tuple[Choice, ...]
    """What is required and not gone, but matches no target on which anything was measured."""
    inconclusive: Array
    """Columns by cases: true where a result is inconclusive, and no entry accepts that."""
    inconclusive_in_part: Array
    """Columns by cases: true where an exhaustive result fails, with an inconclusive piece not accepted."""
    counted_inconclusive: int
    """How many inconclusive results an exploration only counted, and no entry accepts."""
    idle: bool
    """Whether there is nothing to judge: every result is unsupported, or all of a user's kernel."""
    whole: bool
    """Whether the run had all its workers, and has all its results."""
    stale: tuple[str, ...]
    """Words for each entry that promises a failure which this run did not show."""
    unused: tuple[int, ...]
    """The numbers of the entries that match no case and target of this run."""
    unbounded: tuple[int, ...]
    """The numbers of the entries that excused a failure without knowing its kind and size."""

    @property
    def failed(self) -> bool:
        return bool(self.gone or self.news.any())

    @property
    def passed(self) -> bool:
        unjudged = self.inconclusive.any() or self.inconclusive_in_part.any() or self.counted_inconclusive
        return self.whole and not (self.failed or self.unmeasured or self.idle or unjudged)


class Failures:
    """The results of a matrix whose status is `fail`. A column's details are read when first needed."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.where = among(matrix.grid["status"], (Status.FAIL,))
        self._columns: dict[int, dict[int, Symptom]] = {}

    def symptom(self, column: int, case: int) -> Symptom:
        if column not in self._columns:
            self._columns[column] = symptoms(
                self._matrix, column, np.flatnonzero(self.where[column]).tolist()
            )
        return self._columns[column][case]

    def unlike(self, entry: Expectation, column: int, case: int) -> str:
        """Words for how a result fails otherwise than the entry expects. Empty where it does not.

        An entry without bounds excuses any size. It excuses any kind too, unless its reason names one.
        """
        if not self.where[column, case]:
            return ""
        if entry.bounds != Bounds():
            return entry.bounds.excess(self.symptom(column, case))
        cause = blame(findings_of(int(self._matrix.grid["findings"][column, case])))
        known = entry.reason.removesuffix(f", {Finding.FLAKY}").removesuffix(f", {Finding.ORDER_DEPENDENT}")
        # `expect` gives the finding as the reason, which is all that a file without bounds knows of the kind.
        return f"it fails as {cause}, and was known as {known}" if known in KINDS and known != cause else ""


def covered_by(ids: Sequence[str], glob: str) -> list[int]:
    """The positions of the ids that an entry's glob covers.

    A word with two meanings covers none: `sum/*` may be meant for a file of that name, in another run.
    """
    try:
        return matching_ids(ids, glob)
    except BadInput:
        return []


def gate(matrix: Matrix, expectations: Expectations) -> Gate:
    status, failures = matrix.grid["status"], Failures(matrix)
    bad, inconclusive = among(status, NEWS), among(status, (Status.INCONCLUSIVE,))
    # Every target lacks some of what is drawn, and an entry for drawn cases cannot hold for each of them.
    drawn = drawn_in(matrix)
    bad &= ~(drawn & among(status, (Status.UNSUPPORTED,)))
    judged = ~among(status, OWED) & ~inconclusive & ~drawn
    excused, in_part = np.zeros(status.shape, bool), matrix.inconclusive_in_part()
    ids = [case.id for case in matrix.cases]
    stale, unused, unbounded, unlike = [], [], set(), {}
    for number, entry in enumerate(expectations.entries, 1):
        columns, used = entry.columns(matrix), False
        for glob in entry.cases if columns else ():
            # Unlike with `--case`, a sequence's other cases do not come along.
            cases = covered_by(ids, glob)
            spots = np.ix_(np.array(columns), np.array(cases, np.intp))
            covered = int(matrix.grid["held"][spots].sum())
            used |= bool(covered)
            held = among(status[spots], entry.statuses)
            if other := int((judged[spots] & ~held).sum()):
                verdicts = " or ".join(entry.statuses)
                stale.append(
                    printable(f"expect {number}: {glob} is no longer `{verdicts}` in {other:,} of ")
                    + f"{plural(covered, 'result')}"
                )
            for i, j in np.argwhere(held & failures.where[spots]).tolist():
                if words := failures.unlike(entry, columns[i], cases[j]):
                    held[i, j], unlike[columns[i], cases[j]] = False, f"{words} (expect {number})"
                elif entry.bounds == Bounds():
                    unbounded.add(number)
            excused[spots] |= held
            if Status.INCONCLUSIVE in entry.statuses:
                in_part[spots] = False
        if not used and ALL_DRAWN not in entry.cases:
            unused.append(number)
    lacking = unmeasured(matrix, expectations.required)
    gone = _matching_none(lacking, [*(column.target for column in matrix.columns), *matrix.absent_targets])
    return Gate(
        news=bad & ~excused,
        unlike={spot: words for spot, words in unlike.items() if not excused[spot]},
        expected=int(((bad | inconclusive) & excused).sum()),
        gone=gone,
        unmeasured=tuple(choice for choice in lacking if choice not in gone),
        inconclusive=inconclusive & ~excused,
        inconclusive_in_part=in_part,
        counted_inconclusive=sum(
            counts[Status.INCONCLUSIVE]
            for column, counts in zip(matrix.columns, matrix.counted, strict=True)
            if not expectations.accepts_inconclusive_draws(column.target)
        ),
        idle=matrix.complete and (not measured(matrix) or matrix.beside_the_point),
        whole=matrix.complete and not matrix.absent,
        stale=tuple(stale),
        unused=tuple(unused),
        unbounded=tuple(sorted(unbounded)),
    )


def present(matrix: Matrix) -> list[int]:
    """The columns on which anything ran."""
    return np.flatnonzero(~among(matrix.grid["status"], OWED).all(axis=1)).tolist()


def unmet(matrix: Matrix, choices: Iterable[Choice]) -> tuple[Choice, ...]:
    """The choices that match no target on which anything ran."""
    return _matching_none(choices, [matrix.columns[column].target for column in present(matrix)])


def measured(matrix: Matrix) -> list[int]:
    """The columns on which anything ran and was supported."""
    return np.flatnonzero(~among(matrix.grid["status"], UNMEASURED).all(axis=1)).tolist()


def unmeasured(matrix: Matrix, choices: Iterable[Choice]) -> tuple[Choice, ...]:
    """The choices that match no target on which anything ran and was supported."""
    return _matching_none(choices, [matrix.columns[column].target for column in measured(matrix)])


def _matching_none(choices: Iterable[Choice], targets: Sequence[Target]) -> tuple[Choice, ...]:
    return tuple(choice for choice in choices if not any(map(choice.matches, targets)))
