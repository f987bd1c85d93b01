"""`workers`: seeing a farm's workers, and upgrading, draining and removing them."""

from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.help import Commands
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.cli.upgrading import upgrade_workers
from opfarm_orchestrator.cli.worker_detail import print_detail, state_of
from opfarm_orchestrator.farm.connect import connect, connect_served
from opfarm_results.text import plural, printable, printable_json

if TYPE_CHECKING:
    from opfarm_orchestrator.farm.farm import Farm

app = typer.Typer()
workers_app = typer.Typer(
    cls=Commands,
    subcommand_metavar="[COMMAND]",
    epilog=example("opfarm workers", "opfarm workers drain mac-mini"),
)
app.add_typer(workers_app, name="workers")

WorkerName = Annotated[
    str, typer.Argument(metavar="WORKER", help="The worker's name or id, as `opfarm workers` lists it.")
]


def note_missing_login(farm: "Farm", *, local: bool) -> None:
    """Tells someone at a worker why commands do not show the farm that it has joined."""
    from opfarm_orchestrator.access.logins import WORKER_FILE
    from opfarm_orchestrator.farm.remote import RemoteFarm
    from opfarm_orchestrator.home import find_home

    if not (local or isinstance(farm, RemoteFarm)) and (find_home() / WORKER_FILE).exists():
        output.note(
            "It works for a farm, but is not logged in to it. For that, run `opfarm login` with "
            "an invite from `opfarm invite --role viewer` or operator."
        )


@workers_app.callback(invoke_without_command=True)
def workers(context: typer.Context, json: options.Json = False, local: options.Local = False) -> None:
    """List workers, or show, upgrade, drain or remove one."""
    if context.invoked_subcommand:
        return
    with connect(local=local) as farm:
        views = farm.workers()
        output.note(f"{plural(len(views), 'worker')} of {farm.where}.")
        note_missing_login(farm, local=local)
    if json:
        output.print_json(views)
        return
    rows = (
        (
            w.name,
            state_of(w),
            output.ago(w.last_contact),
            w.dimensions.get("os", ""),
            w.version or "",
            ",".join(w.allows) or "-",
            " ".join(t.spec for t in w.targets),
        )
        for w in views
    )
    output.print_table(("WORKER", "STATE", "CONTACT", "OS", "OPFARM", "ALLOWS", "TARGETS"), rows)
    for view in views:
        if view.lost:
            print(printable(f"\n{view.name} no longer finds {', '.join(view.lost)}.", lines=True))
        for quarantine in view.quarantined:
            print(
                printable(f"\n{view.name}: {quarantine.spec} is quarantined: {quarantine.reason}", lines=True)
            )


@workers_app.command(epilog=example("opfarm workers show mac-mini"))
def show(worker: WorkerName, json: options.Json = False) -> None:
    """Show a worker's versions, targets and recent errors, and how to mend what it lacks."""
    with connect_served() as farm:
        detail = farm.worker(worker)
    if json:
        print(printable_json(detail.model_dump_json()))
    else:
        print_detail(detail)


@workers_app.command(epilog=example("opfarm workers upgrade", "opfarm workers upgrade mac-mini"))
def upgrade(
    workers: Annotated[
        list[str] | None,
        typer.Argument(metavar="WORKER", help="The workers' names or ids. [default: all]"),
    ] = None,
) -> None:
    """Bring workers to the coordinator's version of opfarm.

    Each must allow upgrades. It exits with 3 if any is left behind.

    A worker first finishes the jobs that it holds, and what a run still lacks of it is then missing. The new
    version goes into the folder versions of its home, where `opfarm work` finds it from then on, so `opfarm
    --version` there still gives the old number. If it does not start, the old one goes on, and `opfarm
    workers show` says why.
    """
    with connect_served() as farm:
        if not upgrade_workers(farm, workers or ()):
            raise typer.Exit(Exit.INCOMPLETE)


@workers_app.command(epilog=example("opfarm workers drain mac-mini"))
def drain(worker: WorkerName) -> None:
    """Let a worker finish the jobs that it holds, and give it no more.

    Runs no longer count it as absent. This also works while it is offline.
    """
    with connect_served() as farm:
        farm.drain(worker, True)
    output.note(f"{worker} gets no more jobs until `opfarm workers resume`.")


@workers_app.command(epilog=example("opfarm workers resume mac-mini"))
def resume(worker: WorkerName) -> None:
    """Give a drained worker jobs again."""
    with connect_served() as farm:
        farm.drain(worker, False)
    output.note(f"{worker} gets jobs again.")


@workers_app.command(epilog=example("opfarm workers forget mac-mini"))
def forget(worker: WorkerName) -> None:
    """Stop expecting the devices that a worker no longer finds."""
    with connect_served() as farm:
        farm.forget_losses(worker)
    output.note(f"Later runs expect of {worker} only what it offers now.")


@workers_app.command(epilog=example("opfarm workers remove old-laptop"))
def remove(worker: WorkerName) -> None:
    """Shut a worker out, at once. Its results stay."""
    with connect_served() as farm:
        farm.remove(worker)
    output.note(f"Removed {worker}.")
