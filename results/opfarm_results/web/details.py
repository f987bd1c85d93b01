"""What a page shows when a cell is opened: its worst cases in full, and its error by input magnitude."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records import spelling
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.text import printable, shorten
from opfarm_results.web.summary import WORST_FIRST, exact, row_numbers
from opfarm_results.wording import commands, evidence
from opfarm_suites.dtypes import DType, FloatFormat, format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record

FAILURES_KEPT = 3
RESULTS_READ = 500_000
"""Details are slow to read. Past this many results, a file has them only for its worst failures."""
_BATCH = 200
"""Reading one result can mean reading this many."""
_MESSAGE_LENGTH = 4000
_RANKS = {status: rank for rank, status in enumerate(WORST_FIRST)}


class PageElement(Record):
    title: str
    at: str
    values: list[tuple[str, str, list[int]]]
    """Each is a number, its bits in hex, and the places at which those are set apart, from the highest.

    The expected and the actual follow the inputs.
    """
    ulp: int | str | None


class CaseDetails(Record):
    command: str
    facts: list[tuple[str, str]]
    message: str = ""
    histogram: tuple[int, ...] = ()
    elements: tuple[PageElement, ...] = ()


class CellDetails(Record):
    cases: dict[int, CaseDetails]
    """The key is the case's position in the matrix."""
    binades: list[tuple[int, int]]


def worst_of_each_row(matrix: Matrix) -> list[bytes]:
    """For each row, a JSON list of each column's `CellDetails`. As records they would fill the memory."""
    matrix = matrix.without_models
    numbers, everything = row_numbers(matrix), range(len(matrix.cases))
    read_all = matrix.grid.size <= RESULTS_READ
    rows: list[list[bytes]] = [[] for table in matrix.tables for _ in table.rows]
    for column in range(len(matrix.columns)):
        cases = everything if read_all else _worst_failures(matrix, column, numbers)
        cells: defaultdict[int, dict[int, Entry]] = defaultdict(dict)
        for case, entry in zip(cases, matrix.entries(column, cases), strict=True):
            cells[numbers[case]][case] = entry
        for number, row in enumerate(rows):
            entries = cells[number]
            shown = {case: entries[case] for case in _worst(entries)} if read_all else entries
            cell = _cell(shown, _binades(entries) if read_all else [], matrix.profile)
            row.append(cell.model_dump_json().encode())
    return [b"[" + b",".join(row) + b"]" for row in rows]


def whole_row(matrix: Matrix, row: int) -> list[CellDetails]:
    """The details of one row on each column, with all of its cases."""
    matrix = matrix.without_models
    cases = [case for case, number in enumerate(row_numbers(matrix)) if number == row]
    if not cases:
        raise BadInput(f"this run has no row {row}.")
    columns = range(len(matrix.columns))
    cells = (dict(zip(cases, matrix.entries(column, cases), strict=True)) for column in columns)
    return [_cell(entries, _binades(entries), matrix.profile) for entries in cells]


def _cell(shown: dict[int, Entry], binades: list[tuple[int, int]], profile: Profile) -> CellDetails:
    return CellDetails(cases={case: _case(entry, profile) for case, entry in shown.items()}, binades=binades)


def _worst_failures(matrix: Matrix, column: int, numbers: Sequence[int]) -> list[int]:
    """Each row's worst failure, for as many rows as the column's share of the reading allows."""
    line = matrix.grid[column]
    failing = np.flatnonzero(among(line["status"], FAILURES))
    order = failing[np.lexsort((~line["max_ulp"][failing], among(line["status"][failing], [Status.FAIL])))]
    by_row: dict[int, int] = {}
    for case in order.tolist():
        by_row.setdefault(numbers[case], case)
    return list(by_row.values())[: max(1, RESULTS_READ // _BATCH // len(matrix.columns))]


def _worst(entries: dict[int, Entry]) -> list[int]:
    """The worst failures, the worst case of each kind, and the case that gives the cell its figure."""
    order = sorted(entries, key=lambda case: (_RANKS[entries[case].status], -_ulp(entries[case])))
    failures = [case for case in order if entries[case].status in FAILURES][:FAILURES_KEPT]
    by_kind = {_kind(entries[case]): case for case in reversed(order)}
    ordinary = (case for case in order if entries[case].case.ordinary)
    figure = max(ordinary, key=lambda case: _ulp(entries[case]), default=order[0])
    return sorted({*failures, *by_kind.values(), figure})


def _kind(entry: Entry) -> tuple[object, ...]:
    """Failures are told apart as the findings at the top of the page are, so that each of those opens."""
    if entry.status in FAILURES:
        return entry.status, entry.case.ordinary, evidence.blame(entry.findings)
    return entry.status, Finding.ROUNDED_INPUT in entry.findings


def _ulp(entry: Entry) -> int:
    measurement = entry.measurement
    return -1 if measurement is None or measurement.max_ulp is None else measurement.max_ulp


def _binades(entries: dict[int, Entry]) -> list[tuple[int, int]]:
    worst: dict[int, int] = {}
    for measurement in filter(None, (entry.measurement for entry in entries.values())):
        for exponent, ulp in measurement.binades.items():
            if ulp > worst.get(exponent, 0):
                worst[exponent] = ulp
    return sorted(worst.items())


def _case(entry: Entry, profile: Profile) -> CaseDetails:
    command, measurement = commands.reproduce(entry, profile), entry.measurement
    inconclusive = entry.status is Status.INCONCLUSIVE
    facts = [("Measured by", printable(entry.member.worker))] if entry.member else []
    if entry.confirmation:
        facts.append(("Run again", printable(str(entry.confirmation))))
    if measurement is None or measurement.wrong_shape is not None:
        message = entry.result.detail if entry.result and not measurement else ""
        message = printable(message or evidence.observed(entry, profile), lines=True)
        return CaseDetails(command=command, facts=facts, message=shorten(message, _MESSAGE_LENGTH))
    if caveats := evidence.caveats(entry, profile):
        facts.insert(0, ("Why" if inconclusive else "Note", caveats))
    # An inconclusive result was not judged by its budget, which beside its error would read as a verdict.
    if not inconclusive:
        facts.append(("Budget", evidence.budget_of(entry, profile)))
    failure = evidence.witness(entry, profile)
    elements = {"The element that fails": failure} if failure else {}
    if measurement.worst and measurement.worst != failure:
        elements["The element at max ULP"] = measurement.worst
    for deviation, tally in measurement.deviations.items():
        if tally.worst != failure:
            elements[f"{deviation}: the worst of {tally.count:,}"] = tally.worst
    shown = tuple(_element(title, element) for title, element in elements.items())
    return CaseDetails(command=command, facts=facts, histogram=measurement.histogram, elements=shown)


def _element(title: str, element: Element) -> PageElement:
    values = [_value(scalar) for scalar in (*element.inputs, element.expected, element.actual)]
    ulp = element.ulp and exact(element.ulp)
    return PageElement(title=title, at=printable(element.place), values=values, ulp=ulp)


def _value(scalar: Scalar) -> tuple[str, str, list[int]]:
    return spelling.show(scalar), spelling.hex_bits(scalar), _bit_fields(scalar.dtype)


def _bit_fields(dtype: DType) -> list[int]:
    """A float is split into sign, exponent and mantissa, and an integer into bytes."""
    facts = format_of(dtype.numpy)
    if isinstance(facts, FloatFormat):
        return [1, facts.width - facts.mantissa]
    return list(range(8, facts.width, 8))
