"""Inviting, joining, and managing workers and logins."""

from fastapi import APIRouter, Request, Response

from opfarm_orchestrator.access.records import (
    Admission,
    Application,
    Invite,
    InviteRequest,
    Member,
    OpenInvite,
    TokenRequest,
    Welcome,
)
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.protocol import WorkerView
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER, AsInvitee
from opfarm_orchestrator.serving.api.worker_list import WorkerList
from opfarm_orchestrator.serving.membership import Membership


def router(farm: DirectFarm, membership: Membership) -> APIRouter:
    routes = APIRouter(tags=["members"])
    roster, listing = membership.roster, WorkerList()

    @routes.post("/invites", dependencies=[IS_OPERATOR])
    def invite(request: InviteRequest) -> Invite:
        return membership.invite(request)

    @routes.get("/invites", dependencies=[IS_OPERATOR])
    def invites() -> list[OpenInvite]:
        return roster.invites()

    @routes.delete("/invites/{id:path}", dependencies=[IS_OPERATOR], status_code=204)
    def revoke_invite(id: str) -> None:
        membership.revoke_invite(id)

    @routes.get("/join")
    def welcome(invitee: AsInvitee) -> Welcome:
        """The credential is an invite, which this does not spend."""
        return Welcome(role=invitee.role, broker=membership.broker_for(None))

    @routes.post("/join")
    def join(invitee: AsInvitee, application: Application) -> Admission:
        """The credential is an invite, which this spends."""
        return membership.admit(invitee.role, application, invitee)

    @routes.get("/workers", dependencies=[IS_READER], response_model=list[WorkerView])
    def workers(request: Request) -> Response:
        return listing.response(farm.workers(), request.headers.get("accept-encoding", ""))

    @routes.post("/workers/{name:path}/drain", dependencies=[IS_OPERATOR], status_code=204)
    def drain(name: str) -> None:
        membership.drain(roster.find(name, workers=True), True)

    @routes.post("/workers/{name:path}/resume", dependencies=[IS_OPERATOR], status_code=204)
    def resume(name: str) -> None:
        membership.drain(roster.find(name, workers=True), False)

    @routes.post("/workers/{name:path}/forget", dependencies=[IS_OPERATOR], status_code=204)
    def forget(name: str) -> None:
        """Runs stop expecting the devices that the worker has lost."""
        membership.forget_losses(roster.find(name, workers=True))

    @routes.delete("/workers/{name:path}", dependencies=[IS_OPERATOR], status_code=204)
    def remove(name: str) -> None:
        membership.remove(roster.find(name, workers=True))

    @routes.get("/tokens", dependencies=[IS_OPERATOR])
    def tokens() -> list[Member]:
        return roster.members(workers=False)

    @routes.post("/tokens", dependencies=[IS_OPERATOR])
    def create_token(request: TokenRequest) -> Admission:
        return membership.admit(request.role, Application(name=request.name, insist=True))

    @routes.delete("/tokens/{name:path}", dependencies=[IS_OPERATOR], status_code=204)
    def revoke(name: str) -> None:
        membership.remove(roster.find(name, workers=False))

    return routes
