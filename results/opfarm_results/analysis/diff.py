"""What changed between two runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import StrEnum

import numpy as np

from opfarm_results.headings import Column
from opfarm_results.matrix import Matrix
from opfarm_results.records import Status, Target
from opfarm_results.selectors import dimensions_with
from opfarm_results.statuses import FAILURES, OWED, STATUSES, among
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array


class Kind(StrEnum):
    REGRESSION = "regression"
    """It passed, and now fails, crashes, hangs or is unsupported."""
    FIX = "fix"
    CHANGE = "change"
    """Any other new status, such as from a crash to a failure."""
    DRIFT = "drift"
    """The same status, with another max ULP."""


class Change(Record):
    kind: Kind
    case: str
    old: Status
    new: Status
    old_ulp: int | None
    new_ulp: int | None


class Pair(Record):
    """One target then and now."""

    old: str
    new: str
    dimensions: dict[str, tuple[str | None, str | None]]
    """Those that changed, each with its old and its new value."""
    compared: int
    unmeasured: int
    """Cases that cannot be compared, since one side is `missing`, `error` or measured only in part."""
    changes: tuple[Change, ...]
    """In the order of `Kind`, and then the largest change in ULP first."""


class Diff(Record):
    old: str
    new: str
    profile: str
    pairs: tuple[Pair, ...]
    only_old: tuple[str, ...]
    """Targets without a counterpart."""
    only_new: tuple[str, ...]
    cases_only_old: int
    """A case whose content changed counts here and below."""
    cases_only_new: int

    def count(self, kind: Kind) -> int:
        return sum(change.kind is kind for pair in self.pairs for change in pair.changes)


def diff(old: Matrix, new: Matrix) -> Diff:
    """Both must have been judged by the same profile."""
    old_run, new_run = old.runs[-1], new.runs[-1]
    if old_run.numerics != new_run.numerics:
        raise BadInput(
            f"{old_run.id} and {new_run.id} were measured against different versions of the reference"
        )
    then = {(case.id, case.digest): index for index, case in enumerate(old.cases)}
    shared = [(then[c.id, c.digest], index) for index, c in enumerate(new.cases) if (c.id, c.digest) in then]
    paired = _pair(old.columns, new.columns)
    if not shared:
        raise BadInput(f"{old_run.id} and {new_run.id} have no case in common{_advice(old, new)}")
    if not paired:
        raise BadInput(f"{old_run.id} and {new_run.id} have no target in common")
    before, after = np.array(shared).T
    ids = [new.cases[index].id for index in after.tolist()]
    old_part, new_part = old.measured_in_part()[:, before], new.measured_in_part()[:, after]
    return Diff(
        old=old_run.id,
        new=new_run.id,
        profile=new.profile.name,
        pairs=tuple(
            _compare(
                old.columns[a],
                new.columns[b],
                old.grid[a][before],
                new.grid[b][after],
                ids,
                in_part=old_part[a] | new_part[b],
            )
            for a, b in paired
        ),
        only_old=tuple(c.label for i, c in enumerate(old.columns) if all(i != a for a, _ in paired)),
        only_new=tuple(c.label for i, c in enumerate(new.columns) if all(i != b for _, b in paired)),
        cases_only_old=len(old.cases) - len(shared),
        cases_only_new=len(new.cases) - len(shared),
    )


def _advice(old: Matrix, new: Matrix) -> str:
    for some, other in ((old, new), (new, old)):
        ids = {case.id for case in other.cases}
        if piece := next((case for case in some.cases if case.piece and case.piece.of in ids), None):
            return (
                f": one has a whole exhaustive case, and the other only pieces of it. --case {piece.id} "
                "compares a piece"
            )
    return ""


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """The dimensions that differ, each with its old and its new value."""
    return {k: (then.get(k), now.get(k)) for k in sorted({*then, *now}) if then.get(k) != now.get(k)}


def _kind_of_target(target: Target) -> tuple[str, ...]:
    return target.backend, target.dimensions.get("variant", ""), target.dimensions.get("kernel", "")


def _options(target: Target) -> str:
    return target.spec.partition(",")[2]


# From the same target to ever looser likenesses: another version, other options, another machine.
_LIKENESSES: tuple[Callable[[Target], Hashable], ...] = (
    lambda t: t.id,
    lambda t: (t.worker_id, t.device, _kind_of_target(t), _options(t)),
    lambda t: (t.worker_id, t.device, _kind_of_target(t)),
    lambda t: (t.worker, t.device, _kind_of_target(t), _options(t)),
    lambda t: (t.device, _kind_of_target(t), _options(t)),
)


def _pair(old: Sequence[Column], new: Sequence[Column]) -> list[tuple[int, int]]:
    """Only where the likeness leaves no choice. Two runs of one target each are always a pair."""
    if len(old) == len(new) == 1:
        return [(0, 0)]
    free = (set(range(len(old))), set(range(len(new))))
    pairs = []
    for likeness in _LIKENESSES:
        alike: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, columns in enumerate((old, new)):
            for index in free[side]:
                alike[likeness(columns[index].target)][side].append(index)
        for then, now in alike.values():
            if len(then) == len(now) == 1:
                pairs.append((then[0], now[0]))
                free[0].remove(then[0])
                free[1].remove(now[0])
    return sorted(pairs, key=lambda pair: pair[1])


def _compare(
    old: Column, new: Column, before: Array, after: Array, ids: Sequence[str], in_part: Array
) -> Pair:
    unmeasured = among(before["status"], OWED) | among(after["status"], OWED)
    # The worst of some pieces is only a lower bound, which would read as a drift.
    unmeasured |= in_part & among(before["status"], (Status.FAIL,)) & among(after["status"], (Status.FAIL,))
    differs = (before["status"] != after["status"]) | (before["max_ulp"] != after["max_ulp"])
    changes = [_change(ids[i], before[i], after[i]) for i in np.flatnonzero(differs & ~unmeasured).tolist()]
    changes.sort(key=lambda c: (list(Kind).index(c.kind), -abs((c.new_ulp or 0) - (c.old_ulp or 0))))
    return Pair(
        old=old.label,
        new=new.label,
        dimensions=changed(dimensions_with(old.target, "worker"), dimensions_with(new.target, "worker")),
        compared=int((~unmeasured).sum()),
        unmeasured=int((unmeasured & before["held"] & after["held"]).sum()),
        changes=tuple(changes),
    )


def _change(case: str, before: Array, after: Array) -> Change:
    old, new = STATUSES[before["status"]], STATUSES[after["status"]]
    if old is new:
        kind = Kind.DRIFT
    elif old is Status.PASS:
        kind = Kind.REGRESSION
    else:
        kind = Kind.FIX if new is Status.PASS and old in FAILURES else Kind.CHANGE
    old_ulp, new_ulp = (int(spot["max_ulp"]) if spot["has_ulp"] else None for spot in (before, after))
    return Change(kind=kind, case=case, old=old, new=new, old_ulp=old_ulp, new_ulp=new_ulp)
