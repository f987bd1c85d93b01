"""What a page needs to draw a matrix. `scripts/results.js` reads it, and all of its text is printable."""

from typing import Self

import numpy as np

from opfarm_results.judging.selectors import dimensions_with
from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import FAILURES, STATUSES
from opfarm_results.text import printable
from opfarm_results.web.models import PageModels, page_models
from opfarm_results.wording import traits, wording
from opfarm_results.wording.highlights import Highlight, highlights
from opfarm_results.wording.sheets import folded
from opfarm_suites.dtypes import DType
from opfarm_suites.record import Record

WORST_FIRST = (*FAILURES, Status.ERROR, Status.INCONCLUSIVE, Status.PASS, Status.UNSUPPORTED, Status.MISSING)
_CODES = np.array([WORST_FIRST.index(status) for status in STATUSES])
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

    @classmethod
    def of(cls, cell: Cell) -> Self:
        return cls(mark=wording.mark(cell), score=PageScore.of(cell.score))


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


class PageSheet(Record):
    """A table of one data type."""

    dtype: DType
    title: str
    unit: str
    columns: list[tuple[tuple[int, ...], tuple[str, ...]]]
    """Each column is the positions of the targets that it stands for, and its heading."""
    rows: list[tuple[str, list[int]]]
    """Each row is its name and, for each target, a position in `Summary.cells`."""


class Summary(Record):
    title: str
    subtitle: str
    absent: list[str]
    by_device: bool
    devices: list[str]
    highlights: tuple[Highlight, ...]
    all_clear: str
    notes: list[str]
    figures: str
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
    cells = dict.fromkeys(cell for table in matrix.tables for row in table.rows.values() for cell in row)
    places = {cell: place for place, cell in enumerate(sorted(cells, key=_gravity, reverse=True))}
    targets = [
        PageTarget(
            id=printable(column.id),
            target=printable(column.target.id),
            label=column.label,
            heading=wording.heading(column),
            make=makes.index(make),
            device=device_of[column.id],
            facts=[(printable(k), printable(v)) for k, v in dimensions_with(column.target, *_NAMES).items()],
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
            rows=[(printable(name), [places[cell] for cell in row]) for name, row in table.rows.items()],
        )
        for table in matrix.tables
    ]
    return Summary(
        title=wording.title(whole),
        subtitle=wording.subtitle(whole),
        absent=[printable(name) for name in matrix.absent],
        by_device=by_device,
        devices=[device.name for device in devices],
        highlights=found.top,
        all_clear=wording.all_clear(whole),
        notes=[note for note in (found.rest, *found.notes) if note],
        figures=wording.FIGURES,
        legend=wording.legend([matrix]),
        traits=traits.rows([matrix]),
        statuses=tuple(map(PageStatus.of, WORST_FIRST)),
        targets=targets,
        sheets=sheets,
        cells=[PageCell.of(cell) for cell in places],
        cases=[
            (printable(case.id), row, case.ordinary, case.sweep and printable(case.sweep), case.size)
            for case, row in zip(matrix.cases, row_numbers(matrix), strict=True)
        ],
        status_grid=np.where(matrix.grid["held"], _CODES[matrix.grid["status"]], _NOT_HELD).tolist(),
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


def _gravity(cell: Cell) -> tuple[int, ...]:
    score = cell.score
    return cell.headline.failed, score.failed, score.inconclusive, score.unmeasured, cell.max_ulp or 0
