"""Who may use a served farm: invites, logins and tokens."""

from typing import Annotated

import typer

from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.cli import durations, options, output
from opfarm_orchestrator.cli.help import Commands
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect_served
from opfarm_results.text import plural
from opfarm_suites.errors import unknown

app = typer.Typer()
invite_app = typer.Typer(
    cls=Commands,
    subcommand_metavar="[COMMAND]",
    epilog=example("opfarm invite --uses 10 --expires 1d", "opfarm invite list"),
)
token_app = typer.Typer(
    cls=Commands,
    help="Make, list and revoke tokens, by which CI logs in.",
    no_args_is_help=True,
    epilog=example("opfarm token create ci"),
)
app.add_typer(invite_app, name="invite")
app.add_typer(token_app, name="token")

_TOKEN_ROLES = [role.value for role in Role if role is not Role.WORKER]
_ROLES = (
    "A viewer reads results, a launcher also starts and cancels runs, and an operator also sends host code "
    "and manages the farm."
)


@invite_app.callback(invoke_without_command=True)
def invite(
    context: typer.Context,
    role: Annotated[
        Role,
        typer.Option(
            help="What its holder may do. A worker uses `opfarm join`, and the others `opfarm login`. "
            + _ROLES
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


@token_app.command(epilog=example('export OPFARM_TOKEN="$(opfarm token create ci)"'))
def create(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A name for the token, by which it can be revoked.")
    ],
    role: Annotated[
        str,
        typer.Option(
            metavar="|".join(_TOKEN_ROLES),
            help=f"What its holder may do. {_ROLES}",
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
