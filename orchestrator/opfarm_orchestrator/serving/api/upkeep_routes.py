"""Looking after a farm: its certificate, and the condition of its workers."""

from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends

from opfarm_orchestrator.access.conditions import Condition, Conditions, WorkerDetail
from opfarm_orchestrator.access.records import CertificateView, Member
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER, worker_of
from opfarm_orchestrator.serving.membership import Membership
from opfarm_worker.link.https import UPKEEP_PATH


def router(coordinator: Coordinator, membership: Membership) -> APIRouter:
    routes = APIRouter(tags=["upkeep"])
    roster, conditions, ours = membership.roster, Conditions(membership.roster.database), version("opfarm")

    @routes.post(UPKEEP_PATH, status_code=204)
    def hear(worker: Annotated[Member, Depends(worker_of)], condition: Condition) -> None:
        conditions.put(worker.id, condition)

    @routes.get("/workers/{name:path}", dependencies=[IS_READER])
    def detail(name: str) -> WorkerDetail:
        id = roster.find(name, workers=True).id
        return WorkerDetail(worker=coordinator.worker(id), condition=conditions.get(id), farm_version=ours)

    @routes.get("/certificate", dependencies=[IS_READER])
    def certificate() -> CertificateView:
        return membership.renewal.served

    @routes.post("/certificate/renew", dependencies=[IS_OPERATOR])
    def renew() -> CertificateView:
        """Machines go on trusting the farm, since the anchor stays."""
        return membership.renewal.renew()

    return routes
