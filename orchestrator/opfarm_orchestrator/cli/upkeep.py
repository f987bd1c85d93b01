"""Looking after a coordinator: its backups and its certificate."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.help import Commands
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect_served
from opfarm_results.text import plural, printable, printable_json

if TYPE_CHECKING:
    from opfarm_orchestrator.access.records import CertificateView

app = typer.Typer()
certificate_app = typer.Typer(
    cls=Commands,
    subcommand_metavar="[COMMAND]",
    epilog=example("opfarm certificate", "opfarm certificate renew"),
)
app.add_typer(certificate_app, name="certificate")


@app.command(epilog=example("opfarm backup farm-backup.zip"))
def backup(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The zip to write. It may replace an earlier backup.")
    ],
) -> None:
    """Save the farm that this machine serves, even during a run.

    The file holds its runs with their tensors, its members, and its certificate authority's private key, so
    keep it secret. The files of --cert and --key are not in it.
    """
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.serving.backup import write

    write(home := find_home(), file)
    output.note(f"Saved the farm of {home} as {file}. Keep it secret: it holds the farm's private key.")


@app.command(epilog=example("opfarm restore farm-backup.zip"))
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A zip that `opfarm backup` wrote.")],
) -> None:
    """Make this machine the coordinator of a farm that was saved.

    Stop `opfarm serve` first. It prints the workers that it lets back in, and moves what the home held into a
    folder of it whose name starts with replaced-.

    Workers reconnect by themselves if the farm keeps its address. Otherwise each joins with a new invite, and
    keeps its identity.
    """
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.serving import restoring

    done = restoring.restore(home := find_home(), file)
    output.note(f"Restored {plural(done.runs, 'run')} into {home}, as of {output.moment(done.made)}.")
    if done.replaced:
        output.note(f"What the home held is now in {done.replaced}.")
    for path in done.unreadable:
        output.note(f"{path} could not be read, so the removals that only it knew of are lost.")
    for names, fate in (
        (done.voided, "All invites are void, and so are these tokens and logins"),
        (done.still_removed, "These workers were removed since, and stay out"),
        (done.unknown, "These workers are not in the backup, and must join again"),
    ):
        if names:
            output.note(f"{fate}: {', '.join(names)}.")
    output.note(f"It lets {plural(len(done.workers), 'worker')} back in.")
    for name in done.workers:
        print(printable(name), flush=True)
    output.note(
        "Start `opfarm serve` with the flags that it had. "
        "Then use `opfarm workers remove` on any that should stay out."
    )


@certificate_app.callback(invoke_without_command=True)
def certificate(context: typer.Context, json: options.Json = False) -> None:
    """Show or renew the farm's certificate."""
    if context.invoked_subcommand:
        return
    with connect_served() as farm:
        view = farm.certificate()
    if json:
        print(printable_json(view.model_dump_json()))
    else:
        _print_certificate(view)


@certificate_app.command(epilog=example("opfarm certificate renew"))
def renew() -> None:
    """Serve a new certificate, with no restart. The files of --cert and --key are read again.

    No command reaches a farm whose certificate has expired. Restart `opfarm serve` then.
    """
    with connect_served() as farm:
        _print_certificate(farm.renew_certificate())
    output.note("Renewed. No machine needs to join again.")


def _print_certificate(view: "CertificateView") -> None:
    days = (view.expires - datetime.now(UTC)).days
    facts = {
        "Names": ", ".join(view.names),
        "Expires": f"{output.moment(view.expires)}, in {plural(days, 'day')}",
        "Serial": view.serial,
        "Issuer": f"{view.issuer} ({'made by the farm' if view.own else 'given with --cert'})",
        "Trusted": f"SHA-256 {view.fingerprint}",
    }
    output.print_facts(facts)
