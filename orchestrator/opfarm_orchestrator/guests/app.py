"""What a guest can reach: its page, a place in the lobby, and the frames that backends want it to show."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from opfarm_orchestrator.guests.lobby import Caller, Full, Introduction, Lobby, Visit
from opfarm_suites.record import Record, first_problem
from opfarm_worker.browser import wire
from opfarm_worker.browser.guests import Progress
from opfarm_worker.browser.site import HEADERS, PAGE, media_type

_FILES = {file.name: file for file in Path(__file__).with_name("web").iterdir()}
_FILES |= {name: PAGE / name for name in ("apis.js", "look.css", "memory.js", "ml.js")}
_PRIVATE = HEADERS | {"Cache-Control": "no-store"}
_MAX_INTRODUCTION = 2**13
_HOLD_SECONDS = 3.0

_Someone = TypeVar("_Someone", bound=Caller)


class _News(Record):
    """What a guest's page is to show."""

    page: str = ""
    title: str = ""
    progress: Progress | None


def create_app(lobby: Lobby) -> FastAPI:
    loopback = httpx.AsyncClient(timeout=None, trust_env=False, verify=False)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with loopback:
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return PlainTextResponse(error.detail, error.status_code, _PRIVATE)

    @app.exception_handler(ClientDisconnect)
    async def forget(*_: object) -> Response:
        return Response(status_code=HTTPStatus.BAD_REQUEST)

    def is_right(link: str) -> bool:
        return secrets.compare_digest(link.encode(), lobby.secret.encode())

    async def admit(link: str, request: Request, form: type[_Someone]) -> _Someone:
        if lobby.closed or not is_right(link):
            raise HTTPException(HTTPStatus.NOT_FOUND, "This link is wrong.")
        _length(request, _MAX_INTRODUCTION)
        try:
            caller = form.model_validate_json(await request.body())
        except ValidationError as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, first_problem(error)) from None
        if not lobby.admits(caller):
            raise HTTPException(HTTPStatus.FORBIDDEN, "This link has expired.")
        return caller

    def find(visit: str) -> Visit:
        if lobby.closed:
            raise HTTPException(HTTPStatus.LOCKED, "The host has stopped.")
        if visit in lobby.displaced:
            raise HTTPException(HTTPStatus.CONFLICT, "This browser has joined again in another tab.")
        if visit not in lobby.visits or lobby.visits[visit].guest.away:
            raise HTTPException(HTTPStatus.GONE, "This visit has ended.")
        return lobby.visits[visit]

    @app.post("/visits/{visit}/watch")
    async def watch(visit: str, request: Request, seen: str = "") -> Response:
        """Answers when there is other news than what was `seen`, or after a while. A guest always asks."""
        find(visit).hear()
        asked = time.monotonic()
        while True:
            news = _news(find(visit)).model_dump_json(exclude={"progress": {"owner"}})
            if news != seen or time.monotonic() - asked > _HOLD_SECONDS:
                return Response(news, headers=_PRIVATE, media_type="application/json")
            if await request.is_disconnected():
                lobby.step_out(visit)
            await asyncio.sleep(0.05)

    @app.post("/visits/{visit}/away")
    async def away(visit: str) -> Response:
        lobby.step_out(visit)
        return Response(status_code=HTTPStatus.NO_CONTENT, headers=_PRIVATE)

    @app.post("/visits/{visit}/leave")
    async def leave(visit: str) -> Response:
        lobby.leave(visit)
        return Response(status_code=HTTPStatus.NO_CONTENT, headers=_PRIVATE)

    @app.api_route("/visits/{visit}/sites/{tag}/{path:path}", methods=["GET", "POST"])
    async def relay(visit: str, tag: str, path: str, request: Request) -> Response:
        showing = find(visit).showing()
        if showing is None or showing.tag != tag or ".." in path.split("/"):
            raise HTTPException(HTTPStatus.GONE, "This frame's work is over.")
        length = _length(request, wire.MAX_BYTES)
        query = request.url.query if re.fullmatch(r"[0-9-]+", request.url.query) else ""
        try:
            answer = await loopback.request(
                request.method,
                f"{showing.site}{quote(path)}?{query}",
                content=request.stream() if length else None,
                headers={"Content-Length": str(length)},
            )
        except httpx.TransportError:
            raise HTTPException(HTTPStatus.BAD_GATEWAY, "The backend does not answer.") from None
        kept = {name: answer.headers[name] for name in ("Content-Type", "Cache-Control")}
        return Response(answer.content, answer.status_code, HEADERS | kept)

    @app.post("/{link}/knock")
    async def knock(link: str, request: Request) -> Response:
        """Spares a latecomer the form."""
        await admit(link, request, Caller)
        return Response(status_code=HTTPStatus.NO_CONTENT, headers=_PRIVATE)

    @app.post("/{link}/join")
    async def join(link: str, request: Request) -> Response:
        try:
            guest = lobby.join(await admit(link, request, Introduction))
        except Full as error:
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, str(error)) from None
        welcome = {"visit": f"/visits/{guest.visit}/", "patience": lobby.patience}
        return JSONResponse(welcome, headers=_PRIVATE)

    @app.get("/{path:path}")
    async def page(path: str) -> Response:
        """The page holds nothing private, so an expired link still gives it, for those who had joined."""
        if path in _FILES and not path.endswith(".html"):
            return _file(path)
        if not is_right(path[: len(lobby.secret)]):
            return _file("wrong-link.html", HTTPStatus.NOT_FOUND)
        if path != f"{lobby.secret}/":  # Chat programs drop a link's last slash, or add a full stop.
            return RedirectResponse(f"/{lobby.secret}/", headers=_PRIVATE)
        return _file("guest.html")

    return app


def _news(visit: Visit) -> _News:
    if (showing := visit.showing()) is None:
        return _News(progress=visit.progress())
    page = f"/visits/{visit.guest.visit}/sites/{showing.tag}/{showing.page}"
    return _News(page=page, title=showing.title, progress=visit.progress())


def _file(name: str, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(_FILES[name].read_bytes(), status, _PRIVATE, media_type(name))


def _length(request: Request, limit: int) -> int:
    if "Transfer-Encoding" in request.headers:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED)
    if (length := int(request.headers.get("Content-Length", 0))) > limit:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {limit:,} bytes.")
    return length
