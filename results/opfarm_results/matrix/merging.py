"""Merging runs: which cases are the same, and which result stands on each column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from opfarm_results.judging.profile import BUILT_IN, Profile
from opfarm_results.judging.rows import TargetResults
from opfarm_results.judging.selectors import facts_of
from opfarm_results.judging.verdict import FINDING_BITS, Verdicts, judge
from opfarm_results.records.case_info import CaseInfo, CaseTable
from opfarm_results.records.confirmation import Confirmation, Nature
from opfarm_results.records.records import Finding, Run, Status, Target
from opfarm_results.records.statuses import OWED, STATUSES, among
from opfarm_suites.cases.suite import select
from opfarm_suites.spelling import matching_ids
from opfarm_suites.tensor import Array

GRID = np.dtype(
    [
        ("status", "u1"),  # Its position in STATUSES.
        ("findings", "u2"),
        ("faults", "u2"),  # Those of the findings that fail it.
        ("output_hash", "u4"),  # Its low bits.
        ("has_ulp", "?"),
        ("max_ulp", "u8"),
        ("max_abs", "f8"),
        ("share", "f4"),  # As in Verdicts.
        ("integer_error", "?"),
        ("computed_as", "u1"),  # Its position in float16.MODES.
        ("wgsl", "u1"),  # A value of Wgsl.
        ("planned", "?"),  # Whether any of the runs asked for this result.
        ("held", "?"),  # Whether it belongs in the column. A kernel's has only the cases that call it.
        ("run", "u4"),  # The run, the position and the serial say where the details are.
        ("position", "u4"),
        ("serial", "i8"),
    ]
)
"""One case on one column."""


class Wgsl(IntEnum):
    """How a result stands by WGSL's own rules. Of several results, the lowest speaks for them all."""

    OUTSIDE = 0
    """The result fails WGSL's rules too, or is not known to keep them."""
    SILENT = 1
    """The result does not fail WGSL's rules, but differs where they promise nothing."""
    WITHIN = 2


def is_held_to_wgsl(target: Target, profile: Profile) -> bool:
    """Whether a target is also judged by WGSL's rules. A user's kernel is not the driver's work."""
    runs_wgsl = target.backend == "wgpu" or target.dimensions.get("api") == "webgpu"
    return runs_wgsl and "kernel" not in target.dimensions and profile != BUILT_IN["wgsl"]


@dataclass(frozen=True)
class MergedCases:
    cases: tuple[CaseInfo, ...]
    """The ids are unique: where one id has named several contents, each has a suffix."""
    places: tuple[Array, ...]
    """For each run, where each of its positions is in `cases`."""
    numerics: Array
    """For each case, the version of the numerics that it was measured against."""

    def selected(self, globs: Sequence[str]) -> Array:
        """Marks the cases whose id a glob matches, as their run has it or as the merge shows it."""
        if not globs:
            return np.ones(len(self.cases), bool)
        plain = [replace(case, id=plain_id(case)) for case in self.cases]
        chosen = {case.id for case in select([*self.cases, *plain], globs, matching_ids)}
        pairs = zip(self.cases, plain, strict=True)
        return np.array([a.id in chosen or b.id in chosen for a, b in pairs], bool)


def merge_cases(runs: Iterable[tuple[int, Sequence[CaseInfo]]]) -> MergedCases:
    """Merges the cases of runs, which come oldest first, each with its version of the numerics."""
    merged: dict[tuple[str, str, int, int], tuple[int, CaseInfo]] = {}
    places = []
    for numerics, cases in runs:
        repeats: Counter[str] = Counter()
        place = np.empty(len(cases), np.intp)
        for position, case in enumerate(cases):
            key = case.id, case.digest, numerics, repeats[case.id]
            repeats[case.id] += 1
            place[position] = index = merged[key][0] if key in merged else len(merged)
            merged[key] = index, case
        places.append(place)
    uses = Counter(id for id, *_ in merged)
    named = (
        case if uses[id] == 1 else suffixed(case, numerics, repeat)
        for (id, _, numerics, repeat), (_, case) in merged.items()
    )
    return MergedCases(tuple(named), tuple(places), np.array([numerics for _, _, numerics, _ in merged]))


def suffixed(case: CaseInfo, numerics: int, repeat: int = 0) -> CaseInfo:
    return replace(case, id=f"{case.id}~{case.digest[:8]}.{numerics}{f'.{repeat}' if repeat else ''}")


