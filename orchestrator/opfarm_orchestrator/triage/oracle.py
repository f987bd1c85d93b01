"""Asks the device that showed a failure whether other cases fail alike, many in one round trip."""

import time
from collections.abc import Sequence
from enum import IntEnum
from itertools import chain, islice

from opfarm_orchestrator.coordination.trials import Unit, as_job
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import TrialRequest
from opfarm_orchestrator.triage.culprit import Culprit
from opfarm_orchestrator.triage.outcomes import entries_of
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import PRECEDENCE
from opfarm_results.wording.evidence import fault
from opfarm_suites.cases.packing import pack
from opfarm_suites.errors import OpfarmError


class Isolation(IntEnum):
    """What keeps one candidate from affecting the next. Each costs more than the one before."""

    NONE = 0
    RESET = 1
    PROCESS = 2


class OutOfTime(Exception):
    pass


class Oracle:
    def __init__(self, farm: Farm, culprit: Culprit, seconds: float) -> None:
        self.isolation = Isolation.RESET
        self.repeats = 1
        """A flaky candidate fails if one of so many tries does."""
        self.fault = fault(culprit.entry)
        """The finding of the failure that is followed. A part of a case may fail by another."""
        self.tried = 0
        self.shelf = farm.shelf
        self._farm, self._culprit = farm, culprit
        self._deadline = time.monotonic() + seconds
        self._known: dict[object, Entry] = {}

    @property
    def cheap(self) -> bool:
        return self.isolation is Isolation.NONE and self._culprit.entry.status is Status.FAIL

    @property
    def width(self) -> int:
        """How many candidates a round is worth. A crash costs a process, and a hang its whole timeout."""
        status = self._culprit.entry.status
        if status is Status.TIMEOUT:
            return 1
        return 12 if self.cheap else 3 if status is Status.CRASH or self.isolation is Isolation.PROCESS else 6

    def fails(self, entry: Entry, *, by_any_finding: bool = False) -> bool:
        """Whether it fails as the original does. After a stale state, any finding counts."""
        by_any_finding |= self.isolation is not Isolation.NONE or entry.status is not Status.FAIL
        alike = by_any_finding or fault(entry) is self.fault
        return entry.status is self._culprit.entry.status and alike

    def ask(self, units: Sequence[Unit]) -> list[Entry]:
        """The result of each unit's last case. No unit is run twice."""
        keys = [(self.isolation, self.repeats, *(case.digest for case in unit)) for unit in units]
        if new := {key: unit for key, unit in zip(keys, units, strict=True) if key not in self._known}:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self._known |= zip(new, self._run(list(new.values()), self.isolation, fresh=False), strict=True)
        return [self._known[key] for key in keys]

    def verify(self, units: Sequence[Unit]) -> list[Entry]:
        """Runs the units in a new process, even after the time limit."""
        return self._run(units, max(self.isolation, Isolation.RESET), fresh=True)

    def _run(self, units: Sequence[Unit], isolation: Isolation, *, fresh: bool) -> list[Entry]:
        repeated = [unit * self.repeats for unit in units]
        if isolation is Isolation.PROCESS:
            jobs, fresh = [as_job([unit]) for unit in repeated], True
        else:
            jobs = [as_job(repeated if isolation is Isolation.RESET else [tuple(chain(*repeated))])]
        run, target, member = self._culprit.run, self._culprit.target, self._culprit.member
        request = TrialRequest(
            parent=run.id, target=target.id, member=member.id, jobs=tuple(map(pack, jobs)), fresh=fresh
        )
        (entries,) = entries_of(self._farm, self._farm.trial(request).run)
        if any(entry.status is Status.MISSING for entry in entries):
            raise OpfarmError(
                f"{target.spec} on {member.worker} stopped answering. Try again when it is back."
            )
        self.tried += len(units)
        results, stream = [], iter(entries)
        for unit in units:
            lasts = list(islice(stream, len(unit) * self.repeats))[len(unit) - 1 :: len(unit)]
            results.append(min(lasts, key=lambda entry: PRECEDENCE.index(entry.status)))
        return results
