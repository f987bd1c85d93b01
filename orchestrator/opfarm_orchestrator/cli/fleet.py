"""Managing a served farm: invites, logins, tokens and workers."""

from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.cli import durations, options, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.help import Commands
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.cli.upgrading import upgrade_workers
from opfarm_orchestrator.cli.worker_detail import print_detail
from opfarm_orchestrator.farm.connect import connect, connect_served
from opfarm_results.text import plural, printable, printable_json
from opfarm_suites.errors import unknown

if TYPE_CHECKING:
    from opfarm_orchestrator.farm.farm import Farm

app = typer.Typer()
invite_app = typer.Typer(
    cls=Commands,
    subcommand_metavar="[COMMAND]",
    epilog=example("opfarm invite --uses 10 --expires 1d", "opfarm invite list"),
)
workers_app = typer.Typer(
    cls=Commands,
    subcommand_metavar="[COMMAND]",
    epilog=example("opfarm workers", "opfarm workers drain mac-mini"),
)
token_app = typer.Typer(
    cls=Commands,
    help="Make, list and revoke tokens, by which CI logs in.",
    no_args_is_help=True,
    epilog=example("opfarm token create ci"),
)
app.add_typer(invite_app, name="invite")
app.add_typer(workers_app, name="workers")
app.add_typer(token_app, name="token")

_TOKEN_ROLES = [role.value for role in Role if role is not Role.WORKER]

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


@invite_app.callback(invoke_without_command=True)
def invite(
    context: typer.Context,
    role: Annotated[
        Role,
        typer.Option(
            help="What its holder may do. A worker uses `opfarm join`, and the others `opfarm login`. A "
            "viewer reads results, a launcher also starts runs, and an operator also sends code and "
            "manages the farm."
        ),
    ] = Role.WORKER,
    uses: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many machines may use the invite.")
    ] = 1,
    expires: options.Expires = "1h",
) -> None:
    """Make, list and revoke invites to the farm.

    A new invite is printed as the last line, after the commands that use it.
    """
    if context.invoked_subcommand:
        return
    from opfarm_orchestrator.access.records import InviteRequest
    from opfarm_orchestrator.addresses import Address
    from opfarm_orchestrator.joining.installer.lines import paste_lines
    from opfarm_orchestrator.protocol import checked

    request = checked(InviteRequest, role=role, uses=uses, seconds=durations.seconds(expires, "--expires"))
    with connect_served() as farm:
        made = farm.invite(request)
    command = "join" if role is Role.WORKER else "login"
    output.note(
        f"Good for {plural(made.uses, 'use')}, until {output.moment(made.expires)}. Its id is {made.id}."
    )
    if Address.parse(Code.decode(made.code, "invite").url.removeprefix("https://")).loopback:
        output.note("It works only on the farm's own machine. `opfarm serve --listen` lets others in.")
    lines = paste_lines(made.code)
    # They hold the secret, so they stay off standard error, which tends to be logged.
    for shell, line in (("sh (Linux, macOS)", lines.sh), ("PowerShell (Windows)", lines.powershell)):
        output.note(f"\nOn a machine with only Python 3.11 or later, paste this into {shell}:")
        print(line, flush=True)
    output.note(f"\nWhere opfarm is installed, run `opfarm {command}` with this invite:")
    print(made.code)


@invite_app.command("list", epilog=example("opfarm invite list"))
def list_invites(json: options.Json = False) -> None:
    """List the invites that can still be used."""
    with connect_served() as farm:
        invites = farm.invites()
    if json:
        output.print_json(invites)
        return
    rows = ((each.id, each.role, each.uses, output.moment(each.expires)) for each in invites)
    output.print_table(("INVITE", "ROLE", "USES LEFT", "UNTIL"), rows)


