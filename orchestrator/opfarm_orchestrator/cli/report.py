"""`report` and `import`: results going out, and coming in."""

import io
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.exits import exit_status
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.reports.formats import Format
from opfarm_results.text import plural, printable
from opfarm_suites.errors import BadInput, unknown

if TYPE_CHECKING:
    from opfarm_suites.cases.shelf import Shelf

app = typer.Typer()


@app.command(epilog=example("opfarm report monday tuesday --by device -o merged.html"))
def report(
    runs: options.Runs = None,
    format: Annotated[
        Format | None,
        typer.Option(
            help="The format to write. A zip is a bundle, which `opfarm import` takes on another machine. "
            "[default: by the output file's suffix, or else table]"
        ),
    ] = None,
    file: options.Output = None,
    profile: options.Profile = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="device", help="Give each device a matrix of its own.", autocompletion=lambda: ["device"]
        ),
    ] = None,
    case: options.Cases = None,
    on: options.On = None,
    tensors: Annotated[
        bool,
        typer.Option(
            "--tensors",
            help="Put the weights and activations of models into the zip, so that `opfarm shrink` works "
            "where it is imported.",
        ),
    ] = False,
    check: options.Check = False,
    local: options.Local = False,
) -> None:
    """Print or save every row of a run, or of several merged."""
    from opfarm_orchestrator.farm.sources import report_request

    if by not in (None, "device"):
        raise unknown("--by", str(by), ["device"])
    format = format or output.format_of(file, {each: each.suffix for each in Format})
    if format is Format.ZIP and file is None and sys.stdout.isatty():
        raise BadInput("a zip is no sight for a terminal. Name a file with -o.")
    if tensors and (format is not Format.ZIP or file is None or output.is_stream(file)):
        raise BadInput("--tensors is for a bundle in a file. Name one, as in -o run.zip.")
    screen = {} if file else {"width": output.width(), "color": output.color()}
    form = {"format": format, "by_device": by is not None, **screen}
    request = report_request(runs, profile, case, on).model_copy(update=form)
    with connect(local=local, own_only=check) as farm:
        made = farm.report(request)
        if format is Format.ZIP:
            write_bundle(made.content, file, farm.shelf if tensors else None)
        else:
            output.write(made.content, file)
        output.note(f"Wrote {file}, from {farm.where}." if file else f"From {farm.where}.")
    if not made.complete:
        output.note("Incomplete: some results are missing or in error.")
    if check:
        raise typer.Exit(exit_status(check, made))


def write_bundle(content: bytes, file: Path | None, shelf: "Shelf | None") -> None:
    """With a shelf, the runs' tensors go from there into the file, and never through memory."""
    from opfarm_results.store import bundle

    hashes = bundle.tensors_of(io.BytesIO(content))
    output.write(content, file, partial(bundle.add_tensors, shelf=shelf, hashes=hashes) if shelf else None)
    if hashes and not shelf:
        output.note(
            "The bundle holds the model's graph, but not its weights and activations, which `shrink` needs. "
            "--tensors puts them in."
        )


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """A bundle, also where the file is what a page of `try --export` has saved."""
    with path.open("rb") as source:
        if zipfile.is_zipfile(path):
            yield source
            return
    from opfarm_orchestrator.triage.reporter import as_bundle
    from opfarm_suites.files.decoding import read_text

    try:
        text = read_text(path)
    except BadInput:
        raise BadInput("it is a bundle that was damaged or cut short, or not a zip file at all.") from None
    with tempfile.TemporaryFile() as converted:
        converted.write(as_bundle(text))
        converted.seek(0)
        yield converted


@app.command("import", epilog=example("opfarm import laptop.zip"))
def import_(
    bundles: Annotated[
        list[Path],
        typer.Argument(
            metavar="BUNDLE",
            help="A zip from `opfarm report`, or the file that a page from `opfarm try --export` has saved.",
        ),
    ],
    local: options.Local = False,
) -> None:
    """Take in runs from other machines, and print their ids.

    Each file is taken whole or not at all, and importing it again changes nothing. A later bundle of the same
    run adds the results that were missing.
    """
    with connect(local=local) as farm:
        for path in bundles:
            try:
                with _opened(path) as source:
                    imported = farm.import_bundle(source)
            except OSError as error:
                raise BadInput(f"cannot read {path}: {error.strerror}") from None
            except BadInput as error:
                raise BadInput(f"{path}: {error}") from None
            for run in imported:
                print(printable(run.id))
            output.note(f"Imported {plural(len(imported), 'run')} from {path} into {farm.where}.")
