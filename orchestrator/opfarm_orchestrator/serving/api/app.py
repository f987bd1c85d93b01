"""Puts the routes, the gate and the wording of errors together."""

import warnings
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from opfarm_orchestrator.access.holders import Unclaimed
from opfarm_orchestrator.access.records import Health
from opfarm_orchestrator.access.roster import Denied
from opfarm_orchestrator.access.sessions import Sessions
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.joining.installer.wheel import own_wheel
from opfarm_orchestrator.libraries.catalog import NotInVersion
from opfarm_orchestrator.protocol import NOT_IN_VERSION_STATUS
from opfarm_orchestrator.serving.api import (
    install_routes,
    member_routes,
    metrics,
    page_routes,
    run_routes,
    site_routes,
    tensor_routes,
    upkeep_routes,
    worker_routes,
)
from opfarm_orchestrator.serving.api.browser import SessionCookie
from opfarm_orchestrator.serving.api.gate import IS_READER, Gate
from opfarm_orchestrator.serving.api.intake import Intake
from opfarm_orchestrator.serving.membership import Membership
from opfarm_results.store.database import StorageError
from opfarm_suites.cases.shelf import Lacking, ShelfError
from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import first_problem
from opfarm_worker.link.claims import UNCLAIMED_STATUS
from opfarm_worker.link.https import API, LACKING_STATUS
from opfarm_worker.link.transport import BrokerDown
from opfarm_worker.protocol.uplink import Dismissed, Refused

_STATUSES = {OpfarmError: 400, Denied: 401, Dismissed: 401, Refused: 403, StorageError: 503, BrokerDown: 503}


def create_app(farm: DirectFarm, membership: Membership) -> FastAPI:
    # FastAPI causes this warning and hides it, except for models built on first use, like ours.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    # FastAPI's own pages would load their scripts from another host.
    app = FastAPI(title="opfarm", version=version("opfarm"), openapi_url=None)
    sessions, cookie = Sessions(membership.roster), SessionCookie(membership.identity.fingerprint)
    app.add_middleware(Gate, roster=membership.roster, sessions=sessions, cookie=cookie, version=app.version)
    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, _answer(status))
    app.add_exception_handler(NotInVersion, _answer(NOT_IN_VERSION_STATUS))
    app.add_exception_handler(Unclaimed, _answer(UNCLAIMED_STATUS))
    app.add_exception_handler(ClientDisconnect, _answer(400))  # Nobody hears it, and the log stays clean.
    app.add_exception_handler(ShelfError, _answer(503))
    app.add_exception_handler(Lacking, _lacking)
    app.add_exception_handler(RequestValidationError, _invalid)

    intake = Intake(farm.coordinator.deliver, membership.clock.now)
    farm.coordinator.pace_by(intake.queue.is_congested)

    # The gate does the checking. This only tells the schema's readers about it.
    bearer = [Depends(HTTPBearer(auto_error=False))]
    app.include_router(
        worker_routes.router(farm.coordinator, membership, intake), prefix=API, dependencies=bearer
    )
    app.include_router(run_routes.router(farm), prefix=API, dependencies=bearer)
    app.include_router(tensor_routes.router(farm.store), prefix=API, dependencies=bearer)
    app.include_router(member_routes.router(farm, membership), prefix=API, dependencies=bearer)
    wheel = own_wheel()  # Packed now, so that it stays the running version when the files are upgraded.
    app.include_router(install_routes.router(wheel), prefix=API, dependencies=bearer)
    app.include_router(
        upkeep_routes.router(farm.coordinator, membership, wheel), prefix=API, dependencies=bearer
    )
    app.include_router(metrics.router(farm, intake.queue, membership.clock), dependencies=bearer)
    app.include_router(site_routes.access_router(membership, sessions, cookie), dependencies=bearer)
    app.include_router(page_routes.router(farm), dependencies=bearer)

    @app.get("/healthz")
    async def health(response: Response) -> Health:
        """The one route that needs no credential. Its status is 503 while runs cannot go on.

        So it tells whether the farm is ready, and is no reason to restart it: the coordinator replaces its
        own broker and checker, and `prune` makes room on a full disk.
        """
        troubles = [] if membership.broker_is_reachable else ["the broker does not answer"]
        if farm.store.trouble:
            troubles.append(f"the coordinator cannot store results, since {farm.store.trouble}")
        if await intake.is_stuck():
            troubles.append("the process that checks results does not answer")
        if troubles:
            response.status_code = 503
        if intake.lacks_checker:
            troubles.append("the process that checks results is gone, and the coordinator does its work")
        return Health(certificate=membership.identity.trust_pem, detail="; ".join(troubles))

    @app.get("/openapi.json", dependencies=[IS_READER], include_in_schema=False)
    def schema() -> JSONResponse:
        return JSONResponse(app.openapi())

    return app


def _answer(status: int) -> Callable[[Request, Exception], Awaitable[JSONResponse]]:
    async def handle(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status)

    return handle


async def _lacking(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, Lacking)
    return JSONResponse({"detail": str(error), "hashes": error.hashes}, LACKING_STATUS)


async def _invalid(_: Request, error: Exception) -> JSONResponse:
    """Answers in one sentence. FastAPI's own answer would quote the input, which may be large or secret."""
    assert isinstance(error, RequestValidationError)
    detail = first_problem(error)
    if error.errors()[0]["type"] == "extra_forbidden":
        detail += (
            f" If opfarm sent this, it is newer than the farm's {version('opfarm')}: "
            "upgrade and restart the coordinator, or paste a line from `opfarm invite` here."
        )
    return JSONResponse({"detail": detail}, 422)