@invite_app.command("revoke", epilog=example("opfarm invite revoke 3f9a61c07be2"))
def revoke_invite(
    invite: Annotated[
        str, typer.Argument(metavar="INVITE", help="The invite itself, or its id in the list.")
    ],
) -> None:
    """End an invite, at once. Those who came in by it stay."""
    from opfarm_orchestrator.access.roster import invite_id

    name = invite_id(Code.decode(invite, "invite").secret) if "opfarm-" in invite else invite.strip()
    with connect_served() as farm:
        farm.revoke_invite(name)
    output.note(f"Revoked the invite {name}.")


@app.command(epilog=example("opfarm login opfarm-invite-aHR0..."))
def login(
    invite: Annotated[
        str,
        typer.Argument(
            metavar="INVITE",
            help="The last line that `opfarm invite` printed, with the --role viewer, launcher or operator.",
        ),
    ],
    name: options.Name = None,
) -> None:
    """Send this machine's commands to a farm."""
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.joining.enrollment import log_in

    member, url = log_in(find_home(), invite, name)
    output.note(f"Logged in to {url} as {member.name}, with the role {member.role}.")


@app.command(epilog=example("opfarm logout"))
def logout() -> None:
    """Forget the login, so that commands use this machine alone."""
    from opfarm_orchestrator.access.logins import LOGIN_FILE
    from opfarm_orchestrator.home import find_home

    path = find_home() / LOGIN_FILE
    output.note("Logged out." if path.exists() else "This home was not logged in.")
    path.unlink(missing_ok=True)


@app.command("open", epilog=example("opfarm open"))
def open_() -> None:
    """Print a link that logs one browser in to the farm, as you."""
    with connect_served() as farm:
        link = farm.login_link()
    output.note(f"Good for one use, within {plural(link.seconds // 60, 'minute')}.")
    output.note("Unless the farm has a certificate that the browser trusts, it warns of that first.")
    print(farm.url + link.path)


@workers_app.callback(invoke_without_command=True)
def workers(context: typer.Context, json: options.Json = False, local: options.Local = False) -> None:
    """List workers, or show, upgrade, drain or remove one."""
    if context.invoked_subcommand:
        return
    from opfarm_orchestrator.protocol import WorkerState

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
            f"{w.state}, drained" if w.drained and w.state is WorkerState.OFFLINE else w.state,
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
    """
    with connect_served() as farm:
        if not upgrade_workers(farm, workers or ()):
            raise typer.Exit(Exit.INCOMPLETE)


@workers_app.command(epilog=example("opfarm workers drain mac-mini"))
def drain(worker: WorkerName) -> None:
    """Let a worker finish the jobs that it holds, and give it no more."""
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


@token_app.command(epilog=example('export OPFARM_TOKEN="$(opfarm token create ci)"'))
def create(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A name for the token, by which it can be revoked.")
    ],
    role: Annotated[
        str,
        typer.Option(
            metavar="|".join(_TOKEN_ROLES),
            help="What its holder may do. A viewer reads results, a launcher also starts runs, and an "
            "operator also sends code and manages the farm.",
            autocompletion=lambda: _TOKEN_ROLES,
        ),
    ] = "operator",
) -> None:
    """Print a value for OPFARM_TOKEN. It is shown only this once."""
    from opfarm_orchestrator.access.records import TokenRequest
    from opfarm_orchestrator.protocol import checked

    if role not in _TOKEN_ROLES:
        raise unknown("role for a token", role, _TOKEN_ROLES)
    with connect_served() as farm:
        print(
            farm.create_token(checked(TokenRequest.model_validate, {"name": name, "role": Role(role)})).token
        )


@token_app.command("list", epilog=example("opfarm token list"))
def list_tokens(json: options.Json = False) -> None:
    """List tokens and logins."""
    with connect_served() as farm:
        members = farm.tokens()
    if json:
        output.print_json(members)
        return
    rows = ((member.name, member.role, output.ago(member.created)) for member in members)
    output.print_table(("NAME", "ROLE", "MADE"), rows)


@token_app.command(epilog=example("opfarm token revoke ci"))
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name that `opfarm token list` shows.")],
) -> None:
    """End a token or a login, at once."""
    with connect_served() as farm:
        farm.revoke(name)
    output.note(f"Revoked {name}.")
