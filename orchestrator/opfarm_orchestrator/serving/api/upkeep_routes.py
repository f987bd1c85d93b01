"""Looking after a farm: its certificate."""

from fastapi import APIRouter

from opfarm_orchestrator.access.records import CertificateView
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER
from opfarm_orchestrator.serving.membership import Membership


def router(membership: Membership) -> APIRouter:
    routes = APIRouter(tags=["upkeep"])

    @routes.get("/certificate", dependencies=[IS_READER])
    def certificate() -> CertificateView:
        return membership.renewal.served

    @routes.post("/certificate/renew", dependencies=[IS_OPERATOR])
    def renew() -> CertificateView:
        """Machines go on trusting the farm, since the anchor stays."""
        return membership.renewal.renew()

    return routes
