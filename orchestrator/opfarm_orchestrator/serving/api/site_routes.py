"""The farm in a browser: logging in and out, and inviting a machine."""

from datetime import datetime

from fastapi import APIRouter, HTTPException, Request, Response

from opfarm_orchestrator.access.records import Application, InviteRequest, LoginLink
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Invitee
from opfarm_orchestrator.access.sessions import LINK_SECONDS, Sessions
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.joining.installer.lines import paste_lines
from opfarm_orchestrator.serving.api.browser import SESSION_PATH, SessionCookie
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER, AsReader
from opfarm_orchestrator.serving.membership import Membership
from opfarm_suites.record import Record
from opfarm_worker.link.https import API


class Visitor(Record):
    """Who is logged in."""

    name: str
    role: Role


class Invitation(Record):
    sh: str
    powershell: str
    expires: datetime
    loopback: bool


def access_router(membership: Membership, sessions: Sessions, cookie: SessionCookie) -> APIRouter:
    routes = APIRouter(tags=["site"])

    @routes.post(SESSION_PATH, status_code=204)
    def log_in(request: Request, response: Response) -> None:
        """Takes a token, a link's code, or an invite, which it spends. The session replaces any other.

        An invite makes a login named `browser`, which `opfarm token list` shows and which can be revoked.
        """
        caller = request.state.caller
        if caller.role is Role.WORKER:
            raise HTTPException(403, "that is for a worker. Ask for `opfarm invite --role viewer`.")
        if isinstance(caller, Invitee):
            caller = membership.admit(caller.role, Application(name="browser"), caller).member
        secret = sessions.open(caller)
        sessions.close(cookie.read(request))
        cookie.write(response, secret)

    @routes.delete(SESSION_PATH, dependencies=[IS_READER], status_code=204)
    def log_out(request: Request, response: Response) -> None:
        sessions.close(cookie.read(request))
        cookie.write(response, "")

    @routes.post(f"{API}/links")
    def link(member: AsReader) -> LoginLink:
        """A path that logs one browser in as the caller."""
        return LoginLink(path=f"/#login={sessions.link(member)}", seconds=LINK_SECONDS)

    @routes.get("/site/visitor")
    def visitor(member: AsReader) -> Visitor:
        return Visitor(name=member.name, role=member.role)

    @routes.post("/site/invites", dependencies=[IS_OPERATOR])
    def invite() -> Invitation:
        """The lines that make one more machine a worker."""
        made = membership.invite(InviteRequest())
        lines, farm = paste_lines(made.code), Address.parse(membership.url.removeprefix("https://"))
        return Invitation(
            sh=lines.sh, powershell=lines.powershell, expires=made.expires, loopback=farm.loopback
        )

    return routes
