"""A worker that measures nothing, and says on the wire all that a real one says.

Thousands share one event loop, so it speaks HTTP and Redis's protocol by itself: httpx and Celery would take
more CPU than the coordinator that they are to load.
"""

import asyncio
import base64
import hashlib
import json
import math
import ssl
import time
import uuid
from collections import defaultdict
from collections.abc import Coroutine, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import Admission, Application
from opfarm_orchestrator.access.roster import broker_password
from opfarm_results.records.records import Batch
from opfarm_suites.cases import packing
from opfarm_worker.link.https import API, KEEP_ALIVE_SECONDS, TURN_SECONDS
from opfarm_worker.link.transport import BrokerAccess, queue_name
from opfarm_worker.link.transport.access import PRIORITY_SEPARATOR
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import (
    HEARTBEAT_SECONDS,
    PROTOCOL,
    PROTOCOL_HEADER,
    Heartbeat,
    Job,
    Message,
    Orders,
    Ticket,
)
from opfarm_worker.protocol.uplink import Refused

_PRIORITIES = ("", *(f"{PRIORITY_SEPARATOR}{step}" for step in (3, 6, 9)))
"""Kombu pops from a key for each."""
_POP_SECONDS = "10"
"""Kombu asks anew after one. That is no work for the coordinator, but it would take a core away from it."""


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


@dataclass
class _Kept:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = math.inf


