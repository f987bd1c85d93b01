"""The product's two kinds of process, put together as `serve` and `work` do it."""

from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import httpx
from fastapi import HTTPException, Request

from opfarm_orchestrator.access.holders import Unclaimed
from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Roster
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.joining.enrollment import _patiently
from opfarm_orchestrator.planning.plan import Plan, plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import RunRequest, WorkerState
from opfarm_orchestrator.serving import server
from opfarm_orchestrator.serving.api import app, worker_routes
from opfarm_orchestrator.serving.api.intake import Intake
from opfarm_orchestrator.serving.listening import ROUND_SECONDS, ListeningClock
from opfarm_orchestrator.serving.membership import Membership
from opfarm_results.store import Store
from opfarm_results.store.database import Database, StorageError
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import OpfarmError
from opfarm_worker.backend import Device
from opfarm_worker.link.claims import UNCLAIMED_STATUS, Claims
from opfarm_worker.link.https import HttpsUplink, Login
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.service.worker import Worker
from tests.results.samples import case
from tests.simulation.threads import EventLoop
from tests.simulation.world import EPOCH, Host, Process

_STATUSES = app._STATUSES | {Unclaimed: UNCLAIMED_STATUS}
CASES = tuple(case(f"abs/float32/{number}") for number in range(30))


class Node:
    """A machine, and the process of opfarm that is started on it again and again."""

    def __init__(self, world, name, folder):
        self.world, self.host = world, Host(world, name, folder / name)
        self.host.folder.mkdir()
        self.process = None
        self.ask_to_stop = None
        """While the process is at work, this stands for Ctrl-C."""

    @property
    def is_up(self):
        return self.process is not None and self.process.alive

    def start(self):
        self.world.tell(self.host.name, "starts")
        self.process = process = Process(self.host)

        def live():
            self._main()
            self.world.tell(self.host.name, "has stopped")
            self.world.after(0, process.kill)

        process.at_exit.append(partial(setattr, self, "ask_to_stop", None))
        process.spawn(live, "main")


class WorkerNode(Node):
    def __init__(self, world, member, folder):
        super().__init__(world, member.name, folder)
        self.member = member
        devices = (Device(key=f"d{n}", dimensions={"driver": member.driver}) for n in range(member.devices))
        self.inventory = Inventory(offers=tuple(Offer(backend="b", device=each) for each in devices))

    def enroll(self, roster):
        application = Application(name=self.member.name, inventory=self.inventory)
        enrolled, self._secret = roster.admit(Role.WORKER, application)
        self.id = enrolled.id

    def _main(self):
        home = self.host.folder
        login = Login(url="https://farm.invalid", trust_pem="", secret=self._secret)
        uplink = HttpsUplink(login, Claims(home, self.id, self.member.name))
        _patiently(uplink.claim)
        places = {"blobs": home / "blobs", "tensors": Shelf(home / "tensors"), "spool": home / "spool"}
        worker = Worker(self.id, uplink, None, self.inventory, slots=self.member.slots, **places)
        worker.start()
        self.ask_to_stop = worker.end
        worker.wait()
        self.ask_to_stop = None
        worker.stop()


class CoordinatorNode(Node):
    """`answered` sees each request with its answer, before the network does."""

    def __init__(self, world, folder, network, workers, launches, answered):
        super().__init__(world, "coordinator", folder)
        self._network, self._workers, self._launches, self._answered = network, workers, launches, answered
        self.coordinator = None

    def enroll_workers(self):
        with closing(Roster(self.host.folder)) as roster:
            for worker in self._workers:
                worker.enroll(roster)
                self._network.names[worker.id] = worker.member.name

    def _main(self):
        world, home, process = self.world, self.host.folder, self.process
        process.at_exit.append(self._stop_listening)
        self.host.reserve_is_lent = True  # until it serves
        roster, store = Roster(home), Store(home)
        # The files are only closed: what waits in memory for room on the disk dies with the process.
        process.at_exit += partial(Database.close, roster.database), store.close
        clock = ListeningClock(self.host.monotonic)
        coordinator = Coordinator(
            store, self._network, quarantine_patience=server.QUARANTINE_PATIENCE, clock=clock.now
        )
        farm = DirectFarm(home, store, coordinator)
        broker = SimpleNamespace(grant=lambda worker_id, secret: None)
        membership = Membership("https://farm.invalid", None, roster, broker, coordinator, None, clock)
        server._take_up_interrupted(farm, {worker.id for worker in self._workers})
        self.host.reserve_is_lent = False
        intake = Intake(coordinator.deliver, clock.now)
        coordinator.pace_by(intake.queue.is_congested)
        routes = worker_routes.router(coordinator, membership, intake).routes
        with closing(EventLoop(world)) as loop:

            def take(request, reply):
                loop.call_soon_threadsafe(
                    lambda: loop.create_task(self._serve(routes, roster, request, reply))
                )

            def come_round():
                clock.mark()
                loop.call_later(0.8 * ROUND_SECONDS, come_round)

            come_round()
            self._network.server, self.coordinator = take, coordinator
            self.ask_to_stop = partial(loop.call_soon_threadsafe, loop.stop)
            for launch in self._launches:
                process.spawn(partial(self._launch, store, launch), "launch")
            loop.run_forever()
            self._stop_listening()
        coordinator.stop()
        roster.close()

    def _stop_listening(self):
        self._network.server = self.coordinator = self.ask_to_stop = None

    async def _serve(self, routes, roster, request, reply):
        """Calls the route as the server would, and gives an error the status that it would."""
        route, match = next((r, found) for r in routes if (found := r.path_regex.match(request.path)))
        scope = {
            "type": "http",
            "headers": [(key.lower().encode(), value.encode()) for key, value in request.headers.items()],
            "path_params": match.groupdict(),
            "state": {"caller": roster.member(request.headers["Authorization"].removeprefix("Bearer "))},
        }

        async def receive():
            return {"type": "http.request", "body": request.body}

        try:
            response = await route.endpoint(Request(scope, receive))
            answer = httpx.Response(response.status_code, headers=response.raw_headers, content=response.body)
        except HTTPException as error:
            answer = httpx.Response(error.status_code, headers=error.headers, json={"detail": error.detail})
        except OpfarmError as error:
            status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
            answer = httpx.Response(status, json={"detail": str(error)})
        except Exception as error:
            self.world.fail(error, f"the route {request.path}")
            return
        self._answered(request, answer)
        reply(answer)

    def _launch(self, store, launch):
        """A user tries until the run exists, and then leaves it alone."""
        self.world.wait(launch.at - self.world.now)
        while self.coordinator and launch.name not in {summary.id for summary in store.runs()}:
            try:
                self.coordinator.start(self._plan(launch))
            except StorageError:
                self.world.wait(5)

    def _plan(self, launch):
        confirm = launch.failing is not None
        request = RunRequest(backends=("b",), pool=launch.pool, priority=launch.priority, confirm=confirm)
        fleet = [(Machine(w.id, w.member.name, w.inventory), WorkerState.IDLE) for w in self._workers]
        cases = iter(CASES)
        shards = [tuple(next(cases) for _ in range(size)) for size in launch.shards]
        planned = plan(request, shards[0], fleet, datetime.fromtimestamp(EPOCH + launch.at, UTC))
        return Plan(planned.run.model_copy(update={"id": launch.name}), shards, ())
