"""The terminal's table in a given number of lines: what is wrong, where, and the command to go on with.

A matrix that fits is shown whole. Otherwise the rows that pass become a count, and the lists that remain
share the room. The count of each status stands at the top, where no folding reaches it.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import models_of
from opfarm_results.records.records import Status
from opfarm_results.reports import table
from opfarm_results.reports.table import Pen
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording import commands, models, wording
from opfarm_results.wording.folding import Page, height_of
from opfarm_results.wording.highlights import failure_groups, highlight
from opfarm_results.wording.notes import gaps, notes
from opfarm_results.wording.options import Options
from opfarm_suites.tensor import Array

_FINDINGS = 4
_NAMES = 6
_HEIGHT_FOR_A_TABLE = 36
"""In fewer lines, a table's headings and legend would crowd out the findings."""


@dataclass(frozen=True)
class _Row:
    name: str
    cells: tuple[Cell, ...]
    score: Score
    """The sum over all targets."""


def render(matrix: Matrix, options: Options) -> bytes:
    assert options.height
    pen, plain = Pen(max(options.width, 40), options.color), matrix.without_models
    groups = failure_groups(plain)
    onward = [f"Next: {pen.paint(_shrinking(plain, groups[0]), 'bold')}"] if groups else []
    lines = _whole(matrix, options, onward, pen)
    if lines is None:
        every_row = shlex.join(["opfarm", "report", *(printable(run.id) for run in matrix.runs)])
        ending = ["", f"Every row: {every_row}", *onward]
        room = options.height - height_of(ending, pen.width)
        if room < options.height // 2:  # The command names a case whose id is very long.
            ending = ending[:2]
            room = options.height - height_of(ending, pen.width)
        lines = [*_page(matrix, groups, pen, room).folded(room, pen.width), *ending]
    return "".join(f"{line.rstrip()}\n" for line in lines).encode()


def _whole(matrix: Matrix, options: Options, onward: list[str], pen: Pen) -> list[str] | None:
    """The table as `opfarm report` prints it, if that fits."""
    assert options.height
    if sum(len(each.rows) for each in matrix.without_models.tables) > options.height:
        return None
    lines = table.render(matrix, options).decode().splitlines() + (["", *onward] if onward else [])
    return lines if height_of(lines, pen.width) <= options.height else None


def _shrinking(matrix: Matrix, group: Array) -> str:
    return commands.shrinking(matrix.entry(int(group["column"][0]), int(group["case"][0])))


def _page(matrix: Matrix, groups: Sequence[Array], pen: Pen, room: int) -> Page:
    page, plain = Page(), matrix.without_models
    page.say(*pen.bold(wording.title(matrix)), *pen.wrap(wording.subtitle(matrix)))
    page.say(*pen.wrap(_totals(sum(matrix.scores, Score()))))
    if plain.cases:
        _add_rows(page, plain, groups, pen, room)
    _add_notes(page, matrix, pen)
    if groups:
        _add_findings(page, plain, groups, pen)
    elif plain.cases:
        page.say("", *pen.wrap(wording.all_clear(matrix)))
    _add_models(page, matrix, pen)
    return page


def _totals(total: Score) -> str:
    counts = filter(None, (f"{total.passed:,} passed", wording.breakdown(total)))
    return f"Of {plural(total.total, 'result')}, {', '.join(counts)}."


def _add_rows(page: Page, matrix: Matrix, groups: Sequence[Array], pen: Pen, room: int) -> None:
    """One table of the rows that need a look, of all types. Without room for it, a line for each score."""
    rows = {
        (each.dtype, name): _Row(f"{shorten(printable(name), 26)} {each.dtype}", cells, _sum(cells))
        for each in matrix.tables
        for name, cells in each.rows.items()
    }
    cases = (matrix.cases[case] for group in groups for case in group["case"].tolist())
    failing = dict.fromkeys((case.dtype, case.row) for case in cases)
    doubtful = [key for key, row in rows.items() if _is_troubled(row.score) and key not in failing]
    troubled = [rows[key] for key in (*failing, *doubtful)]
    clean = [row for row in rows.values() if not _is_troubled(row.score)]

    unclear = [index for index, score in enumerate(matrix.scores) if not 0 < score.passed == score.total]
    if troubled and room >= _HEIGHT_FOR_A_TABLE:
        for columns in (range(len(matrix.columns)), unclear):
            if len(_tables(matrix, troubled[:room], columns, pen)) == 1:
                page.add(partial(_table, matrix, troubled, clean, columns, pen), len(troubled) - 1)
                return
    _add_scores(page, matrix, pen)
    page.say(*pen.wrap(_folded(troubled, clean), "  ", "  "))


def _tables(matrix: Matrix, rows: Sequence[_Row], columns: Sequence[int], pen: Pen) -> list[list[str]]:
    named_cells = [(row.name, [row.cells[index] for index in columns]) for row in rows]
    scores, heads = [matrix.scores[index] for index in columns], [matrix.columns[index] for index in columns]
    return list(table.tables("", named_cells, scores, heads, pen))


