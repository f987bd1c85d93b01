"""The marks and phrases that reports share. All of it is printable, and the marks are ASCII."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from opfarm_results.matrix.cells import Cell, Score
from opfarm_results.matrix.columns import Column
from opfarm_results.matrix.matrix import Device, Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, UNMEASURED
from opfarm_results.store import RunSummary
from opfarm_results.text import plural, printable, shorten
from opfarm_results.wording.options import Options
from opfarm_suites.dtypes import FLOATS_16

Tone = Literal["good", "bad", "mixed", "none"]

_WORDS = {
    Status.PASS: "ok",
    Status.FAIL: "FAIL",
    Status.CRASH: "CRASH",
    Status.TIMEOUT: "HANG",
    Status.UNSUPPORTED: "n/a",
    Status.ERROR: "error",
    Status.MISSING: "-",
    Status.INCONCLUSIVE: "inconclusive",
}
COUNTED = {
    Status.FAIL: "failed",
    Status.CRASH: "crashed",
    Status.TIMEOUT: "timed out",
    Status.UNSUPPORTED: "unsupported",
    Status.ERROR: "in error",
    Status.MISSING: "missing",
    Status.INCONCLUSIVE: "inconclusive",
}
_NOT_HELD = "."
_LEGEND = {
    "ok": "within budget",
    "FAIL": "outside it",
    "CRASH": "the backend or kernel broke",
    "HANG": "timed out",
    "inconclusive": "in some case, a wrong answer would not have failed",
    "part": "some passed, the rest were not measured",
    "n/a": "unsupported",
    "error": "opfarm's or the machine's fault",
    "-": "not run, or not to its end",
    _NOT_HELD: "no case here calls the column's kernel",
    "!N": "N cases with extreme inputs failed",
    "?N": "N cases with extreme inputs were not measured, or are inconclusive",
    "*": "software device",
    "(float32)": "a 16-bit float is computed in float32",
    "(mixed)": "in its own type, with a float32 accumulator",
    "(native)": "wholly in its own type",
    "~MODE": "some cases were computed in that mode instead",
}
NOT_WEBNN = "WebNN lacks this operator or type."
FIGURES = "Each cell is the max ULP on ordinary inputs (for integers, the difference) and a verdict."


@dataclass(frozen=True)
class Mark:
    figure: str
    word: str
    aside: str
    """What became of the cases with extreme inputs, unless all passed; and any other float16 mode."""
    tone: Tone

    def __str__(self) -> str:
        return " ".join(filter(None, (self.figure, self.word, self.aside)))


@lru_cache(maxsize=4096)
def mark(cell: Cell) -> Mark:
    if not cell.score.total:
        return Mark("", _NOT_HELD, "", "none")
    headline, extreme = cell.headline, cell.extreme
    partly = headline.passed and headline.unmeasured and not (headline.failed or headline.inconclusive)
    word = "part" if partly else _WORDS[headline.verdict]
    has_verdict = cell.ordinary.total > cell.ordinary.unmeasured
    aside = ""
    if extreme.failed:
        aside = f"!{extreme.failed}"
    elif (extreme.unmeasured and has_verdict) or (extreme.inconclusive and cell.ordinary.total):
        aside = f"?{extreme.unmeasured + extreme.inconclusive}"
    aside += "".join(f" ~{mode}" for mode in cell.other_modes)
    doubtful = extreme.failed or cell.score.inconclusive
    tone: Tone = "bad" if headline.failed else "mixed" if doubtful else "good" if word == "ok" else "none"
    return Mark("" if cell.max_ulp is None else compact(cell.max_ulp), word, aside.strip(), tone)


def compact(figure: int) -> str:
    """Writes a figure in four characters at most: exactly up to 9999, and then as in 12k, 4.3M and 2.1G."""
    if figure < 10_000:
        return str(figure)
    value = float(figure)
    for prefix in "kMGTPE":
        value /= 1000
        if value < 999.5:
            return f"{value:.1f}{prefix}" if value < 9.95 else f"{value:.0f}{prefix}"
    raise ValueError(f"{figure} does not fit 64 bits")


def legend(matrices: Iterable[Matrix]) -> list[tuple[str, str]]:
    """The marks that are in use, with their meanings."""
    used = set()
    for matrix in matrices:
        cells = {cell for table in matrix.tables for cells in table.rows.values() for cell in cells}
        used |= _symbols(matrix.columns, cells)
        if any(table.dtype in FLOATS_16 for table in matrix.tables):
            used |= {f"({mode})" for mode in matrix.float16_modes}
    return _meanings(used)


def legend_of(columns: Iterable[Column], cells: Iterable[Cell]) -> list[tuple[str, str]]:
    """As `legend`, for a table of only these."""
    return _meanings(_symbols(columns, cells))


def _symbols(columns: Iterable[Column], cells: Iterable[Cell]) -> set[str]:
    used = {"*" for column in columns if column.software}
    for cell in cells:
        shown = mark(cell)
        used |= {shown.word, f"{shown.aside[:1]}N"}
        if cell.other_modes:
            used.add("~MODE")
    return used


def _meanings(used: set[str]) -> list[tuple[str, str]]:
    return [(symbol, meaning) for symbol, meaning in _LEGEND.items() if symbol in used]


def heading(column: Column) -> tuple[str, ...]:
    """The column's heading, in which a software device's name has its mark."""
    if not column.software:
        return column.heading
    name = column.target.device_name
    place = column.heading.index(name) if name in column.heading else len(column.heading) - 1
    return tuple(f"{part}*" if index == place else part for index, part in enumerate(column.heading))


def label(column: Column) -> str:
    return " ".join(heading(column))


def row_name(row: str) -> str:
    return shorten(printable(row), 40)


def fraction(score: Score) -> str:
    """Gives the passes out of all cases. Where nothing was judged, a 0 would read as failure."""
    return f"{score.passed if score.passed or score.failed else '-'}/{score.total}"


def tone(score: Score) -> Tone:
    if score.failed:
        return "bad"
    return "mixed" if score.inconclusive else "none" if score.unmeasured or not score.total else "good"


def breakdown(score: Score) -> str:
    statuses = (*FAILURES, Status.INCONCLUSIVE, *UNMEASURED)
    return ", ".join(f"{score[status]:,} {COUNTED[status]}" for status in statuses if score[status])


def title(matrix: Matrix) -> str:
    names = [shorten(printable(run.id + (f" ({run.label})" if run.label else "")), 80) for run in matrix.runs]
    if len(names) == 1:
        return f"Run {names[0]}"
    return f"Runs {', '.join(names)}, merged" if len(names) <= 3 else f"{len(names)} runs, merged"


def subtitle(matrix: Matrix) -> str:
    suites = ", ".join(dict.fromkeys(suite for run in matrix.runs for suite in run.suites))
    absent = f", with {plural(len(matrix.absent), 'worker')} absent" if matrix.absent else ""
    kind = "kept case" if any(ledger and ledger.total for ledger in matrix.ledgers) else "case"
    return (
        f"{plural(len(matrix.cases), kind)} of {shorten(printable(suites), 120)} on "
        f"{plural(len(matrix.columns), 'target')}, judged by the profile "
        f"{shorten(printable(matrix.profile.name), 120)}; {matrix.state}{absent}"
    )


def standing(run: RunSummary) -> str:
    """The state of a run, as a list of runs gives it."""
    return f"{run.state}, {plural(len(run.absent), 'worker')} absent" if run.absent else run.state


def all_clear(matrix: Matrix) -> str:
    """What stands in for the findings when there are none."""
    total = sum(matrix.scores, Score())
    if total.failed:
        return "Nothing failed outside the models."
    if count := total.inconclusive:
        return f"Nothing failed, but {plural(count, 'result')} {'is' if count == 1 else 'are'} inconclusive."
    if not (total.passed or matrix.measured_in_part().any()):
        return "Nothing was measured."
    counted = any(counts[status] for counts in matrix.counted for status in UNMEASURED)
    if total.unmeasured or counted or matrix.absent:
        return "Nothing that was measured failed."
    return "Every case passed on every target."


def sections(matrix: Matrix, options: Options) -> list[Device]:
    """The whole matrix, without a name, or one for each device."""
    return matrix.by_device() if options.by_device else [Device("", matrix)]


def column_order(matrix: Matrix, options: Options) -> list[int]:
    """Orders the columns for a format without sections, where a device's can only stand together."""
    indices = {column.id: index for index, column in enumerate(matrix.columns)}
    return [indices[column.id] for section in sections(matrix, options) for column in section.matrix.columns]
