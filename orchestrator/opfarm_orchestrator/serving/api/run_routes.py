"""Launching runs, watching them, and downloading what they found."""

import json
import tempfile
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.planning.environments import has_host_code
from opfarm_orchestrator.protocol import (
    STANDING_HEADERS,
    Installing,
    InstallRequest,
    Launch,
    ProfileSource,
    Progress,
    Pruning,
    ReportRequest,
    RunRequest,
    TrialRequest,
)
from opfarm_orchestrator.serving.api.downloads import attachment
from opfarm_orchestrator.serving.api.gate import (
    IS_LAUNCHER,
    IS_OPERATOR,
    IS_READER,
    AsReader,
    require_host_code,
)
from opfarm_results.records.reduction import Reduction
from opfarm_results.reports.formats import Format
from opfarm_results.store import RunSummary
from opfarm_results.store.mirror import RunResults
from opfarm_worker.protocol.environments import Environment, host_options
from opfarm_worker.protocol.spec import Spec

Many = Annotated[list[str] | None, Query()]


def router(farm: DirectFarm) -> APIRouter:
    routes = APIRouter(tags=["runs"], dependencies=[IS_READER])

    def require_rerun(member: Member, run_id: str) -> None:
        """Running a run's targets again has workers install their host code again."""
        run = farm.store.run(run_id)
        targets = (each for target in run.targets for each in (target, *run.members(target)))
        if any(Environment.of(each) or host_options(Spec.parse(each.spec)) for each in targets):
            require_host_code(member)

    @routes.post("/installs", dependencies=[IS_LAUNCHER])
    def install(request: InstallRequest, member: AsReader) -> list[Installing]:
        """Asks workers for a launch's releases, builds and plugins, and gives what is not yet installed."""
        require_host_code(member)
        return farm.install(request, member.id)

    @routes.post("/runs", dependencies=[IS_LAUNCHER])
    async def launch(request: RunRequest, caller: Request, member: AsReader) -> Launch:
        if has_host_code(request):
            require_host_code(member)
        launched = await run_in_threadpool(farm.launch, request, member.id)
        await run_in_threadpool(farm.store.set_launcher, launched.run, member.name)
        # Ctrl-C during the launch must not leave hours of work that nobody knows of.
        if (launched.pieces or launched.exploration) and await caller.is_disconnected():
            await run_in_threadpool(farm.coordinator.cancel, launched.run)
        return launched

    @routes.post("/trials", dependencies=[IS_LAUNCHER])
    def trial(request: TrialRequest, member: AsReader) -> Launch:
        require_rerun(member, request.parent)
        return farm.trial(request, member.id)

    @routes.get("/versions", dependencies=[IS_LAUNCHER])
    def published_versions(backend: str, oldest: str = "0") -> list[str]:
        """The stable releases of a library such as `tfjs` or `tfjs:wasm`, ascending.

        `oldest` shortens the list of a native runtime.
        """
        return farm.published_versions(backend, oldest)

    @routes.get("/runs")
    def runs(tries: bool = False) -> list[RunSummary]:
        return farm.tries() if tries else farm.runs()

    @routes.get("/run")
    def find(name: str | None = None) -> RunSummary:
        """A run by its id or label; without a name, the latest."""
        return farm.find(name)

    @routes.get("/runs/{run:path}/progress")
    def progress(run: str) -> Progress:
        return farm.progress(run)

    @routes.post("/runs/{run:path}/cancel", dependencies=[IS_LAUNCHER], status_code=204)
    def cancel(run: str) -> None:
        farm.cancel(run)

    @routes.post("/runs/{run:path}/resume", dependencies=[IS_LAUNCHER], status_code=204)
    def resume(run: str, member: AsReader) -> None:
        require_rerun(member, run)
        farm.resume(run)

    @routes.post("/reductions", dependencies=[IS_LAUNCHER], status_code=204)
    def keep_reduction(run: str, reduction: Reduction) -> None:
        """Stores what shrinking one of the run's failures has shown."""
        farm.keep_reduction(run, reduction)

    @routes.post("/prune", dependencies=[IS_OPERATOR], status_code=204)
    def prune(pruning: Pruning) -> None:
        farm.prune(pruning.runs)

    @routes.post("/report")
    def report(request: ReportRequest) -> Response:
        """As the GET form, and it can carry a user's profile."""
        made = farm.report(request)
        headers = {header: json.dumps(getattr(made, field)) for field, header in STANDING_HEADERS.items()}
        headers["Content-Disposition"] = attachment(made.runs, request.format)
        return Response(made.content, media_type=request.format.media_type, headers=headers)

    @routes.get("/report")
    def download(
        run: Many = None,
        format: Format = Format.JSON,
        profile: str | None = None,
        by_device: bool = False,
        case: Many = None,
        on: Many = None,
    ) -> Response:
        """One run's report, or that of several merged. A run need not have ended."""
        return report(
            ReportRequest(
                runs=tuple(run or ()),
                format=format,
                profile=ProfileSource(name=profile) if profile else None,
                by_device=by_device,
                cases=tuple(case or ()),
                on=tuple(on or ()),
            )
        )

    @routes.get("/results")
    def results(run: Many = None) -> list[RunResults]:
        """The runs' results in the order of their launch, unjudged and without their cases."""
        found = farm.store.in_launch_order(map(farm.store.find, run or (None,)))
        return [RunResults.of(farm.store, each) for each in found]

    @routes.get("/blobs/{digest}")
    def blob(digest: str) -> Response:
        """A shard of cases, a kernel or a library, by the hash that a run's results give."""
        return Response(farm.store.blob(digest), media_type="application/octet-stream")

    @routes.post("/bundles", dependencies=[IS_OPERATOR])
    async def import_bundle(request: Request, member: AsReader) -> list[RunSummary]:
        """The body is a report in the format `zip`."""
        with tempfile.TemporaryFile() as upload:
            async for chunk in request.stream():
                upload.write(chunk)
            upload.seek(0)
            return await run_in_threadpool(farm.import_bundle, upload, member.id)

    return routes
