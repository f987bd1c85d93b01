"""Runs a job's cases on one instance of a target: inputs, backend, reference, measurement."""

import math
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import TypeAlias

from opfarm_results.measuring.likeness import measure_model, not_run
from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.piece import BLOCK, PieceGauge
from opfarm_results.records.measurement import Measurement, Scalar
from opfarm_results.records.records import Execution, Outcome, Result
from opfarm_results.text import listed
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import units
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.models.expectation import why_not_run
from opfarm_worker.backend import Device, Float16Mode
from opfarm_worker.jobs.assignment import Deadline, Measured
from opfarm_worker.jobs.instance import Instance, KernelRefused
from opfarm_worker.jobs.references import Prepared, References
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Answer, Compute
from opfarm_worker.process.supervisor import Child
from opfarm_worker.protocol.messages import Job

# How far the slot may run ahead of the child.
_AHEAD_CASES = 32
_AHEAD_BYTES = 32 * 2**20
_ELEMENTS_PER_LIMIT = 2**25
_MOST_NAMED = 3

_Waiting: TypeAlias = deque[tuple[int, Case]]
"""Cases that have yet to be answered, each with its position in the run."""


def run_job(
    job: Job, shard: Sequence[Case], instance: Instance, references: References, reference_timeout: float
) -> Iterator[Measured | Deadline]:
    """Yields results as they come, so that they are kept if the job is cut short."""
    timeout = job.execution.case_timeout
    if job.execution.fresh:
        instance.close()
    for waiting in _stretches(job, shard):
        while waiting:
            yield Deadline(seconds=math.inf)  # The instance holds its own deadlines while it starts.
            try:
                child = instance.ready(timeout)
            except KernelRefused as no:
                for position, _ in waiting:
                    yield Measured(result=Result(case=position, outcome=no.outcome, detail=no.detail))
                break
            first = waiting[0][1]
            calls = math.ceil(first.size / BLOCK) if first.piece else max(_length(c) for _, c in waiting)
            yield Deadline(seconds=calls * (timeout + reference_timeout))
            if first.piece:
                yield from _run_pieces(child, waiting, timeout)
            else:
                yield from _run_cases(child, waiting, references, job.execution, instance.device)
            if not child.alive:
                instance.distrust()


def _stretches(job: Job, shard: Sequence[Case]) -> Iterator[_Waiting]:
    """The backend is reset before each stretch. Pieces never share one with other cases."""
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


def _run_cases(
    child: Child, waiting: _Waiting, references: References, execution: Execution, device: Device
) -> Iterator[Measured]:
    """Takes cases off `waiting` as they are answered, until none is left or the child dies."""
    sent: deque[Prepared | Measured] = deque()
    ahead = 0
    previous = None
    # The reference is computed before the answer is here, for the way that the last 16-bit case went.
    computed_as: Float16Mode | None = Float16Mode.FLOAT32
    while waiting:
        # In bursts, since each one wakes a thread on either side of the pipe.
        wanted = min(len(waiting), _AHEAD_CASES) if len(sent) <= _AHEAD_CASES // 2 else 0
        while len(sent) < wanted and ahead < _AHEAD_BYTES:
            sent.append(latest := _send(child, *waiting[len(sent)], references, device))
            ahead += latest.nbytes if isinstance(latest, Prepared) else 0
        position, case = waiting.popleft()
        prepared = sent.popleft()
        if isinstance(prepared, Measured):
            yield prepared
            continue
        ahead -= prepared.nbytes
        prepared.anticipate(computed_as)
        frame = child.receive(execution.case_timeout * _length(case))
        answer = frame.body
        if answer.outcome is Outcome.MEASURED and case.dtype in FLOATS_16:
            computed_as = answer.computed_as
        try:
            measurement, sample = _measure(case, prepared, frame, execution.sample)
        except Exception as error:
            yield _our_fault(position, error)
        else:
            yield _measured(position, previous, answer, measurement, sample)
        if answer.fatal:
            return
        previous = position


