"""`shrink`: from a failure to a bug report."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from opfarm_orchestrator.cli import durations, options, output
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import plural, printable
from opfarm_suites.errors import BadInput

app = typer.Typer()


@app.command(
    epilog=example(
        "opfarm shrink cos/float32/huge --target wgpu:gl -o cos-bug", "opfarm shrink model.onnx/whole"
    )
)
def shrink(
    case: Annotated[
        str,
        typer.Argument(
            metavar="CASE",
            help="The id of a failing case, the name of a model's node, or a glob. Of several failures, "
            "the smallest is taken.",
        ),
    ],
    target: Annotated[
        str | None,
        typer.Option(
            metavar="GLOB",
            help="Take the failure on this target, named by its backend, device, worker, kernel or id.",
        ),
    ] = None,
    folder: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write to this path. It is a folder, for the small case, the repro and the report.",
        ),
    ] = Path("repro"),
    run: Annotated[
        str | None,
        typer.Option(
            "--run",
            metavar="RUN",
            help="The id or label of the run that has the failure. [default: the latest run that was "
            "launched here]",
        ),
    ] = None,
    time_limit: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="How long to go on shrinking. The smallest case so far is then written."
        ),
    ] = "10m",
    local: options.Local = False,
) -> None:
    """Reduce a failure to a repro and a bug report.

    Smaller and smaller cases are run on the device that showed it, which must be online. The result is a
    local minimum, so a much smaller case may fail too. A case keeps its sizes and values under --precision,
    and where only its file's own expected outputs show the failure.

    It writes report.md, and repro.py or for a browser repro.html. case.json is the failing case after any
    that primes it, and neighbour.json the next smaller size, which passes. For a model, an ONNX test folder
    takes their place.
    """
    from opfarm_orchestrator.coordination.trials import Unit
    from opfarm_orchestrator.protocol import ReportRequest
    from opfarm_orchestrator.triage import shrink as shrinking
    from opfarm_orchestrator.triage.culprit import find_culprit
    from opfarm_orchestrator.triage.oracle import Oracle
    from opfarm_orchestrator.triage.repro import folder as contents
    from opfarm_orchestrator.triage.repro.rendering import call_of

    run = run or ("try" if case.startswith("try/") else None)
    seconds = durations.seconds(time_limit, "--time-limit")
    with connect(local=local) as farm:
        with farm.matrix(ReportRequest(runs=(farm.find(run).id,), cases=(case,))) as matrix:
            culprit = find_culprit(matrix, case, target)
        if culprit.case.model:
            _require_room_for_model(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from None
        among = f", the smallest of {culprit.others + 1:,} failures that match" if culprit.others else ""
        output.note(f"Shrinking {culprit.case.id} on {culprit.entry.column.label} of {farm.where}{among}.")
        oracle, said = Oracle(farm, culprit, seconds), {call_of(culprit.case)}

        def tell(unit: Unit) -> None:
            words = ", then ".join(map(call_of, unit)) if len(unit) < 4 else plural(len(unit), "case")
            if words not in said:
                said.add(words)
                output.note(f"  still fails: {words}")

        shrunk = shrinking.shrink(oracle, culprit, tell)
        files, repro = contents.case_files(shrunk, farm.shelf), {}
        _write(files, folder)
        try:
            repro = contents.repro_file(culprit, shrunk, farm.shelf)
        except BadInput as cause:
            output.note(f"There is no standalone repro: {cause}")
        report = contents.report(culprit, shrunk, next(iter(repro), None), farm.shelf)
    _write(repro | {"report.md": report.encode()}, folder)
    written = list(dict.fromkeys(Path(name).parts[0] for name in (*files, *repro, "report.md")))
    print(*contents.headline(culprit, shrunk), *contents.facts(culprit, shrunk), sep="\n")
    output.note(f"Tried {plural(oracle.tried, 'candidate')}. Wrote {', '.join(written)} in {folder}.")
    if stale := [name for name in contents.NAMES if name not in written and (folder / name).exists()]:
        output.note(printable(f"Not of this failure, and left as they were: {', '.join(stale)}."))


def _require_room_for_model(folder: Path) -> None:
    """The folder may well be the one that holds the user's own model."""
    if not find_spec("onnx"):
        raise BadInput('shrinking a model needs the onnx package: pip install "opfarm[onnx]"')
    from opfarm_suites.models.writing import DATA, MODEL, TOLERANCE, is_ours

    taken = [name for name in (MODEL, DATA, TOLERANCE) if (folder / name).exists()]
    if taken and not is_ours(folder / MODEL):
        raise BadInput(f"{folder / taken[0]} is not from shrink, and would be lost. Give -o another folder.")


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        output.write(content, folder / name)
    # A test folder is read whole, so an earlier repro's further inputs and outputs would spoil it.
    for inner in {Path(name).parent for name in files} - {Path()}:
        for path in (folder / inner).glob("*put_*.pb"):
            if f"{inner}/{path.name}" not in files:
                path.unlink()
