"""A guest's job waits out an absence, as when a phone's screen is off, and tells the guest how far it is.

An absence is treated like a nap: the job is handed back, and whatever the absence may have caused is dropped.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cachetools import LRUCache

from opfarm_results.records.records import Outcome, Result
from opfarm_worker.browser import guests
from opfarm_worker.browser.guests import Guest, Progress
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.messages import Job
from opfarm_worker.service.turns import seat

MAX_ABSENCES = 5
"""A case is given up once the guest has gone so often with no new result, since it may be the cause."""
_REMEMBERED = 1000
_POLL_SECONDS = 0.1
_TELLING_SECONDS = 0.5
_ANSWERS = (Outcome.MEASURED, Outcome.UNSUPPORTED)


@dataclass
class _Tally:
    """One guest's part in one run."""

    total: int
    left: int
    absences: int = 0
    """How often the guest has gone since its last result."""


class GuestJobs:
    """The slots of one worker share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tallies = LRUCache[tuple[str, str], _Tally](_REMEMBERED)

    @contextmanager
    def watching(
        self, job: Job, results: list[Result], interrupted: Callable[[], bool]
    ) -> Iterator[Callable[[], bool]]:
        """Gives what to ask in place of `interrupted`. Raises `Interrupted` if the guest goes meanwhile."""
        key = seat(job.target)
        if key is None or (guest := _once_back(key, interrupted)) is None:
            yield interrupted
            return
        watch = _Watch(guest, job, results, self._tally(job, key))

        def cut_short() -> bool:
            watch.update()
            return not guest.here or interrupted()

        try:
            yield cut_short
            while watch.in_doubt:
                _pause(cut_short)
        except Interrupted:
            if not guest.here:
                watch.excuse_absence()
            raise
        finally:
            watch.end()

    def _tally(self, job: Job, key: str) -> _Tally:
        with self._lock:
            tally = self._tallies.get((job.ticket.run, key))
            is_resumed = tally is not None and tally.left < len(job.positions)
            if tally is None or is_resumed:
                owed = max(job.guest_owes, len(job.positions))
                tally = self._tallies[job.ticket.run, key] = _Tally(total=owed, left=owed)
            return tally


class _Watch:
    """One job, during one visit of its guest."""

    def __init__(self, guest: Guest, job: Job, results: list[Result], tally: _Tally) -> None:
        self._guest = guest
        self._positions = set(job.positions)
        self._results = results
        self._tally = tally
        self._told = 0.0
        self._noted = 0, time.time()
        """How many results there were at some time."""
        self._sure = 0
        """How many of them the guest has been heard after."""

    @property
    def in_doubt(self) -> bool:
        """Whether the last result is a failure that may be an absence's. Silence looks just like a hang."""
        return len(self._results) > self._sure and self._results[-1].outcome not in _ANSWERS

    def update(self) -> None:
        count, when = self._noted
        if count == self._sure or self._guest.heard > when:
            self._sure, self._noted = count, (len(self._results), time.time())
        if time.monotonic() - self._told > _TELLING_SECONDS:
            self._tell(self._tally.left - self._done(), working=True)

    def excuse_absence(self) -> None:
        while self.in_doubt:
            self._results.pop()
        if not self._done():
            self._tally.absences += 1
        if self._tally.absences >= MAX_ABSENCES:
            detail = f"the guest {self._guest.name} went away {MAX_ABSENCES} times while this case was due"
            self._results.append(Result(case=min(self._positions), outcome=Outcome.ERROR, detail=detail))

    def end(self) -> None:
        if done := self._done():
            self._tally.left -= done
            self._tally.absences = 0
        self._tell(self._tally.left, working=False)

    def _done(self) -> int:
        return len(self._positions.intersection(result.case for result in self._results))

    def _tell(self, left: int, working: bool) -> None:
        self._told = time.monotonic()
        total = self._tally.total
        self._guest.tell(Progress(done=total - left, total=total, working=working, owner=os.getpid()))


def _once_back(key: str, interrupted: Callable[[], bool]) -> Guest | None:
    """Waits while the guest is away. Gives None if it has left."""
    while (guest := guests.find(key)) and guest.away:
        _pause(interrupted)
    return guest


def _pause(interrupted: Callable[[], bool]) -> None:
    if interrupted():
        raise Interrupted
    time.sleep(_POLL_SECONDS)