def _length(case: Case) -> int:
    """How many times the usual limits a case may take. Only a large part of a model gets more than one."""
    return 1 + sum(tensor.size for tensor in case.model_tensors) // _ELEMENTS_PER_LIMIT


def _send(
    child: Child, position: int, case: Case, references: References, device: Device
) -> Prepared | Measured:
    """Gives the result at once where there is nothing to ask the backend."""
    if not case.outputs:
        return _measured(position, None, Answer(), not_run(why_not_run(case)))
    if case.model and not (case.steps or device.onnx):
        unmapped = (node.operator for node in case.model.nodes if node.computes and not node.steps)
        lacking = listed(list(dict.fromkeys(unmapped)), _MOST_NAMED)
        detail = f"it takes an ONNX runtime: this form of {lacking} does not map onto opfarm's operators"
        return _measured(position, None, Answer(outcome=Outcome.UNSUPPORTED, detail=detail), None)
    if not device.strided and any(tensor.layout for tensor in case.inputs.values()):
        # A contiguous copy would pass whatever the backend does with strides.
        detail = "it takes only contiguous operands"
        return _measured(position, None, Answer(outcome=Outcome.UNSUPPORTED, detail=detail), None)
    try:
        prepared = references.prepare(case, device.onnx)
    except Exception as error:
        return _our_fault(position, error)
    child.send(Frame(Compute(graph=prepared.graph), prepared.inputs))
    return prepared


def _measure(
    case: Case, prepared: Prepared, frame: Frame[Answer], sample: int
) -> tuple[Measurement | None, tuple[Scalar, ...]]:
    if frame.body.outcome is not Outcome.MEASURED:
        return None, ()
    expected = prepared.expected(frame.body.computed_as)
    measurement = (measure_model if case.model else measure)(expected, frame.arrays)
    if sample and measurement.wrong_shape is None:
        return measurement, Scalar.first(frame.arrays[case.outputs[0]], sample)
    return measurement, ()


def _run_pieces(child: Child, waiting: _Waiting, timeout: float) -> Iterator[Measured]:
    """Does for pieces of exhaustive cases what `_run_cases` does. The time limit holds for each block."""
    previous = None
    while waiting and child.alive:
        position, case = waiting.popleft()
        yield _measured(position, previous, *_run_piece(child, case, timeout))
        previous = position


def _run_piece(child: Child, case: Case, timeout: float) -> tuple[Answer, Measurement | None]:
    started, gauge, answer = time.perf_counter(), PieceGauge(case), Answer()
    for graph, inputs in gauge.blocks():
        child.send(Frame(Compute(graph=graph), inputs))
        expected = gauge.expect(graph, inputs)
        frame = child.receive(timeout)
        answer = frame.body
        if answer.outcome is not Outcome.MEASURED:
            return answer, None
        gauge.add(inputs, expected, frame.arrays)
    # The last block's time would pass for that of the whole piece.
    whole = {"seconds": time.perf_counter() - started, "kernel_time": None}
    return answer.model_copy(update=whole), gauge.measurement()


def _measured(
    position: int,
    previous: int | None,
    answer: Answer,
    measurement: Measurement | None,
    sample: tuple[Scalar, ...] = (),
) -> Measured:
    result = Result(
        case=position,
        outcome=answer.outcome,
        measurement=measurement,
        detail=answer.detail,
        previous=previous,
        computed_as=answer.computed_as,
        seconds=round(answer.seconds, 6),
        sample=sample,
        decomposed=answer.decomposed,
        kernel_time=answer.kernel_time,
    )
    return Measured(result=result)


def _our_fault(position: int, error: Exception) -> Measured:
    detail = f"opfarm could not measure this case: {type(error).__name__}: {error}"
    result = Result(case=position, outcome=Outcome.ERROR, detail=detail)
    return Measured(result=result, traceback="".join(traceback.format_exception(error)))
