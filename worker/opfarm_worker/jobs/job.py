"""Runs a job's cases on one target: inputs, backend, reference, measurement."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.piece import BLOCK
from opfarm_results.records.measurement import Scalar
from opfarm_results.records.records import Outcome, Result
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import units
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode
from opfarm_worker.jobs.references import Prepared, References
from opfarm_worker.jobs.station import KernelRefused, Station
from opfarm_worker.process.frames import Answer, Compute, Frame, Sweep
from opfarm_worker.process.supervisor import Child, Interrupted
from opfarm_worker.protocol.messages import Job

log = logging.getLogger(__name__)

# How far the parent may run ahead of the child.
_AHEAD_CASES = 32
_AHEAD_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Interruption:
    """Why a job may end early. Calling it tells whether it must."""

    asked: Callable[[], bool]
    """By a cancel or a shutdown, which spares the outputs that the child has already given."""
    napped: Callable[[], bool]

    def __call__(self) -> bool:
        return self.asked() or self.napped()


def run_job(
    job: Job, shard: Sequence[Case], station: Station, references: References, interrupted: Interruption
) -> Iterator[Result]:
    """Yields results as they come, so that the caller keeps them if `Interrupted` or `Unhealthy` follows."""
    if job.execution.fresh:
        station.close()
    for waiting in _stretches(job, shard):
        while waiting:
            try:
                child = station.ready(job.execution.case_timeout, interrupted)
            except KernelRefused as no:
                yield from (Result(case=case, outcome=no.outcome, detail=no.detail) for case, _ in waiting)
                break
            if waiting[0][1].piece:
                yield from _sweep(child, waiting, job, interrupted)
            else:
                yield from _stream(child, waiting, references, job, interrupted)
            if not child.alive:
                station.distrust()


def _stretches(job: Job, shard: Sequence[Case]) -> Iterator[deque[tuple[int, Case]]]:
    """The backend is reset before each. Pieces never share one with other cases."""
    wanted = list(_wanted(job, shard))
    for members in wanted if job.execution.apart else [list(chain(*wanted))]:
        for _, stretch in groupby(members, lambda member: member[1].piece is None):
            yield deque(stretch)


def _wanted(job: Job, shard: Sequence[Case]) -> Iterator[list[tuple[int, Case]]]:
    """The job's cases, with the whole of each sequence: a case means nothing without those before it."""
    positions = set(job.positions)
    first = job.first
    for unit in units(shard):
        members = list(enumerate(unit, first))
        first += len(unit)
        if any(position in positions for position, _ in members):
            yield members


def _stream(
    child: Child,
    waiting: deque[tuple[int, Case]],
    references: References,
    job: Job,
    interrupted: Interruption,
) -> Iterator[Result]:
    """Takes cases off `waiting` as they are answered, until none is left or the child dies."""
    sent: deque[Prepared | Exception] = deque()
    ahead = 0
    previous = None
    # The reference is computed before the answer is here, for the way that the last float16 case went.
    computed_as: Float16Mode | None = Float16Mode.FLOAT32
    while waiting:
        # In bursts, since each one wakes a thread on either side of the pipe.
        wanted = min(len(waiting), _AHEAD_CASES) if len(sent) <= _AHEAD_CASES // 2 else 0
        while len(sent) < wanted and ahead < _AHEAD_BYTES and not interrupted():
            sent.append(latest := _send(child, waiting[len(sent)][1], references))
            ahead += latest.nbytes if isinstance(latest, Prepared) else 0
        if not sent:
            raise Interrupted
        position, case = waiting.popleft()
        prepared = sent.popleft()
        if isinstance(prepared, Exception):
            yield _our_fault(position, case, prepared)
            continue
        ahead -= prepared.nbytes
        failure = _compute_reference(prepared, computed_as)
        answer, frame = _receive(child, job.execution.case_timeout, interrupted)
        if case.dtype is DType.FLOAT16 and answer.outcome is Outcome.MEASURED:
            computed_as = answer.computed_as
        if failure and answer.outcome is Outcome.MEASURED:
            yield _our_fault(position, case, failure)
        else:
            yield _result(position, case, previous, prepared, answer, frame, job.execution.sample)
        if answer.fatal:
            return
        previous = position


def _sweep(
    child: Child, waiting: deque[tuple[int, Case]], job: Job, interrupted: Interruption
) -> Iterator[Result]:
    """As `_stream`, for pieces, which a sweeper measures. The time limit holds for each block."""
    previous = None
    while waiting:
        if interrupted():
            raise Interrupted
        position, case = waiting.popleft()
        child.send(Frame(Sweep(case=case, block_timeout=job.execution.case_timeout)))
        answer, _ = _receive(child, job.execution.case_timeout * (case.size // BLOCK + 2), interrupted)
        yield Result(
            case=position,
            outcome=answer.outcome,
            measurement=answer.measurement,
            detail=answer.detail,
            previous=previous,
            computed_as=answer.computed_as,
            seconds=round(answer.seconds, 6),
        )
        if not child.alive:
            return
        previous = position


def _receive(child: Child, timeout: float, interrupted: Interruption) -> tuple[Answer, Frame]:
    answer, frame = child.receive(timeout, interrupted)
    if interrupted.napped() or (interrupted.asked() and answer.outcome is not Outcome.MEASURED):
        # What came back may be the work of the nap or the shutdown, not of the target.
        child.kill()
        raise Interrupted
    return answer, frame


def _send(child: Child, case: Case, references: References) -> Prepared | Exception:
    try:
        prepared = references.prepare(case)
    except Exception as error:
        return error
    child.send(Frame(Compute(graph=prepared.graph), prepared.inputs))
    return prepared


def _compute_reference(prepared: Prepared, computed_as: Float16Mode | None) -> Exception | None:
    try:
        prepared.expected(computed_as)
    except Exception as error:
        return error
    return None


def _result(
    position: int,
    case: Case,
    previous: int | None,
    prepared: Prepared,
    answer: Answer,
    frame: Frame,
    sample: int,
) -> Result:
    try:
        measured = answer.outcome is Outcome.MEASURED
        measurement = measure(prepared.expected(answer.computed_as), frame.arrays) if measured else None
    except Exception as error:
        return _our_fault(position, case, error)
    well_formed = measurement is not None and measurement.wrong_shape is None
    return Result(
        case=position,
        outcome=answer.outcome,
        measurement=measurement,
        detail=answer.detail,
        previous=previous,
        computed_as=answer.computed_as,
        seconds=round(answer.seconds, 6),
        sample=Scalar.first(frame.arrays[case.outputs[0]], sample) if sample and well_formed else (),
    )


def _our_fault(position: int, case: Case, error: Exception) -> Result:
    log.error("could not measure a case", exc_info=error, extra={"case": case.id})
    detail = f"opfarm could not measure this case: {type(error).__name__}: {error}"
    return Result(case=position, outcome=Outcome.ERROR, detail=detail)
