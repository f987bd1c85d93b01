"""What a page needs to draw a matrix. `scripts/results.js` reads it, and all of its text is printable."""

from collections import defaultdict
from typing import Self

import numpy as np

from opfarm_results.judging.selectors import dimensions_with
from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.matrix import Device, Matrix
from opfarm_results.records.records import Finding, Status, Target
from opfarm_results.records.statuses import FAILURES, STATUSES, among
from opfarm_results.text import printable
from opfarm_results.web.models import PageModels, page_models
from opfarm_results.wording import traits, wording
from opfarm_results.wording.highlights import Highlight, highlights
from opfarm_results.wording.sheets import folded
from opfarm_suites.dtypes import DType
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array

WORST_FIRST = (*FAILURES, Status.ERROR, Status.INCONCLUSIVE, Status.PASS, Status.UNSUPPORTED, Status.MISSING)
RANKS = np.array([WORST_FIRST.index(status) for status in STATUSES])
"""For each status's code, its position in WORST_FIRST."""
_TOLERATED = {
    Finding.SIGNED_ZERO: ("\N{PLUS-MINUS SIGN}0", "in a case that passed, a zero has the wrong sign"),
    Finding.FLUSHED_SUBNORMAL: ("ftz", "in a case that passed, a subnormal was flushed to zero"),
}
"""The findings that a pass would hide, each with its mark and what that means."""
_NOT_HELD = -1
_NAMES = ("worker", "backend", "spec")
_EXACT = 2**53
"""JavaScript would round a number from this size on."""


class PageStatus(Record):
    name: Status
    tone: wording.Tone
    failing: bool

    @classmethod
    def of(cls, status: Status) -> Self:
        score = Score.of(np.array([STATUSES.index(status)]))
        return cls(name=status, tone=wording.tone(score), failing=status in FAILURES)


class PageScore(Record):
    fraction: str
    breakdown: str
    tone: wording.Tone
    shares: tuple[int, int, int, int]

    @classmethod
    def of(cls, score: Score) -> Self:
        return cls(
            fraction=wording.fraction(score),
            breakdown=wording.breakdown(score),
            tone=wording.tone(score),
            shares=(score.passed, score.failed, score.inconclusive, score.unmeasured),
        )


class PageCell(Record):
    mark: wording.Mark
    score: PageScore
    tolerated: tuple[str, ...]
    """The marks of the findings that its passes have."""

    @classmethod
    def of(cls, cell: Cell, findings: int = 0) -> Self:
        marks = tuple(mark for mark, _ in _marks_of(findings))
        return cls(mark=wording.mark(cell), score=PageScore.of(cell.score), tolerated=marks)


class PageTarget(Record):
    id: str
    target: str
    label: str
    heading: tuple[str, ...]
    make: int
    """The same number marks the same backend on identical devices, whichever workers have them."""
    device: int
    facts: list[tuple[str, str]]
    score: PageScore


class PageDevice(Record):
    name: str
    score: PageScore
    facts: list[tuple[str, str]]
    """Those that all its targets share."""
    traits: list[tuple[str, ...]]
    all_clear: str

    @classmethod
    def of(cls, device: Device) -> Self:
        matrix = device.matrix
        first, *others = (_facts(column.target) for column in matrix.columns)
        return cls(
            name=device.name,
            score=PageScore.of(sum(matrix.scores, Score())),
            facts=[fact for fact in first if all(fact in other for other in others)],
            traits=traits.rows([matrix]),
            all_clear=wording.all_clear(matrix),
        )


class PageRow(Record):
    name: str
    operators: list[str]
    cells: list[int]
    """For each target, a position in `Summary.cells`."""


class PageSheet(Record):
    """A table of one data type."""

    dtype: DType
    title: str
    unit: str
    columns: list[tuple[tuple[int, ...], tuple[str, ...]]]
    """Each column is the positions of the targets that it stands for, and its heading."""
    rows: list[PageRow]


class Summary(Record):
    title: str
    subtitle: str
    absent: list[str]
    by_device: bool
    devices: list[PageDevice]
    highlights: tuple[Highlight, ...]
    all_clear: str
    notes: list[str]
    figures: str
    left_out: str = (
        "This file has values for failures and for the worst passes. The JSON report has them all."
    )
    legend: list[tuple[str, str]]
    trait_words: tuple[str, tuple[str, ...], str] = traits.TITLE, traits.HEADER, traits.LEGEND
    traits: list[tuple[str, ...]]
    statuses: tuple[PageStatus, ...]
    findings: tuple[Finding, ...] = tuple(Finding)
    targets: list[PageTarget]
    sheets: list[PageSheet]
    cells: list[PageCell]
    """The different cells, the worst first."""
    cases: list[tuple[str, int, bool, str | None, int]]
    """Each case is its id, the position of its row, whether it is ordinary, its sweep and its size."""
    status_grid: list[list[int]]
    """A grid is targets by cases. This one has positions in `statuses`, and -1 where there is no result."""
    finding_grid: list[list[int]]
    """Bit k of an entry stands for item k of `findings`."""
    ulp_grid: list[list[int | str | None]]
    models: PageModels
    """Their cases are in none of the tables and grids above."""


