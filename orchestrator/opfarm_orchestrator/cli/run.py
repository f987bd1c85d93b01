"""`run`, and the commands that act on a run while it lasts."""

from typing import Annotated

import typer

from opfarm_orchestrator.cli import completion, durations, options, output, screen
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import plural
from opfarm_suites.errors import BadInput

app = typer.Typer()


@app.command(
    epilog=example(
        "opfarm run model.onnx --dim batch_size=1",
        "opfarm run --case 'cos/*' --backend wgpu",
        "opfarm run --suite standard --on os=macos",
        "opfarm run --suite explore --for 8h",
    )
)
def run(
    named: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL|SUITE",
            help="A word here means the same as --suite.",
            autocompletion=completion.suites,
        ),
    ] = None,
    suite: options.Suites = None,
    inputs: options.Inputs = None,
    dims: options.Dims = None,
    precision: options.Precision = None,
    case: options.Cases = None,
    seed: options.Seed = None,
    count: options.Count = None,
    for_: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="TIME",
            help="How long the suite explore goes on drawing cases, as in 8h. With --count too, it ends at "
            "whichever comes first. It keeps only a few cases for each kind of failure, and counts the "
            "rest.",
        ),
    ] = None,
    backend: options.Backends = None,
    plugin: options.Plugins = None,
    kernel: options.Kernels = None,
    float16_modes: Annotated[
        bool,
        typer.Option(
            "--float16-modes",
            help="Add a column for each way to compute 16-bit floats: in float32, with only a float32 "
            "accumulator, or wholly in their own type.",
        ),
    ] = False,
    on: options.On = None,
    pool: Annotated[
        bool,
        typer.Option(
            "--pool",
            help="Let identical targets on different workers share the work, as one column. Its worker is "
            "called pool, in profiles and expectations too. Guests are never pooled.",
        ),
    ] = False,
    profile: options.Profile = None,
    check: options.Check = False,
    expect: options.Expect = None,
    against: options.Against = None,
    all_: options.All = False,
    files: options.Outputs = None,
    notify: options.Notify = None,
    label: options.Label = None,
    priority: Annotated[
        int | None,
        typer.Option(
            min=-100,
            max=100,
            metavar="N",
            help="On a busy farm, the run with the higher priority goes first. [default: 0, or -50 for "
            "explore]",
        ),
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long one case may take before it counts as a timeout.")
    ] = "60s",
    patience: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="How long to wait for a worker that is away, before its results count as missing.",
        ),
    ] = "10m",
    absent: Annotated[
        bool,
        typer.Option(
            "--absent",
            help="Also give work to offline and drained workers, and wait for them as long as --patience "
            "says.",
        ),
    ] = False,
    no_confirm: options.NoConfirm = False,
    detach: options.Detach = False,
    local: options.Local = False,
) -> None:
    """Run suites or models, and print what each device gets wrong.

    Failures alone do not change the exit status, unless --check, --expect or --against is given. It is 2
    for bad input, and 3 if results are missing or in error.
    """
    from opfarm_orchestrator.cli import ending, follow, gate, installing
    from opfarm_orchestrator.cli.against import baseline
    from opfarm_orchestrator.cli.delivery import Delivery
    from opfarm_orchestrator.farm.sources import ModelReading, run_request
    from opfarm_orchestrator.protocol import RunRequest, checked
    from opfarm_suites.files.model_flags import ModelFlags

    _refuse_verdicts(detach and bool(check or expect or against is not None or files or notify))
    expected, delivery = gate.load(expect, against), Delivery(files, notify)
    asked = checked(
        RunRequest,
        cases=tuple(case or ()),
        seed=seed,
        count=count,
        seconds=None if for_ is None else durations.seconds(for_, "--for", positive=True),
        float16_modes=float16_modes,
        on=tuple(on or ()),
        pool=pool,
        absent=absent,
        confirm=not no_confirm,
        label=label,
        priority=priority,
        patience=durations.seconds(patience, "--patience"),
        case_timeout=durations.seconds(timeout, "--timeout", most="1d", positive=True),
    )
    suites = [*(named or ()), *(suite or ())]
    flags = ModelFlags(inputs or (), dims or (), precision)
    with screen.bounded(not all_), delivery.on_watch(), connect(local=local) as farm:
        earlier = baseline(farm, against, label)
        with follow.reading() as progress:
            models = ModelReading(farm, flags, progress)
            request, notes = run_request(
                asked, suites, profile or "default", backend or (), kernel or (), models, plugin or ()
            )
        launch = installing.launch(farm, request)
        output.note_launch(launch, farm.where, notes)
        if not detach:
            ended = follow.follow_own(farm, launch.run)
            ending.conclude(farm, ended, ending.Gates(check, expected, earlier), delivery)
    follow.detach(farm, launch.run)


