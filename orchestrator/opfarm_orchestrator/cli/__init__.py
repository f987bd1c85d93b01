"""The `opfarm` command. Its commands import what is slow only when called, so that `--help` is quick."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from opfarm_orchestrator import logs
from opfarm_orchestrator.cli import (
    analysis,
    bisect,
    causes,
    devices,
    fleet,
    guests,
    operators,
    report,
    run,
    runs,
    serve,
    shrink,
    streams,
    suite,
    try_,
    upkeep,
    workers,
)
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.help import CommandsByJob
from opfarm_orchestrator.cli.options import example
from opfarm_results.text import printable
from opfarm_suites.errors import OpfarmError

app = typer.Typer(
    name="opfarm",
    cls=CommandsByJob,
    help="Measure ML operators on many devices against a float64 reference.",
    epilog=example(
        "opfarm run", "opfarm run model.onnx", "opfarm try cos 222031363.04", "opfarm report --help"
    ),
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (
    run,
    report,
    try_,
    shrink,
    causes,
    bisect,
    analysis,
    runs,
    devices,
    suite,
    serve,
    fleet,
    workers,
    guests,
    upkeep,
    operators,
):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"opfarm {version('opfarm')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    logs.configure(service=False)


def _terminate(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def main() -> None:
    # Slots and children already fill the cores, and BLAS threads spin while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, _terminate)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, _terminate)  # all that one process can send another there
    streams.prepare()
    try:
        app(prog_name="opfarm", windows_expand_args=False)
    except OpfarmError as error:
        print(f"opfarm: {printable(str(error), lines=True)}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
