"""`bisect`: the library version at which a verdict changes."""

from dataclasses import replace
from typing import Annotated

import typer

from opfarm_orchestrator.cli import completion, options, output
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import listed, plural, printable
from opfarm_suites.errors import BadInput

app = typer.Typer()


@app.command(epilog=example("opfarm bisect tfjs:wasm --suite repro/case.json --from 3.6.0 --to 3.21.0"))
def bisect(
    backend: Annotated[
        str,
        typer.Argument(
            metavar="SPEC",
            help="The backend, without a version, as in tfjs:wasm or onnxruntime:cpu.",
            autocompletion=completion.backends,
        ),
    ],
    first: Annotated[
        str, typer.Option("--from", metavar="VERSION", help="The published version at one end of the range.")
    ],
    last: Annotated[
        str, typer.Option("--to", metavar="VERSION", help="The published version at the other end.")
    ],
    suite: options.Suites = None,
    inputs: options.Inputs = None,
    dims: options.Dims = None,
    precision: options.Precision = None,
    case: options.Cases = None,
    on: options.On = None,
    profile: options.Profile = None,
    local: options.Local = False,
) -> None:
    """Find the published version that broke or fixed cases.

    It follows the results that differ between the two ends. The last line is the first version in which any
    of them broke, or else the first in which all are fixed. Ends that agree give exit status 2.

    A version that cannot run the cases is skipped, and is named if the change may be in it. A native
    runtime's versions are the stable ones that have a wheel for the coordinator's machine. Without --suite, a
    --case is looked for in quick and then in standard.
    """
    from packaging.version import Version

    from opfarm_orchestrator.cli import follow, installing
    from opfarm_orchestrator.farm.sources import ModelReading, run_request
    from opfarm_orchestrator.libraries import supply, versions
    from opfarm_orchestrator.libraries.catalog import NotInVersion
    from opfarm_orchestrator.planning.cases import selection_of
    from opfarm_orchestrator.planning.environments import release_of
    from opfarm_orchestrator.planning.plan import profile_from
    from opfarm_orchestrator.protocol import RunRequest, SuiteSource
    from opfarm_orchestrator.triage.outcomes import entries_of
    from opfarm_orchestrator.triage.versions import Verdicts, find_change, unmeasured_workers, verdicts_of
    from opfarm_results.wording.evidence import detail
    from opfarm_suites.files.model_flags import ModelFlags
    from opfarm_worker.protocol.environments import RUNTIMES
    from opfarm_worker.protocol.spec import Spec

    if (spec := Spec.parse(backend)).version:
        raise BadInput(f"--from and --to give the versions. Name the backend {replace(spec, version=None)}.")
    if not (suite or case):
        raise BadInput("say which cases to follow, with --case or --suite")
    ends = [replace(spec, version=end.strip()) for end in (first, last)]
    if spec.name in RUNTIMES:
        low, high = sorted(Version(Version(release_of(end)).public) for end in ends)
    else:
        exact = [supply.version_of(end) or "" for end in ends]
        if not all(map(versions.is_exact, exact)):
            raise BadInput("--from and --to take published versions, not builds")
        low, high = sorted(Version(end.partition("-")[0]) for end in exact)
    asked = RunRequest(cases=tuple(case or ()), on=tuple(on or ()), confirm=False, listed=False)
    flags = ModelFlags(inputs or (), dims or (), precision)
    with connect(local=local) as farm:
        with follow.reading() as progress:
            models = ModelReading(farm, flags, progress)
            request, notes = run_request(
                asked, suite or ["quick"], profile or "default", [backend], models=models
            )
        try:
            selection_of(request)
        except BadInput:
            if suite:
                raise
            selection_of(request := request.model_copy(update={"suites": (SuiteSource(name="standard"),)}))
        judge = profile_from(request.profile)
        for note in notes:
            output.note(note)

        def measure(version: str) -> Verdicts:
            try:
                backends = (str(replace(spec, version=version)),)
                launch = installing.launch(farm, request.model_copy(update={"backends": backends}))
            except NotInVersion as lack:
                output.note(f"  {version}: skipped. {lack}")
                return {}
            entries = [entry for column in entries_of(farm, launch.run) for entry in column]
            verdicts = verdicts_of(entries)
            why = detail(entries[0], judge) if entries[0].result else "It never ran."
            words = (
                f"{sum(verdicts.values()):,} of {len(verdicts):,} fail"
                if verdicts
                else f"skipped. {why[:200]}"
            )
            if verdicts and (idle := unmeasured_workers(entries)):
                words += f". Nothing was measured on {printable(listed(idle, 5))}"
            output.note(f"  {version}: {words}")
            return verdicts

        published = farm.published_versions(str(Spec(spec.name, variant=spec.variant)), str(low))
        among = [version for version in published if low <= Version(version) <= high]
        output.note(f"Bisecting {plural(len(among), 'version')} of {spec}, on {farm.where}.")
        change = find_change(among, measure)

    names = list(dict.fromkeys(name for name, _ in change.followed))
    cases = printable(names[0]) + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
    was, now = ("failing", "fixed") if change.fixed else ("passing", "broken")
    print(f"{cases}: {was} in {change.before}, {now} in {change.after}.")
    if change.elsewhere:
        others = plural(change.elsewhere, "other result")
        print(f"{others} changed in another version, or the other way. --case follows one.")
    if change.skipped:
        print(f"The change may be in {', '.join(change.skipped)}, which could not be measured.")
    print(change.after)
