"""`suite`: looking at suites, and checking users' files."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_orchestrator.cli import completion, options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.options import example
from opfarm_results.text import plural, printable

app = typer.Typer()
suite = typer.Typer(
    help="List, show and check suites.", no_args_is_help=True, epilog=example("opfarm suite list")
)
app.add_typer(suite, name="suite")


@suite.command("list", epilog=example("opfarm suite list"))
def list_() -> None:
    """List the built-in suites."""
    from opfarm_suites.generators.catalog import DESCRIPTIONS

    output.print_table(("SUITE", "HOLDS"), DESCRIPTIONS.items())


@suite.command(epilog=example("opfarm suite show quick --case 'cos/*'"))
def show(
    name: Annotated[
        str,
        typer.Argument(
            metavar="SUITE", help="A built-in suite, a file or a folder.", autocompletion=completion.suites
        ),
    ],
    case: options.Cases = None,
    json: options.Json = False,
) -> None:
    """List a suite's cases. As JSON, they are a file that --suite takes."""
    from opfarm_orchestrator.farm.sources import load_suite
    from opfarm_suites import files
    from opfarm_suites.cases.suite import select

    cases = load_suite(name).cases
    cases = select(cases, case) if case else cases
    if json:
        output.write(files.dump(cases).encode(), None)
    else:
        rows = (
            (c.id, "ordinary" if c.ordinary else "extreme", " ".join(map(str, c.inputs.values())))
            for c in cases
        )
        output.print_table(("CASE", "KIND", "INPUTS"), rows)
    output.note(f"{plural(len(cases), 'case')}.")


@suite.command(epilog=example("opfarm suite check my-cases.toml"))
def check(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE|DIR", help="TOML or JSON files, or folders.")],
) -> None:
    """Validate case files. Their expected outputs are held against the reference."""
    from opfarm_results.measuring.check import check as check_suite
    from opfarm_suites import files

    checks = [check_suite(files.load(path)) for path in paths]
    for done in checks:
        for skipped in done.skipped:
            output.note(f"skipped {skipped.name}: {skipped.reason}")
        for disagreement in done.disagreements:
            print(printable(f"{disagreement.case}: {disagreement.words}"))
    disagree = sum(len(done.disagreements) for done in checks)
    agree, skips = sum(done.agree for done in checks), sum(len(done.skipped) for done in checks)
    print(f"{agree} agree, {disagree} disagree, {skips} skipped")
    raise typer.Exit(Exit.FAILED if disagree else Exit.DONE)
