"""Serves the guests' link over HTTPS, which WebGPU and WebNN insist on."""

import asyncio
import ipaddress
import socket
from contextlib import suppress

import psutil
import uvicorn

from opfarm_orchestrator.access.certificates import Identity
from opfarm_orchestrator.guests.app import create_app
from opfarm_orchestrator.guests.lobby import Lobby

_VIRTUAL = ("docker", "br-", "veth", "virbr", "vm", "vboxnet", "virtualbox", "bridge", "utun", "tun")


def network_address() -> str | None:
    """This machine's likeliest address on the local network. A phone seldom resolves its name."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        (name.lower().startswith(_VIRTUAL), not address.is_private, entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
        if not (address := ipaddress.ip_address(entry.address)).is_loopback and not address.is_link_local
    ]
    return min(found, key=lambda ranked: ranked[:2])[2] if found else None


def host(lobby: Lobby, listener: socket.socket, identity: Identity) -> None:
    """Until Ctrl-C or SIGTERM. It outlasts the link, so that a latecomer is told what has happened."""
    config = uvicorn.Config(
        create_app(lobby),
        ssl_certfile=identity.certificate,
        ssl_keyfile=identity.key,
        log_config=None,
        log_level="critical",  # a frame's request is always open, and ending it is no news
        access_log=False,
        ws="none",
        http="h11",  # The default, httptools, would read a head of any length.
        server_header=False,
        proxy_headers=False,
        limit_concurrency=512,
        timeout_keep_alive=60,
        timeout_graceful_shutdown=1,
    )
    # Windows' default loop stops listening for good when one browser hangs up before it is accepted.
    with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(_serve(uvicorn.Server(config), lobby, listener))


async def _serve(server: uvicorn.Server, lobby: Lobby, listener: socket.socket) -> None:
    async def tend() -> None:
        while not server.should_exit:
            lobby.tidy()
            await asyncio.sleep(0.25)
        lobby.close()

    tending = asyncio.create_task(tend())
    try:
        await server.serve([listener])
    finally:
        tending.cancel()
