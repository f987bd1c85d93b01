"""`runs` and `prune`: what the store holds."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import durations, options, output, workers
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import plural, printable
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_results.store import RunSummary

app = typer.Typer()


@app.command(epilog=example("opfarm runs"))
def runs(json: options.Json = False, local: options.Local = False) -> None:
    """List runs, the latest first."""
    from opfarm_results.wording.wording import standing

    with connect(local=local) as farm:
        found = farm.runs()
        output.note(f"{plural(len(found), 'run')} of {farm.where}.")
        workers.note_missing_login(farm, local=local)
    if json:
        output.print_json(found)
    elif found:
        rows = (
            (
                r.id,
                r.label or "",
                output.ago(r.created),
                standing(r),
                r.targets,
                f"{r.done}/{r.total}" + (f", and {r.counted} counted" if r.counted else ""),
                " ".join(r.suites),
            )
            for r in found
        )
        output.print_table(("RUN", "LABEL", "STARTED", "STATE", "TARGETS", "RESULTS", "SUITES"), rows)


@app.command(epilog=example("opfarm prune --older-than 30d --keep 10"))
def prune(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="RUN", help="The ids or labels of the runs to delete.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="TIME", help="Delete the runs that are older than this, as in 30d.")
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Keep the latest N runs. Without --older-than, all others are deleted."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be deleted, and delete nothing.")
    ] = False,
    local: options.Local = False,
) -> None:
    """Delete runs for good, and print their ids.

    Their saved reports go too, and a run that is still going is never deleted. --older-than and --keep also
    apply to the runs of `opfarm try`, which are counted apart.
    """
    from opfarm_orchestrator.home import delete_pages, find_home

    if bool(names) == (older_than is not None or keep is not None):
        raise BadInput("either name the runs to delete, or choose them with --older-than or --keep")
    age = durations.seconds(older_than, "--older-than", most="5200w") if older_than is not None else None
    with connect(local=local) as farm:
        if names:
            doomed, tries = [farm.find(name).id for name in names], list[str]()
        else:
            doomed, tries = _chosen(farm.runs(), keep, age), _chosen(farm.tries(), keep, age)
        if not dry_run:
            farm.prune([*doomed, *tries])
            delete_pages(find_home(), doomed)  # A served farm has deleted only those of its own home.
        for run_id in doomed:
            print(printable(run_id))
        what = plural(len(doomed), "run")
        if tries:
            what += " and 1 try" if len(tries) == 1 else f" and {len(tries)} tries"
        output.note(f"{'Would delete' if dry_run else 'Deleted'} {what} of {farm.where}.")


def _chosen(runs: list["RunSummary"], keep: int | None, age: float | None) -> list[str]:
    from opfarm_results.records.records import RunState

    spare = runs[keep or 0 :]
    old = spare if age is None else _older_than(age, spare)
    return [run.id for run in old if run.state is not RunState.RUNNING]


def _older_than(seconds: float, runs: list["RunSummary"]) -> list["RunSummary"]:
    """Picks the old runs, the latest first. A run that followed a young one is young, whatever its date."""
    now = datetime.now(UTC)
    old = []
    for run in reversed(runs):
        age = (now - run.created).total_seconds()
        if age > seconds:
            old.append(run)
        elif age >= 0:  # A date in the future says nothing of the runs after it.
            break
    return old[::-1]
