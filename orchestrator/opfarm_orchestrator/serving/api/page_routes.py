"""The site's page, and the data that only it reads. Their shape is no promise to other programs."""

import hashlib

from fastapi import APIRouter, Response
from pydantic_core import to_json

from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.planning.environments import has_host_code
from opfarm_orchestrator.protocol import RunRequest
from opfarm_orchestrator.serving.api import site_runs, site_workers
from opfarm_orchestrator.serving.api.browser import PRIVATE, site_page
from opfarm_orchestrator.serving.api.gate import IS_LAUNCHER, IS_READER, AsReader, require_host_code
from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import history
from opfarm_results.web.changes import changes
from opfarm_results.web.details import whole_row
from opfarm_results.web.summary import summary
from opfarm_suites.errors import BadInput


def router(farm: DirectFarm) -> APIRouter:
    routes = APIRouter(tags=["site"], dependencies=[IS_READER])
    store = farm.store

    def matrix(run: str, profile: Profile | None = None) -> Matrix:
        return Matrix.load(store, [store.find(run)], profile=profile)

    @routes.get("/")
    def site() -> Response:
        return site_page()

    @routes.get("/site/revision")
    def revision() -> Response:
        """It changes whenever a run does. Pages ask for it, in place of having results judged again."""
        return _json(hashlib.sha256(to_json(store.runs())).hexdigest())

    @routes.get("/site/runs")
    def runs() -> Response:
        return _json(history.listed_runs(store))

    @routes.get("/site/choices")
    def launch_choices() -> Response:
        return _json(site_runs.choices(farm.coordinator.machines()))

    @routes.post("/site/question", dependencies=[IS_LAUNCHER])
    def launch_question(request: RunRequest, member: AsReader) -> Response:
        """What to confirm before this launch, or null. It starts no run."""
        if has_host_code(request):
            require_host_code(member)
        return _json(site_runs.launch_question(farm, request, member.id))

    @routes.get("/site/run")
    def run_page(name: str | None = None) -> Response:
        return _json(site_runs.run_page(farm, name))

    @routes.get("/site/summary")
    def run_summary(run: str) -> Response:
        return _json(summary(matrix(run)))

    @routes.get("/site/row")
    def row_details(run: str, row: int, cases: int) -> Response:
        """`cases` is how many the page has. An exploration gains more, and its rows then move."""
        whole = matrix(run)
        if len(whole.without_models.cases) != cases:
            raise BadInput("the run has gained cases since this page was drawn. Show its latest state first.")
        return _json(whole_row(whole, row))

    @routes.get("/site/history")
    def cell_history(target: str, dtype: str, row: str) -> Response:
        return _json(history.of_cell(store, target, dtype, row))

    @routes.get("/site/diff")
    def run_diff(old: str, new: str) -> Response:
        after = matrix(new)
        return _json(changes(matrix(old, after.profile), after))

    @routes.get("/site/workers")
    def workers() -> Response:
        return _json([site_workers.worker_card(worker) for worker in farm.workers()])

    @routes.get("/site/device")
    def device_page(worker: str, device: str) -> Response:
        return _json(site_workers.device_page(farm.workers(), worker, device))

    @routes.get("/site/scores")
    def device_history(worker: str, device: str) -> Response:
        return _json(history.of_device(store, worker, device))

    return routes


def _json(content: object) -> Response:
    return Response(to_json(content), headers=PRIVATE, media_type="application/json")
