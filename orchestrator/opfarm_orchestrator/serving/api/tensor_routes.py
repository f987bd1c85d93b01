"""A model's tensors, coming from those who launch it and going to those who read its runs."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from opfarm_orchestrator.serving.api.gate import IS_LAUNCHER, IS_READER, AsReader
from opfarm_results.store import Store
from opfarm_suites.cases.shelf import Lacking
from opfarm_worker.link import tensor_stream


def router(store: Store) -> APIRouter:
    routes = APIRouter(prefix="/tensors", tags=["runs"], dependencies=[IS_READER])

    @routes.post("", dependencies=[IS_LAUNCHER], status_code=204)
    async def upload(request: Request, member: AsReader) -> None:
        """Takes the tensors or wheels that a launch lacked. Only the same login's next one finds them."""
        await run_in_threadpool(tensor_stream.receive, store.uploads(member.id), _body(request))

    @routes.get("")
    def fetch(hashes: Annotated[list[str], Query(alias="hash")]) -> StreamingResponse:
        """Gives tensors of the farm's runs. One that is in no run counts as missing."""
        if lacking := store.unused_tensors(hashes) | store.shelf.lacking(hashes):
            raise Lacking(lacking)
        body = tensor_stream.pack(store.shelf, hashes)
        return StreamingResponse(body, media_type="application/octet-stream")

    return routes


def _body(request: Request) -> Iterator[bytes]:
    """Lets a thread beside the event loop read the body as it comes."""
    loop, chunks = asyncio.get_running_loop(), request.stream()

    async def next_chunk() -> bytes:
        return await anext(chunks, b"")

    return iter(lambda: asyncio.run_coroutine_threadsafe(next_chunk(), loop).result(), b"")