def plain_id(case: CaseInfo) -> str:
    """A case's id as its run has it, without any suffix from a merge."""
    return case.id.rpartition(f"~{case.digest[:8]}.")[0] or case.id


class Overlay:
    """A grid of targets by cases, on which runs are laid one over another, the oldest first."""

    def __init__(self, targets: Sequence[Target], merged: MergedCases, profile: Profile) -> None:
        self.grid = np.zeros((len(targets), len(merged.cases)), GRID)
        self.grid["status"] = STATUSES.index(Status.MISSING)
        self.grid["held"] = True
        self._columns = {target.identity: line for target, line in zip(targets, self.grid, strict=True)}
        self._places = merged.places
        self._profile = profile
        self._scoped: set[str] = set()
        self.answered: set[tuple[int, str]] = set()
        """A run's number and a target's id, wherever that run has a result from that target."""

    def lay(self, number: int, run: Run, cases: CaseTable, results: Iterable[TargetResults]) -> None:
        """Judges a run, a target at a time. `number` is its place among the merged runs."""
        shared, places = self._shared(run), self._places[number]
        scoped = run.scoped()
        for id, (target, column) in shared.items():
            column["planned"][places[list(scoped[id])] if id in scoped else places] = True
            if id in scoped or target.identity in self._scoped:
                self._scoped.add(target.identity)
                column["held"] = column["planned"]
        for each in results:
            if len(each.rows):
                self.answered.add((number, each.target))
            if each.target in shared:
                target, column = shared[each.target]
                verdicts = judge(self._profile, cases, facts_of(target), each.rows)
                _cover(column, places, number, each, verdicts, self._by_wgsl(target, cases, each.rows))

    def mark(self, number: int, run: Run, confirmations: Iterable[Confirmation]) -> None:
        """Adds `flaky` and `order-dependent` to the findings of the run's results that stand."""
        unsteady = [each for each in confirmations if each.nature is not Nature.STEADY]
        shared = self._shared(run) if unsteady else {}
        for each in unsteady:
            if each.target in shared:
                (_, column), place = shared[each.target], self._places[number][each.case]
                if column["run"][place] == number:
                    column["findings"][place] |= FINDING_BITS[Finding(each.nature)]

    def _by_wgsl(self, target: Target, cases: CaseTable, rows: Array) -> Array:
        """For each row, a value of Wgsl."""
        standing = np.full(len(rows), Wgsl.OUTSIDE, np.uint8)
        if is_held_to_wgsl(target, self._profile):
            verdicts = judge(BUILT_IN["wgsl"], cases, facts_of(target), rows)
            passed = among(verdicts.status, (Status.PASS,))
            unpromised = verdicts.findings & FINDING_BITS[Finding.UNSPECIFIED] != 0
            standing[passed] = Wgsl.WITHIN
            standing[(passed & unpromised) | among(verdicts.status, (Status.INCONCLUSIVE,))] = Wgsl.SILENT
        return standing

    def _shared(self, run: Run) -> dict[str, tuple[Target, Array]]:
        """By id, the run's targets that have a column here, each with it."""
        return {t.id: (t, self._columns[key]) for t in run.targets if (key := t.identity) in self._columns}


def _cover(
    column: Array, places: Array, run: int, results: TargetResults, verdicts: Verdicts, wgsl: Array
) -> None:
    """Writes results over a column's earlier ones. An `error` only fills what is missing or an error."""
    rows = results.rows
    places = places[rows["case"]]
    vacant = among(column["status"][places], OWED)
    wins = vacant | ~among(verdicts.status, (Status.ERROR,))
    places = places[wins]
    column["run"][places] = run
    for field, values in {
        "status": verdicts.status,
        "findings": verdicts.findings,
        "faults": verdicts.faults,
        "output_hash": rows["output_hash"].astype(np.uint32),
        "has_ulp": rows["has_ulp"],
        "max_ulp": rows["max_ulp"],
        "max_abs": rows["max_abs"],
        "share": verdicts.share,
        "integer_error": rows["integer_error"] > 0,
        "computed_as": rows["computed_as"],
        "wgsl": wgsl,
        "position": rows["case"],
        "serial": results.serials,
    }.items():
        column[field][places] = values[wins]
