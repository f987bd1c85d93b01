"""What lies between a coordinator and its workers: requests, and the broker's queues."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from types import SimpleNamespace

import httpx

from opfarm_worker.link.transport import BrokerDown
from tests.simulation.threads import Event

_LATENCY = 0.02
_LONGEST_DELAY = 30.0
_CHANCE = 0.4
"""While a link suffers from a fault, this share of its messages is hit."""


@dataclass
class Request:
    worker: str
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def kind(self):
        return self.path.split("/")[2]


@dataclass
class Link:
    """One worker's way to the coordinator's machine."""

    faults: Counter = field(default_factory=Counter)
    """How many spells of each fault are going on."""
    queue: deque = field(default_factory=deque)
    notify: object = None
    """It tells the latest consumer of a new message."""
    latest: dict = field(default_factory=dict)
    """The serial of the latest message that has arrived, by the way that it took."""


class Network:
    """`server` takes requests while the coordinator is up. `published` sees each message to a worker."""

    def __init__(self, world, published):
        self._world, self._published = world, published
        self._serials = count()
        self.links = defaultdict(Link)
        self.names = {}
        """Workers' names, by their ids."""
        self.server = None
        self.broker_is_down = False

    # HTTPS

    def client(self, *, headers, timeout, **_):
        """Stands for `httpx.Client`."""
        return SimpleNamespace(request=partial(self._request, headers), timeout=timeout)

    def _request(self, own_headers, method, path, *, content, params, headers, timeout):
        world = self._world
        world.require_life()
        request = Request(world.host.name, method, path, own_headers | headers, content or b"")
        answers, answered = [], Event(world)

        def hear(answer):
            answers.append(answer)
            answered.set()

        def arrive():
            reply = partial(self._carry, request.worker, f"answer to {request.kind}", "lost answer", hear)
            if self.server:
                self.server(request, reply)
            else:
                reply(httpx.ConnectError("the connection was refused"))

        self._carry(request.worker, request.kind, "lost request", arrive)
        if not answered.wait(getattr(timeout, "read", timeout)):
            raise httpx.ReadTimeout("timed out")
        if isinstance(answers[0], Exception):
            raise answers[0]
        return answers[0]

    def _carry(self, worker, what, loss, arrive, *message):
        if self.links[worker].faults["partition"] or self.links[worker].faults["partition from the API"]:
            self._world.strike("partition", worker, what)
        elif not self._hits(worker, loss, what):
            self._travel(worker, what, loss, arrive, *message)
            if loss == "lost request" and self._hits(worker, "duplicated request", what):
                self._world.after(self._long_delay(), arrive)

    # The broker

    def send(self, messages):
        """With `close`, it stands for a `Publisher`. A broker that fails may have taken some."""
        world = self._world
        world.wait(_LATENCY * world.dice.random())
        if self.broker_is_down:
            world.strike("broker down", "coordinator", f"with {len(messages)} to send")
            messages = messages[: world.dice.randint(0, len(messages))]
        for worker_id, payload in messages:
            worker = self.names[worker_id]
            what = self._published(worker, payload)
            if not self._hits(worker, "lost job", what):
                self._travel(worker, what, "queue", self._enqueue, worker, payload)
                if self._hits(worker, "duplicated job", what):
                    world.after(self._long_delay(), self._enqueue, worker, payload)
        if self.broker_is_down:
            raise BrokerDown("the broker does not answer")

    def close(self):
        pass

    def consumer(self, access, worker_id, receive):
        """Stands for a `Consumer`."""
        world = self._world
        link, stopped, news = self.links[world.host.name], Event(world), Event(world)

        def consume():
            link.notify = news.set
            while not stopped.is_set():
                parted = link.faults["partition"] or link.faults["partition from the broker"]
                if link.queue and parted:
                    world.strike("partition", world.host.name, "from its queue")
                if link.queue and not (parted or self.broker_is_down):
                    receive(link.queue.popleft())
                else:
                    news.clear()
                    news.wait(2 if link.queue else None)

        return SimpleNamespace(start=partial(world.task.process.spawn, consume, "consumer"), stop=stopped.set)

    def empty_queues(self):
        for link in self.links.values():
            link.queue.clear()

    def _enqueue(self, worker, payload):
        link = self.links[worker]
        link.queue.append(payload)
        if link.notify:
            link.notify()

    # Both

    def _travel(self, worker, what, way, arrive, *message):
        world, link, serial = self._world, self.links[worker], next(self._serials)
        delayed = self._hits(worker, "delay", what)

        def land():
            if delayed and serial < link.latest.get(way, 0):
                world.strike("reordering", worker, what)
            link.latest[way] = max(serial, link.latest.get(way, 0))
            arrive(*message)

        world.after(self._long_delay() if delayed else _LATENCY, land)

    def _long_delay(self):
        return _LONGEST_DELAY * self._world.dice.random() ** 2

    def _hits(self, worker, fault, what):
        if hit := self.links[worker].faults[fault] > 0 and self._world.dice.random() < _CHANCE:
            self._world.strike(fault, worker, what)
        return hit
