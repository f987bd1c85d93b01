"""What a page needs to draw a matrix: the words, each cell's mark, and three columns for each target."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import asdict

import numpy as np

from opfarm_results.judging.selectors import dimensions_with
from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_results.records.records import Finding, Status, Target
from opfarm_results.records.statuses import FAILURES, STATUSES
from opfarm_results.text import printable
from opfarm_results.wording import traits, wording
from opfarm_results.wording.highlights import highlights

WORST_FIRST = (*FAILURES, Status.ERROR, Status.INCONCLUSIVE, Status.PASS, Status.UNSUPPORTED, Status.MISSING)
_CODES = np.array([WORST_FIRST.index(status) for status in STATUSES])
_NOT_HELD = -1
"""The code of a case that is not in a column. It is that of no status."""
_NAMES = ("worker", "backend", "spec")
_EXACT = 2**53
"""From here on, JavaScript would round a number."""


def summary(matrix: Matrix, *, by_device: bool = False) -> bytes:
    """JSON, all of whose text is printable. `scripts/results.js` reads it."""
    found = highlights(matrix, 10)
    marks: defaultdict[Cell, int] = defaultdict(lambda: len(marks))
    rows = [
        {"dtype": table.dtype, "name": printable(name), "marks": [marks[cell] for cell in cells]}
        for table in matrix.tables
        for name, cells in table.rows.items()
    ]
    return to_json(
        {
            "title": wording.title(matrix),
            "subtitle": wording.subtitle(matrix),
            "absent": [printable(name) for name in matrix.absent],
            "byDevice": by_device,
            "highlights": [asdict(top) for top in found.top],
            "allClear": wording.all_clear(matrix),
            "notes": [note for note in (found.rest, *found.notes) if note],
            "legend": {"figures": wording.FIGURES, "marks": wording.legend([matrix])},
            "traits": {
                "title": traits.TITLE,
                "header": traits.HEADER,
                "legend": traits.LEGEND,
                "rows": traits.rows([matrix]),
            },
            "statuses": WORST_FIRST,
            "findings": tuple(Finding),
            "targets": _targets(matrix),
            "rows": rows,
            "marks": [mark_of(cell) for cell in marks],
            "cases": {
                "id": [printable(case.id) for case in matrix.cases],
                "row": row_numbers(matrix),
                "ordinary": [int(case.ordinary) for case in matrix.cases],
                "sweep": [case.sweep and printable(case.sweep) for case in matrix.cases],
                "size": [case.size for case in matrix.cases],
            },
            "grid": {
                "status": np.where(matrix.grid["held"], _CODES[matrix.grid["status"]], _NOT_HELD).tolist(),
                "findings": matrix.grid["findings"].tolist(),
                "ulp": [
                    [exact(ulp) if known else None for known, ulp in line[["has_ulp", "max_ulp"]].tolist()]
                    for line in matrix.grid
                ],
            },
        }
    )


def row_numbers(matrix: Matrix) -> list[int]:
    """For each case, the position of its row among those of all tables."""
    keys = ((table.dtype, name) for table in matrix.tables for name in table.rows)
    numbers = {key: number for number, key in enumerate(keys)}
    return [numbers[case.dtype, case.row] for case in matrix.cases]


def exact(figure: int) -> int | str:
    return figure if figure < _EXACT else str(figure)


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def mark_of(cell: Cell) -> dict[str, object]:
    mark, score = wording.mark(cell), cell.score
    return {
        "figure": mark.figure,
        "word": mark.word,
        "aside": mark.aside,
        "tone": mark.tone,
        "score": ", ".join(filter(None, (f"{wording.fraction(score)} passed", wording.breakdown(score)))),
        "rank": [cell.headline.failed, score.failed, score.inconclusive, score.unmeasured, cell.max_ulp or 0],
    }


def score_of(score: Score) -> dict[str, object]:
    return {
        "fraction": wording.fraction(score),
        "breakdown": wording.breakdown(score),
        "tone": wording.tone(score),
        "shares": [score.passed, score.failed, score.inconclusive, score.unmeasured],
    }


def _targets(matrix: Matrix) -> list[dict[str, object]]:
    targets = [column.target for column in matrix.columns]
    families, makes = _numbered(map(float16.family, targets)), _numbered(map(_make, targets))
    devices = {
        column.id: (number, device.name)
        for number, device in enumerate(matrix.by_device())
        for column in device.matrix.columns
    }
    return [
        {
            "id": printable(column.id),
            "target": printable(column.target.id),
            "label": column.label,
            "heading": wording.heading(column),
            "mode": matrix.float16_modes[index],
            "family": families[index],
            "make": makes[index],
            "device": devices[column.id][0],
            "deviceName": devices[column.id][1],
            "facts": [
                tuple(map(printable, fact)) for fact in dimensions_with(column.target, *_NAMES).items()
            ],
            **score_of(score),
        }
        for index, (column, score) in enumerate(zip(matrix.columns, matrix.scores, strict=True))
    ]


def _make(target: Target) -> Hashable:
    """Equal for the same backend on identical devices, whichever worker has them."""
    facts = frozenset(target.dimensions.items()), frozenset(target.files.items())
    return target.spec, target.device_name, *facts


def _numbered(keys: Iterable[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
