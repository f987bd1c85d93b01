"""`causes`: a run's failures as a few small cases."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_orchestrator.cli import durations, options
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect

app = typer.Typer()


@app.command(
    epilog=example(
        "opfarm causes --time-limit 30m",
        "opfarm causes nightly --against nightly~1",
        "opfarm causes --add-to regressions.toml",
    )
)
def causes(
    run: options.RunName = None,
    expect: options.Expect = None,
    against: options.Against = None,
    add_to: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Add each cause's small case to this .toml or .json suite, unless it is there already. The "
            "file's own text and comments stay. With --expect or --against, only new causes are added.",
        ),
    ] = None,
    time_limit: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="How long to go on shrinking. With 0, it shows only the causes that were found before.",
        ),
    ] = "5m",
    limit: options.Limit = 50,
    local: options.Local = False,
) -> None:
    """Trace failures to their causes, each with a small case.

    It takes any run, shows the causes that are stored with it, and goes on with the rest, for which the
    targets that failed must be online. Failures of models and of exhaustive cases are not traced. A check
    that is under way may overrun the time limit.
    """
    from opfarm_orchestrator.cli import gate, traced
    from opfarm_orchestrator.cli.against import baseline
    from opfarm_orchestrator.protocol import ReportRequest
    from opfarm_results.wording.folding import Page
    from opfarm_suites.files.appending import SuiteFile

    seconds = durations.seconds(time_limit, "--time-limit")
    expected = gate.load(expect, against)
    if add_to:
        SuiteFile(add_to)  # A file that cannot be read is refused before any time is spent.
    with connect(local=local, own_only=bool(expect or against)) as farm:
        summary = farm.find(run)
        earlier = baseline(farm, against, summary.label, summary.id)
        with farm.matrix(ReportRequest(runs=(summary.id,))) as matrix:
            page = Page()
            shown, status = traced.tell(page, farm, matrix, expected, earlier, seconds=seconds, limit=limit)
            print("\n".join(page.usual()))
    if add_to:
        traced.add_to(add_to, shown)
    raise typer.Exit(status or 0)
