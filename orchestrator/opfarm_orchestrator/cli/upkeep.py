"""Looking after a coordinator: its backups and its certificate."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_orchestrator.cli import output
from opfarm_orchestrator.cli.options import example
from opfarm_results.text import plural, printable

app = typer.Typer()


@app.command(epilog=example("opfarm backup farm-backup.zip"))
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="It may replace an earlier backup.")],
) -> None:
    """Save the farm that this home serves, even during a run."""
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.serving.backup import write

    write(home := find_home(), file)
    output.note(f"Saved the farm of {home} as {file}. Keep it secret: it holds the farm's private key.")


@app.command(epilog=example("opfarm restore farm-backup.zip"))
def restore(file: Annotated[Path, typer.Argument(metavar="FILE", help="From `opfarm backup`.")]) -> None:
    """Make this home the coordinator of a backup. It lists the workers that it lets back in."""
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
