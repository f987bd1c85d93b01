"""A second process that checks batches, and the coordinator's end of its two pipes.

Nobody else holds an end of either pipe, so each side reads the end of a file as soon as the other dies,
even halfway through a message. That is not so for the queues of `concurrent.futures`.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

from opfarm_orchestrator import limits
from opfarm_orchestrator.capacity import tune_interpreter
from opfarm_results.store.encoding import PackedBatch
from opfarm_suites.dtypes import DType, format_of

_COMMAND = (sys.executable, "-P", "-m", "opfarm_orchestrator.serving.api.checker")
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class CheckerDied(Exception):
    pass


def check(body: bytes) -> PackedBatch:
    return PackedBatch.received(body, limits.MAX_BATCH_BYTES)


class Checker:
    """Any thread may call it. One batch is sent while the one before is checked, so it never idles."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            _COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C is for the coordinator, which still answers the requests that it has.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self._sending, self._receiving = threading.Lock(), threading.Lock()

    def check(self, body: bytes) -> PackedBatch:
        try:
            with ExitStack() as turn:
                with self._sending:
                    pickle.dump(body, self._requests)
                    self._requests.flush()
                    turn.enter_context(self._receiving)  # before the next one sends, which keeps the order
                answer: PackedBatch | Exception = pickle.load(self._answers)
        except (*_BROKEN, ValueError) as error:  # the last, once the pipes are closed
            raise CheckerDied from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with self._sending, self._receiving:
            self._answers.close()
            with suppress(OSError):
                self._requests.close()


def _answer(body: bytes) -> PackedBatch | Exception:
    try:
        return check(body)
    except Exception as error:
        return error


def _serve() -> None:
    # Loading the types that numpy lacks takes a second, for which a whole farm's deliveries would queue.
    for dtype in DType:
        format_of(dtype.numpy)
    tune_interpreter()
    with suppress(*_BROKEN):
        while True:
            pickle.dump(_answer(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # An orderly exit would flush to a broken pipe, and complain.


if __name__ == "__main__":
    _serve()
