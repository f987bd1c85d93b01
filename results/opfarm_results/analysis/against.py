"""The gate that fails only on what is worse than in an earlier run, its baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opfarm_results.analysis.diff import changed, spelled
from opfarm_results.analysis.pairing import paired_columns
from opfarm_results.analysis.symptoms import symptoms, worsening
from opfarm_results.judging.selectors import dimensions_with
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, OWED, STATUSES, UNMEASURED, among
from opfarm_results.text import listed, plural
from opfarm_suites.tensor import Array

_NAMED = 8


@dataclass(frozen=True)
class Comparison:
    worse: dict[tuple[int, int], str]
    """By column and case of the new run: words for what the result was before."""
    known: Array
    """Columns by cases: true for a failure that was there before, and no milder."""
    fixed: int
    uncompared: Array
    """Columns by cases: true for a failure that the baseline has no result to compare with."""
    gaps: tuple[str, ...]
    """Printable words for each other way in which something worse could have gone unseen."""
    changes: tuple[str, ...]
    """Printable words for each dimension of a target that changed, such as its library's version."""


def counterparts(old: Matrix, new: Matrix) -> dict[int, int]:
    """Maps columns of the new run to the old one's. One backend's failure never excuses another's."""
    pairs = paired_columns(old.columns, new.columns)
    return {b: a for a, b in pairs if old.columns[a].target.backend == new.columns[b].target.backend}


def compare(old: Matrix | None, new: Matrix, drawn: frozenset[str] = frozenset()) -> Comparison:
    """Both were judged by one profile and measured by the same numerics. Without `old`, nothing is known.

    `drawn` has the ids of explorations' cases, which need not be in both runs, nor each be conclusive.
    """
    columns = counterparts(old, new) if old else {}
    places = {(case.id, case.digest): index for index, case in enumerate(old.cases)} if old else {}
    source = np.array([places.get((case.id, case.digest), -1) for case in new.cases], np.intp)
    fixed_list = np.array([case.id not in drawn for case in new.cases], bool)
    now = new.grid["status"]
    then = np.full_like(now, STATUSES.index(Status.MISSING))
    grown: dict[tuple[int, int], str] = {}
    for column, earlier in columns.items():
        assert old is not None
        then[column, source >= 0] = old.grid["status"][earlier, source[source >= 0]]
        both = np.flatnonzero(_is(then[column], Status.FAIL) & _is(now[column], Status.FAIL))
        before, after = symptoms(old, earlier, source[both].tolist()), symptoms(new, column, both.tolist())
        for case in both.tolist():
            if words := worsening(before[int(source[case])], after[case]):
                grown[column, case] = words

    failing, failed, unsupported = among(now, FAILURES), among(then, FAILURES), _is(now, Status.UNSUPPORTED)
    fell = failing & _is(then, Status.PASS, Status.INCONCLUSIVE, Status.UNSUPPORTED)
    fell |= _is(now, Status.CRASH, Status.TIMEOUT) & _is(then, Status.FAIL)
    fell |= unsupported & _is(then, Status.PASS)
    worse = {(a, b): f"it was `{STATUSES[then[a, b]]}`" for a, b in np.argwhere(fell).tolist()}
    counts = {
        "unsupported now, and so no longer measured": unsupported & ~among(then, UNMEASURED) & ~fell,
        "inconclusive, so that nothing worse would show": new.inconclusive_in_part()
        | (_is(now, Status.INCONCLUSIVE) & (fixed_list | _is(then, Status.PASS, *FAILURES))),
    }
    gaps = [
        f"{words}: {plural(int(where.sum()), 'result')}" for words, where in counts.items() if where.any()
    ]
    known = failing & failed & ~fell
    for spot in grown:
        known[spot] = False
    return Comparison(
        worse=worse | grown,
        known=known,
        fixed=int((failed & _is(now, Status.PASS)).sum()),
        uncompared=failing & among(then, OWED) & fixed_list,
        gaps=(*gaps, *_unmeasured(new), *(_gone(old, new, columns, drawn) if old else ())),
        changes=tuple(_changes(old, new, columns)) if old else (),
    )


def _is(status: Array, *statuses: Status) -> Array:
    return among(status, statuses)


def _unmeasured(new: Matrix) -> Iterator[str]:
    if new.absent:
        yield f"absent: {listed(new.absent, _NAMED)}, being offline"
    if not new.complete:
        yield "incomplete: some results are missing or in error"
    elif not (new.passed or new.failed or new.inconclusive) or new.beside_the_point:
        yield (
            "nothing to judge: no target supports any of these cases, or a kernel or build ran on none, "
            "or no model ran whole"
        )


def _gone(old: Matrix, new: Matrix, columns: dict[int, int], drawn: frozenset[str]) -> Iterator[str]:
    """What the baseline measured and the new run was not even asked to."""
    measured = ~among(old.grid["status"], UNMEASURED)
    left = [index for index in np.flatnonzero(measured.any(axis=1)).tolist() if index not in columns.values()]
    if labels := [old.columns[i].label for i in left if old.columns[i].target.worker not in new.absent]:
        yield f"gone, or not told from a like target: {listed(labels, _NAMED)}"
    kept = drawn | {case.id for case in new.cases}
    ids = [old.cases[index].id for index in np.flatnonzero(measured.any(axis=0)).tolist()]
    if lacking := [id for id in ids if id not in kept]:
        yield f"no longer run: {plural(len(lacking), 'case')}, such as {lacking[0]!r}"


def _changes(old: Matrix, new: Matrix, columns: dict[int, int]) -> Iterator[str]:
    for column, earlier in columns.items():
        then, now = (dimensions_with(c.target, "worker") for c in (old.columns[earlier], new.columns[column]))
        if differences := spelled(changed(then, now)):
            yield f"{new.columns[column].label}: {', '.join(differences)}"
