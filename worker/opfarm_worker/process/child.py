"""The process in which a backend lives. It answers each frame on its standard input with one frame."""

import threading
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np
from pydantic import TypeAdapter

from opfarm_results.records.records import Outcome
from opfarm_suites.dtypes import Array, format_of
from opfarm_suites.errors import OpfarmError
from opfarm_suites.graph import Graph
from opfarm_worker import registry
from opfarm_worker.backend import (
    BatchSession,
    ForeignError,
    Hung,
    KernelFault,
    Session,
    Unavailable,
    Unsupported,
)
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Answer, Close, Compute, Open, Request, Reset, Survey
from opfarm_worker.process.serving import serve


class _Host:
    def __init__(self) -> None:
        self._session: Session | None = None

    def answers(self, requests: Sequence[Frame[Request]]) -> Iterator[Frame[Answer]]:
        for answer in self._answers(requests):
            yield answer
            if answer.body.fatal:
                # It waits to be killed, since what later cases print would pass for this one's.
                threading.Event().wait()

    def _answers(self, requests: Sequence[Frame[Request]]) -> Iterator[Frame[Answer]]:
        for computing, group in groupby(requests, lambda request: isinstance(request.body, Compute)):
            if computing and self._session:
                cases = [_laid_out(r.body.graph, r.arrays) for r in group if isinstance(r.body, Compute)]
                yield from _compute(self._session, cases)
                continue
            for request in group:
                try:
                    yield Frame(self._obey(request.body))
                except Exception as error:
                    yield _failure(error)

    def _obey(self, request: Request) -> Answer:
        match request:
            case Survey(backend=name, packages=packages):
                with registry.loading_from(packages, name):
                    return Answer(devices=tuple(registry.load(name).devices()))
            case Open(backend=name, setup=setup):
                with registry.loading_from(setup.packages, name):
                    backend = registry.load(name)
                    devices = tuple(backend.devices())
                # Otherwise a driver that was updated under a running worker would join the old column.
                if not any(map(setup.device.same_as, devices)):
                    raise Unavailable("the device has gone, or its driver or library has changed")
                self._session = backend.open(setup)
            case Reset() if self._session:
                self._session.reset()
            case Close():
                if self._session:
                    self._session.close()
            case _:
                raise OpfarmError(f"{request.kind} came before the target was open")
        return Answer()


def _laid_out(graph: Graph, inputs: Mapping[str, Array]) -> tuple[Graph, Mapping[str, Array]]:
    """The pipe carries only values, so the views are made here."""
    return graph, {**inputs, **{name: each.view(inputs[name]) for name, each in graph.placements.items()}}


def _compute(session: Session, cases: Sequence[tuple[Graph, Mapping[str, Array]]]) -> Iterator[Frame[Answer]]:
    batch = session.run_batch(cases) if isinstance(session, BatchSession) else None
    for graph, inputs in cases:
        started = time.perf_counter()
        try:
            outputs = next(batch) if batch else session.run(graph, inputs)
            if isinstance(outputs, Exception):
                raise outputs
            seconds = time.perf_counter() - started
            answer = Answer(
                computed_as=outputs.computed_as,
                decomposed=outputs.decomposed,
                seconds=seconds,
                kernel_time=outputs.kernel_time,
            )
            arrays = {name: np.asarray(array) for name, array in outputs.arrays.items()}
            for array in arrays.values():
                format_of(array.dtype.newbyteorder("="))  # It raises unless the array holds numbers.
            yield Frame(answer, arrays)
        except StopIteration:
            yield _failure(OpfarmError("the backend gave up on the batch that held this case"))
        except Exception as error:
            yield _failure(error)


def _failure(error: Exception) -> Frame[Answer]:
    match error:
        case Unsupported():
            return Frame(Answer(outcome=Outcome.UNSUPPORTED, detail=str(error)))
        case Hung():
            return Frame(Answer(outcome=Outcome.TIMEOUT, detail=str(error)))
        case KernelFault():
            return Frame(Answer(outcome=Outcome.CRASH, detail=str(error), harmless=True))
        case OpfarmError():
            return Frame(Answer(outcome=Outcome.ERROR, detail=str(error)))
        case MemoryError():
            return Frame(Answer(outcome=Outcome.ERROR, detail="the machine ran out of memory"))
    if not isinstance(error, ForeignError):
        traceback.print_exception(error, limit=-3)
    return Frame(Answer(outcome=Outcome.CRASH, detail=f"raised {type(error).__name__}: {error}"))


if __name__ == "__main__":
    serve(TypeAdapter(Request), _Host().answers)
