"""`explain`, `diff`, `tolerances` and `expect`: what stored runs say of causes, changes and budgets."""

import io
from contextlib import redirect_stdout
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import listed, plural, printable, printable_json
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_results.analysis.diff import Diff, Pair

app = typer.Typer()


class DiffFormat(StrEnum):
    TABLE = "table"
    MD = "md"
    JSON = "json"


_DIFF_SUFFIXES = {DiffFormat.TABLE: ".txt", DiffFormat.MD: ".md", DiffFormat.JSON: ".json"}


class BudgetFormat(StrEnum):
    TOML = "toml"
    MD = "md"
    CSV = "csv"


@app.command(epilog=example("opfarm explain nightly --case 'cos/*'"))
def explain(
    runs: options.Runs = None,
    case: options.Cases = None,
    on: options.On = None,
    profile: options.Profile = None,
    limit: options.Limit = 10,
    local: options.Local = False,
) -> None:
    """Group failures, and say what the failing targets share.

    It reads stored results and runs nothing. `opfarm causes` goes further, and shrinks them.
    """
    from opfarm_orchestrator.farm.sources import report_request
    from opfarm_results.analysis.explain import explain as causes_of
    from opfarm_results.wording.doubts import absence
    from opfarm_results.wording.wording import all_clear, title

    with connect(local=local) as farm, farm.matrix(report_request(runs, profile, case, on)) as matrix:
        output.note(f"{title(matrix)}, of {farm.where}.")
        causes, total = causes_of(matrix, limit)
        if not causes:
            print(all_clear(matrix))
        for sentence in absence(matrix):
            print(sentence)
    for number, cause in enumerate(causes, 1):
        found = cause.highlight
        output.print_paragraph(found.title, f"{number}.".ljust(4), " " * 4)
        for text in (*cause.separation.sentences(), f"{found.case}: {found.observed} {found.excess}"):
            output.print_paragraph(text, " " * 4, " " * 4)
        print(f"    $ {found.command}\n" if found.command else "")
    if total > limit:
        print(f"And {plural(total - limit, 'more cause')}. --limit {total} shows all.")


@app.command(epilog=example("opfarm diff yesterday today", "opfarm diff main pr-123 -o comment.md"))
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The id or label of the earlier run.")],
    new: Annotated[
        str,
        typer.Argument(
            metavar="NEW",
            help="The id or label of the later run. Its profile judges both, unless --profile is given.",
        ),
    ],
    case: options.Cases = None,
    on: options.On = None,
    profile: options.Profile = None,
    limit: options.Limit = 10,
    format: Annotated[
        DiffFormat | None,
        typer.Option(
            help="The format to write. md is short enough for a comment on a pull request. [default: by "
            "the output file's suffix, or else table]"
        ),
    ] = None,
    file: options.Output = None,
    json: options.Json = False,
    local: options.Local = False,
) -> None:
    """Show regressions, fixes and drift between two runs.

    It exits with 1 on a regression, and with 3 if some results could not be compared.
    """
    from opfarm_orchestrator.farm.sources import report_request
    from opfarm_orchestrator.protocol import ProfileSource
    from opfarm_results.analysis.diff import Kind
    from opfarm_results.analysis.diff import diff as compare
    from opfarm_results.analysis.diff_comment import comment

    if json and format not in (None, DiffFormat.JSON):
        raise BadInput(f"--json and --format {format} ask for two formats. Give one of them.")
    format = DiffFormat.JSON if json else format or output.format_of(file, _DIFF_SUFFIXES)
    request = report_request([new], profile, case, on)
    with connect(local=local) as farm, farm.matrix(request) as after:
        same = ProfileSource(name=after.profile.name, toml=after.profile.source)
        with farm.matrix(request.model_copy(update={"runs": (old,), "profile": same})) as before:
            found = compare(before, after)
        output.note(f"From {found.old} to {found.new}, of {farm.where}, by the profile {found.profile}.")
    if format is DiffFormat.MD:
        output.write(comment(found).encode(), file)
    elif format is DiffFormat.JSON:
        output.write(f"{printable_json(found.model_dump_json())}\n".encode(), file)
    elif file:
        with redirect_stdout(io.StringIO()) as table:
            _print_diff(found, limit)
        output.write(table.getvalue().encode(), file)
    else:
        _print_diff(found, limit)
    if found.count(Kind.REGRESSION):
        raise typer.Exit(Exit.FAILED)
    raise typer.Exit(Exit.DONE if found.whole else Exit.INCOMPLETE)


