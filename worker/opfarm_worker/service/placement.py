"""Which waiting job a free slot takes. There is no I/O here, and no clock.

A slot keeps the targets that it has opened, and is slow to open one that another slot has. So several
targets spread over the slots, and a lone one fills them all.
"""

from collections.abc import Mapping, Sequence

from opfarm_results.records.records import Target
from opfarm_worker.protocol.messages import MAX_SLOTS, Job
from opfarm_worker.service.slot import Slot
from opfarm_worker.service.turns import seat

START_SECONDS = 0.5
BROWSER_START_SECONDS = 5.0
"""A slot starts a further instance of a target once it has idled for about as long as that takes."""
MOST_ON_A_DEVICE = 4
"""The most instances of a target that shares one GPU's memory, or needs a browser for each."""


def choose(
    slot: Slot, slots: Sequence[Slot], waiting: Sequence[Job], idled: float, caps: Mapping[str, int]
) -> Job | None:
    """`idled` is for how many seconds the slot has been free while jobs waited.

    `caps` has, by identity, how many instances a target could have before a further one failed to start.
    """

    def merit(job: Job) -> tuple[int, bool, bool]:
        return job.priority, job.target.identity in slot.instances, job.cases in slot.shards

    return max(
        (job for job in waiting if _may_run(slot, slots, job.target, idled, caps)), key=merit, default=None
    )


def _may_run(
    slot: Slot, slots: Sequence[Slot], target: Target, idled: float, caps: Mapping[str, int]
) -> bool:
    running = [other.job.target for other in slots if other.job]
    if seat(target) and seat(target) in map(seat, running):
        return False
    identity = target.identity
    if identity in slot.instances:
        return True
    if not slot.started and any(other.has_room for other in slots):
        return False
    count = sum(other.holds(target) for other in slots)
    patience = BROWSER_START_SECONDS if "browser" in target.dimensions else START_SECONDS
    return count == 0 or (count < caps.get(identity, _most_instances(target)) and idled >= patience)


def _most_instances(target: Target) -> int:
    if seat(target):
        return 1
    return MOST_ON_A_DEVICE if target.dimensions.keys() & {"gpu", "browser"} else MAX_SLOTS
