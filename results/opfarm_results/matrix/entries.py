"""Results with their details, which stay in the store until they are asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from opfarm_results.judging.verdict import findings_of
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.pieces import Coverage, whole_result
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Finding, Result, Run, Status, Target
from opfarm_results.records.statuses import FAILURES, STATUSES

if TYPE_CHECKING:
    from opfarm_results.matrix.matrix import Matrix


@dataclass(frozen=True, slots=True)
class Entry:
    """One case on one column, with its details."""

    case: CaseInfo
    column: Column
    status: Status
    findings: tuple[Finding, ...]
    run: Run | None
    """The run that the result is from. It and `result` are None where the status is `missing`."""
    result: Result | None
    confirmation: Confirmation | None = None
    """What running it again showed, for a failure that was confirmed."""
    member: Target | None = None
    """In a pool's column, the member that measured it."""
    coverage: Coverage | None = None
    """How many of an exhaustive case's pieces were measured."""
    planned: bool = True
    """Whether any of the runs asked for this result."""
    faults: tuple[Finding, ...] = ()
    """The findings that fail the result."""

    @property
    def measurement(self) -> Measurement | None:
        return self.result.measurement if self.result else None


class ColumnReader:
    """Reads the details of one column. It keeps each batch that it has opened, so none is read twice."""

    def __init__(self, matrix: "Matrix", column: int) -> None:
        self._matrix, self._column = matrix, column
        self._batch = cache(matrix.open_batch)

    def entries(self, cases: Sequence[int]) -> list[Entry]:
        pieces = self._matrix.pieces
        return [self._whole(each) if each.case.id in pieces else each for each in self._stored(list(cases))]

    def binades(self, cases: Sequence[int]) -> list[dict[int, int]]:
        """Each result's `Measurement.binades`, for far less than its entry would cost."""
        matrix = self._matrix
        spots = matrix.grid[self._column][list(cases)][["serial", "position"]].tolist()
        found = [self._batch(serial).binades(position) if serial else {} for serial, position in spots]
        for place, case in enumerate(cases if matrix.pieces else ()):
            if matrix.cases[case].id in matrix.pieces:
                measurement = self.entries([case])[0].measurement
                found[place] = measurement.binades if measurement else {}
        return found

    def _result(self, serial: int, position: int) -> Result | None:
        """The serial 0 stands for no batch."""
        return self._batch(serial).result(position) if serial else None

    def _stored(self, cases: list[int]) -> list[Entry]:
        matrix, column = self._matrix, self._matrix.columns[self._column]
        fields = ["status", "findings", "faults", "planned", "position", "run", "serial"]
        spots = matrix.grid[self._column][cases][fields].tolist()
        members = {
            serial: matrix.runs[run].member(column.target, self._batch(serial).member)
            for run, serial in {spot[-2:] for spot in spots}
            if serial
        }
        return [
            Entry(
                matrix.cases[case],
                column,
                STATUSES[status],
                findings_of(findings),
                matrix.runs[run] if serial else None,
                self._result(serial, position),
                matrix.confirmation(self._column, case) if STATUSES[status] in FAILURES else None,
                members.get(serial),
                planned=planned,
                faults=findings_of(faults),
            )
            for case, (status, findings, faults, planned, position, run, serial) in zip(
                cases, spots, strict=True
            )
        ]

    def _whole(self, lead: Entry) -> Entry:
        """An exhaustive case's entry, from that of the piece that speaks for it."""
        pieces = self._matrix.pieces[lead.case.id]
        spots = pieces.grid[self._column][["serial", "position"]].tolist()
        return replace(
            lead,
            result=lead.result and whole_result(lead.result, [self._result(*spot) for spot in spots]),
            member=None if lead.status is Status.PASS else lead.member,
            coverage=pieces.coverage(self._column),
        )


def by_batch(matrix: "Matrix", column: int, cases: Sequence[int]) -> Iterator[tuple[ColumnReader, list[int]]]:
    """Yields the cases of each stored batch, with a reader for them.

    A whole column in memory would keep Python's collector busy for as long as the reading itself takes.
    """
    groups = defaultdict(list)
    for case, serial in zip(cases, matrix.grid["serial"][column][list(cases)].tolist(), strict=True):
        groups[serial].append(case)
    for group in groups.values():
        yield ColumnReader(matrix, column), group
