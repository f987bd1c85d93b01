"""A stored run's failures, read from its columns without unpacking any batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.judging.profile import profile_of
from opfarm_results.judging.selectors import facts_of
from opfarm_results.judging.verdict import judge
from opfarm_results.matrix.pieces import leading, wholes
from opfarm_results.records.case_info import CaseTable
from opfarm_results.records.records import Run, Status, Target
from opfarm_results.records.statuses import FAILURES, STATUSES, among
from opfarm_results.store import Store
from opfarm_suites.tensor import Array


@dataclass(frozen=True, slots=True)
class Seen:
    """One result, judged by its run's profile."""

    position: int
    status: Status
    output_hash: int
    seconds: float
    serial: int
    """The serial of the batch that holds the result."""

    @property
    def failed(self) -> bool:
        return self.status in FAILURES

    def same(self, other: "Seen") -> bool:
        return (self.status, self.output_hash) == (other.status, other.output_hash)


def judged(
    store: Store, run: Run, cases: CaseTable, *, passes: bool
) -> Iterator[tuple[Target, list[Seen], float]]:
    """Yields each target, its failures (and with `passes` its passes), and the seconds that it took."""
    profile = profile_of(run)
    exhaustive = wholes(cases).values()
    targets = {target.id: target for target in run.targets}
    for results in store.results(run.id):
        target, rows = targets[results.target], results.rows
        status = judge(profile, cases, facts_of(target), rows).status
        wanted = among(status, (*FAILURES, Status.PASS) if passes else FAILURES)
        if not passes:
            wanted &= ~_following(exhaustive, rows, status)
        fields = rows["case"], status, rows["output_hash"], rows["seconds"], results.serials
        seen = [
            Seen(position, STATUSES[code], *rest)
            for position, code, *rest in zip(*(field[wanted].tolist() for field in fields), strict=True)
        ]
        yield target, seen, float(rows["seconds"].sum())


def _following(groups: Iterable[Sequence[int]], rows: Array, status: Array) -> Array:
    """The pieces that do not speak for their exhaustive case. Running one again is confirmation enough."""
    following = np.zeros(len(rows), bool)
    for whole in groups:
        if (ours := np.flatnonzero(np.isin(rows["case"], whole))).size:
            following[ours] = True
            following[ours[leading(status[ours], rows["max_ulp"][ours])]] = False
    return following


def history(store: Store, serial: int, position: int) -> list[int]:
    """The positions that ran since the backend's state was last clean, ending with this one."""
    previous = {result.case: result.previous for result in store.batch(serial).results}
    chain = [position]
    while (before := previous.get(chain[-1])) is not None and before < chain[-1]:
        chain.append(before)
    return chain[::-1]
