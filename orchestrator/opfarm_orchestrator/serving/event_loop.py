"""The event loop of the coordinator's API.

Windows' default loop stops listening for good when one caller hangs up before it is accepted. Its other loop
fails beyond 512 connections, which a farm may have. So the default one is kept, and made to accept again.
"""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import uvicorn

T = TypeVar("T")

_NETNAME_DELETED = 64
"""Windows' error for a caller that has gone."""


def run(server: uvicorn.Server, listener: socket.socket) -> None:
    if sys.platform == "win32":
        with asyncio.Runner(loop_factory=lambda: asyncio.ProactorEventLoop(_Proactor())) as runner:
            runner.run(server.serve([listener]))
    else:
        server.run([listener])


async def next_caller(accept: Callable[[socket.socket], Awaitable[T]], listener: socket.socket) -> T:
    """Passes over callers that have hung up."""
    while True:
        try:
            return await accept(listener)
        except OSError as error:
            if not isinstance(error, ConnectionError) and getattr(error, "winerror", 0) != _NETNAME_DELETED:
                raise


if sys.platform == "win32":

    class _Proactor(asyncio.IocpProactor):
        def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
            return asyncio.ensure_future(next_caller(super().accept, listener))
