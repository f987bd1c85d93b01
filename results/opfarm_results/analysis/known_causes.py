"""Which of an exploration's failures are news, although no two explorations draw the same cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.analysis.against import counterparts
from opfarm_results.analysis.causes import Showing, counts_of, stored_showings, untraced
from opfarm_results.analysis.expectations import Expectations
from opfarm_results.analysis.signatures import covers, is_named, signature_of
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.reduction import Signature
from opfarm_results.records.statuses import FAILURES
from opfarm_suites.tensor import Array

Known = Mapping[int, Sequence[Signature]]
"""The causes that are known on each column."""

_MOST_INCONCLUSIVE = 0.1
_FEW = 100
"""A share of fewer results may be chance."""


@dataclass(frozen=True)
class Sifted:
    """The arrays are columns by cases."""

    new: list[Showing]
    known: list[Showing]
    news: Array
    """The failures that no known cause gives."""
    doubtful: Array
    """The failures that a known cause may give, which were not shrunk far enough to tell."""


def known_in_run(old: Matrix, new: Matrix) -> Known:
    showings = stored_showings(old)
    return {
        column: [each.signature for each in showings if each.column == earlier and each.reduction.nature]
        for column, earlier in counterparts(old, new).items()
    }


def known_in_file(expectations: Expectations, matrix: Matrix) -> Known:
    return {
        index: [each.signature for each in expectations.causes if each.holds_on(column.target)]
        for index, column in enumerate(matrix.columns)
    }


def sift(matrix: Matrix, showings: Sequence[Showing], known: Known, open: Array) -> Sifted:
    """`open` marks the failures to judge. The others are excused already, or are judged by their ids."""
    news, doubtful = np.zeros((2, *open.shape), bool)
    new, old = [], []
    for showing in showings:
        ours, signature = known.get(showing.column, ()), showing.signature
        cases = [case for case in showing.cases if open[showing.column, case]]
        if not cases or is_known(signature, ours):
            old.append(showing)
            continue
        new.append(showing)
        shrunk = showing.reduction.nature and (showing.reduction.finished or is_named(signature))
        (doubtful if not shrunk and _may_be_known(signature, ours) else news)[showing.column, cases] = True
    for column, case in untraced(matrix, showings):
        if open[column, case]:
            stored, ours = matrix.stored_case(column, case), known.get(column, ())
            signature = signature_of((stored,), matrix.entry(column, case))
            if (len(stored.steps) > 1 and not is_named(signature)) or not is_known(signature, ours):
                (doubtful if _may_be_known(signature, ours) else news)[column, case] = True
    return Sifted(new, old, news, doubtful)


def is_known(signature: Signature, known: Sequence[Signature]) -> bool:
    """Each of its types may be known from another reduction."""
    typed = (signature.model_copy(update={"dtypes": (dtype,)}) for dtype in signature.dtypes)
    return all(any(covers(each, one) for each in known) for one in typed)


def _may_be_known(signature: Signature, known: Sequence[Signature]) -> bool:
    held = set(signature.operators)
    return any(each.status is signature.status and held.issuperset(each.operators) for each in known)


def blind_spots(new: Matrix, old: Matrix | None) -> Iterator[str]:
    """Some drawn cases are always unsupported or inconclusive. Yields words for a target with too many."""
    earlier = counterparts(old, new) if old else {}
    for index, column in enumerate(new.columns):
        now = counts_of(new, index)
        unclear = now[Status.INCONCLUSIVE]
        if unclear and not _judged(now):
            yield f"{column.label}: every case that it ran is inconclusive"
        elif (ran := unclear + _judged(now)) >= _FEW and unclear > _MOST_INCONCLUSIVE * ran:
            yield f"{column.label}: {unclear / ran:.0%} of the cases that it ran are inconclusive"
        if old and index in earlier and _judged(then := counts_of(old, earlier[index])):
            before, after = _judged(then) / then.total(), _judged(now) / max(now.total(), 1)
            if not after or (after < before / 2 and min(now.total(), then.total()) >= _FEW):
                yield f"{column.label}: {after:.0%} of the cases were judged, and before {before:.0%} were"


def _judged(counts: Counter[Status]) -> int:
    return sum(counts[status] for status in (Status.PASS, *FAILURES))
