"""The matrix for a terminal. Colour repeats what the words say."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style

from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Device, Matrix
from opfarm_results.matrix.models import models_of
from opfarm_results.records.records import Status
from opfarm_results.wording import models, traits, wording
from opfarm_results.wording.highlights import Highlight, highlights
from opfarm_results.wording.options import Options
from opfarm_results.wording.sheets import sheets
from opfarm_results.wording.terminal import aligned, wrapped

_GAP = 2
_NARROWEST, _WIDEST = 11, 24
"""The widths at which headings may be wrapped."""
_FINDINGS = 8
_TONES = {"good": "green", "bad": "bold red", "mixed": "yellow", "none": "dim"}
"""The style of each tone, as rich names it."""


@dataclass(frozen=True)
class Pen:
    width: int
    color: bool

    def paint(self, text: str, style: str) -> str:
        word = text.strip()
        return text.replace(word, Style.parse(style).render(word)) if self.color else text

    def wrap(self, text: str, first: str = "", rest: str = "") -> list[str]:
        return list(wrapped(text, self.width, first, rest))

    def bold(self, text: str, first: str = "", rest: str = "") -> list[str]:
        return [self.paint(line, "bold") for line in self.wrap(text, first, rest)]


@dataclass(frozen=True)
class _Strip:
    """One column of a table. Each line of its body is a text and a style."""

    heading: list[str]
    body: list[tuple[str, str]]
    footer: list[str]

    @cached_property
    def width(self) -> int:
        return max(map(cell_len, [*self.heading, *(text for text, _ in set(self.body)), *self.footer]))

    def lines(self, width: int, depth: int, pen: Pen) -> list[str]:
        """Every line is padded to `width`, and the heading to `depth` lines."""
        heading = [(line, "bold") for line in self.heading] + [("", "")] * (depth - len(self.heading))
        rule = "-" * width, "dim"
        lines = [*heading, rule, *self.body, rule, *((line, "") for line in self.footer)]
        painted = {(text, style): pen.paint(set_cell_size(text, width), style) for text, style in set(lines)}
        return [painted[line] for line in lines]


def render(matrix: Matrix, options: Options) -> bytes:
    pen = Pen(max(options.width, 40), options.color)
    blocks = [[*pen.bold(wording.title(matrix)), *pen.wrap(wording.subtitle(matrix))]]
    if matrix.without_models.cases:
        blocks += _operators(wording.sections(matrix.without_models, options), pen)
    blocks += _findings(matrix, pen)
    blocks += _models(matrix, pen)
    return ("\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks) + "\n").encode()


def _operators(sections: Sequence[Device], pen: Pen) -> list[list[str]]:
    blocks = []
    for section in sections:
        if section.name:
            blocks.append(pen.bold(f"== {section.name} =="))
        for table, columns in sheets(section.matrix):
            blocks += tables(table.title, table.rows.items(), table.scores, columns, pen)
    blocks.append(legend(wording.legend(section.matrix for section in sections), pen))
    if rows := traits.rows(section.matrix for section in sections):
        blocks.append([pen.paint(traits.TITLE, "bold"), *_traits(rows, pen)])
    blocks.append([*pen.bold("Cases passed"), *scoreboard(list(_scores(sections)), pen)])
    return blocks


def tables(
    title: str,
    rows: Collection[tuple[str, Sequence[Cell]]],
    scores: Sequence[Score],
    columns: Sequence[Column],
    pen: Pen,
) -> Iterator[list[str]]:
    """The rows, with the scores under them, in as few tables as the width allows."""
    counted = [status for status in wording.COUNTED if any(score[status] for score in scores)]
    names = [(_clip(wording.row_name(row), pen.width - 16), "") for row, _ in rows]
    stub = _Strip([title], names, ["passed", *(wording.COUNTED[status] for status in counted)])
    room = pen.width - stub.width

    def layout(wrap_at: int) -> list[list[_Strip]]:
        strips = [
            _strip(column, [cells[index] for _, cells in rows], scores[index], counted, wrap_at)
            for index, column in enumerate(columns)
        ]
        return _split(strips, room)

    roomy, tight = layout(min(_WIDEST, room - _GAP)), layout(_NARROWEST)
    for strips in roomy if len(roomy) == len(tight) else tight:
        widest, depth = max(strip.width for strip in strips), max(len(strip.heading) for strip in strips)
        even = len(strips) * (widest + _GAP) <= room
        stacks = [strip.lines(widest if even else strip.width, depth, pen) for strip in strips]
        yield [
            (" " * _GAP).join(line) for line in zip(stub.lines(stub.width, depth, pen), *stacks, strict=True)
        ]


def _strip(column: Column, cells: list[Cell], score: Score, counted: list[Status], wrap_at: int) -> _Strip:
    marks = {cell: wording.mark(cell) for cell in set(cells)}
    figures = max(len(mark.figure) for mark in marks.values())
    lines = {cell: (_cell(mark, figures), _TONES[mark.tone]) for cell, mark in marks.items()}
    heading = [line for part in wording.heading(column) for line in wrapped(part, wrap_at)]
    footer = [wording.fraction(score), *(str(score[status] or "") for status in counted)]
    return _Strip(heading, [lines[cell] for cell in cells], footer)


def _cell(mark: wording.Mark, figures: int) -> str:
    """Figures line up on the right, and verdicts on the left."""
    verdict = f"{mark.word:<3}{mark.aside}".rstrip()
    return f"{mark.figure:>{figures}} {verdict}" if figures else verdict


def _split(strips: list[_Strip], room: int) -> list[list[_Strip]]:
    """Deals the strips into as few tables as fit, all of about one size."""

    def fill(most: int) -> list[list[_Strip]]:
        tables: list[list[_Strip]] = [[]]
        for strip in strips:
            if len(tables[-1]) == most or sum(each.width + _GAP for each in [*tables[-1], strip]) > room:
                tables.append([])
            tables[-1].append(strip)
        return [table for table in tables if table]

    full = fill(len(strips))
    even = fill(math.ceil(len(strips) / len(full))) if full else full
    return even if len(even) == len(full) else full


def legend(entries: list[tuple[str, str]], pen: Pen) -> list[str]:
    lines = [""]
    for symbol, meaning in entries:
        entry = f"{symbol}: {meaning}"
        if lines[-1] and len(lines[-1]) + len(entry) > pen.width:
            lines.append("")
        lines[-1] += f"{entry}    "
    return pen.wrap(wording.FIGURES) + [part for line in lines for part in pen.wrap(line)]


def _traits(rows: list[tuple[str, ...]], pen: Pen) -> Iterator[str]:
    """Lays out the traits. Where the labels leave no room, each has a line of its own."""
    rows = [("", *traits.HEADER), *rows]
    beside = [f"  {line}" for line in aligned(rows)]
    if max(map(cell_len, beside)) <= pen.width:
        yield from beside
    else:
        for (label, *_), text in zip(rows, aligned(row[1:] for row in rows), strict=True):
            yield from pen.wrap(label, "  ", "  ") if label else ()
            yield from pen.wrap(text, " " * 4, " " * 4)
    yield from pen.wrap(traits.LEGEND, "  ", "  ")


def _scores(sections: Sequence[Device]) -> Iterator[tuple[str, Score]]:
    for section in sections:
        yield from zip(map(wording.label, section.matrix.columns), section.matrix.scores, strict=True)


def scoreboard(scores: Sequence[tuple[str, Score]], pen: Pen) -> Iterator[str]:
    width = min(max((cell_len(label) for label, _ in scores), default=0), pen.width // 2)
    digits = 2 * len(str(max((score.total for _, score in scores), default=0))) + 1
    for label, score in scores:
        *above, last = wrapped(label, width)
        yield from (f"  {line}" for line in above)
        fraction = pen.paint(wording.fraction(score).rjust(digits), _TONES[wording.tone(score)])
        first, *rest = wrapped(wording.breakdown(score), pen.width - width - digits - 6)
        yield f"  {set_cell_size(last, width)}  {fraction}  {first}"
        yield from (" " * (width + digits + 6) + line for line in rest)


def _findings(matrix: Matrix, pen: Pen) -> Iterator[list[str]]:
    found = highlights(matrix, _FINDINGS)
    if found.notes:
        notes = [line for note in found.notes for line in pen.wrap(note, "  ", "    ")]
        yield [pen.paint("Notes", "bold"), *notes]
    if not found.top:
        if matrix.without_models.cases:
            yield [wording.all_clear(matrix)]
        return
    lines = [pen.paint("Findings, the worst first", "bold")]
    for number, highlight in enumerate(found.top, 1):
        lines += finding(number, highlight, pen)
    yield lines + (pen.wrap(found.rest, "  ", "  ") if found.rest else [])


def finding(number: int, highlight: Highlight, pen: Pen) -> Iterator[str]:
    yield from pen.bold(highlight.title, f"  {number}. ", " " * 5)
    where = f"{highlight.case} on {highlight.on},"
    together = f"{where} {highlight.observed}"
    parts = [together] if cell_len(together) + 5 <= pen.width else [where, highlight.observed]
    for part in filter(None, [*parts, highlight.excess]):
        yield from pen.wrap(part, " " * 5, " " * 5)


def _models(matrix: Matrix, pen: Pen) -> Iterator[list[str]]:
    judged = models_of(matrix)
    if census := [line for text in models.census(matrix, judged) for line in pen.wrap(text, "  ", "    ")]:
        yield [pen.paint("Models", "bold"), *census]
    accounts = models.accounts(matrix, judged)
    if accounts:
        yield [pen.paint(line, "dim") for line in pen.wrap(models.LEGEND)]
    yield from (list(model(account, pen)) for account in accounts)


def model(account: models.Account, pen: Pen) -> Iterator[str]:
    """Where the labels leave no room, each has a line of its own. A command is never wrapped."""
    yield from pen.bold(account.title)
    rows = [models.HEADER, *(line.cells for group in account.groups for line in group.lines)]
    beside = max(map(cell_len, aligned(rows))) + 2 <= pen.width
    header, *texts = aligned(rows if beside else [("", *row[1:]) for row in rows])
    yield from (pen.paint(line, "dim") for line in pen.wrap(header, "  ", "    "))
    for group in account.groups:
        for line in group.lines:
            yield from () if beside else pen.wrap(line.target, "  ", "  ")
            text, verdict = texts.pop(0), pen.paint(line.verdict, _TONES[line.tone])
            yield from (verdict.join(part.rsplit(line.verdict, 1)) for part in pen.wrap(text, "  ", "    "))
        for remark in group.remarks:
            yield from pen.wrap(remark.text, " " * 4, " " * 4)
            for detail in filter(None, (remark.call, remark.evidence)):
                yield from pen.wrap(detail, " " * 6, " " * 6)
        if group.command:
            yield f"    Next: {pen.paint(group.command, 'bold')}"
    for note in account.notes:
        yield from pen.wrap(note, "  ", "    ")


def _clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{chop_cells(text, width - 3)[0]}..."
