"""What a worker calls. It sees and reports only its own jobs.

A large farm makes hundreds of these requests a second. FastAPI's injection of arguments, and a trip to a
thread, would each cost more than a heartbeat's own work, so these routes do without.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError

from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.serving.api.gate import worker_of
from opfarm_orchestrator.serving.api.intake import Intake
from opfarm_orchestrator.serving.membership import Membership
from opfarm_suites.record import Record
from opfarm_worker.link.claims import CLAIM_HEADER, PULSE_HEADER, Claim, Ruling
from opfarm_worker.link.transport import BrokerAccess
from opfarm_worker.protocol.messages import INTERVAL_HEADER, Heartbeat, Orders

R = TypeVar("R", bound=Record)

_DIGEST = {"name": "digest", "in": "path", "required": True, "schema": {"type": "string"}}


class _BareRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[None, None, Response]]:
        return self.endpoint


async def _body(request: Request, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(await request.body())
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def router(coordinator: Coordinator, membership: Membership, intake: Intake) -> APIRouter:
    routes = APIRouter(prefix="/worker", tags=["worker"], route_class=_BareRoute)

    @routes.post("/claim", response_model=Ruling)
    async def claim(request: Request) -> Response:
        """The body is a claim to this worker's identity, as JSON. The answer may take 40 seconds."""
        ruling = await membership.holders.rule(await worker_of(request), await _body(request, Claim))
        return Response(ruling.model_dump_json(), media_type="application/json")

    @routes.post("/heartbeat", response_model=Orders)
    async def heartbeat(request: Request) -> Response:
        """The body is a heartbeat, as JSON. The answer's `Opfarm-Interval` has the seconds between them."""
        worker = await worker_of(request)
        beat = await _body(request, Heartbeat)
        if claim_id := request.headers.get(CLAIM_HEADER):
            pulse = request.headers.get(PULSE_HEADER, "")
            await membership.holders.hear(worker.id, claim_id, pulse, leaving=beat.leaving)
        intake.expect(worker.id)
        orders = await membership.heartbeat(worker, beat)
        headers = {INTERVAL_HEADER: str(orders.interval)}
        return Response(orders.model_dump_json(), headers=headers, media_type="application/json")

    @routes.post("/batches", status_code=204)
    async def deliver(request: Request) -> Response:
        """The body is a batch, as JSON that is compressed with zlib.

        Answers once the batch is on disk. Sending it again changes nothing.
        An overloaded farm answers 503 at once, and says in `Retry-After` when to send it again.
        """
        worker, body = await worker_of(request), await request.body()
        if claim_id := request.headers.get(CLAIM_HEADER):
            membership.holders.check(worker.id, claim_id)
        await intake.take(worker.id, body)
        return Response(status_code=204)

    @routes.get("/blobs/{digest}", openapi_extra={"parameters": [_DIGEST]})
    async def blob(request: Request) -> Response:
        data = coordinator.blob((await worker_of(request)).id, request.path_params["digest"])
        return Response(data, media_type="application/octet-stream")

    @routes.get("/wheels/{digest}", openapi_extra={"parameters": [_DIGEST]})
    async def wheel(request: Request) -> Response:
        body = coordinator.wheel((await worker_of(request)).id, request.path_params["digest"])
        return StreamingResponse(body, media_type="application/octet-stream")

    @routes.get("/tensors")
    async def tensors(request: Request) -> Response:
        """The query has a `hash` for each tensor, which one of this worker's jobs must need."""
        worker, hashes = await worker_of(request), request.query_params.getlist("hash")
        body = await asyncio.to_thread(coordinator.tensors, worker.id, hashes)
        return StreamingResponse(body, media_type="application/octet-stream")

    @routes.get("/broker", response_model=BrokerAccess)
    async def broker(request: Request) -> Response:
        access = membership.broker_for(await worker_of(request))
        return Response(access.model_dump_json(), media_type="application/json")

    return routes
