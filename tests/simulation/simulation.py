"""Runs one scenario to its end, and checks it on the way and afterwards."""

import hashlib
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from opfarm_results.records.records import RunState
from opfarm_results.store import Store
from opfarm_results.store import runs as stored_runs
from opfarm_results.store.encoding import unpack_batch
from opfarm_worker.protocol.messages import Heartbeat, Message, Orders
from tests.simulation import checks
from tests.simulation.checks import require
from tests.simulation.disks import Disks
from tests.simulation.faults import Faults
from tests.simulation.measurer import Measurer
from tests.simulation.network import Network
from tests.simulation.nodes import CoordinatorNode, WorkerNode
from tests.simulation.scenario import COORDINATOR
from tests.simulation.substitutes import substituted
from tests.simulation.world import Process, Violation, World

RECOVERY_SECONDS = 90
"""Once the faults have ceased, the farm has this long, and the time that its work takes."""
_LOOK_SECONDS = 2
_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Story:
    trace: tuple[str, ...]
    struck: Counter
    """How often each fault had an effect before the runs ended."""
    seconds: float
    results: int
    errors: int
    violation: Violation | None

    @property
    def digest(self):
        return hashlib.sha256("\n".join(self.trace).encode()).hexdigest()


def simulate(scenario):
    with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
        return Simulation(scenario, Path(folder)).run()


class Simulation:
    def __init__(self, scenario, folder):
        self.scenario = scenario
        self.world = world = World(scenario.seed)
        self.facts = checks.Facts()
        self.network = Network(world, self._published)
        workers = [WorkerNode(world, member, folder) for member in scenario.workers]
        self._server = CoordinatorNode(
            world, folder, self.network, workers, scenario.launches, self._answered
        )
        self.nodes = {COORDINATOR: self._server} | {worker.host.name: worker for worker in workers}
        self.measurers = []
        self.faults = Faults(self)
        self.ended = None
        """When the last run ended."""
        self._struck = self.world.struck
        self._held = {}
        """What each worker's latest heartbeat listed."""
        self._is_over = False

    def run(self):
        world, violation, summaries = self.world, None, []
        # The checks read through a connection of their own, and so see only what was committed.
        with (
            substituted(world, self.network, Disks(world, self.faults.die), partial(Measurer, self)),
            closing(Store(self._server.host.folder)) as self._store,
        ):
            try:
                self._live()
                summaries = self._check_outcome()
            except Violation as error:
                violation = error
                world.tell("", f"VIOLATION {error}")
            finally:
                for node in self.nodes.values():
                    if node.is_up:
                        node.process.kill()
        results, errors = sum(each.done for each in summaries), sum(each.errors for each in summaries)
        return Story(tuple(world.trace), self._struck, self.ended or world.now, results, errors, violation)

    def launch_of(self, run_id):
        """A trial goes by the launch of the run that it serves."""
        name = self._store.run(run_id).parent or run_id
        return next(launch for launch in self.scenario.launches if launch.name == name)

    def _live(self):
        world = self.world
        enrolling = Process(self._server.host).spawn(self._server.enroll_workers, "enrolling")
        world.run_until(lambda: enrolling.done)
        for node in self.nodes.values():
            node.start()
        for fault in self.scenario.faults:
            world.after(max(0, fault.at - world.now), self.faults.begin, fault)
        world.after(_LOOK_SECONDS, self._look)
        world.run_until(lambda: self._is_over)

    def _look(self):
        world, coordinator = self.world, self._server.coordinator
        if coordinator and not coordinator._state.lock.locked():
            checks.check_leases(coordinator._state)
        if self.ended is None and not self._unfinished():
            self.ended, self._struck = world.now, world.struck.copy()
            world.tell("", "all runs have ended")
        calm = world.now - self.faults.calm_from
        if self.ended is None:
            require(
                calm < self._time_allowed(), f"{self._unfinished()} did not end within {calm:.0f} s of calm"
            )
        elif calm > 0 and not (left := self._leftovers()):
            self._is_over = True
        elif calm > 0:
            require(min(calm, world.now - self.ended) < RECOVERY_SECONDS, f"after the end, {left}")
        world.after(_LOOK_SECONDS, self._look)

    def _unfinished(self):
        with self._store._db.reading() as connection:
            return [
                launch.name
                for launch in self.scenario.launches
                if not stored_runs.exists(connection, launch.name)
                or stored_runs.summary(connection, launch.name).state is RunState.RUNNING
            ]

    def _time_allowed(self):
        """It is what one slot needs for all of a worker's share, with deaths and confirmations."""
        seconds, workers = RECOVERY_SECONDS, self.scenario.workers
        for launch in self.scenario.launches:
            cases = sum(launch.shards) + (0 if launch.failing is None else 12)
            work = launch.at + 1.5 * launch.case_seconds * cases
            if launch.deadly is not None:
                work += 3 * len(workers) * (20 + 5 * launch.case_seconds)
            seconds += work * max(worker.devices for worker in workers)
        return seconds

    def _leftovers(self):
        if (coordinator := self._server.coordinator) is None:
            return "the coordinator is not serving"
        if coordinator._state.active:
            return f"the coordinator still owns {list(coordinator._state.active)}"
        for name, node in self.nodes.items():
            if node.is_up and (self._held.get(name) or any(node.host.folder.glob("spool/*.json"))):
                return f"{name} still holds jobs"
        return None

    def _check_outcome(self):
        store, launches, begun = self._store, self.scenario.launches, self.faults.begun
        for batch in self.facts.acknowledged:
            checks.check_acknowledged(store, batch)
        for launch in launches:
            checks.check_results(store, launch, self.facts, begun, self.world.now)
        checks.check_thrift(store, launches, self.facts, begun)
        return [store.summary(launch.name) for launch in launches]

    def _published(self, worker, payload):
        """Returns the words for the message in the trace."""
        if (job := Message.model_validate_json(payload).job) is None:
            return "a call for a heartbeat"
        ticket = job.ticket
        self.facts.first_sent.setdefault((ticket.run, ticket.target, ticket.shard, worker), self.world.now)
        what = f"job {ticket.id[:6]}"
        self.world.tell(
            COORDINATOR, f"sends {worker} {what}: {ticket.run} {ticket.target} shard {ticket.shard}"
        )
        return what

    def _answered(self, request, answer):
        world, worker = self.world, request.worker
        if not answer.is_success:
            world.tell(COORDINATOR, f"answers {worker}'s {request.kind} with {answer.status_code}")
            if answer.is_server_error and request.kind != "batches":
                world.fail(Violation(f"{worker}'s {request.kind} failed, though it needs no room"), "")
        elif request.kind == "heartbeat":
            self.facts.heard[worker].append(world.now)
            held = self._held[worker] = [t.id[:6] for t in Heartbeat.model_validate_json(request.body).held]
            unwanted = [id[:6] for id in Orders.model_validate_json(answer.content).cancel]
            world.tell(
                COORDINATOR, f"hears {worker} holding {held}" + (f", cancels {unwanted}" if unwanted else "")
            )
        elif request.kind == "batches":
            batch = unpack_batch(request.body)
            world.tell(
                COORDINATOR, f"acknowledges {worker}'s job {batch.id[:6]} with the cases {batch.cases}"
            )
            self.facts.acknowledged.append(batch)
            # A check reads outside every process, where it neither waits nor uses up the world's dice.
            world.after(0, checks.check_acknowledged, self._store, batch)
