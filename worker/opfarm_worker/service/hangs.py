"""Stops a user's kernel that has hung twice in a run, since on a real GPU each hang resets the driver."""

import re
import threading

from cachetools import LRUCache

from opfarm_results.records.records import Outcome, Result
from opfarm_worker.protocol.inventory import KERNEL
from opfarm_worker.protocol.kernel_rules import MAX_HANGS
from opfarm_worker.protocol.messages import Job

_REMEMBERED = 1000
# A driver that resets itself ends the work before any time limit does. Only its words tell of that.
_RESET = re.compile(r"device (was |is )?lost", re.IGNORECASE)


class Hangs:
    """The slots of one worker share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hung = LRUCache[tuple[str, str], set[tuple[str, int]]](_REMEMBERED)

    def is_stopped(self, job: Job, results: list[Result]) -> bool:
        """Takes note of the job's results so far."""
        if KERNEL not in job.target.files:
            return False
        with self._lock:
            hung = self._hung.setdefault((job.exploration or job.ticket.run, job.target.id), set())
            hung.update((job.ticket.id, result.case) for result in results if _is_hang(result))
            return len(hung) >= MAX_HANGS

    def refusals(self, job: Job, results: list[Result]) -> list[Result]:
        """A result for each case that the job has left, if its kernel is stopped."""
        if not self.is_stopped(job, results):
            return []
        kernel = job.target.dimensions[KERNEL]
        detail = f"not run: {kernel} has hung twice in this run, and each hang may reset the GPU's driver"
        left = job.unanswered(results)
        return [Result(case=position, outcome=Outcome.ERROR, detail=detail) for position in left]


def _is_hang(result: Result) -> bool:
    was_reset = result.outcome is Outcome.CRASH and bool(_RESET.search(result.detail))
    return was_reset or result.outcome is Outcome.TIMEOUT
