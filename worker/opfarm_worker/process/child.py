"""The process in which a backend lives. It answers each frame on its standard input with one frame."""

import faulthandler
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from queue import SimpleQueue
from typing import IO, NoReturn

import numpy as np

from opfarm_results.records.records import Outcome
from opfarm_suites.errors import OpfarmError
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker import registry
from opfarm_worker.backend import BatchSession, Device, ForeignError, Hung, Session, Unavailable, Unsupported
from opfarm_worker.process import frames
from opfarm_worker.process.frames import Answer, Body, Close, Compute, Frame, Open, Reset, Survey


class _Host:
    def __init__(self) -> None:
        self._session: Session | None = None

    def answers(self, requests: Sequence[Frame]) -> Iterator[Frame]:
        for computing, group in groupby(requests, lambda request: isinstance(request.body, Compute)):
            if computing and self._session:
                cases = [(r.body.graph, r.arrays) for r in group if isinstance(r.body, Compute)]
                yield from _compute(self._session, cases)
                continue
            for request in group:
                try:
                    yield Frame(self._obey(request.body))
                except Exception as error:
                    yield _failure(error)

    def _obey(self, request: Body) -> Answer:
        match request:
            case Survey(backend=name):
                return Answer(devices=tuple(registry.load(name).devices()))
            case Open(backend=name, setup=setup):
                backend = registry.load(name)
                # Otherwise a driver that was updated under a running worker would join the old column.
                if _itself(setup.device) not in map(_itself, backend.devices()):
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


def _itself(device: Device) -> Device:
    """Without what it says of others, which may change while it stays the same."""
    return device.model_copy(update={"lacking": {}})


def _compute(session: Session, cases: Sequence[tuple[Graph, Mapping[str, Array]]]) -> Iterator[Frame]:
    batch = session.run_batch(cases) if isinstance(session, BatchSession) else None
    for graph, inputs in cases:
        started = time.perf_counter()
        try:
            outputs = next(batch) if batch else session.run(graph, inputs)
            if isinstance(outputs, Exception):
                raise outputs
            answer = Answer(computed_as=outputs.computed_as, seconds=time.perf_counter() - started)
            arrays = {name: np.asarray(array) for name, array in outputs.arrays.items()}
            if any(array.dtype.kind not in "biuf" for array in arrays.values()):
                raise TypeError("an output is not an array of numbers")
            yield Frame(answer, arrays)
        except StopIteration:
            yield _failure(OpfarmError("the backend gave up on the batch that held this case"))
        except Exception as error:
            yield _failure(error)


def _failure(error: Exception) -> Frame:
    match error:
        case Unsupported():
            return Frame(Answer(outcome=Outcome.UNSUPPORTED, detail=str(error)))
        case Hung():
            return Frame(Answer(outcome=Outcome.TIMEOUT, detail=str(error)))
        case OpfarmError():
            return Frame(Answer(outcome=Outcome.ERROR, detail=str(error)))
        case MemoryError():
            return Frame(Answer(outcome=Outcome.ERROR, detail="the machine ran out of memory"))
    if not isinstance(error, ForeignError):
        traceback.print_exception(error, limit=-3)
    return Frame(Answer(outcome=Outcome.CRASH, detail=f"raised {type(error).__name__}: {error}"))


def _listen(stream: IO[bytes], requests: SimpleQueue[Frame]) -> None:
    """Runs beside the backend, so that even a hung one ends when its parent does."""
    try:
        while True:
            requests.put(frames.read(stream))
    except (EOFError, OSError):
        pass
    except Exception:
        traceback.print_exc()
    _end()


def _end() -> NoReturn:
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def serve(answers: Callable[[Sequence[Frame]], Iterator[Frame]]) -> NoReturn:
    # Drivers print, and some read. They get stderr and nothing, and the pipes move out of their reach.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "win32":
        from opfarm_worker.process.windows_job import confine

        confine()
    gc.freeze()  # or every full collection would walk all that has been imported
    # Once it has freed a block this large, glibc keeps smaller ones for reuse, and spares their page faults.
    np.empty(24 * 2**20, np.uint8)
    faulthandler.enable(all_threads=False)
    # A service manager signals every process at once, and dying of that would read as a crash.
    signal.signal(signal.SIGTERM, lambda *_: None)
    requests: SimpleQueue[Frame] = SimpleQueue()
    listener = threading.Thread(target=_listen, args=(incoming, requests), daemon=True)
    listener.start()
    while True:
        waiting = [requests.get(), *(requests.get() for _ in range(requests.qsize()))]
        try:
            for answer in answers(waiting):
                frames.write(outgoing, answer)
                outgoing.flush()  # or a crash in the next case would be blamed on this one
                if isinstance(answer.body, Answer) and answer.body.fatal:
                    listener.join()  # until it is killed: what later cases print would pass for this one's
        except BrokenPipeError:
            _end()
        except Exception:
            traceback.print_exc()
            _end()


if __name__ == "__main__":
    serve(_Host().answers)
