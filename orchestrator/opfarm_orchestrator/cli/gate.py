"""The gate for CI: `expect` writes known failures down, and `--expect` fails only on others."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.options import example
from opfarm_results.text import listed, plural, printable

if TYPE_CHECKING:
    from opfarm_orchestrator.farm.farm import Farm
    from opfarm_orchestrator.protocol import ReportRequest
    from opfarm_results.analysis.expectations import Expectations
    from opfarm_results.matrix.matrix import Matrix
    from opfarm_suites.tensor import Array

app = typer.Typer()

_SHOWN = 20
_OUTCOMES = {Exit.DONE: "passed", Exit.FAILED: "FAILED", Exit.INCOMPLETE: "INCOMPLETE"}


@app.command(epilog=example("opfarm expect -o known.toml", "opfarm run --expect known.toml"))
def expect(
    runs: options.Runs = None,
    file: options.Output = None,
    profile: options.Profile = None,
    case: options.Cases = None,
    on: options.On = None,
    local: options.Local = False,
) -> None:
    """Write a run's failures down as expected. The file keeps its reasons and required targets."""
    from opfarm_orchestrator.farm.connect import connect
    from opfarm_orchestrator.farm.sources import report_request
    from opfarm_results.analysis.expectations import unmeasured
    from opfarm_results.analysis.expectations_writer import dropped, write_expectations

    old = load(file) if file and file.is_file() else None
    request = report_request(runs, profile, case, on)
    with connect(local=local, own_only=True) as farm, farm.matrix(request) as matrix:
        output.write(write_expectations(matrix, old).encode(), file)
        output.note(f"Wrote {file}, from {farm.where}." if file else f"From {farm.where}.")
        for words in dropped(matrix, old) if old else ():
            output.note(f"Dropped, as nothing in this run matches it: {words}")
        for choice in unmeasured(matrix, old.required) if old else ():
            output.note(
                f"Still required, though nothing was measured on it: {choice}. "
                "Delete it from `require` if it is gone."
            )
        if matrix.absent:
            output.note(f"Absent, so nothing new is expected there: {listed(matrix.absent, _SHOWN)}.")
        if not matrix.complete:
            output.note("Some results are missing or in error, so nothing new is expected of those.")
        if matrix.inconclusive:
            output.note(
                f"Inconclusive: {plural(matrix.inconclusive, 'result')}. The gate passes only where an entry "
                'of your own accepts that, with status = ["inconclusive"].'
            )


def load(path: Path | None) -> "Expectations | None":
    from opfarm_results.analysis.expectations import parse_expectations
    from opfarm_suites.files.decoding import read_text

    return parse_expectations(str(path), read_text(path)) if path else None


def apply(farm: "Farm", request: "ReportRequest", expectations: "Expectations") -> Exit:
    """Prints the news, what was not judged, and the stale entries. Returns the run's exit status."""
    from opfarm_results.analysis.expectations import gate

    with farm.matrix(request) as matrix:
        found = gate(matrix, expectations)
        status = Exit.FAILED if found.failed else Exit.DONE if found.passed else Exit.INCOMPLETE
        counts = f"{found.news.sum():,} new, {found.expected:,} expected, {len(found.stale):,} stale"
        print(printable(f"Against {expectations.name}: {_OUTCOMES[status]}; {counts}."))
        for choice in found.gone:
            print(f"  gone: the run has no required target with {choice}")
            print("    If it was drained or is gone for good, delete its line from `require`.")
        for choice in found.unmeasured:
            print(f"  not measured: a required target, with {choice}")
        if found.idle:
            print("  nothing to judge: no target supports any of these cases, or a kernel ran on none")
        if matrix.absent:
            print(f"  absent: {printable(listed(matrix.absent, _SHOWN))}, being offline")
        if not matrix.complete:
            print("  incomplete: some results are missing or in error")
        _print_results(matrix, found.news, found.unlike, "new")
        _print_results(matrix, found.inconclusive, {}, "unexpected")
        for column, case in list(zip(*found.inconclusive_in_part.nonzero(), strict=True))[:_SHOWN]:
            place = f"{printable(matrix.cases[case].id)} on {matrix.columns[column].label}"
            print(f"  unexpected inconclusive pieces: {place}")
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


def _print_results(
    matrix: "Matrix", where: "Array", unlike: Mapping[tuple[int, int], str], word: str
) -> None:
    """Prints the first results that `where` marks. It is columns by cases."""
    from opfarm_results.wording.evidence import explain

    columns, cases = (indices.tolist() for indices in where.nonzero())
    for column, case in list(zip(columns, cases, strict=True))[:_SHOWN]:
        entry = matrix.entry(column, case)
        place = f"{printable(entry.case.id)} on {entry.column.label}"
        print(f"  {word} {entry.status}: {place}: {explain(entry, matrix.profile)}")
        if (column, case) in unlike:
            print(f"    This is not the known failure: {unlike[column, case]}.")
    if len(cases) > _SHOWN:
        print(f"  and {plural(len(cases) - _SHOWN, f'more {word} result')}")


def _numbers(numbers: Sequence[int]) -> str:
    return listed(list(map(str, numbers)), 12)
