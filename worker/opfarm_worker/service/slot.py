"""The worker's side of one slot: a process that runs one job at a time, and the deadline over it."""

import logging
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from opfarm_results.records.records import Outcome, Result, Target
from opfarm_worker.backend import Setup
from opfarm_worker.jobs.assignment import SHARD, Assignment, Deadline, Finished, Report, Share
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Close
from opfarm_worker.process.supervisor import Interrupted, Lost, Overdue, Process
from opfarm_worker.protocol.messages import PROTOCOL, Job

log = logging.getLogger(__name__)

REFERENCE_SECONDS = 60.0
"""The time for a case's reference and measuring, unless the backend's own limit is longer."""
_CLOSE_SECONDS = 5.0
_REMEMBERED_SHARDS = 64


class Slot:
    """Only its own thread starts, runs and closes a slot. Other threads only look at it."""

    def __init__(self, share: Share, tensors: Path) -> None:
        self._share = share
        self._tensors = tensors
        self._process: Process[Report] | None = None
        self.job: Job | None = None
        self.failed = False
        """Whether the target of its job has failed to start."""
        self.instances: frozenset[str] = frozenset()
        """The identities of the targets that it has an instance of."""
        self.shards: deque[str] = deque(maxlen=_REMEMBERED_SHARDS)
        """The shards that it ran last, whose references it may still have."""

    @property
    def started(self) -> bool:
        return self._process is not None

    @property
    def has_room(self) -> bool:
        """Whether it is started and free, and would keep all its instances beside a further one."""
        return self.started and not self.job and len(self.instances) < self._share.instances

    def holds(self, target: Target) -> bool:
        """Whether it has an instance of the target, or is starting one."""
        starting = self.job is not None and self.job.target == target and not self.failed
        return starting or target.identity in self.instances

    def start(self) -> Process[Report]:
        if self._process is None or not self._process.alive:
            self.close()
            self._process = Process[Report]("opfarm_worker.jobs.measurer", TypeAdapter(Report))
        return self._process

    def run(
        self,
        job: Job,
        shard: bytes,
        setup: Callable[[], Setup],
        interrupted: Callable[[], bool],
        results: list[Result],
    ) -> Finished:
        """Adds to `results` as they come, so that the caller keeps them if an exception follows."""
        process = self.start()
        opening = None if job.target.identity in self.instances else setup()
        assignment = Assignment(
            job=job,
            setup=opening,
            share=self._share,
            tensors=self._tensors,
            reference_timeout=max(job.execution.case_timeout, REFERENCE_SECONDS),
            protocol=PROTOCOL,
        )
        process.send(Frame(assignment, {SHARD: np.frombuffer(shard, np.uint8)}))
        try:
            finished = _follow(process, job, interrupted, results)
        except BaseException:
            process.kill()
            self.close()
            raise
        self.instances = finished.instances
        self.shards.append(job.cases)
        return finished

    def close(self) -> None:
        self.instances = frozenset()
        self.shards.clear()
        if process := self._process:
            self._process = None
            if process.alive:
                process.send(Frame(Close()))
                with suppress(Lost):
                    process.read(_CLOSE_SECONDS)
            process.kill()


def _follow(
    process: Process[Report], job: Job, interrupted: Callable[[], bool], results: list[Result]
) -> Finished:
    # If the process is lost before its first report, it never came to a case, and the whole job fails.
    report, seconds = process.read(math.inf, interrupted).body, math.inf
    while not isinstance(report, Finished):
        if interrupted():  # What has just come may be the work of the nap or the shutdown, not of the target.
            raise Interrupted
        if isinstance(report, Deadline):
            seconds = report.seconds
        else:
            results.append(report.result)
            if report.traceback:
                log.error("could not measure a case", extra={"job": job.ticket.id, "cause": report.traceback})
        try:
            report = process.read(seconds, interrupted).body
        except Lost as lost:
            if interrupted():
                raise Interrupted from None
            # One case is given up, so that the run gets on, and those after it are handed back.
            if left := job.unanswered(results):
                detail = f"opfarm lost its measuring process before it had measured this case: {lost}"
                if isinstance(lost, Overdue):
                    detail = (
                        f"opfarm's own reference took too long, which says nothing of the device: {lost}. "
                        "Make the case smaller, or raise --timeout"
                    )
                results.append(Result(case=left[0], outcome=Outcome.ERROR, detail=detail))
            return Finished()
    return report
