"""What a page shows when a cell is opened: its cases in full, and its error by input magnitude."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from opfarm_results.judging.selectors import facts_of
from opfarm_results.judging.verdict import budget
from opfarm_results.matrix.entries import Entry, by_batch
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import spelling
from opfarm_results.records.measurement import Deviation, Element, Measurement, Scalar
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.text import printable, shorten
from opfarm_results.web.choosing import Chooser
from opfarm_results.web.limits import MESSAGE_LENGTH
from opfarm_results.wording import evidence, inputs
from opfarm_results.wording.commands import Commands
from opfarm_suites.dtypes import DType, FloatFormat, format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record

_APART_FROM_ULP = {Deviation.SIGNED_ZERO: "a zero of the wrong sign", Deviation.FLUSHED: "flushed to zero"}


@dataclass(slots=True)
class PageElement:
    title: str
    note: str
    """Where it is, and how it differs."""
    values: list[tuple[str, str, tuple[int, ...]]]
    """Each is a number, its bits in hex, and the places at which those are set apart, from the highest.

    The expected and the actual follow the inputs.
    """


@dataclass(slots=True)
class CaseDetails:
    """A large report has 100,000 of these, so it is a plain class, which is much quicker to make."""

    command: str
    facts: list[tuple[str, str]]
    message: str = ""
    call: str = ""
    """Only a failure has it."""
    inputs: tuple[tuple[str, str], ...] = ()
    """The first values of a failure's inputs, where no element of theirs can be blamed."""
    histogram: tuple[int, ...] = ()
    elements: tuple[PageElement, ...] = ()


class CellDetails(Record):
    cases: dict[int, CaseDetails]
    """The key is the case's position in the matrix."""
    lead: int | None
    """The case that the cell shows, and opens on."""
    binades: list[tuple[int, int]]


def worst_of_each_row(matrix: Matrix) -> Iterator[bytes]:
    """For each row, a JSON list of each column's `CellDetails`. As records they would fill the memory."""
    matrix = matrix.without_models
    chooser = Chooser(matrix)
    writer = _Writer(matrix, chooser, range(len(matrix.cases)), plots=chooser.reads_all)
    rows: list[list[bytes]] = [[] for table in matrix.tables for _ in table.rows]
    for column in range(len(matrix.columns)):
        cells = writer.cells(column, range(len(rows)), chooser.kept(column))
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell.model_dump_json().encode())
    return (b"[" + b",".join(row) + b"]" for row in rows)


def whole_row(matrix: Matrix, row: int) -> list[CellDetails]:
    """The details of one row on each column, with all of its cases."""
    matrix = matrix.without_models
    chooser = Chooser(matrix)
    if not (cases := np.flatnonzero(chooser.row == row).tolist()):
        raise BadInput(f"this run has no row {row}.")
    writer, columns = _Writer(matrix, chooser, cases, plots=True), range(len(matrix.columns))
    return [cell for column in columns for cell in writer.cells(column, [row], set(cases))]


