"""`guests`: other browsers as targets, with nothing installed."""

import io
import sys
from contextlib import closing
from typing import Annotated

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.durations import seconds
from opfarm_orchestrator.cli.options import example

app = typer.Typer()

_PORT = 8472
MAX_LINK_DAYS = 7


@app.command(epilog=example("opfarm guests --expires 2h"))
def guests(
    listen: options.Listen = f"0.0.0.0:{_PORT}",
    advertise: options.Advertise = None,
    expires: options.Expires = "1h",
    wait: Annotated[
        str,
        typer.Option(
            "--wait",
            metavar="TIME",
            help="How long a run waits for a guest that is away, as with its screen off.",
        ),
    ] = "2m",
    cert: options.Cert = None,
    key: options.Key = None,
) -> None:
    """Let other browsers, such as a phone's, become targets. They open the link or QR code shown.

    The guests belong to the local runs and the worker of this same OPFARM_HOME. To use them in a farm, run
    this on one of its workers. A browser comes back to the same columns as long as the link's host and port
    stay the same.
    """
    from opfarm_orchestrator.access.certificates import operator_identity, own_identity
    from opfarm_orchestrator.addresses import Address, advertised_host
    from opfarm_orchestrator.guests import hosting
    from opfarm_orchestrator.guests.lobby import Lobby
    from opfarm_orchestrator.home import find_home, only_one

    certificate = options.certificate_files(cert, key)
    lifetime = seconds(expires, "--expires", most=f"{MAX_LINK_DAYS}d", positive=True)
    patience = seconds(wait, "--wait", most="1h", positive=True)
    address, home = Address.parse(listen, _PORT), find_home()
    if advertise is None and address.everywhere and not cert:
        advertise = hosting.network_address()
    host = advertised_host(advertise, address)
    with (
        only_one(home, "guests"),
        address.listen() as listener,
        closing(Lobby(lifetime, patience, output.note)) as lobby,
    ):
        if certificate:
            identity = operator_identity(*certificate, [host])
        else:
            identity = own_identity(home / "guests" / "tls", [host])
        link = f"{Address(host, listener.getsockname()[1]).url}/{lobby.secret}/"
        _print_code(link)
        print(link, flush=True)
        output.note(f"Open it in any browser within {expires.strip()}. Ctrl-C sends the guests away.")
        if not cert:
            output.note(
                "Browsers will warn of the certificate, which this machine signed itself. Tell your guests "
                "to choose Advanced (in Safari, Show Details) and go on. "
                "With --cert and --key there is no warning."
            )
        output.note("Then, in another terminal: opfarm run --backend tfjs --on 'guest=*'")
        hosting.host(lobby, listener, identity)


def _print_code(link: str) -> None:
    import segno

    drawn = io.StringIO()
    segno.make(link, error="l").terminal(drawn, compact=True, border=2)
    lines = drawn.getvalue().splitlines()
    if sys.stderr.isatty():  # light on dark whatever the terminal's theme, or some cameras cannot read it
        lines = [f"\x1b[97;40m{line}\x1b[0m" for line in lines]
    print(*lines, sep="\n", file=sys.stderr, flush=True)
