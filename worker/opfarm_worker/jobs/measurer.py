"""The process of one slot. It computes references and measures, and its children are the backends.

An exception ends it, which the worker records as an `error` of the case that was due.
"""

import math
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pydantic import TypeAdapter

from opfarm_suites.cases.packing import unpack
from opfarm_suites.cases.shelf import Shelf
from opfarm_worker.jobs.assignment import SHARD, Assignment, Deadline, Finished, Order, Report
from opfarm_worker.jobs.instance import IDLE_SECONDS, Instance, Unhealthy
from opfarm_worker.jobs.job import run_job
from opfarm_worker.jobs.references import References
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.serving import serve
from opfarm_worker.protocol.messages import PROTOCOL

_unpack = lru_cache(maxsize=2)(unpack)
"""Targets advance side by side, so the next job often has the shard of a recent one."""


class _Measurer:
    def __init__(self) -> None:
        self._instances: dict[str, Instance] = {}
        self._references: References | None = None

    def answers(self, orders: Sequence[Frame[Order]]) -> Iterator[Frame[Report]]:
        for order in orders:
            if isinstance(order.body, Assignment):
                yield from map(Frame, self._run(order.body, order.arrays[SHARD].tobytes()))
            else:
                self._keep(0)
                yield Frame(Finished())

    def _run(self, assignment: Assignment, shard: bytes) -> Iterator[Report]:
        job, share = assignment.job, assignment.share
        if assignment.protocol != PROTOCOL:
            yield Finished(unhealthy="opfarm was upgraded while this worker ran. Restart the worker.")
            return
        if assignment.setup:
            self._instances[job.target.identity] = Instance(job.target, assignment.setup)
        instance = self._instances[job.target.identity]
        self._references = self._references or References(share.reference_bytes, Shelf(assignment.tensors))
        unhealthy = None
        try:
            yield from run_job(job, _unpack(shard), instance, self._references, assignment.reference_timeout)
        except Unhealthy as reason:
            unhealthy = str(reason)
            del self._instances[job.target.identity]
        yield Deadline(seconds=math.inf)
        # After the cases, so that this cannot change one even on a backend with a faulty reset.
        if job.find_traits and not unhealthy:
            instance.find_traits(job.execution.case_timeout)
        instance.last_used = time.monotonic()
        self._keep(share.instances)
        yield Finished(traits=instance.traits, unhealthy=unhealthy, instances=frozenset(self._instances))

    def _keep(self, count: int) -> None:
        """Ends all instances but those that were used last, and those too if they have long been idle."""
        latest_first = sorted(self._instances.items(), key=lambda pair: pair[1].last_used, reverse=True)
        for rank, (identity, instance) in enumerate(latest_first):
            if rank >= count or time.monotonic() - instance.last_used > IDLE_SECONDS:
                self._instances.pop(identity).close()


if __name__ == "__main__":
    serve(TypeAdapter(Order), _Measurer().answers)