class Https:
    """As `HttpsUplink`: a request waits a while for its turn, and takes a free connection or opens one."""

    def __init__(self, world: World, secret: str) -> None:
        self._world = world
        self._headers = f"Host: farm\r\nAuthorization: Bearer {secret}\r\n{PROTOCOL_HEADER}: {PROTOCOL}\r\n"
        self._pool: list[_Kept] = []
        self._turn = asyncio.Lock()

    async def ask(self, kind: str, path: str, body: bytes = b"", media: str = "json") -> bytes:
        """A POST if it has a body, and otherwise a GET."""
        started = time.perf_counter()
        with ExitStack() as turn:
            with suppress(TimeoutError):
                async with asyncio.timeout(TURN_SECONDS):
                    await self._turn.acquire()
                    turn.callback(self._turn.release)
            content = await self._exchange(path, body, media)
        self._world.answers[kind].append(time.perf_counter() - started)
        return content

    async def _exchange(self, path: str, body: bytes, media: str) -> bytes:
        head = (
            f"{'POST' if body else 'GET'} {API}{path} HTTP/1.1\r\n{self._headers}"
            f"Content-Type: application/{media}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self._close(idle_before=time.perf_counter() - KEEP_ALIVE_SECONDS)
        if (kept := next((each for each in self._pool if each.idle_since < math.inf), None)) is None:
            self._pool.append(kept := _Kept(*await self._world.connect(self._world.url)))
        kept.idle_since = math.inf
        kept.writer.write(head.encode() + body)
        reply = await kept.reader.readuntil(b"\r\n\r\n")
        length = reply.lower().partition(b"content-length: ")[2].partition(b"\r")[0]
        content = await kept.reader.readexactly(int(length or 0))
        kept.idle_since = time.perf_counter()
        if reply.startswith(b"HTTP/1.1 403"):
            raise Refused(f"{path} was refused: {content[:500]!r}")
        if not reply.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{path} was answered with {reply.splitlines()[0]!r}: {content[:500]!r}")
        return content

    def _close(self, idle_before: float) -> None:
        for kept in [each for each in self._pool if each.idle_since < idle_before]:
            kept.writer.close()
            self._pool.remove(kept)


class SimulatedWorker:
    """It has one slot. `phase`, from 0 to 1, is its place in the spread of the fleet's timings."""

    def __init__(self, world: World, admission: Admission, phase: float) -> None:
        self._world = world
        self._id = admission.member.id
        self._phase = phase
        self._secret = Code.decode(admission.token, "token").secret
        self._api = Https(world, self._secret)
        self._incarnation = uuid.uuid4().hex
        self._held: dict[str, Ticket] = {}
        self._arrived: asyncio.Queue[Job] = asyncio.Queue()
        self._waiting: asyncio.Queue[Job] = asyncio.Queue()
        self._measured: asyncio.Queue[Job] = asyncio.Queue()
        self._news = asyncio.Event()

    @classmethod
    async def join(cls, world: World, door: Https, name: str, phase: float) -> "SimulatedWorker":
        """`door` has an invite as its credential."""
        await door.ask("join", "/join")
        application = Application(name=name, inventory=world.inventory).model_dump_json().encode()
        admission = Admission.model_validate_json(await door.ask("join", "/join", application))
        return cls(world, admission, phase)

    async def start(self) -> list[Coroutine[None, None, None]]:
        """Connects, and returns the loops that a real worker has threads for."""
        broker = BrokerAccess.model_validate_json(await self._api.ask("join", "/worker/broker"))
        reader, writer = await self._world.connect(broker.url)
        writer.write(_command("AUTH", broker.username or "", broker_password(self._secret)))
        await _reply(reader)
        await self._beat(self._world.inventory)
        return [self._consume(reader, writer), self._beat_on(), self._fetch(), self._work(), self._carry()]

    async def _consume(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pop = _command("BRPOP", *(queue_name(self._id) + suffix for suffix in _PRIORITIES), _POP_SECONDS)
        while True:
            writer.write(pop)
            if not (popped := await _reply(reader)):
                continue
            (payload,), _, _ = json.loads(base64.b64decode(json.loads(popped[1])["body"]))
            if job := Message.model_validate_json(payload).job:
                self._world.jobs.append((job.ticket.run, job.ticket.target, job.ticket.shard))
                self._world.begun.setdefault(job.ticket.run, time.monotonic())
                self._held[job.ticket.id] = job.ticket
                self._arrived.put_nowait(job)
            else:
                self._news.set()

    async def _beat_on(self) -> None:
        while True:
            pause = HEARTBEAT_SECONDS * (1 - (time.monotonic() / HEARTBEAT_SECONDS + self._phase) % 1)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause + 0.002):  # Timers may fire a millisecond early.
                    await self._news.wait()
            self._news.clear()
            await self._beat(None)

    async def _beat(self, inventory: Inventory | None) -> None:
        held = tuple(self._held.values())
        beat = Heartbeat(incarnation=self._incarnation, slots=1, held=held, inventory=inventory)
        answer = await self._api.ask("heartbeat", "/worker/heartbeat", beat.model_dump_json().encode())
        if Orders.model_validate_json(answer).send_inventory:
            raise RuntimeError("the coordinator has forgotten a worker")

    async def _fetch(self) -> None:
        while True:
            job = await self._arrived.get()
            try:
                shard = await self._api.ask("blob", f"/worker/blobs/{job.cases}")
            except Refused:  # It was issued twice, which is counted, and the first has been stored.
                del self._held[job.ticket.id]
                continue
            if hashlib.sha256(shard).hexdigest() != job.cases:
                raise RuntimeError("a blob arrived damaged")
            self._waiting.put_nowait(job)

    async def _work(self) -> None:
        """Its first job of a run takes from 0.5 to 1.5 times as long, lest the fleet deliver in waves.

        The times count from when the fleet's first job arrived, so a slow coordinator is offered no less.
        """
        world = self._world
        due: dict[str, float] = {}
        while True:
            job = await self._waiting.get()
            run = job.ticket.run
            due[run] = due.get(run, world.begun[run] + (self._phase - 0.5) * world.job_seconds)
            due[run] += world.job_seconds
            await asyncio.sleep(due[run] - time.monotonic())
            self._measured.put_nowait(job)

    async def _carry(self) -> None:
        while True:
            ticket = (await self._measured.get()).ticket
            empty = Batch(**dict(ticket), results=()).model_dump_json(exclude={"results", "traits"})
            text = empty.encode().removesuffix(b"}") + b"," + self._world.results[ticket.shard][1:]
            body = packing.deflate(text, "results")
            await self._api.ask("delivery", "/worker/batches", body, "octet-stream")
            self._world.delivered.append(time.perf_counter())
            del self._held[ticket.id]


def _command(*words: str) -> bytes:
    return "".join([f"*{len(words)}\r\n", *(f"${len(word)}\r\n{word}\r\n" for word in words)]).encode()


async def _reply(reader: asyncio.StreamReader) -> list[bytes]:
    """The strings of an array. A status or a null has none."""
    line = await reader.readuntil()
    if line.startswith(b"-"):
        raise RuntimeError(f"the broker answered {line!r}")
    count = int(line[1:]) if line.startswith(b"*") else 0
    return [(await reader.readexactly(int((await reader.readuntil())[1:]) + 2))[:-2] for _ in range(count)]
