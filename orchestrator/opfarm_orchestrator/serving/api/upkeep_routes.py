"""Looking after a farm: its certificate, and the condition and the upgrades of its workers."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from opfarm_orchestrator.access.conditions import (
    Condition,
    Instructions,
    Upgrade,
    UpgradeRequest,
    WorkerDetail,
)
from opfarm_orchestrator.access.records import CertificateView, Member
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.joining.installer.wheel import Wheel
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER, worker_of
from opfarm_orchestrator.serving.membership import Membership
from opfarm_orchestrator.serving.upgrades import Upgrades
from opfarm_worker.link.https import UPKEEP_PATH


def router(coordinator: Coordinator, membership: Membership, wheel: Wheel) -> APIRouter:
    routes = APIRouter(tags=["upkeep"])
    roster, upgrades = membership.roster, Upgrades(membership.roster, coordinator, wheel)

    @routes.post(UPKEEP_PATH)
    def hear(worker: Annotated[Member, Depends(worker_of)], condition: Condition) -> Instructions:
        return upgrades.hear(worker, condition)

    @routes.get(f"{UPKEEP_PATH}/wheel", dependencies=[Depends(worker_of)])
    async def farm_wheel() -> Response:
        """The coordinator's own opfarm."""
        return Response(wheel.content, media_type="application/zip")

    @routes.get("/workers/{name:path}", dependencies=[IS_READER])
    def detail(name: str) -> WorkerDetail:
        id = roster.find(name, workers=True).id
        condition = upgrades.conditions.get(id)
        return WorkerDetail(worker=coordinator.worker(id), condition=condition, farm_version=upgrades.version)

    @routes.post("/upgrades", dependencies=[IS_OPERATOR])
    def upgrade(request: UpgradeRequest) -> list[Upgrade]:
        named = [roster.find(name, workers=True) for name in request.workers]
        return [upgrades.start(worker) for worker in named or roster.members(workers=True)]

    @routes.get("/upgrades", dependencies=[IS_READER])
    def progress() -> list[Upgrade]:
        return upgrades.progress()

    @routes.get("/certificate", dependencies=[IS_READER])
    def certificate() -> CertificateView:
        return membership.renewal.served

    @routes.post("/certificate/renew", dependencies=[IS_OPERATOR])
    def renew() -> CertificateView:
        """Machines go on trusting the farm, since the anchor stays."""
        return membership.renewal.renew()

    return routes
