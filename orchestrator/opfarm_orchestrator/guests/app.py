"""What a guest can reach: its page, a place in the lobby, and the frames that backends want it to show."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from opfarm_orchestrator.guests.lobby import Full, Introduction, Lobby, Visit
from opfarm_suites.record import first_problem
from opfarm_worker.browser import wire
from opfarm_worker.browser.site import HEADERS, PAGE, media_type

_FILES = {file.name: file for file in Path(__file__).with_name("web").iterdir()}
_FILES |= {"": _FILES["guest.html"], "apis.js": PAGE / "apis.js", "ml.js": PAGE / "ml.js"}
_PRIVATE = HEADERS | {"Cache-Control": "no-store"}
_MAX_INTRODUCTION = 2**13
_HOLD_SECONDS = 3.0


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

    def admit(link: str) -> None:
        if not secrets.compare_digest(link.encode(), lobby.secret.encode()) or lobby.expired:
            raise HTTPException(
                HTTPStatus.FORBIDDEN, "This link is wrong, or has expired. Ask for a new one."
            )

    def find(visit: str) -> Visit:
        if visit in lobby.displaced:
            raise HTTPException(HTTPStatus.CONFLICT, "This browser has joined again in another tab.")
        if visit not in lobby.visits:
            raise HTTPException(HTTPStatus.GONE, "This visit has ended.")
        return lobby.visits[visit]

    @app.post("/visits/{visit}/watch")
    async def watch(visit: str, request: Request, shown: str = "") -> Response:
        """Answers when there is another frame to show, or after a while. A guest is always asking."""
        find(visit).heard = asked = time.monotonic()
        while True:
            showing = find(visit).showing()
            page = f"/visits/{visit}/sites/{showing.tag}/{showing.page}" if showing else ""
            if page != shown or time.monotonic() - asked > _HOLD_SECONDS:
                return JSONResponse({"page": page, "title": showing and showing.title}, headers=_PRIVATE)
            if await request.is_disconnected():
                lobby.leave(visit)
            await asyncio.sleep(0.05)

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

    @app.post("/{link}/join")
    async def join(link: str, request: Request) -> Response:
        admit(link)
        _length(request, _MAX_INTRODUCTION)
        try:
            guest = lobby.join(Introduction.model_validate_json(await request.body()))
        except ValidationError as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, first_problem(error)) from None
        except Full as error:
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, str(error)) from None
        return JSONResponse({"visit": f"/visits/{guest.visit}/"}, headers=_PRIVATE)

    @app.get("/{link}/{name:path}")
    async def page(link: str, name: str) -> Response:
        admit(link)
        if (file := _FILES.get(name)) is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(file.read_bytes(), headers=_PRIVATE, media_type=media_type(file.name))

    return app


def _length(request: Request, limit: int) -> int:
    if "Transfer-Encoding" in request.headers:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED)
    if (length := int(request.headers.get("Content-Length", 0))) > limit:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {limit:,} bytes.")
    return length
