"""`try`: a reporter's values, on every target."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_orchestrator.cli import completion, options, output
from opfarm_orchestrator.cli.exits import exit_status
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import plural
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_results.judging.profile import Profile
    from opfarm_results.matrix.matrix import Entry
    from opfarm_suites.cases.case import Case

app = typer.Typer()

_ALL_UP_TO = 64
_FIRST = 8
_ANSWERS_SIDE_BY_SIDE = 4


@app.command(
    "try",
    # Or a negative number would be read as a flag.
    context_settings={"ignore_unknown_options": True},
    epilog=example(
        "opfarm try cos 222031363.04 -644006247.6",
        "opfarm try softmax '[[1, 2], [3, 400]]' axis=1 --dtype float16",
        "opfarm try matmul 1x102400x96 1x96x4 --twins --backend tfjs:webgl",
    ),
)
def try_(
    operator: Annotated[
        str,
        typer.Argument(
            metavar="OPERATOR",
            help="The operator, as `opfarm operators` lists it or as ONNX or PyTorch spells it.",
            autocompletion=completion.operators,
        ),
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT|NAME=VALUE",
            help="Each input is a list of numbers (0.5, 0x1p-1, or the bits 0x3f000000), a printed array, "
            "a shape such as 2x3 for random values, a .npy, .json, .txt or .csv file, or - for "
            "standard input. NAME=VALUE sets an option, as in axis=1.",
        ),
    ] = None,
    shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SIZES", help="Add an input of random values with this shape, such as 2,3. Repeatable."
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="The type of the inputs. [default: what they name, or else float32]",
            autocompletion=completion.dtypes,
        ),
    ] = None,
    twins: Annotated[
        bool,
        typer.Option(
            "--twins",
            help="Also run similar calls before and after it, to find a kernel cache that mixes them up.",
        ),
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE.json", help="Also save the case as a file that --suite takes."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html",
            help="Run nothing, and write a page that runs the case in the browser of a bug's reporter.",
        ),
    ] = None,
    backend: options.Backends = None,
    plugin: options.Plugins = None,
    kernel: options.Kernels = None,
    on: options.On = None,
    profile: options.Profile = None,
    label: options.Label = None,
    check: options.Check = False,
    no_confirm: options.NoConfirm = False,
    local: options.Local = False,
) -> None:
    """Run one operator on given values. Each answer stands beside the reference.

    Inputs are rounded to the type first. Of an output with over 64 elements, the first 8 are shown, and all
    are judged.

    Without --label, it is not among `opfarm runs` and never becomes the latest run. Other commands call the
    last one try, as in `opfarm report try`.
    """
    from opfarm_orchestrator.cli import installing
    from opfarm_orchestrator.farm.builds import backend_sources
    from opfarm_orchestrator.farm.kernel_files import kernel_sources
    from opfarm_orchestrator.farm.sources import from_here, profile_source
    from opfarm_orchestrator.planning.plan import profile_from
    from opfarm_orchestrator.protocol import RunRequest, Standing, SuiteSource, checked
    from opfarm_orchestrator.triage.outcomes import entries_of
    from opfarm_orchestrator.triage.twins import with_twins
    from opfarm_orchestrator.triage.typed_case import typed_case
    from opfarm_results.records.records import TYPED_SUITE, Status
    from opfarm_results.records.statuses import FAILURES, OWED
    from opfarm_suites import files
    from opfarm_suites.cases.packing import pack
    from opfarm_suites.operators.resolve import resolve

    case, notes = typed_case(operator, words or (), shape or (), dtype, save.stem if save else "try")
    cases = [member for unit in with_twins(case) for member in unit] if twins else [case]
    for text in notes:
        output.note(text)
    if save:
        if save.suffix.lower() != ".json":
            raise BadInput(f"--save writes JSON, so its file's name must end with .json, unlike {save}")
        output.write(files.dump(each.but(id=each.id.partition("/")[2]) for each in cases).encode(), save)
        output.note(f"Wrote {save}, which --suite takes.")
    if export and kernel:
        raise BadInput("--export takes no kernel. `opfarm guests` runs a shader in other people's browsers.")
    if export and plugin:
        raise BadInput("--export takes no plugin, since its page runs in a browser.")
    if export:
        return _export(cases, backend or (), export)
    request = checked(
        RunRequest,
        suites=(SuiteSource(name=str(save or TYPED_SUITE), cases=pack(cases)),),
        kernels=kernel_sources(kernel or (), backend or ()),
        on=tuple(on or ()),
        profile=profile_source(profile or "default"),
        label="try" if label is None else label,
        listed=label is not None,
        confirm=not no_confirm,
        patience=60,
        apart=twins,
        sample=_ALL_UP_TO if resolve(case).types[case.outputs[0]].size <= _ALL_UP_TO else _FIRST,
    )
    with connect(local=local) as farm:
        sources = backend_sources(backend or (), plugin or (), farm.shelf)
        launch = installing.launch(
            farm, from_here(checked(RunRequest.model_validate, dict(request) | sources._asdict()))
        )
        output.note_launch(launch, farm.where)
        # A kernel's column holds only the twins that call it.
        columns = [[entry for entry in column if entry.planned] for column in entries_of(farm, launch.run)]

    judge = profile_from(request.profile)
    _show(case, [column[0] for column in columns if column[0].case.id == case.id], judge)
    if twins:
        _show_twins([entry for column in columns for entry in column[1:]], judge)
    entries = [entry for column in columns for entry in column]
    if failures := [entry for entry in entries if entry.status in FAILURES]:
        first = failures[0].column
        which = ["--target", first.target.id if kernel else first.target.spec, "--run", label or launch.run]
        if local:
            which.append("--local")
        output.note(f"\nNext: {output.command('shrink', failures[0].case.id, *which)}")
    statuses = Counter(entry.status for entry in entries)
    standing = Standing(
        complete=not any(statuses[each] for each in OWED),
        failed=bool(failures),
        passed=Status.PASS in statuses,
        inconclusive=statuses[Status.INCONCLUSIVE],
        absent=len(launch.absent),
    )
    raise typer.Exit(exit_status(check, standing))


def _show(case: "Case", entries: Sequence["Entry"], profile: "Profile") -> None:
    from opfarm_orchestrator.triage.repro.rendering import call_of
    from opfarm_orchestrator.triage.side_by_side import grouped, value_rows, verdict

    groups = grouped(entries)
    print(call_of(case))
    rows = list(value_rows(case, groups))
    for start in range(2, len(rows[0]) if rows else 0, _ANSWERS_SIDE_BY_SIDE):
        heading, *body = (row[:2] + row[start : start + _ANSWERS_SIDE_BY_SIDE] for row in rows)
        print()
        output.print_table(heading, body)
    print()
    for group in groups:
        output.print_paragraph(group.targets, f"{group.letter}  ", "   ")
        output.print_paragraph(verdict(group.entries, profile), "   ", "   ")
    if any(entry.column.software for entry in entries):
        print("\n*: software device")


def _show_twins(entries: Sequence["Entry"], profile: "Profile") -> None:
    from opfarm_orchestrator.triage.side_by_side import grouped, verdict
    from opfarm_results.records.records import Status
    from opfarm_results.records.statuses import FAILURES

    failures = [entry for entry in entries if entry.status in FAILURES]
    passed = sum(entry.status is Status.PASS for entry in entries)
    print(f"\nWith twins: {passed:,} of {plural(len(entries), 'result')} pass, and {len(failures):,} fail.")
    shown = failures + [entry for entry in entries if entry.status is Status.INCONCLUSIVE]
    for name in dict.fromkeys(entry.case.id for entry in shown):
        for group in grouped([entry for entry in shown if entry.case.id == name]):
            output.print_paragraph(f"{name} on {group.targets}", "   ", "   ")
            output.print_paragraph(verdict(group.entries, profile), " " * 6, " " * 6)


def _export(cases: Sequence["Case"], backends: Sequence[str], path: Path) -> None:
    from opfarm_orchestrator.farm.builds import backend_sources
    from opfarm_orchestrator.home import find_home
    from opfarm_orchestrator.triage.reporter import page_targets
    from opfarm_orchestrator.triage.repro.page import probe_page

    sources = backend_sources(backends)
    targets, notes = page_targets(find_home(), sources.backends, sources.builds)
    output.write(page := probe_page(targets, cases).encode(), path)
    for text in notes:
        output.note(text)
    output.note(
        f"Wrote {path} ({len(page) / 1e6:.1f} MB), a page for {', '.join(str(t.spec) for t in targets)}. "
        "It offers a file to send back, which `opfarm import` takes."
    )
