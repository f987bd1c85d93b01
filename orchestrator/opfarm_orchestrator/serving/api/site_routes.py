"""The farm in a browser: logging in, the page, and the data that only the page reads."""

from collections.abc import Sequence
from datetime import datetime

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic_core import to_json

from opfarm_orchestrator.access.records import Application, InviteRequest, LoginLink
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Invitee
from opfarm_orchestrator.access.sessions import LINK_SECONDS, Sessions
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.joining.installer.lines import paste_lines
from opfarm_orchestrator.serving.api.browser import PRIVATE, SESSION_PATH, SessionCookie, site_page
from opfarm_orchestrator.serving.api.gate import IS_OPERATOR, IS_READER, AsReader
from opfarm_orchestrator.serving.membership import Membership
from opfarm_results.judging.profile import BUILT_IN, Profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from opfarm_results.web import history
from opfarm_results.web.changes import changes
from opfarm_results.web.details import whole_row
from opfarm_results.web.summary import summary
from opfarm_suites.generators.catalog import SUITES
from opfarm_suites.record import Record
from opfarm_worker.link.https import API


class Visitor(Record):
    """Who is logged in, and what a launch can choose from."""

    name: str
    role: Role
    suites: tuple[str, ...] = tuple(SUITES)
    profiles: tuple[str, ...] = tuple(BUILT_IN)


class Invitation(Record):
    sh: str
    powershell: str
    expires: datetime
    loopback: bool


def access_router(membership: Membership, sessions: Sessions, cookie: SessionCookie) -> APIRouter:
    routes = APIRouter(tags=["site"])

    @routes.post(SESSION_PATH, status_code=204)
    def log_in(request: Request, response: Response) -> None:
        """The credential is a token, a link's code, or an invite, which this spends. It sets a cookie."""
        caller = request.state.caller
        if caller.role is Role.WORKER:
            raise HTTPException(403, "that is for a worker. Ask for `opfarm invite --role viewer`.")
        if isinstance(caller, Invitee):
            caller = membership.admit(caller.role, Application(name="browser"), caller).member
        cookie.write(response, sessions.open(caller))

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


def page_router(store: Store) -> APIRouter:
    """What these routes give is shaped for this version's page, and is no promise to other programs."""
    routes = APIRouter(tags=["site"], dependencies=[IS_READER])

    def matrix(run: str, profile: Profile | None = None) -> Matrix:
        return Matrix.load(store, [store.find(run)], profile=profile)

    @routes.get("/")
    def site() -> Response:
        return site_page()

    @routes.get("/site/runs")
    def runs() -> Response:
        return _json(history.listed_runs(store))

    @routes.get("/site/summary")
    def run_summary(run: str) -> Response:
        return _json(summary(matrix(run)))

    @routes.get("/site/row")
    def row_details(run: str, row: int) -> Response:
        return _json(whole_row(matrix(run), row))

    @routes.get("/site/history")
    def cell_history(target: str, dtype: str, row: str) -> Response:
        return _json(history.of_cell(store, target, dtype, row))

    @routes.get("/site/device")
    def device_history(worker: str, device: str) -> Response:
        return _json(history.of_device(store, worker, device))

    @routes.get("/site/diff")
    def run_diff(old: str, new: str) -> Response:
        after = matrix(new)
        return _json(changes(matrix(old, after.profile), after))

    return routes


def _json(content: Record | Sequence[Record]) -> Response:
    return Response(to_json(content), headers=PRIVATE, media_type="application/json")
