"""What changed between two runs."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from opfarm_results.analysis.model_changes import ModelChange, Verdicts, model_changes, verdicts_by_column
from opfarm_results.analysis.pairing import paired_columns
from opfarm_results.analysis.symptoms import Symptom, symptoms, worsening
from opfarm_results.judging.selectors import LACKING, dimensions_with
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import models_of
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, OWED, STATUSES, UNMEASURED, among
from opfarm_results.text import listed, plural, printable
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array


class Kind(StrEnum):
    REGRESSION = "regression"
    """It passed and now fails or is unsupported, was inconclusive and now fails, or fails worse."""
    FIX = "fix"
    CHANGE = "change"
    """Any other new status, such as from a crash to a failure, or a milder kind of failure."""
    DRIFT = "drift"
    """The same status, with another max ULP."""


class Change(Record):
    kind: Kind
    case: str
    old: Status
    new: Status
    old_ulp: int | None
    new_ulp: int | None
    worse: str = ""
    """How a failure has become worse, if it has."""
    node: str | None = None
    """The node's name, where the case is one of a model's."""


class Pair(Record):
    """One target then and now."""

    old: str
    new: str
    dimensions: dict[str, tuple[str | None, str | None]]
    """The dimensions that changed, each with its old and its new value."""
    compared: int
    unmeasured: int
    """Cases that cannot be compared, since one side is `missing`, `error` or measured only in part."""
    inconclusive: int
    """Cases that are inconclusive in the new run, where a regression would not have shown."""
    unsupported: int
    """Cases that ran in the old run, and that the new one does not support."""
    unrelated: bool
    """Whether both the worker and the backend differ, so that the old target was not measured again."""
    changes: tuple[Change, ...]
    """The changes, in the order of `Kind`, and then with the largest change in ULP first."""
    models: tuple[ModelChange, ...] = ()
    """The models whose verdict or culprits changed."""

    @property
    def whole(self) -> bool:
        return not (self.unmeasured or self.inconclusive or self.unsupported or self.unrelated)

    @property
    def title(self) -> str:
        return self.new if self.old == self.new else f"{self.old} -> {self.new}"


class Diff(Record):
    old: str
    new: str
    profile: str
    pairs: tuple[Pair, ...]
    only_old: tuple[str, ...]
    """Targets without a counterpart."""
    only_new: tuple[str, ...]
    cases_only_old: int
    """A case whose content changed counts both here and in `cases_only_new`."""
    cases_only_new: int
    absent: tuple[str, ...]
    """The workers that the new run should have had."""
    absent_old: tuple[str, ...]
    """The workers that the old run should have had, for which there is nothing to compare with."""

    @property
    def whole(self) -> bool:
        """Whether the new run judged all that the old one had, and neither lacked a worker."""
        lacking = self.only_old or self.cases_only_old or self.absent or self.absent_old
        return not lacking and all(pair.whole for pair in self.pairs)

    def count(self, kind: Kind) -> int:
        return sum(change.kind is kind for pair in self.pairs for change in pair.changes)

    @property
    def tally(self) -> str:
        regressed, fixed, changed, drifted = map(self.count, Kind)
        compared = sum(pair.compared for pair in self.pairs)
        return (
            f"{regressed:,} regressed, {fixed:,} fixed, {changed:,} changed status, {drifted:,} drifted, "
            f"of {plural(compared, 'result')} on {plural(len(self.pairs), 'target')}"
        )

    def notes(self) -> Iterator[str]:
        """Yields printable sentences on what only one run has, and on whether the comparison is whole."""
        for labels, cases, run in (
            (self.only_old, self.cases_only_old, self.old),
            (self.only_new, self.cases_only_new, self.new),
        ):
            if alone := [*labels, plural(cases, "case")] if cases else labels:
                yield f"Only in {printable(run)}, so not compared: {listed(alone, 8)}."
        for workers, run in ((self.absent_old, self.old), (self.absent, self.new)):
            if workers:
                yield f"Absent from {printable(run)}, so not compared: {listed(workers, 50)}."
        if not self.whole:
            yield "The comparison is incomplete, so a regression may have gone unseen."


def gaps(*pairs: Pair) -> Iterator[str]:
    """Yields a phrase for each way in which a regression on these targets could have gone unseen."""
    counts = {
        "not compared, being missing or in error": sum(pair.unmeasured for pair in pairs),
        "inconclusive now, so that a regression would not show": sum(pair.inconclusive for pair in pairs),
        "unsupported now, and so no longer measured": sum(pair.unsupported for pair in pairs),
    }
    noun = "case" if len(pairs) == 1 else "result"
    yield from (f"{words}: {plural(count, noun)}" for words, count in counts.items() if count)
    if any(pair.unrelated for pair in pairs):
        yield "another backend on another worker, so the old target was not measured again"


def spelled(dimensions: Mapping[str, tuple[str | None, str | None]]) -> list[str]:
    """A printable line for each dimension that changed."""
    return [
        printable(f"{key}: {old or LACKING} -> {new or LACKING}") for key, (old, new) in dimensions.items()
    ]


def diff(old: Matrix, new: Matrix) -> Diff:
    """Compares two matrices, which must have been judged by the same profile."""
    old_run, new_run = old.runs[-1], new.runs[-1]
    if old_run.id == new_run.id:
        raise BadInput(
            f"both are the run {new_run.id}, which cannot differ from itself. A label names its latest run, "
            "LABEL~1 the one before, and `opfarm runs` lists the ids of all."
        )
    if old_run.numerics != new_run.numerics:
        raise BadInput(
            f"{old_run.id} and {new_run.id} were measured by different rules (numerics {old_run.numerics} "
            f"and {new_run.numerics}), so their verdicts do not compare. Make a new run to compare with."
        )
    then = {(case.id, case.digest): index for index, case in enumerate(old.cases)}
    shared = [(then[c.id, c.digest], index) for index, c in enumerate(new.cases) if (c.id, c.digest) in then]
    paired = paired_columns(old.columns, new.columns)
    if not shared:
        raise BadInput(f"{old_run.id} and {new_run.id} have no case in common{_advice(old, new)}")
    if not paired:
        raise BadInput(f"{old_run.id} and {new_run.id} have no target in common")
    before, after = np.array(shared).T
    cases = [new.cases[index] for index in after.tolist()]
    old_sides, new_sides = _sides(old, before), _sides(new, after)
    return Diff(
        old=old_run.id,
        new=new_run.id,
        profile=new.profile.name,
        pairs=tuple(_compare(old_sides[a], new_sides[b], cases) for a, b in paired),
        only_old=tuple(c.label for i, c in enumerate(old.columns) if all(i != a for a, _ in paired)),
        only_new=tuple(c.label for i, c in enumerate(new.columns) if all(i != b for _, b in paired)),
        cases_only_old=len(old.cases) - len(shared),
        cases_only_new=len(new.cases) - len(shared),
        absent=tuple(map(printable, new.absent)),
        absent_old=tuple(map(printable, old.absent)),
    )


def _advice(old: Matrix, new: Matrix) -> str:
    for some, other in ((old, new), (new, old)):
        ids = {case.id for case in other.cases}
        if piece := next((case for case in some.cases if case.piece and case.piece.of in ids), None):
            return (
                f": one has a whole exhaustive case, and the other only pieces of it. --case {piece.id} "
                "compares a piece"
            )
    if {c.id for c in old.cases if c.place} & {c.id for c in new.cases if c.place}:
        return ": the model's file or its inputs differ, and only runs of the same ones compare"
    return ""


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """The dimensions that differ, each with its old and its new value."""
    return {k: (then.get(k), now.get(k)) for k in sorted({*then, *now}) if then.get(k) != now.get(k)}


class _Side(NamedTuple):
    """One column of one run, at the cases that both runs have."""

    matrix: Matrix
    column: int
    cases: Array
    in_part: Array
    inconclusive_in_part: Array
    verdicts: Verdicts

    @property
    def line(self) -> Array:
        line: Array = self.matrix.grid[self.column][self.cases]
        return line

    def symptoms(self, where: Array) -> list[Symptom]:
        return list(symptoms(self.matrix, self.column, self.cases[where].tolist()).values())


def _sides(matrix: Matrix, cases: Array) -> list[_Side]:
    in_part = matrix.measured_in_part()[:, cases], matrix.inconclusive_in_part()[:, cases]
    parts = zip(*in_part, verdicts_by_column(models_of(matrix), len(matrix.columns)), strict=True)
    return [_Side(matrix, column, cases, *each) for column, each in enumerate(parts)]


def _compare(old: _Side, new: _Side, cases: Sequence[CaseInfo]) -> Pair:
    before, after = old.line, new.line
    failing = among(before["status"], (Status.FAIL,)) & among(after["status"], (Status.FAIL,))
    unmeasured = among(before["status"], OWED) | among(after["status"], OWED)
    # The worst of some pieces is only a lower bound, which would read as a drift.
    unmeasured |= (old.in_part | new.in_part) & failing
    differs = (before["status"] != after["status"]) | (before["max_ulp"] != after["max_ulp"])
    differs |= before["faults"] != after["faults"]
    anew = np.flatnonzero(failing & ~unmeasured & (differs | (before["output_hash"] != after["output_hash"])))
    both = zip(anew.tolist(), old.symptoms(anew), new.symptoms(anew), strict=True)
    worse = {index: words for index, then, now in both if (words := worsening(then, now))}
    differs[list(worse)] = True

    changes = [
        _change(cases[i], before[i], after[i], worse.get(i, ""))
        for i in np.flatnonzero(differs & ~unmeasured).tolist()
    ]
    changes.sort(key=_order)
    inconclusive = among(after["status"], (Status.INCONCLUSIVE,)) | new.inconclusive_in_part
    unsupported = ~among(before["status"], UNMEASURED) & among(after["status"], (Status.UNSUPPORTED,))
    passed = np.flatnonzero(among(after["status"], (Status.PASS,))).tolist() if new.verdicts else []
    passing = {place for index in passed if (place := cases[index].place)}
    then, now = old.matrix.columns[old.column], new.matrix.columns[new.column]
    return Pair(
        old=then.label,
        new=now.label,
        dimensions=changed(dimensions_with(then.target, "worker"), dimensions_with(now.target, "worker")),
        compared=int((~unmeasured).sum()),
        unmeasured=int((unmeasured & before["held"] & after["held"]).sum()),
        inconclusive=int(inconclusive.sum()),
        unsupported=int(unsupported.sum()),
        unrelated=then.target.worker_id != now.target.worker_id and then.target.backend != now.target.backend,
        changes=tuple(changes),
        models=tuple(model_changes(old.verdicts, new.verdicts, passing)),
    )


def _order(change: Change) -> tuple[int, int]:
    """A model's nodes stay in the graph's order, unless they only drift."""
    by_size = change.node is None or change.kind is Kind.DRIFT
    return list(Kind).index(change.kind), -abs(
        (change.new_ulp or 0) - (change.old_ulp or 0)
    ) if by_size else 0


def _change(case: CaseInfo, before: Array, after: Array, worse: str) -> Change:
    old, new = STATUSES[before["status"]], STATUSES[after["status"]]
    kind = Kind.REGRESSION if worse else _kind(old, new)
    if kind is Kind.DRIFT and before["faults"] != after["faults"]:
        kind = Kind.CHANGE
    old_ulp, new_ulp = (int(spot["max_ulp"]) if spot["has_ulp"] else None for spot in (before, after))
    node = case.place.node if case.place else None
    return Change(
        kind=kind, case=case.id, old=old, new=new, old_ulp=old_ulp, new_ulp=new_ulp, worse=worse, node=node
    )


def _kind(old: Status, new: Status) -> Kind:
    if old is new:
        return Kind.DRIFT
    if new is Status.PASS:
        return Kind.FIX if old in FAILURES else Kind.CHANGE
    newly_failing = new in FAILURES and old in (Status.PASS, Status.INCONCLUSIVE, Status.FAIL)
    return (
        Kind.REGRESSION if newly_failing or (old, new) == (Status.PASS, Status.UNSUPPORTED) else Kind.CHANGE
    )
