"""Stands for a slot's process. It executes nothing, but takes its time, and notes all that it reports."""

from opfarm_results.records.records import Outcome, Result
from opfarm_suites.cases import packing
from opfarm_worker.jobs.assignment import SHARD, Assignment, Deadline, Finished, Measured
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.supervisor import Interrupted, Lost
from tests.results.samples import BUDGET, measured
from tests.simulation.nodes import CASES
from tests.simulation.threads import Waiters

_POLL_SECONDS = 1.0
_LONG_NAP_SECONDS = 6.0
_RIGHT, _WRONG = measured(0), measured(100 * BUDGET)


class Measurer:
    """`simulation` has the world, the launches, and the record of what really happened."""

    def __init__(self, simulation):
        self._simulation, self._world = simulation, simulation.world
        self._host = self._world.host
        self._death = Waiters(self._world)
        self._instances = frozenset()
        self._reports = []
        self.alive = True
        self.busy = False
        simulation.measurers.append((self._world.task.process, self))

    def send(self, frame):
        if not isinstance(frame.body, Assignment):
            self._reports = [Finished()]
            return
        self._job = job = frame.body.job
        self._cases = packing.unpack(frame.arrays[SHARD].tobytes())
        self._instances |= {job.target.identity}
        self._reports = [Deadline(seconds=60), *job.positions, Finished(instances=self._instances)]
        self._world.tell(self._host.name, f"begins job {job.ticket.id[:6]}")

    def read(self, timeout, interrupted=bool):
        report = self._reports.pop(0)
        if isinstance(report, int):
            self.busy = True
            report = Measured(result=self._execute(report, interrupted))
            self.busy = False
        return Frame(report)

    def kill(self):
        self.alive = self.busy = False
        self._death.wake()

    def _execute(self, position, interrupted):
        world, job, facts = self._world, self._job, self._simulation.facts
        launch = self._simulation.launch_of(job.ticket.run)
        case = self._cases[position - job.first].id
        began, left = world.now, launch.case_seconds * world.dice.uniform(0.5, 1.5)
        slept = False
        while left > 0:
            before = world.now
            self._death.wait(min(left, _POLL_SECONDS))
            left -= _POLL_SECONDS
            slept |= world.now - before > _POLL_SECONDS + _LONG_NAP_SECONDS
            if not self.alive:
                facts.lost_with_slot.add((job.ticket.run, job.ticket.target, position))
                raise Lost("it was killed")
            if slept:
                # Only the worker's watch for naps keeps this from being held against the device.
                return Result(case=position, outcome=Outcome.CRASH, detail="the device was lost in a nap")
            if left > 0 and interrupted():
                raise Interrupted
        if launch.deadly is not None and case == CASES[launch.deadly].id:
            self._simulation.faults.die("worker killed by a case")
        is_wrong = launch.failing is not None and case == CASES[launch.failing].id
        result = Result(
            case=position,
            outcome=Outcome.MEASURED,
            measurement=_WRONG if is_wrong else _RIGHT,
            detail=f"{job.target.id} at {began}",
        )
        facts.produced[job.ticket.run, job.ticket.target, position].append((job.target.id, result))
        return result
