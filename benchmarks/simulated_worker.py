"""A worker that measures nothing, and says on the wire all that a real one says.

Thousands share one event loop, so it speaks HTTP and Redis's protocol by itself: httpx and Celery would take
more CPU than the coordinator that they are to load.
"""

import asyncio
import base64
import hashlib
import json
import secrets
import time
import uuid
from collections.abc import Coroutine
from contextlib import suppress

from benchmarks.simulated_link import DEFERRED, Https, World
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import Admission, Application
from opfarm_orchestrator.access.roster import broker_password
from opfarm_results.records.records import Batch
from opfarm_suites.cases import packing
from opfarm_worker.link.claims import CLAIM_HEADER, PULSE_HEADER, Claim, Ruling
from opfarm_worker.link.https import BEAT_SECONDS
from opfarm_worker.link.transport import BrokerAccess, queue_name
from opfarm_worker.link.transport.access import PRIORITY_SEPARATOR
from opfarm_worker.machine.place import Place
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import (
    HEARTBEAT_SECONDS,
    INTERVAL_HEADER,
    Heartbeat,
    Job,
    Message,
    Orders,
    Ticket,
)
from opfarm_worker.protocol.uplink import Refused, Unreachable

_PRIORITIES = ("", *(f"{PRIORITY_SEPARATOR}{step}" for step in (3, 6, 9)))
"""Kombu pops from a key for each."""
_POP_SECONDS = "10"
"""Kombu asks anew after one. That is no work for the coordinator, but it would take a core away from it."""
_RETRY_SECONDS = 1.0


class SimulatedWorker:
    """It has one slot. `phase`, from 0 to 1, is its place in the spread of the fleet's timings."""

    def __init__(self, world: World, admission: Admission, phase: float) -> None:
        self._world = world
        self._id = admission.member.id
        self._phase = phase
        self._secret = Code.decode(admission.token, "token").secret
        self._claim = Claim(id=secrets.token_hex(8), place=Place(folder=self._id))
        self._api = Https(world, self._secret, {CLAIM_HEADER: self._claim.id})
        self._interval = HEARTBEAT_SECONDS
        self._answered_pulse = self._open_pulse = secrets.token_hex(8)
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
        ruling = await self._api.ask("join", "/worker/claim", self._claim.model_dump_json().encode())
        if objection := Ruling.model_validate_json(ruling).objection:
            raise RuntimeError(objection)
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
        period = self._interval
        while True:
            pause = period * (1 - (time.monotonic() / period + self._phase) % 1)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause + 0.002):  # Timers may fire a millisecond early.
                    await self._news.wait()
            self._news.clear()
            try:
                await self._beat(None)
                period = self._interval
            except Unreachable:
                period = self._interval / 2

    async def _beat(self, inventory: Inventory | None) -> None:
        held = tuple(self._held.values())
        beat = Heartbeat(incarnation=self._incarnation, slots=1, held=held, inventory=inventory)
        answer = await self._api.send(
            "heartbeat",
            "/worker/heartbeat",
            beat.model_dump_json().encode(),
            headers={PULSE_HEADER: f"{self._answered_pulse} {self._open_pulse}"},
            patience=max(BEAT_SECONDS, self._interval),
            urgent=True,
        )
        self._answered_pulse, self._open_pulse = self._open_pulse, secrets.token_hex(8)
        self._interval = answer.seconds(INTERVAL_HEADER)
        if Orders.model_validate_json(answer.content).send_inventory:
            raise RuntimeError("the coordinator has forgotten a worker")

    async def _fetch(self) -> None:
        while True:
            job = await self._arrived.get()
            try:
                shard = await self._insist("blob", f"/worker/blobs/{job.cases}")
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
            await self._insist("delivery", "/worker/batches", body)
            self._world.delivered.append(time.perf_counter())
            del self._held[ticket.id]

    async def _insist(self, kind: str, path: str, body: bytes = b"") -> bytes:
        """Its time counts from the first try."""
        started = time.perf_counter()
        while True:
            try:
                answer = await self._api.send(kind, path, body, media="octet-stream", started=started)
            except Unreachable:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if answer.status != DEFERRED:
                return answer.content
            await asyncio.sleep(answer.seconds("Retry-After"))


def _command(*words: str) -> bytes:
    return "".join([f"*{len(words)}\r\n", *(f"${len(word)}\r\n{word}\r\n" for word in words)]).encode()


async def _reply(reader: asyncio.StreamReader) -> list[bytes]:
    """The strings of an array. A status or a null has none."""
    line = await reader.readuntil()
    if line.startswith(b"-"):
        raise RuntimeError(f"the broker answered {line!r}")
    count = int(line[1:]) if line.startswith(b"*") else 0
    return [(await reader.readexactly(int((await reader.readuntil())[1:]) + 2))[:-2] for _ in range(count)]
