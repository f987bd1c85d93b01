"""Markdown that fits a pull-request comment."""

import re
from collections.abc import Iterable, Iterator

from opfarm_results.matrix.cells import Cell, Table
from opfarm_results.matrix.matrix import Device, Matrix
from opfarm_results.matrix.models import models_of
from opfarm_results.text import listed
from opfarm_results.wording import models, traits, wording
from opfarm_results.wording.escaping import as_text
from opfarm_results.wording.highlights import highlights
from opfarm_results.wording.options import Options
from opfarm_results.wording.sheets import sheets

LIMIT = 65_536
"""GitHub's limit for a comment, in characters. The report stays under it in bytes too."""

_CUT = "The report is cut here to fit a comment. `opfarm report --format html` has all of it."


def render(matrix: Matrix, options: Options) -> bytes:
    plain = matrix.without_models
    sections = wording.sections(plain, options) if plain.cases else []
    summary = list(_summary(matrix, sections))
    for only_failing in (False, True):
        blocks = summary + [block for section in sections for block in _tables(section, only_failing)]
        blocks += _traits(sections)
        if len(report := _join(blocks)) <= LIMIT:
            return report
    return _join(_cut(blocks))


def _join(blocks: Iterable[list[str]]) -> bytes:
    return ("\n\n".join("\n".join(block) for block in blocks) + "\n").encode()


def _cut(blocks: list[list[str]]) -> Iterator[list[str]]:
    room = LIMIT - len(_CUT) - 4
    for block in blocks:
        kept = [line for line in block if (room := room - len(line.encode()) - 2) >= 0]
        if kept:
            yield kept
    yield [_CUT]


def _summary(matrix: Matrix, sections: list[Device]) -> Iterator[list[str]]:
    yield [f"## {as_text(wording.title(matrix))}"]
    yield [f"{as_text(wording.subtitle(matrix))}."]
    yield from _models(matrix)
    found = highlights(matrix, 10)
    if sections:
        yield [
            f"1. **{as_text(top.title)}** {as_code(top.case)} on {as_text(top.on)}, "
            + as_text(f"{top.observed} {top.excess}".strip())
            for top in found.top
        ] or [wording.all_clear(matrix)]
    if notes := [note for note in (found.rest, *found.notes) if note]:
        yield [f"- {as_text(note)}" for note in notes]
    if not sections:
        return
    yield [_line(["Target", "Passed", "The rest"]), "|---|--:|---|"] + [
        _line([as_text(wording.label(column)), wording.fraction(score), wording.breakdown(score)])
        for section in sections
        for column, score in zip(section.matrix.columns, section.matrix.scores, strict=True)
    ]
    marks = wording.legend(section.matrix for section in sections)
    yield [" ".join([wording.FIGURES, *(f"`{symbol}`: {meaning}." for symbol, meaning in marks)])]


def _models(matrix: Matrix) -> Iterator[list[str]]:
    judged = models_of(matrix)
    if census := [f"- {as_text(text)}" for text in models.census(matrix, judged)]:
        yield census
    accounts = models.accounts(matrix, judged)
    for account in accounts:
        yield [f"### {as_text(account.title)}"]
        lines = [_line(map(as_text, line.cells)) for group in account.groups for line in group.lines]
        yield [_line(models.HEADER), "|---|---|--:|--:|--:|", *lines]
        items = [item for group in account.groups if group.remarks for item in _remarks(group)]
        if items := [*items, *(f"- {as_text(note)}" for note in account.notes)]:
            yield items
    if accounts:
        yield [models.LEGEND]


def _remarks(group: models.Group) -> Iterator[str]:
    yield f"- **{as_text(listed([line.target for line in group.lines], 3))}**"
    for remark in group.remarks:
        parts = as_text(remark.text), remark.call and as_code(remark.call), as_text(remark.evidence)
        yield f"  - {' '.join(filter(None, parts))}"
    if group.command:
        yield f"  - Next: {as_code(group.command)}"


def _traits(sections: list[Device]) -> Iterator[list[str]]:
    if rows := traits.rows(section.matrix for section in sections):
        rule = "|---" * (1 + len(traits.HEADER)) + "|"
        yield [_line([traits.TITLE, *traits.HEADER]), rule, *(_line(map(as_text, row)) for row in rows)]
        yield [traits.LEGEND]


def _tables(section: Device, only_failing: bool) -> Iterator[list[str]]:
    if section.name:
        yield [f"### {as_text(section.name)}"]
    for table, columns in sheets(section.matrix):
        labels = [as_text(wording.label(column)) for column in columns]
        rows = [row for row, cells in table.rows.items() if not only_failing or any(map(_lacking, cells))]
        yield [_line([table.title, *labels]), "|---" + "|--:" * len(labels) + "|", *_rows(table, rows)]
        if hidden := len(table.rows) - len(rows):
            yield [f"Left out to fit a comment: {hidden:,} of the rows, in which every case passed."]


def _rows(table: Table, rows: list[str]) -> Iterator[str]:
    for row in rows:
        marks = map(wording.mark, table.rows[row])
        cells = [f"**{mark}**" if mark.tone in ("bad", "mixed") else str(mark) for mark in marks]
        cells = [cell.replace("~", r"\~") for cell in cells]
        yield _line([as_text(wording.row_name(row)), *cells])
    yield _line(["*passed*", *map(wording.fraction, table.scores)])


def _lacking(cell: Cell) -> bool:
    return cell.score.passed < cell.score.total


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def as_code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"