class _Writer:
    """Makes the details of some cases, and works out only once what many of their results share."""

    def __init__(self, matrix: Matrix, chooser: Chooser, cases: Sequence[int], *, plots: bool) -> None:
        self._matrix, self._chooser, self._profile = matrix, chooser, matrix.profile
        self._rows: list[int] = chooser.row.tolist()
        self._plotted = np.array(cases if plots else (), np.intp)
        self._commands = Commands(matrix.profile)
        self._facts = {column.id: facts_of(column.target) for column in matrix.columns}
        # In the order of the cases, so that each shard is unpacked once.
        failing = among(matrix.grid["status"][:, cases], FAILURES)
        self._inputs = {}
        for place in np.flatnonzero(failing.any(axis=0)).tolist():
            case = matrix.stored_case(int(failing[:, place].argmax()), cases[place])
            self._inputs[cases[place]] = inputs.call_of_steps(case), tuple(inputs.first_values(case))

    def cells(self, column: int, rows: Iterable[int], shown: Set[int]) -> Iterator[CellDetails]:
        """Yields a column's cell for each row. `shown` are the cases that it has in full."""
        inexact = self._matrix.grid["max_ulp"][column][self._plotted] > 0
        plotted = set(self._plotted[inexact].tolist())
        cases: defaultdict[int, dict[int, CaseDetails]] = defaultdict(dict)
        binades: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for reader, group in by_batch(self._matrix, column, sorted(plotted.union(shown))):
            wanted = [case for case in group if case in shown]
            for case, entry in zip(wanted, reader.entries(wanted), strict=True):
                cases[self._rows[case]][case] = self._case(case, entry)
            wanted = [case for case in group if case in plotted]
            for case, own in zip(wanted, reader.binades(wanted), strict=True):
                _raise_to(binades[self._rows[case]], own)
        leads = self._chooser.leads(column)
        for row in rows:
            yield CellDetails(cases=cases[row], lead=leads.get(row), binades=sorted(binades[row].items()))

    def _case(self, case: int, entry: Entry) -> CaseDetails:
        command, measurement, profile = self._commands.reproduce(entry), entry.measurement, self._profile
        call, given = self._inputs[case] if entry.status in FAILURES else ("", ())
        facts = [("Measured by", printable(entry.member.worker))] if entry.member else []
        if entry.confirmation:
            facts.append(("Run again", printable(str(entry.confirmation))))
        if measurement is None or measurement.wrong_shape is not None:
            message = entry.result.detail if entry.result and not measurement else ""
            message = shorten(
                printable(message or evidence.observed(entry, profile), lines=True), MESSAGE_LENGTH
            )
            return CaseDetails(command=command, facts=facts, message=message, call=call, inputs=given)
        inconclusive = entry.status is Status.INCONCLUSIVE
        if caveats := evidence.caveats(entry, profile):
            facts.insert(0, ("Why" if inconclusive else "Note", caveats))
        # An inconclusive result was not judged by its budget, which beside its error would read as a verdict.
        if not inconclusive:
            allowed = budget(profile, entry.case, self._facts[entry.column.id], measurement)
            facts.append(("Budget", printable(allowed)))
        failure = evidence.witness(entry, profile)
        return CaseDetails(
            command=command,
            facts=facts,
            call=call,
            inputs=() if failure and failure.inputs else given,
            histogram=measurement.histogram,
            elements=tuple(_elements(measurement, failure)),
        )


def _raise_to(worst: dict[int, int], binades: dict[int, int]) -> None:
    for exponent, ulp in binades.items():
        if ulp > worst.get(exponent, 0):
            worst[exponent] = ulp


def _elements(measurement: Measurement, failure: Element | None) -> Iterator[PageElement]:
    titled = {"The element that fails": failure} if failure else {}
    if measurement.worst and measurement.worst != failure:
        titled["The element at max ULP"] = measurement.worst
    for deviation, tally in measurement.deviations.items():
        if tally.worst != failure:
            which = f"the worst of {tally.count:,} elements" if tally.count > 1 else "the only such element"
            titled[f"{deviation}: {which}"] = tally.worst
    for title, element in titled.items():
        scalars = *element.inputs, element.expected, element.actual
        note = ", ".join(filter(None, (printable(element.place), _difference(element, measurement))))
        yield PageElement(title=title, note=note, values=[_value(each.dtype, each.bits) for each in scalars])


def _difference(element: Element, measurement: Measurement) -> str:
    for deviation, tally in measurement.deviations.items():
        if deviation in _APART_FROM_ULP and tally.worst == element:
            return _APART_FROM_ULP[deviation]
    if element.ulp is None:
        return ""
    return f"off by {element.ulp:,}{' ULP' if element.expected.dtype.is_float else ''}"


@lru_cache(maxsize=2**16)
def _value(dtype: DType, bits: int) -> tuple[str, str, tuple[int, ...]]:
    """Targets mostly agree on the input and the expected value of a case's worst element."""
    scalar = Scalar(dtype=dtype, bits=bits)
    return spelling.show(scalar), spelling.hex_bits(scalar), _bit_fields(dtype)


@cache
def _bit_fields(dtype: DType) -> tuple[int, ...]:
    """A float is split into sign, exponent and mantissa, and an integer into bytes."""
    facts = format_of(dtype.numpy)
    if isinstance(facts, FloatFormat):
        return 1, facts.width - facts.mantissa
    return tuple(range(8, facts.width, 8))