@app.command(epilog=example('opfarm wait "$(opfarm run --detach)" --check'))
def wait(
    run: options.RunName = None,
    check: options.Check = False,
    expect: options.Expect = None,
    against: options.Against = None,
    all_: options.All = False,
    files: options.Outputs = None,
    notify: options.Notify = None,
    local: options.Local = False,
) -> None:
    """Wait for a run to end, and print what it found.

    It exits as `opfarm run` would have, and also takes a run that has already ended.
    """
    from opfarm_orchestrator.cli import ending, follow, gate
    from opfarm_orchestrator.cli.against import baseline
    from opfarm_orchestrator.cli.delivery import Delivery

    expected, delivery = gate.load(expect, against), Delivery(files, notify)
    with (
        screen.bounded(not all_),
        delivery.on_watch(),
        connect(local=local, own_only=bool(check or expect or against)) as farm,
    ):
        summary = farm.find(run)
        run_id, earlier = summary.id, baseline(farm, against, summary.label, summary.id)
        output.note(f"Run {run_id}, of {farm.where}.")
        try:
            progress = follow.follow(farm, run_id)
        except KeyboardInterrupt:
            output.note(f"\nThe run goes on. `opfarm cancel {run_id}` stops it.")
            raise typer.Exit(Exit.INTERRUPTED) from None
        ending.conclude(farm, progress, ending.Gates(check, expected, earlier), delivery)


@app.command(epilog=example("opfarm cancel nightly"))
def cancel(run: options.RunName = None, local: options.Local = False) -> None:
    """Stop a run. What it has measured is kept."""
    with connect(local=local, own_only=True) as farm:
        run_id = farm.find(run).id
        farm.cancel(run_id)
        output.note(f"Cancelled run {run_id}, of {farm.where}.")


@app.command(epilog=example("opfarm resume nightly"))
def resume(
    run: options.RunName = None,
    check: options.Check = False,
    expect: options.Expect = None,
    against: options.Against = None,
    all_: options.All = False,
    files: options.Outputs = None,
    notify: options.Notify = None,
    detach: options.Detach = False,
    local: options.Local = False,
) -> None:
    """Go on with a run whose results are missing or in error.

    It also runs again those failures that a bound left unconfirmed, and goes on with an exploration. It
    cannot add a worker that the launch left out as absent, or go on under another version of opfarm.
    """
    from opfarm_orchestrator.cli import ending, follow, gate
    from opfarm_orchestrator.cli.against import baseline
    from opfarm_orchestrator.cli.delivery import Delivery

    _refuse_verdicts(detach and bool(check or expect or against is not None or files or notify))
    expected, delivery = gate.load(expect, against), Delivery(files, notify)
    with screen.bounded(not all_), delivery.on_watch(), connect(local=local, own_only=True) as farm:
        summary = farm.find(run)
        earlier = baseline(farm, against, summary.label, summary.id)
        farm.resume(summary.id)
        left = summary.total - summary.done + summary.errors
        work = f"{plural(left, 'result')} to go"
        if (explored := farm.progress(summary.id).explored) and not explored.finished:
            work = f"it goes on after {plural(explored.cases, 'case')}"
        output.note(f"Run {summary.id}, of {farm.where}: {work}.")
        if not detach:
            ended = follow.follow_own(farm, summary.id)
            ending.conclude(farm, ended, ending.Gates(check, expected, earlier), delivery)
    follow.detach(farm, summary.id)


def _refuse_verdicts(asked: bool) -> None:
    if asked:
        raise BadInput(
            "--detach does not wait for verdicts. Pass --check, --expect or --against to `opfarm wait`, "
            "and so too -o and --notify."
        )
