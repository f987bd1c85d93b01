"""Jobs for the tests of slots and of their choices."""

from opfarm_results.records.records import Execution, Target
from opfarm_worker.protocol.messages import Job, Ticket


def job(target="cpu", shard="a", priority=0, count=1, timeout=60, **dimensions):
    return Job(
        ticket=Ticket(id="0" * 32, run="run", target=target, shard=0),
        target=Target(
            id=target,
            worker="lab",
            worker_id="w",
            backend="numpy",
            spec="numpy",
            device="device",
            dimensions=dimensions,
        ),
        cases=shard,
        first=0,
        positions=tuple(range(count)),
        execution=Execution(case_timeout=timeout),
        priority=priority,
        find_traits=False,
    )
