"""The commands that keep running: `serve` on the coordinator, `join` and `work` on a worker."""

import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator import logs
from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.options import example
from opfarm_suites.errors import BadInput, unknown

if TYPE_CHECKING:
    from opfarm_worker.protocol.environments import Permission

app = typer.Typer()

_NOTHING = "nothing"
_KINDS = (
    "KIND is releases (published versions of the runtimes), builds (uploaded wheels and plugins), "
    "upgrades (of opfarm itself) or nothing."
)


def _permissions(texts: Sequence[str]) -> "tuple[Permission, ...]":
    from opfarm_worker.protocol.environments import Permission

    words = {word.strip().lower() for text in texts for word in text.split(",")}
    known = (*(each.value for each in Permission), _NOTHING)
    if others := words.difference(known):
        raise unknown("kind of host code", min(others), known)
    if _NOTHING in words and len(words) > 1:
        raise BadInput(f"`{_NOTHING}` goes with no other kind of host code.")
    return tuple(each for each in Permission if each in words)


def _note_allowed(name: str, allows: Sequence[str]) -> None:
    if allows:
        output.note(f"{name} allows {', '.join(allows)}. `opfarm allow {_NOTHING}` takes that back.")
    else:
        output.note(f"{name} allows no host code.")


def _stop_on_hangup() -> None:
    """A closed terminal would otherwise leave the broker running. Under nohup, it stays ignored."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


@app.command(epilog=example("opfarm serve --listen 0.0.0.0:8470 --advertise farm.lab.example --work"))
def serve(
    listen: options.Listen = "127.0.0.1:8470",
    advertise: options.Advertise = None,
    broker: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="OPFARM_BROKER",
            help="Use a Redis or Valkey 7 server that already runs, in place of starting one. URL is "
            "rediss://USER:PASSWORD@HOST:PORT, and the variable keeps the password off the command line. "
            "Workers connect to that same host and port, so restart them when it changes. The broker "
            "that opfarm starts takes at most 10,000 connections.",
        ),
    ] = None,
    broker_ca: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The PEM file of the authority that signed the certificate of --broker."
        ),
    ] = None,
    broker_port: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            help="The port of the broker that opfarm starts. [default: the one after that of --listen]",
        ),
    ] = None,
    cert: options.Cert = None,
    key: options.Key = None,
    work: Annotated[bool, typer.Option("--work", help="Also make this machine a worker.")] = False,
) -> None:
    """Start a farm's coordinator and its broker."""
    from opfarm_orchestrator.addresses import Address
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.joining.background import working_beside
    from opfarm_orchestrator.serving.server import Settings, started
    from opfarm_suites.files.decoding import read_text
    from opfarm_worker.machine.environment import setting

    if not (broker or "").strip():
        setting("OPFARM_BROKER")  # The parser takes an empty variable for one that is not set.
        if broker is not None:
            raise BadInput("--broker is empty. Give it a URL, or leave it out for a broker of opfarm's own.")
    certificate = options.certificate_files(cert, key)
    if broker_ca and not broker:
        raise BadInput("--broker-ca is for the server that --broker names")
    logs.configure(service=True)
    _stop_on_hangup()
    settings = Settings(
        listen=Address.parse(listen),
        advertise=advertise,
        broker_url=broker,
        broker_trust=read_text(broker_ca) if broker_ca else None,
        broker_port=broker_port,
        certificate=certificate,
    )
    with started(find_home(), settings) as server:
        server.log_in_own_home()
        if work:
            server.enroll_own_home()
        api, queue = server.public, server.broker
        output.note(f"The farm is at {api.url}, with its state in {server.home}.")
        output.note(
            f"Workers must reach {api.host} port {api.port} (API) "
            f"and {queue.host} port {queue.port} (broker)."
        )
        if settings.listen.loopback:
            output.note(f"Only this machine can connect. To let others in, pass --listen 0.0.0.0:{api.port}.")
        elif Address(queue.host, queue.port).loopback:
            output.note("No other machine can reach the broker by that name. Give a name that they can.")
        if not queue.tls:
            output.note("The broker's URL is not rediss://, so jobs and broker passwords travel unencrypted.")
        output.note("Add a machine with `opfarm invite`, and see the farm in a browser with `opfarm open`.")
        with working_beside(server.home) if work else nullcontext():
            server.serve()


@app.command(epilog=example("opfarm join opfarm-invite-aHR0... --name mac-mini --tag rack=2"))
def join(
    invite: Annotated[
        str, typer.Argument(metavar="INVITE", help="The last line that `opfarm invite` printed.")
    ],
    name: options.Name = None,
    backend: options.Backends = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Describe this machine with a fact of your own, such as rack=2, which --on can select. It "
            "overrides a fact of the same name. Repeatable.",
        ),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=64,
            metavar="N",
            help="How many jobs to run at a time, each in a process of its own. [default: OPFARM_SLOTS, or "
            "else one for each core and GiB of memory, at most 16]",
        ),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help=f"Let the farm run code here that no sandbox holds. {_KINDS} Repeatable."
        ),
    ] = None,
    no_work: Annotated[
        bool, typer.Option("--no-work", help="Enroll and then exit, so that a service can run `opfarm work`.")
    ] = False,
) -> None:
    """Enroll this machine in a farm, and work for it.

    Without --backend, it offers all that it can run.

    A worker that joins its own farm again keeps its identity, and whatever the flags leave unsaid, and the
    invite is not spent. So a new invite also tells it where its farm has moved. A copy of a worker's home
    joins as a new worker. On another farm it starts with no permissions.
    """
    from opfarm_orchestrator.home import find_home, only_one
    from opfarm_orchestrator.joining import enrollment, restarts

    logs.configure(service=True)
    home = find_home()
    allows = _permissions(allow) if allow else None
    with only_one(home, "work"):
        saved, inventory = enrollment.join(
            home, invite, name, backend or (), enrollment.parse_tags(tag or ()), slots, allows
        )
        output.note(
            f"Joined {saved.login.url} as {saved.name}. From now on, `opfarm work` starts this worker."
        )
        if saved.allows:
            _note_allowed(saved.name, saved.allows)
    if not no_work:
        with suppress(KeyboardInterrupt):
            raise typer.Exit(restarts.work(home, inventory))


@app.command(epilog=example("opfarm allow releases builds", "opfarm allow nothing"))
def allow(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(metavar="KIND", help=f"All that is to be allowed from now on. {_KINDS}"),
    ] = None,
) -> None:
    """Show or change what code a farm may run on this machine.

    A worker that is running follows the change within seconds, even while its coordinator is away. Taking a
    kind back ends its installs, jobs and processes, and what a run still lacked of them is missing.
    """
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.joining import enrollment

    home = find_home()
    if kinds:
        enrollment.allow(home, _permissions(kinds))
    saved = enrollment.enrolled(home)
    _note_allowed(saved.name, saved.allows)


@app.command(epilog=example("opfarm work"))
def work() -> None:
    """Work for the farm that this machine has joined."""
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.joining import restarts

    logs.configure(service=True)
    with suppress(KeyboardInterrupt):
        raise typer.Exit(restarts.work(find_home()))
