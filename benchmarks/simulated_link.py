"""The connections of simulated workers, and the times that their requests took."""

import asyncio
import gzip
import math
import ssl
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from opfarm_worker.link.https import API, KEEP_ALIVE_SECONDS, REQUEST_SECONDS, TURN_SECONDS
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import PROTOCOL, PROTOCOL_HEADER
from opfarm_worker.protocol.uplink import Refused, Unreachable

DEFERRED = 503


@dataclass
class World:
    """What the simulated workers share, and what they have seen."""

    url: str
    tls: ssl.SSLContext
    inventory: Inventory
    results: Mapping[int, bytes]
    """By shard, the JSON of a real batch."""
    job_seconds: float = 0.0
    answers: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By kind of request, the seconds that each took, with its wait for a turn and any TLS handshake."""
    troubles: Counter[str] = field(default_factory=Counter)
    """How many requests were deferred, were given up, or opened a connection."""
    delivered: list[float] = field(default_factory=list)
    """When each batch was acknowledged."""
    jobs: list[tuple[str, str, int]] = field(default_factory=list)
    """The run, target and shard of each job that arrived."""
    begun: dict[str, float] = field(default_factory=dict)
    """When each run's first job arrived."""
    writers: list[asyncio.StreamWriter] = field(default_factory=list)

    async def connect(self, url: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        address = urlsplit(url)
        reader, writer = await asyncio.open_connection(address.hostname, address.port, ssl=self.tls)
        self.writers.append(writer)
        return reader, writer


@dataclass(frozen=True)
class Answer:
    head: bytes
    """In lower case."""
    content: bytes

    @property
    def status(self) -> int:
        return int(self.head[9:12])

    def seconds(self, header: str) -> float:
        return float(_field(self.head, header))


@dataclass
class _Kept:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = math.inf


class Https:
    """As `HttpsUplink`: requests take turns, and only an urgent one stops waiting and opens a connection."""

    def __init__(self, world: World, secret: str, headers: Mapping[str, str] = {}) -> None:
        self._world = world
        usual = {"Host": "farm", "Authorization": f"Bearer {secret}", PROTOCOL_HEADER: PROTOCOL}
        self._headers = _lines({**usual, "Accept-Encoding": "gzip", **headers})
        self._pool: list[_Kept] = []
        self._turn = asyncio.Lock()

    async def ask(self, kind: str, path: str, body: bytes = b"") -> bytes:
        """For an operator, or a worker that joins. Neither gives up."""
        return (await self.send(kind, path, body, patience=None)).content

    async def send(
        self,
        kind: str,
        path: str,
        body: bytes,
        *,
        media: str = "json",
        headers: Mapping[str, str] = {},
        patience: float | None = REQUEST_SECONDS,
        urgent: bool = False,
        started: float | None = None,
    ) -> Answer:
        """A POST if it has a body, and otherwise a GET. `started` is the time of an earlier try."""
        started = started or time.perf_counter()
        head = (
            f"{'POST' if body else 'GET'} {API}{path} HTTP/1.1\r\n{self._headers}{_lines(headers)}"
            f"Content-Type: application/{media}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with ExitStack() as turn:
            with suppress(TimeoutError):
                async with asyncio.timeout(TURN_SECONDS if urgent else None):
                    await self._turn.acquire()
                    turn.callback(self._turn.release)
            try:
                async with asyncio.timeout(patience):
                    answer = await self._exchange(head.encode() + body)
            except TimeoutError:
                self._world.troubles["given up"] += 1
                self._world.answers[kind].append(time.perf_counter() - started)
                raise Unreachable(f"{path} was not answered in time") from None
        if answer.status == DEFERRED and _field(answer.head, "Retry-After"):
            self._world.troubles["deferred"] += 1
        elif answer.status == 403:
            raise Refused(f"{path} was refused: {answer.content[:500]!r}")
        elif answer.status >= 300:
            raise RuntimeError(f"{path} was answered with {answer.status}: {answer.content[:500]!r}")
        else:
            self._world.answers[kind].append(time.perf_counter() - started)
        return answer

    async def _exchange(self, request: bytes) -> Answer:
        for stale in [
            each for each in self._pool if each.idle_since < time.perf_counter() - KEEP_ALIVE_SECONDS
        ]:
            self._close(stale)
        if (kept := next((each for each in self._pool if each.idle_since < math.inf), None)) is None:
            self._world.troubles["opened a connection"] += 1
            kept = _Kept(*await self._world.connect(self._world.url))
            self._pool.append(kept)
        kept.idle_since = math.inf
        try:
            kept.writer.write(request)
            head = (await kept.reader.readuntil(b"\r\n\r\n")).lower()
            content = await kept.reader.readexactly(int(_field(head, "Content-Length") or 0))
        except asyncio.CancelledError:
            self._close(kept)
            raise
        kept.idle_since = time.perf_counter()
        if _field(head, "Content-Encoding") == b"gzip":
            content = await asyncio.to_thread(gzip.decompress, content)
        return Answer(head, content)

    def _close(self, kept: _Kept) -> None:
        kept.writer.close()
        self._pool.remove(kept)


def _lines(headers: Mapping[str, str]) -> str:
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items())


def _field(head: bytes, name: str) -> bytes:
    return head.partition(f"\n{name.lower()}: ".encode())[2].partition(b"\r")[0]
