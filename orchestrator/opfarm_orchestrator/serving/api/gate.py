"""Stands before every route: nothing is read from a caller who has no credential, or past a size limit."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opfarm_orchestrator import limits
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import Member
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Denied, Invitee, Roster
from opfarm_orchestrator.access.sessions import LINK_PREFIX, Sessions
from opfarm_orchestrator.serving.api.browser import (
    SESSION_PATH,
    SessionCookie,
    challenge,
    check_origin,
    login_page,
)
from opfarm_suites.cases.shelf import MAX_SENT_BYTES
from opfarm_suites.errors import BadInput
from opfarm_worker.link.https import API, UPKEEP_PATH
from opfarm_worker.protocol.messages import PROTOCOL, PROTOCOL_HEADER

OPEN_PATHS = frozenset({"/healthz"})
_BY_INVITE = f"{API}/join"
_LAUNCHING = (Role.OPERATOR, Role.LAUNCHER)
_LARGE = {
    (Role.WORKER, f"{API}/worker/batches"): limits.MAX_BATCH_BYTES,
    **{
        (role, f"{API}/{path}"): limits.MAX_UPLOAD_BYTES
        for role in _LAUNCHING
        for path in ("runs", "trials", "reductions")
    },
    (Role.OPERATOR, f"{API}/bundles"): limits.MAX_UPLOAD_BYTES,
    **{(role, f"{API}/tensors"): MAX_SENT_BYTES for role in _LAUNCHING},
}


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    roster: Roster
    sessions: Sessions
    cookie: SessionCookie
    version: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        try:
            caller = await self._identify(Request(scope))
            if not scope["path"].startswith(API + UPKEEP_PATH):
                self._check_protocol(caller, headers)
            limit = _LARGE.get((caller.role, scope["path"]), limits.MAX_REQUEST_BYTES)
            if int(headers.get("content-length", 0)) > limit:
                raise _too_large(limit)
        except HTTPException as refusal:
            wants_page = refusal.status_code == 401 and "text/html" in headers.get("accept", "")
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await (login_page() if wants_page else answer)(scope, receive, send)
            return
        scope.setdefault("state", {})["caller"] = caller
        await self.app(scope, _bounded(receive, limit), send)

    async def _identify(self, request: Request) -> Member | Invitee:
        path = request.scope["path"]
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        joining = path == _BY_INVITE or path.startswith(f"{_BY_INVITE}/")
        logging_in = (request.method, path) == ("POST", SESSION_PATH)
        try:
            if not (scheme or joining or logging_in) and (session := self.cookie.read(request)):
                check_origin(request)
                return await run_in_threadpool(self.sessions.member, session)
            if scheme.lower() != "bearer" or not credential:
                raise Denied("this needs a credential: send `Authorization: Bearer TOKEN`")
            if logging_in and credential.startswith(LINK_PREFIX):
                return self.sessions.redeem(credential)
            secret = _secret_in(credential)
            if joining or (logging_in and credential.startswith("opfarm-invite-")):
                return await run_in_threadpool(self.roster.invitee, secret)
            return self.roster.member(secret)
        except Denied as error:
            offered = bool(credential or self.cookie.read(request))
            raise HTTPException(401, str(error), challenge(offered=offered)) from None

    def _check_protocol(self, caller: Member | Invitee, headers: Headers) -> None:
        theirs = headers.get(PROTOCOL_HEADER, PROTOCOL)
        # A person's commands need only the same messages; a worker also the same reference.
        same = (
            theirs == PROTOCOL
            if caller.role is Role.WORKER
            else theirs.split(".")[0] == PROTOCOL.split(".")[0]
        )
        if not same:
            raise HTTPException(
                426,
                f"this farm runs opfarm {self.version} (protocol {PROTOCOL}), and this machine speaks "
                f"protocol {theirs[:20]}. Install opfarm {self.version} here: "
                "the lines that `opfarm invite` prints do that.",
            )


def _secret_in(credential: str) -> str:
    """opfarm sends the bare secret. A person with curl sends the whole token."""
    for kind in ("token", "invite"):
        if credential.startswith(f"opfarm-{kind}-"):
            try:
                return Code.decode(credential, kind).secret
            except BadInput as error:
                raise Denied(str(error)) from None
    return credential


def _bounded(receive: Receive, limit: int) -> Receive:
    seen = 0

    async def counted() -> Message:
        nonlocal seen
        message = await receive()
        seen += len(message.get("body", b""))
        if seen > limit:
            raise _too_large(limit)
        return message

    return counted


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"this request is past the limit of {limit // 2**20} MiB")


def _one_of(*roles: Role) -> Callable[[Request], Awaitable[Member]]:
    async def member(request: Request) -> Member:
        caller = request.state.caller
        if not isinstance(caller, Member) or caller.role not in roles:
            raise HTTPException(
                403, f"that needs the role {' or '.join(roles)}, and this credential's is {caller.role}"
            )
        return caller

    return member


def require_host_code(member: Member) -> None:
    if member.role is not Role.OPERATOR:
        raise HTTPException(
            403,
            "native versions, builds, plugins, and provider options that name a file or an address "
            "are host code, which needs the role operator, "
            f"and this credential's is {member.role}",
        )


async def _invitee(request: Request) -> Invitee:
    caller: Invitee = request.state.caller
    return caller


worker_of = _one_of(Role.WORKER)
IS_OPERATOR = Depends(_one_of(Role.OPERATOR))
IS_LAUNCHER = Depends(_one_of(*_LAUNCHING))
IS_READER = Depends(_one_of(*_LAUNCHING, Role.VIEWER))
AsReader = Annotated[Member, IS_READER]
AsInvitee = Annotated[Invitee, Depends(_invitee)]
