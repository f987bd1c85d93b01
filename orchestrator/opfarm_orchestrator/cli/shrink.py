"""`shrink`: from a failure to a bug report."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_orchestrator.cli import durations, options, output
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import plural, printable
from opfarm_suites.errors import BadInput

app = typer.Typer()


@app.command(epilog=example("opfarm shrink cos/float32/huge --target wgpu:gl -o cos-bug"))
def shrink(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A failing case's id, or a glob.")],
    target: Annotated[
        str | None, typer.Option(metavar="GLOB", help="A target's spec, id, device, worker or kernel.")
    ] = None,
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path(
        "repro"
    ),
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="An id or a label. [default: this home's latest]"),
    ] = None,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="Then write the smallest so far.")] = "10m",
    local: options.Local = False,
) -> None:
    """Reduce a failure to a repro and a bug report. It runs on the device that showed it."""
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

    def write(files: dict[str, str]) -> list[str]:
        for name, text in files.items():
            output.write(text.encode(), folder / name)
        return list(files)

    written, repro = write(contents.case_files(shrunk)), []
    try:
        repro = write(contents.repro_file(culprit, shrunk))
    except BadInput as cause:
        output.note(f"There is no standalone repro: {cause}")
    written += repro + write({"report.md": contents.report(culprit, shrunk, next(iter(repro), None))})
    print(*contents.headline(culprit, shrunk), *contents.facts(culprit, shrunk), sep="\n")
    output.note(f"Tried {plural(oracle.tried, 'candidate')}. Wrote {', '.join(written)} in {folder}.")
    if stale := [name for name in contents.NAMES if name not in written and (folder / name).exists()]:
        output.note(printable(f"Not of this failure, and left as they were: {', '.join(stale)}."))
