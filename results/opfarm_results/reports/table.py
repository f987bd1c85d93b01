"""The matrix for a terminal. Colour repeats what the words say."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len, chop_cells

from opfarm_results.matrix.cells import Table
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.wording import traits, wording
from opfarm_results.wording.highlights import highlights
from opfarm_results.wording.options import Options
from opfarm_results.wording.sheets import sheets

_GAP = 2
_NARROWEST, _WIDEST = 11, 24
"""The widths at which headings may be wrapped."""
_FINDINGS = 8
_STYLES = {"good": "32", "bad": "1;31", "mixed": "33", "none": "2", "strong": "1"}


@dataclass(frozen=True)
class _Pen:
    width: int
    color: bool

    def paint(self, text: str, style: str) -> str:
        word = text.strip()
        return text.replace(word, f"\x1b[{_STYLES[style]}m{word}\x1b[0m") if self.color and word else text

    def wrap(self, text: str, first: str = "", rest: str = "") -> list[str]:
        room = self.width - max(len(first), len(rest))
        return [(rest if number else first) + line for number, line in enumerate(_wrapped(text, room))]


@dataclass(frozen=True)
class _Strip:
    """One column of a table, every line of it padded to `width`."""

    width: int
    heading: list[str]
    body: list[str]
    footer: list[str]

    def widened(self, width: int) -> "_Strip":
        more = " " * (width - self.width)
        return _Strip(
            width, *([line + more for line in part] for part in (self.heading, self.body, self.footer))
        )


def render(matrix: Matrix, options: Options) -> bytes:
    pen = _Pen(max(options.width, 40), options.color)
    sections = wording.sections(matrix, options)
    blocks = [[pen.paint(line, "strong") for line in pen.wrap(wording.title(matrix))]]
    blocks[0] += pen.wrap(wording.subtitle(matrix))
    for section in sections:
        if section.name:
            blocks.append([pen.paint(line, "strong") for line in pen.wrap(f"== {section.name} ==")])
        for table, columns in sheets(section.matrix):
            blocks += _tables(table, columns, pen)
    blocks.append(_legend(wording.legend(section.matrix for section in sections), pen))
    if rows := traits.rows(section.matrix for section in sections):
        blocks.append([pen.paint(traits.TITLE, "strong"), *_traits(rows, pen)])
    blocks.append([pen.paint("Cases passed", "strong"), *_scores([d.matrix for d in sections], pen)])
    blocks += _findings(matrix, pen)
    return ("\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks) + "\n").encode()


def _tables(table: Table, columns: Sequence[Column], pen: _Pen) -> Iterator[list[str]]:
    """One data type, in as few tables as the width allows."""
    counted = [status for status in wording.COUNTED if any(score[status] for score in table.scores)]
    names = [_clip(wording.row_name(row), pen.width - 16) for row in table.rows]
    footer = ["passed", *(wording.COUNTED[status] for status in counted)]
    width = max(map(cell_len, [table.dtype, *names, *footer]))
    stub = _Strip(width, [], [_pad(name, width) for name in names], [_pad(name, width) for name in footer])

    def layout(wrap_at: int) -> list[list[_Strip]]:
        strips = [_strip(table, index, column, counted, wrap_at, pen) for index, column in enumerate(columns)]
        return _split(strips, pen.width - width)

    roomy, tight = layout(min(_WIDEST, pen.width - width - _GAP)), layout(_NARROWEST)
    for strips in roomy if len(roomy) == len(tight) else tight:
        widest = max(strip.width for strip in strips)
        if len(strips) * (widest + _GAP) <= pen.width - width:
            strips = [strip.widened(widest) for strip in strips]
        depth = max(len(strip.heading) for strip in strips)
        corner = [pen.paint(_pad(table.dtype, width), "strong")] + [_pad("", width)] * (depth - 1)
        stacks = [_stack(stub, corner, pen)]
        stacks += [_stack(s, s.heading + [_pad("", s.width)] * (depth - len(s.heading)), pen) for s in strips]
        yield [(" " * _GAP).join(line) for line in zip(*stacks, strict=True)]


def _stack(strip: _Strip, heading: list[str], pen: _Pen) -> list[str]:
    rule = pen.paint("-" * strip.width, "none")
    return [*heading, rule, *strip.body, rule, *strip.footer]


def _strip(
    table: Table, index: int, column: Column, counted: list[Status], wrap_at: int, pen: _Pen
) -> _Strip:
    cells = [row[index] for row in table.rows.values()]
    marks = {cell: wording.mark(cell) for cell in set(cells)}
    figures = max(len(mark.figure) for mark in marks.values())
    texts = {cell: _cell(mark, figures) for cell, mark in marks.items()}
    heading = [line for part in wording.heading(column) for line in _wrapped(part, wrap_at)]
    score = table.scores[index]
    footer = [wording.fraction(score), *(str(score[status] or "") for status in counted)]
    width = max(map(cell_len, [*heading, *texts.values(), *footer]))
    painted = {cell: pen.paint(_pad(text, width), marks[cell].tone) for cell, text in texts.items()}
    return _Strip(
        width,
        [pen.paint(_pad(line, width), "strong") for line in heading],
        [painted[cell] for cell in cells],
        [_pad(line, width) for line in footer],
    )


def _cell(mark: wording.Mark, figures: int) -> str:
    """Figures line up on the right, and verdicts on the left."""
    verdict = f"{mark.word:<3}{mark.aside}".rstrip()
    return f"{mark.figure:>{figures}} {verdict}" if figures else verdict


def _split(strips: list[_Strip], room: int) -> list[list[_Strip]]:
    """As few tables as fit, and of about one size."""

    def fill(most: int) -> list[list[_Strip]]:
        tables: list[list[_Strip]] = []
        for strip in strips:
            if (
                not tables
                or len(tables[-1]) == most
                or sum(s.width + _GAP for s in [*tables[-1], strip]) > room
            ):
                tables.append([])
            tables[-1].append(strip)
        return tables

    full = fill(len(strips))
    even = fill(-(-len(strips) // len(full))) if full else full
    return even if len(even) == len(full) else full


def _legend(entries: list[tuple[str, str]], pen: _Pen) -> list[str]:
    lines = [""]
    for symbol, meaning in entries:
        entry = f"{symbol}: {meaning}"
        if lines[-1] and len(lines[-1]) + len(entry) > pen.width:
            lines.append("")
        lines[-1] += f"{entry}    "
    return pen.wrap(wording.FIGURES) + [part for line in lines for part in pen.wrap(line)]


def _traits(rows: list[tuple[str, ...]], pen: _Pen) -> Iterator[str]:
    """Where labels leave no room, each has a line of its own."""
    rows = [("", *traits.HEADER), *rows]
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    beside = 2 + first + sum(widths) + _GAP * len(widths) <= pen.width
    for label, *words in rows:
        text = (" " * _GAP).join(map(_pad, words, widths))
        if beside:
            yield f"  {_pad(label, first)}  {text}"
        else:
            yield from (*(pen.wrap(label, "  ", "  ") if label else ()), *pen.wrap(text, " " * 4, " " * 4))
    yield from pen.wrap(traits.LEGEND, "  ", "  ")


def _scores(matrices: Sequence[Matrix], pen: _Pen) -> Iterator[str]:
    labels = [wording.label(column) for matrix in matrices for column in matrix.columns]
    scores = [score for matrix in matrices for score in matrix.scores]
    width = min(max(map(cell_len, labels), default=0), pen.width // 2)
    digits = 2 * len(str(max((score.total for score in scores), default=0))) + 1
    for label, score in zip(labels, scores, strict=True):
        *above, last = _wrapped(label, width)
        yield from (f"  {line}" for line in above)
        start = (
            f"  {_pad(last, width)}  {pen.paint(wording.fraction(score).rjust(digits), wording.tone(score))}"
        )
        first, *rest = _wrapped(wording.breakdown(score), pen.width - width - digits - 6)
        yield f"{start}  {first}"
        yield from (" " * (width + digits + 6) + line for line in rest)


def _findings(matrix: Matrix, pen: _Pen) -> Iterator[list[str]]:
    found = highlights(matrix, _FINDINGS)
    if found.notes:
        yield [
            pen.paint("Notes", "strong"),
            *(s for note in found.notes for s in pen.wrap(note, "  ", "    ")),
        ]
    if not found.top:
        yield [wording.all_clear(matrix)]
        return
    lines = [pen.paint("Findings, the worst first", "strong")]
    for number, highlight in enumerate(found.top, 1):
        lines += [pen.paint(line, "strong") for line in pen.wrap(highlight.title, f"  {number}. ", " " * 5)]
        where = f"{highlight.case} on {highlight.on},"
        together = f"{where} {highlight.observed}"
        parts = [together] if cell_len(together) + 5 <= pen.width else [where, highlight.observed]
        for part in filter(None, [*parts, highlight.excess]):
            lines += pen.wrap(part, " " * 5, " " * 5)
    yield lines + (pen.wrap(found.rest, "  ", "  ") if found.rest else [])


@lru_cache(maxsize=4096)
def _wrapped(text: str, width: int) -> tuple[str, ...]:
    """Wide characters take two cells, which textwrap does not know."""
    width = max(width, 2)
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    return tuple(piece for line in lines for piece in chop_cells(line, width)) or ("",)


def _clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{chop_cells(text, width - 3)[0]}..."


def _pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
