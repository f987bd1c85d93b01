"""The parent's side of a child process: its pipes, its deadline, its last words and its end."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue

import psutil

from opfarm_results.records.records import Outcome
from opfarm_worker.process import frames
from opfarm_worker.process.frames import Answer, Body, Close, Frame

LAST_OUTPUT_BYTES = 2000
_POLL = 0.05
_BUFFER_BYTES = 2**16


class Interrupted(Exception):
    """The wait was given up for a reason that says nothing about the target."""


class Child:
    """Requests may be sent ahead; answers come in their order. A death or a hang is an answer too."""

    _MODULE = "opfarm_worker.process.child"
    _DEATH = Outcome.CRASH

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P keeps a numpy.py in the user's folder from being imported.
            [sys.executable, "-P", "-u", "-m", self._MODULE],
            bufsize=_BUFFER_BYTES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # In Windows' code page, a backend that prints could raise, and its last words would be garbled.
            env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
            # Away from the terminal: Ctrl-C or a closed window is the parent's to handle, and is no crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests: SimpleQueue[Frame | None] = SimpleQueue()
        self._answers: SimpleQueue[Frame | None] = SimpleQueue()
        self._output = b""
        self._killed = False
        self._unanswered = 0
        self._threads = [
            threading.Thread(target=pump, name=f"child-{self._process.pid}", daemon=True)
            for pump in (self._write_requests, self._read_answers, self._read_output)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    @property
    def idle(self) -> bool:
        """Whether the next answer will be that to the next request."""
        return self.alive and not self._unanswered

    def send(self, frame: Frame) -> None:
        self._unanswered += 1
        self._requests.put(frame)

    def receive(self, timeout: float, interrupted: Callable[[], bool] = bool) -> tuple[Answer, Frame]:
        """The next answer. After a crash or a timeout the child is dead, and the answer says how."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                frame = self._answers.get(timeout=_POLL)
            except Empty:
                late = time.monotonic() > deadline
                if interrupted():
                    self.kill()
                    raise Interrupted from None
                if late:
                    return self._lost(Outcome.TIMEOUT, f"no answer within {timeout:g} s")
                if self._process.poll() is not None:
                    self.kill()  # a process that it started may be holding the pipe open
                continue
            if frame is None or not isinstance(frame.body, Answer):
                return self._lost(self._DEATH, self._cause_of_death())
            if frame.body.fatal:
                return self._lost(frame.body.outcome, frame.body.detail[:LAST_OUTPUT_BYTES])
            self._unanswered -= 1
            return frame.body, frame

    def ask(self, request: Body, timeout: float, interrupted: Callable[[], bool] = bool) -> Answer:
        self.send(Frame(request))
        return self.receive(timeout, interrupted)[0]

    def close(self) -> None:
        if self.idle:
            self.ask(Close(), timeout=2)
        self.kill()

    def kill(self) -> None:
        """Ends the child and all that it started, such as a browser."""
        if self._killed:
            return
        self._killed = True
        if self._process.poll() is None:
            with contextlib.suppress(psutil.Error):
                for descendant in psutil.Process(self._process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        descendant.kill()
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        # A process that is stuck inside a driver may not die even now.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._requests.put(None)
        for thread in self._threads:
            thread.join(1)

    def _lost(self, outcome: Outcome, cause: str) -> tuple[Answer, Frame]:
        self.kill()
        output = self._output.decode(errors="replace").strip()
        answer = Answer(outcome=outcome, detail=f"{cause}. Its last output:\n{output}" if output else cause)
        return answer, Frame(answer)

    def _cause_of_death(self) -> str:
        try:
            status = self._process.wait(2)
        except subprocess.TimeoutExpired:
            return "the process broke its pipe"
        with contextlib.suppress(ValueError):
            return f"the process died of {signal.Signals(-status).name}"
        return f"the process exited with status {status if status < 256 else hex(status)}"

    def _write_requests(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as stream:
            while frame := self._requests.get():
                frames.write(stream, frame)
                del frame  # which may be large, and the next may be long in coming
                if self._requests.empty():
                    stream.flush()

    def _read_answers(self) -> None:
        assert self._process.stdout
        try:
            with contextlib.suppress(EOFError, OSError, ValueError), self._process.stdout as stream:
                while True:
                    self._answers.put(frames.read(stream))
        finally:
            self._answers.put(None)

    def _read_output(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._output = (self._output + chunk)[-LAST_OUTPUT_BYTES:]


class Sweeper(Child):
    """A child that also takes `Sweep`. The backend is a child of its own, so its death blames no target."""

    _MODULE = "opfarm_worker.jobs.sweeper"
    _DEATH = Outcome.ERROR


class Spares:
    """Children that have surveyed a backend and nothing more. Using one saves importing it twice."""

    def __init__(self) -> None:
        self._children: dict[str, Child] = {}

    def keep(self, backend: str, child: Child) -> None:
        self._children[backend] = child

    def take(self, backend: str) -> Child:
        child = self._children.pop(backend, None)
        return child if child and child.alive else Child()

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].kill()
