"""`suite`: looking at suites, and checking users' files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import completion, options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.help import Commands
from opfarm_orchestrator.cli.options import example
from opfarm_results.text import plural, printable
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_suites.cases.shelf import Shelf
    from opfarm_suites.cases.suite import Suite

app = typer.Typer()
suite = typer.Typer(
    cls=Commands,
    help="List, show and check suites.",
    no_args_is_help=True,
    epilog=example("opfarm suite list"),
)
app.add_typer(suite, name="suite")


@suite.command("list", epilog=example("opfarm suite list"))
def list_() -> None:
    """List the built-in suites."""
    from opfarm_suites.generators.catalog import SUITES

    output.print_table(("SUITE", "HOLDS"), SUITES.items())


@suite.command(epilog=example("opfarm suite show quick --case 'cos/*'"))
def show(
    name: Annotated[
        str,
        typer.Argument(
            metavar="SUITE",
            help="A built-in suite, a file, a model, a folder, or a drawn case's id.",
            autocompletion=completion.suites,
        ),
    ],
    case: options.Cases = None,
    seed: options.Seed = None,
    count: options.Count = None,
    json: options.Json = False,
) -> None:
    """List a suite's cases.

    With --json, the output is a file that --suite takes.
    """
    from opfarm_orchestrator.farm.sources import load_suite, suite_named
    from opfarm_orchestrator.planning.drawing import whole_ids
    from opfarm_results.wording.skipped import by_cause
    from opfarm_suites import files
    from opfarm_suites.cases.suite import select
    from opfarm_suites.generators.catalog import EXPLORE
    from opfarm_suites.spelling import matching_ids

    name = suite_named(name)
    if whole_ids([name]):
        name, case = EXPLORE, [name]
    if name == EXPLORE:
        loaded = _drawn(case or (), seed, count)
        cases = loaded.cases
    elif seed is not None or count is not None:
        raise BadInput(f"--seed and --count are for the suite {EXPLORE}.")
    else:
        with _passing_shelf() as shelf:
            loaded = load_suite(name, shelf)
        cases = select(loaded.cases, case or (), matching_ids)
    if json:
        if any(c.model for c in cases):
            raise BadInput("a model's cases cannot be written as JSON. Leave out --json to list them.")
        output.write(files.dump(cases).encode(), None)
    else:
        rows = (
            (c.id, "ordinary" if c.ordinary else "extreme", " ".join(map(str, c.inputs.values())))
            for c in cases
        )
        output.print_table(("CASE", "KIND", "INPUTS"), rows)
    for note in (*loaded.notes, *by_cause(loaded.skipped), f"{plural(len(cases), 'case')}."):
        output.note(note)


@suite.command(epilog=example("opfarm suite check my-cases.toml"))
def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE|DIR",
            help="Case files in TOML, JSON or WPT's JavaScript, models, ONNX test folders, or folders of "
            "those.",
        ),
    ],
) -> None:
    """Check case files, and hold their expected outputs against the reference.

    No backend is run. It exits with 1 if any case disagrees.
    """
    from opfarm_results.measuring.check import check as check_suite
    from opfarm_results.wording.skipped import by_cause
    from opfarm_suites import files

    with _passing_shelf() as shelf:
        checks = [check_suite(files.load(path, shelf), shelf) for path in paths]
    skipped = [each for done in checks for each in done.skipped]
    disagreements = [each for done in checks for each in done.disagreements]
    for line in by_cause(skipped):
        output.note(line)
    for disagreement in disagreements:
        print(printable(f"{disagreement.case}: {disagreement.words}"))
    print(
        f"{sum(done.agree for done in checks)} agree, {len(disagreements)} disagree, {len(skipped)} skipped"
    )
    raise typer.Exit(Exit.FAILED if disagreements else Exit.DONE)


def _drawn(globs: Sequence[str], seed: int | None, count: int | None) -> "Suite":
    """The cases that a run of `explore` with these flags has."""
    from opfarm_orchestrator.planning.cases import selection_of
    from opfarm_orchestrator.planning.drawing import MAX_KEPT_WHOLE
    from opfarm_orchestrator.protocol import RunRequest, SuiteSource, checked
    from opfarm_suites.cases.suite import Suite
    from opfarm_suites.generators.catalog import EXPLORE

    if count and count > MAX_KEPT_WHOLE:
        raise BadInput(f"--count {count} is past the limit of {MAX_KEPT_WHOLE:,} cases in a list.")
    suites = (SuiteSource(name=EXPLORE),)
    chosen = selection_of(checked(RunRequest, suites=suites, cases=tuple(globs), seed=seed, count=count))
    again = (f"--seed {chosen.exploration.seed} draws the same cases again.",) if chosen.exploration else ()
    return Suite(EXPLORE, chosen.cases, notes=(*chosen.notes, *again))


@contextmanager
def _passing_shelf() -> Iterator["Shelf"]:
    """Holds a model's tensors while it is looked at, so that the home gains none."""
    from opfarm_suites.cases.shelf import Shelf

    with TemporaryDirectory(prefix="opfarm-", ignore_cleanup_errors=True) as folder:
        yield Shelf(Path(folder))
