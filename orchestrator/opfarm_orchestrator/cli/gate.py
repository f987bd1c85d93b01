"""The gate for CI: `--expect` fails only on the failures that `opfarm expect` has not written down."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import partial
from pathlib import Path

import numpy as np

from opfarm_orchestrator.cli.exits import NOTHING_TO_JUDGE, Exit
from opfarm_results.analysis.expectations import Expectations
from opfarm_results.analysis.expectations_gate import Gate, gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.text import listed, plural, printable
from opfarm_results.wording.evidence import explain, with_node
from opfarm_results.wording.folding import Page
from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import read_text
from opfarm_suites.tensor import Array

SHOWN = 20
OUTCOMES = {Exit.DONE: "passed", Exit.FAILED: "FAILED", Exit.INCOMPLETE: "INCOMPLETE"}


def load(path: Path | None, against: str | None = None) -> Expectations | None:
    if path and against is not None:
        raise BadInput("--expect and --against each say which failures are known. Give one of them.")
    return parse_expectations(str(path), read_text(path)) if path else None


def apply(page: Page, matrix: Matrix, expectations: Expectations) -> Exit:
    """Writes down the news, what was not judged, and the stale entries. Returns the run's exit status."""
    return tell_verdict(page, matrix, expectations, gate(matrix, expectations))


def tell_verdict(
    page: Page,
    matrix: Matrix,
    expectations: Expectations,
    found: Gate,
    *,
    failed: bool = False,
    gaps: Sequence[str] = (),
    counts: str = "",
) -> Exit:
    """The keywords add what an exploration's causes have shown."""
    passed = found.passed and not gaps
    status = Exit.FAILED if found.failed or failed else Exit.DONE if passed else Exit.INCOMPLETE
    counts = counts or f"{found.news.sum():,} new, {found.expected:,} expected, {len(found.stale):,} stale"
    page.say(printable(f"Against {expectations.name}: {OUTCOMES[status]}; {counts}."))
    tell_lines(
        page, [f"gone: the run has no required target with {each}" for each in found.gone], "gone target"
    )
    if found.gone:
        page.say("    If it was drained or is gone for good, delete its line from `require`.")
    unmeasured = [f"not measured: a required target, with {choice}" for choice in found.unmeasured]
    tell_lines(page, unmeasured, "unmeasured target")
    if found.idle:
        page.say(f"  {NOTHING_TO_JUDGE}")
    if matrix.absent:
        page.say(f"  absent: {printable(listed(matrix.absent, SHOWN))}, being offline")
    if not matrix.complete:
        page.say("  incomplete: some results are missing or in error")
    tell_results(page, matrix, found.news, found.unlike, "new")
    tell_results(page, matrix, found.inconclusive, {}, "unexpected")
    in_part = [
        f"unexpected inconclusive pieces: {matrix.cases[case].id} on {matrix.columns[column].label}"
        for column, case in np.argwhere(found.inconclusive_in_part).tolist()
    ]
    tell_lines(page, in_part, "partly inconclusive result")
    if count := found.counted_inconclusive:
        page.say(f"  unexpected, and only counted: {plural(count, 'inconclusive result')}")
    tell_lines(page, gaps, "gap")
    tell_lines(page, [f"stale: {words}" for words in found.stale], "stale expectation")
    if found.unused:
        page.say(f"  unused, as nothing in this run matches: expect {_numbers(found.unused)}")
    if found.unbounded:
        page.say(
            f"  would excuse a far worse failure too: expect {_numbers(found.unbounded)}. "
            "`opfarm expect -o FILE` adds each one's kind and size"
        )
    return status


def tell_lines(page: Page, lines: Sequence[str], noun: str) -> None:
    page.tell(lines, lambda line: [f"  {printable(line)}"], partial(and_more, noun), SHOWN)


def tell_results(
    page: Page, matrix: Matrix, where: Array, unlike: Mapping[tuple[int, int], str], word: str
) -> None:
    """Lists the results that `where` marks. It is columns by cases."""

    def words(spot: tuple[int, int]) -> Iterator[str]:
        yield f"  {word} {result_line(matrix, *spot)}"
        if spot in unlike:
            yield f"    This is not the known failure: {unlike[spot]}."

    columns, cases = (indices.tolist() for indices in where.nonzero())
    page.tell(list(zip(columns, cases, strict=True)), words, partial(and_more, f"{word} result"), SHOWN)


def result_line(matrix: Matrix, column: int, case: int) -> str:
    entry = matrix.entry(column, case)
    place = f"{printable(with_node(entry.case))} on {entry.column.label}"
    return f"{entry.status}: {place}: {explain(entry, matrix.profile)}"


def and_more(noun: str, rest: Sized) -> list[str]:
    return [f"  and {plural(len(rest), f'more {noun}')}"]


def _numbers(numbers: Sequence[int]) -> str:
    return listed(list(map(str, numbers)), 12)
