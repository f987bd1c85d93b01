"""The gate for CI: `--expect` fails only on the failures that `opfarm expect` has not written down."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import ReportRequest
from opfarm_results.analysis.expectations import Expectations, Gate, gate, parse_expectations
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.text import listed, plural, printable
from opfarm_results.wording.evidence import explain, with_node
from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import read_text
from opfarm_suites.tensor import Array

SHOWN = 20
OUTCOMES = {Exit.DONE: "passed", Exit.FAILED: "FAILED", Exit.INCOMPLETE: "INCOMPLETE"}


def load(path: Path | None, against: str | None = None) -> Expectations | None:
    if path and against is not None:
        raise BadInput("--expect and --against each say which failures are known. Give one of them.")
    return parse_expectations(str(path), read_text(path)) if path else None


def apply(farm: Farm, request: ReportRequest, expectations: Expectations) -> Exit:
    """Prints the news, what was not judged, and the stale entries. Returns the run's exit status."""
    with farm.matrix(request) as matrix:
        return print_verdict(matrix, expectations, gate(matrix, expectations))


def print_verdict(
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
    print(printable(f"Against {expectations.name}: {OUTCOMES[status]}; {counts}."))
    for choice in found.gone:
        print(f"  gone: the run has no required target with {choice}")
        print("    If it was drained or is gone for good, delete its line from `require`.")
    for choice in found.unmeasured:
        print(f"  not measured: a required target, with {choice}")
    if found.idle:
        print(
            "  nothing to judge: no target supports any of these cases, or a kernel or build ran on none, "
            "or no model ran whole"
        )
    if matrix.absent:
        print(f"  absent: {printable(listed(matrix.absent, SHOWN))}, being offline")
    if not matrix.complete:
        print("  incomplete: some results are missing or in error")
    print_results(matrix, found.news, found.unlike, "new")
    print_results(matrix, found.inconclusive, {}, "unexpected")
    for column, case in list(zip(*found.inconclusive_in_part.nonzero(), strict=True))[:SHOWN]:
        place = f"{printable(matrix.cases[case].id)} on {matrix.columns[column].label}"
        print(f"  unexpected inconclusive pieces: {place}")
    if found.counted_inconclusive:
        print(f"  unexpected, and only counted: {plural(found.counted_inconclusive, 'inconclusive result')}")
    for words in gaps:
        print(f"  {words}")
    for words in found.stale:
        print(f"  stale: {words}")
    if found.unused:
        print(f"  unused, as nothing in this run matches: expect {_numbers(found.unused)}")
    if found.unbounded:
        print(
            f"  would excuse a far worse failure too: expect {_numbers(found.unbounded)}. "
            "`opfarm expect -o FILE` adds each one's kind and size"
        )
    return status


def print_results(matrix: Matrix, where: Array, unlike: Mapping[tuple[int, int], str], word: str) -> None:
    """Prints the first results that `where` marks. It is columns by cases."""
    columns, cases = (indices.tolist() for indices in where.nonzero())
    for column, case in list(zip(columns, cases, strict=True))[:SHOWN]:
        entry = matrix.entry(column, case)
        place = f"{printable(with_node(entry.case))} on {entry.column.label}"
        print(f"  {word} {entry.status}: {place}: {explain(entry, matrix.profile)}")
        if (column, case) in unlike:
            print(f"    This is not the known failure: {unlike[column, case]}.")
    if len(cases) > SHOWN:
        print(f"  and {plural(len(cases) - SHOWN, f'more {word} result')}")


def _numbers(numbers: Sequence[int]) -> str:
    return listed(list(map(str, numbers)), 12)