def _table(
    matrix: Matrix,
    troubled: Sequence[_Row],
    clean: Sequence[_Row],
    columns: Sequence[int],
    pen: Pen,
    more: int,
) -> list[str]:
    """The worst row and so many more. The columns that it lacks have passed every case."""
    shown, rest = troubled[: 1 + more], troubled[1 + more :]
    lines = ["", *chain(*_tables(matrix, shown, columns, pen)), "", *pen.wrap(_folded(rest, clean))]
    if others := [index for index in range(len(matrix.columns)) if index not in columns]:
        lines += pen.wrap(f"Every case passed on {named(matrix.columns, np.array(others))}.")
    cells = {row.cells[index] for row in shown for index in columns}
    return lines + table.legend(wording.legend_of((matrix.columns[index] for index in columns), cells), pen)


def _sum(cells: Sequence[Cell]) -> Score:
    counts = [score.counts for cell in cells for score in (cell.ordinary, cell.extreme)]
    return Score(tuple(map(sum, zip(*counts, strict=True))))


def _is_troubled(score: Score) -> bool:
    """What a target does not support is counted, but leaves nothing to look into."""
    return score.passed + score[Status.UNSUPPORTED] < score.total


def _folded(troubled: Sequence[_Row], clean: Sequence[_Row]) -> str:
    """Counts the rows that are not shown, by what is worst in each."""
    failing = sum(bool(row.score.failed) for row in troubled)
    unsupported = sum(bool(row.score[Status.UNSUPPORTED]) for row in clean)
    counts = {
        "failing": failing,
        "inconclusive or not measured": len(troubled) - failing,
        "with unsupported cases": unsupported,
        "passing on every target": len(clean) - unsupported,
    }
    parts = [f"{count:,} {words}" for words, count in counts.items() if count]
    return f"Rows not shown: {', '.join(parts)}." if parts else "No row is left out."


def _add_scores(page: Page, matrix: Matrix, pen: Pen) -> None:
    """The worst targets come first. Among many, those with the same score share a line."""
    scores = list(zip(map(wording.label, matrix.columns), matrix.scores, strict=True))
    alike = defaultdict(list)
    for index, (label, score) in enumerate(scores):
        alike[score, 0 if len(scores) > 2 * _NAMES else index].append(label)
    ranked = sorted(alike, key=lambda key: (-key[0].failed, not _is_troubled(key[0])))

    def lines(shown: int) -> Iterator[str]:
        yield from table.scoreboard([(_and_more(alike[key]), key[0]) for key in ranked[:shown]], pen)
        if rest := [key[0] for key in ranked[shown:] for _ in alike[key]]:
            counts = wording.breakdown(sum(rest, Score())) or "all passed"
            targets = plural(len(rest), "more target" if shown else "target")
            yield from pen.wrap(f"On {targets}: {counts}.", "  ", "    ")

    page.add(lambda shown: ["", *pen.bold("Cases passed"), *lines(shown)], len(ranked))


def _and_more(labels: Sequence[str]) -> str:
    return f"{labels[0]} and {len(labels) - 1:,} more" if len(labels) > 1 else labels[0]


def _add_notes(page: Page, matrix: Matrix, pen: Pen) -> None:
    if sentences := list(dict.fromkeys([*gaps(matrix), *notes(matrix)])):
        page.say("", *pen.bold("Notes"))
        _add_sentences(page, sentences, "more note", pen)


def _add_sentences(page: Page, sentences: Sequence[str], noun: str, pen: Pen) -> None:
    page.tell(
        sentences,
        lambda text: pen.wrap(text, "  ", "    "),
        lambda rest: [f"  And {plural(len(rest), noun)}."],
    )


def _add_findings(page: Page, matrix: Matrix, groups: Sequence[Array], pen: Pen) -> None:
    def told(index: int) -> Iterator[str]:
        return table.finding(index + 1, highlight(matrix, groups[index]), pen)

    def counted(rest: Sequence[int]) -> list[str]:
        rows = dict.fromkeys(matrix.cases[int(groups[index]["case"][0])].row for index in rest)
        names = listed([wording.row_name(row) for row in rows], _NAMES)
        return pen.wrap(f"And {plural(len(rest), 'more finding')}, of {names}.", "  ", "  ")

    page.say("", *pen.bold("Findings, the worst first"))
    page.tell(range(len(groups)), told, counted, _FINDINGS)


def _add_models(page: Page, matrix: Matrix, pen: Pen) -> None:
    judged = models_of(matrix)
    if census := list(models.census(matrix, judged)):
        page.say("", *pen.bold("Models"))
        _add_sentences(page, census, "more count", pen)
    for account in models.accounts(matrix, judged):
        _add_model(page, account, pen)


def _add_model(page: Page, account: models.Account, pen: Pen) -> None:
    """Its verdicts come before its remarks: a group is first a line, and later told in full."""
    groups = sorted(account.groups, key=lambda group: (not group.command, not group.remarks))

    def lines(steps: int) -> list[str]:
        in_full = 1 + max(0, steps - len(groups))
        kept = [
            group if index < in_full else replace(group, remarks=[], command="")
            for index, group in enumerate(groups[:steps])
        ]
        rest = dict.fromkeys(line.verdict for group in groups[steps:] for line in group.lines)
        said = [f"Verdicts on the targets not shown: {', '.join(rest)}."] if rest else []
        if not kept:
            return ["", *pen.bold(account.title), *pen.wrap(said[0], "  ", "    ")]
        return ["", *table.model(replace(account, groups=kept[::-1], notes=said), pen)]

    if groups:
        page.add(lines, 2 * len(groups) - 1)
    _add_sentences(page, account.notes, "more note", pen)
