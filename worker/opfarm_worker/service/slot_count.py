"""How many slots a worker has when its owner does not say."""

import math
import os
import sys

import psutil

from opfarm_suites.errors import BadInput
from opfarm_worker.machine.environment import setting
from opfarm_worker.machine.reading import file_text
from opfarm_worker.protocol.messages import MAX_SLOTS

_MOST_SLOTS = 16
_BYTES_PER_SLOT = 2**30


def default_slots(cgroup: str = "/sys/fs/cgroup") -> int:
    """One for each core that this process may use, as far as memory allows, within a container's limits."""
    if chosen := setting("OPFARM_SLOTS"):
        if not (chosen.isdecimal() and 1 <= int(chosen) <= MAX_SLOTS):
            raise BadInput(f"OPFARM_SLOTS is {chosen!r}, but must be a number from 1 to {MAX_SLOTS}.")
        return int(chosen)
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    # In cgroup v2, each of these files starts with `max` where there is no limit.
    quota, _, period = file_text(f"{cgroup}/cpu.max").partition(" ")
    if quota.isdecimal():
        cores = min(cores, math.ceil(int(quota) / int(period)))
    memory = psutil.virtual_memory().total
    if (limit := file_text(f"{cgroup}/memory.max").strip()).isdecimal():
        memory = min(memory, int(limit))
    return max(1, min(cores, _MOST_SLOTS, memory // _BYTES_PER_SLOT))