@app.command(
    epilog=example(
        "opfarm tolerances --share 90% -o lab.toml",
        "opfarm report --profile lab.toml",
        "opfarm tolerances --format md",
    )
)
def tolerances(
    runs: options.Runs = None,
    share: Annotated[
        str, typer.Option(metavar="PERCENT", help="The share of the targets that must meet each budget.")
    ] = "90%",
    format: Annotated[
        BudgetFormat | None,
        typer.Option(
            help="The format to write. toml is a file that --profile takes. [default: by the output file's "
            "suffix, or else toml]"
        ),
    ] = None,
    file: options.Output = None,
    case: options.Cases = None,
    on: options.On = None,
    local: options.Local = False,
) -> None:
    """Propose the tightest budgets that enough targets meet.

    There is one for each operator and type.
    """
    from opfarm_orchestrator.farm.sources import report_request
    from opfarm_results.analysis.tolerances import propose
    from opfarm_results.analysis.tolerances_writer import (
        gaps,
        write_csv,
        write_markdown,
        write_profile,
    )

    fraction = _fraction(share)
    write = {BudgetFormat.TOML: write_profile, BudgetFormat.MD: write_markdown, BudgetFormat.CSV: write_csv}[
        format or output.format_of(file, {each: f".{each}" for each in BudgetFormat})
    ]
    with connect(local=local) as farm, farm.matrix(report_request(runs, "default", case, on)) as matrix:
        proposals = propose(matrix, fraction)
        output.write(write(matrix, proposals, fraction).encode(), file)
        budgets = sum(proposal.budget is not None for proposal in proposals)
        what = f"{plural(budgets, 'budget')}, from {plural(len(matrix.columns), 'target')} of {farm.where}."
        output.note(f"Wrote {file}: {what}" if file else what)
        if matrix.without_models is not matrix:
            output.note("The cases of models are left out.")
        if not matrix.complete:
            output.note("Some results are missing or in error, so budgets may be too low.")
        for sentence in gaps(proposals):
            output.note(sentence)
        if hopeless := [f"{p.row} in {p.dtype}" for p in proposals if p.budget is None and not p.lacks_data]:
            output.note(f"No budget lets that share pass {listed(hopeless, 8)}.")


@app.command(epilog=example("opfarm expect -o known.toml", "opfarm run --expect known.toml"))
def expect(
    runs: options.Runs = None,
    file: options.Output = None,
    profile: options.Profile = None,
    case: options.Cases = None,
    on: options.On = None,
    local: options.Local = False,
) -> None:
    """Write a run's failures down as known, for --expect.

    Where the file exists, it keeps its reasons and its required targets.
    """
    from opfarm_orchestrator.cli import gate, traced
    from opfarm_orchestrator.farm.sources import report_request
    from opfarm_orchestrator.triage.tracing import trace
    from opfarm_results.analysis.causes import drawn_in, untraced
    from opfarm_results.analysis.expectations_gate import unmeasured
    from opfarm_results.analysis.expectations_writer import dropped, write_expectations

    old = gate.load(file) if file and file.is_file() else None
    request = report_request(runs, profile, case, on)
    with connect(local=local, own_only=True) as farm, farm.matrix(request) as matrix:
        explores = bool(drawn_in(matrix).any())
        if explores and (len(matrix.runs) > 1 or profile):
            raise BadInput("an exploration's causes are written alone, and under its own profile.")
        showings = trace(farm, matrix, traced.LEAST_SECONDS, output.note) if explores else []
        output.write(write_expectations(matrix, old, showings).encode(), file)
        if explores and (left := untraced(matrix, showings)):
            output.note(f"Not written: {plural(len(left), 'failure')} without a cause yet. Run this again.")
        source = f"run {listed([run.id for run in matrix.runs], gate.SHOWN)}, of {farm.where}"
        output.note(f"Wrote {file}, from {source}." if file else f"From {source}.")
        for words in dropped(matrix, old) if old else ():
            output.note(f"Dropped, as nothing in this run matches it: {words}")
        for choice in unmeasured(matrix, old.required) if old else ():
            output.note(
                f"Still required, though nothing was measured on it: {choice}. "
                "Delete it from `require` if it is gone."
            )
        if matrix.absent:
            output.note(f"Absent, so nothing new is expected there: {listed(matrix.absent, gate.SHOWN)}.")
        if not matrix.complete:
            output.note("Some results are missing or in error, so nothing new is expected of those.")
        if matrix.inconclusive and not explores:
            output.note(
                f"Inconclusive: {plural(matrix.inconclusive, 'result')}. The gate passes only where an entry "
                'of your own accepts that, with status = ["inconclusive"].'
            )


def _fraction(text: str) -> float:
    """Reads a share, for which `90%`, `90` and `0.9` are the same."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = 0
    fraction = number / 100 if "%" in text or number > 1 else number
    if not 0 < fraction <= 1:
        raise BadInput(f"--share {text!r} is not a share above 0% and up to 100%")
    return fraction


def _print_diff(found: "Diff", limit: int) -> None:
    for pair in found.pairs:
        if pair.changes or pair.models or pair.dimensions or not pair.whole:
            _print_pair(pair, limit)
    print(*found.notes(), found.tally, sep="\n")


def _print_pair(pair: "Pair", limit: int) -> None:
    from opfarm_results.analysis.diff import Kind, gaps, spelled

    print(pair.title, *spelled(pair.dimensions), sep="\n  ")
    for model in pair.models[:limit]:
        output.print_paragraph(str(model), "  ", "    ")
    if len(pair.models) > limit:
        print(f"  and {plural(len(pair.models) - limit, 'more model')}")
    for kind in Kind:
        changes = [change for change in pair.changes if change.kind is kind]
        for change in changes[:limit]:
            then, now = ("-" if ulp is None else f"{ulp:,}" for ulp in (change.old_ulp, change.new_ulp))
            name = printable(change.case if change.node is None else f"{change.case} ({change.node})")
            print(f"  {kind:<10}  {name}: {change.old} -> {change.new}, ULP {then} -> {now}")
            if change.worse:
                print(f"  {'':<10}  {change.worse}")
        if len(changes) > limit:
            print(f"  {kind:<10}  and {len(changes) - limit:,} more")
    for gap in gaps(pair):
        print(f"  {gap}")
    print()