def summary(whole: Matrix, *, by_device: bool = False) -> Summary:
    matrix = whole.without_models
    found, devices = highlights(whole, 10), matrix.by_device()
    device_of = {column.id: place for place, each in enumerate(devices) for column in each.matrix.columns}
    makes = [
        (c.target.spec, c.target.device_name, c.target.dimensions, c.target.files) for c in matrix.columns
    ]
    numbers = row_numbers(matrix)
    tolerated = _tolerated(matrix, numbers)
    cells, rows = _cells_and_rows(matrix, tolerated)
    targets = [
        PageTarget(
            id=printable(column.id),
            target=printable(column.target.id),
            label=column.label,
            heading=wording.heading(column),
            make=makes.index(make),
            device=device_of[column.id],
            facts=_facts(column.target),
            score=PageScore.of(score),
        )
        for column, make, score in zip(matrix.columns, makes, matrix.scores, strict=True)
    ]
    sheets = [
        PageSheet(
            dtype=table.dtype,
            title=table.title,
            unit="ULP" if table.dtype.is_float else "difference",
            columns=[(members, wording.heading(column)) for members, column in folded(matrix, table).items()],
            rows=[rows[table.dtype, name] for name in table.rows],
        )
        for table in matrix.tables
    ]
    return Summary(
        title=wording.title(whole),
        subtitle=wording.subtitle(whole),
        absent=[printable(name) for name in matrix.absent],
        by_device=by_device,
        devices=[PageDevice.of(device) for device in devices],
        highlights=found.top,
        all_clear=wording.all_clear(whole),
        notes=[note for note in (found.rest, *found.notes) if note],
        figures=wording.FIGURES,
        legend=[*wording.legend([matrix]), *_marks_of(int(np.bitwise_or.reduce(tolerated, axis=None)))],
        traits=traits.rows([matrix]),
        statuses=tuple(map(PageStatus.of, WORST_FIRST)),
        targets=targets,
        sheets=sheets,
        cells=cells,
        cases=[
            (printable(case.id), row, case.ordinary, case.sweep and printable(case.sweep), case.size)
            for case, row in zip(matrix.cases, numbers, strict=True)
        ],
        status_grid=np.where(matrix.grid["held"], RANKS[matrix.grid["status"]], _NOT_HELD).tolist(),
        finding_grid=matrix.grid["findings"].tolist(),
        ulp_grid=[
            [exact(ulp) if known else None for known, ulp in line[["has_ulp", "max_ulp"]].tolist()]
            for line in matrix.grid
        ],
        models=page_models(whole),
    )


def row_numbers(matrix: Matrix) -> list[int]:
    """For each case, the position of its row among those of all tables."""
    keys = ((table.dtype, name) for table in matrix.tables for name in table.rows)
    numbers = {key: number for number, key in enumerate(keys)}
    return [numbers[case.dtype, case.row] for case in matrix.cases]


def exact(figure: int) -> int | str:
    return figure if figure < _EXACT else str(figure)


def _facts(target: Target) -> list[tuple[str, str]]:
    return [(printable(key), printable(value)) for key, value in dimensions_with(target, *_NAMES).items()]


def _tolerated(matrix: Matrix, numbers: list[int]) -> Array:
    """Rows by columns: the bits of those findings of a cell's passes that have a mark."""
    marked = sum(FINDING_BITS[finding] for finding in _TOLERATED)
    bits = (matrix.grid["findings"] & marked) * among(matrix.grid["status"], (Status.PASS,))
    columns, cases = np.nonzero(bits)
    found = np.zeros((max(numbers, default=-1) + 1, len(matrix.columns)), bits.dtype)
    np.bitwise_or.at(found, (np.array(numbers, np.intp)[cases], columns), bits[columns, cases])
    return found


def _marks_of(findings: int) -> list[tuple[str, str]]:
    return [words for finding, words in _TOLERATED.items() if findings & FINDING_BITS[finding]]


def _cells_and_rows(
    matrix: Matrix, tolerated: Array
) -> tuple[list[PageCell], dict[tuple[DType, str], PageRow]]:
    """The different cells, the worst first; and the rows, which refer to them, by type and name."""
    plain = {(table.dtype, name): row for table in matrix.tables for name, row in table.rows.items()}
    lines = [list(zip(*pair, strict=True)) for pair in zip(plain.values(), tolerated.tolist(), strict=True)]
    different = dict.fromkeys(cell for line in lines for cell in line)
    ordered = sorted(different, key=lambda cell: _gravity(*cell), reverse=True)
    places = {cell: place for place, cell in enumerate(ordered)}
    operators = defaultdict(set)
    for case in matrix.cases:
        operators[case.dtype, case.row].add(case.operator)
    rows = {
        (dtype, name): PageRow(
            name=printable(name),
            operators=sorted(map(printable, operators[dtype, name])),
            cells=[places[cell] for cell in line],
        )
        for (dtype, name), line in zip(plain, lines, strict=True)
    }
    return [PageCell.of(*cell) for cell in ordered], rows


def _gravity(cell: Cell, findings: int) -> tuple[int, ...]:
    """The gravest cell of a group speaks for it: a failure, or else one that has results."""
    headline, score = cell.headline, cell.score
    measured = headline.total > headline.unmeasured, score.total > score.unmeasured
    figure = cell.max_ulp or 0
    return headline.failed, score.failed, *measured, score.inconclusive, figure, findings, score.unmeasured
