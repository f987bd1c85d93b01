"""The parent's side of a supervised process: its pipes, its deadline, its last words and its end."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Generic

from pydantic import TypeAdapter

from opfarm_results.records.records import Outcome
from opfarm_suites.record import Record
from opfarm_worker.process import frames
from opfarm_worker.process.descendants import kill_descendants
from opfarm_worker.process.frames import Body, Frame
from opfarm_worker.process.requests import Answer, Close, Request

LAST_OUTPUT_BYTES = 2000
_POLL = 0.05
_BUFFER_BYTES = 2**16


class Interrupted(Exception):
    """The wait was given up for a reason that says nothing about the target."""


class Lost(Exception):
    """The process has died, or has been killed. The message says why, and has its last output."""


class Overdue(Lost):
    """The process was killed because it did not answer in time."""


class Process(Generic[Body]):
    """A freshly executed module that calls `serve`. Frames may be sent ahead of their answers."""

    def __init__(self, module: str, answers: TypeAdapter[Body], variables: Mapping[str, str] = {}) -> None:
        self._bodies = answers
        self._process = subprocess.Popen(
            # -P keeps a numpy.py in the user's folder from being imported.
            [sys.executable, "-P", "-u", "-m", module],
            bufsize=_BUFFER_BYTES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # In Windows' code page, a backend that prints could raise, and its last words would be garbled.
            env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace", **variables},
            # Away from the terminal: Ctrl-C or a closed window is the parent's to handle, and is no crash.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests: SimpleQueue[Frame[Record] | None] = SimpleQueue()
        self._answers: SimpleQueue[Frame[Body] | None] = SimpleQueue()
        self._output = b""
        self._killed = False
        self._threads = [
            threading.Thread(target=pump, name=f"child-{self._process.pid}", daemon=True)
            for pump in (self._write_requests, self._read_answers, self._read_output)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def send(self, frame: Frame[Record]) -> None:
        self._requests.put(frame)

    def read(self, timeout: float, interrupted: Callable[[], bool] = bool) -> Frame[Body]:
        """Waits for the next answer. The process is dead if this raises `Lost` or `Interrupted`."""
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
                    raise Overdue(self._end(f"no answer within {timeout:g} s")) from None
                if self._process.poll() is not None:
                    self.kill()  # a process that it started may be holding the pipe open
                continue
            if frame is None:
                raise Lost(self._end(self._cause_of_death()))
            return frame

    def kill(self) -> None:
        """Ends the process and all that it started, such as a browser."""
        if self._killed:
            return
        self._killed = True
        if self._process.poll() is None:
            kill_descendants(self._process.pid)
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

    def _end(self, cause: str) -> str:
        """Kills the process, and returns the cause together with its last output."""
        self.kill()
        output = self._output.decode(errors="replace").strip()
        return f"{cause}. Its last output:\n{output}" if output else cause

    def _cause_of_death(self) -> str:
        try:
            status = self._process.wait(2)
        except subprocess.TimeoutExpired:
            return "the process broke its pipe"
        if status < 0:  # Windows has a signal whose number is 0.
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
                    self._answers.put(frames.read(stream, self._bodies))
        finally:
            self._answers.put(None)

    def _read_output(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 65536):
                self._output = (self._output + chunk)[-LAST_OUTPUT_BYTES:]


class Child(Process[Answer]):
    """A backend's process. It answers each request once, and a death or a hang is an answer too."""

    def __init__(self, packages: Path | None = None) -> None:
        """`packages` is the folder of an environment, which comes before the worker's own packages."""
        variables = {}
        if packages:
            paths = (str(packages), os.environ.get("PYTHONPATH"))
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        super().__init__("opfarm_worker.process.child", TypeAdapter(Answer), variables)
        self._unanswered = 0

    @property
    def idle(self) -> bool:
        """Whether the next answer will be that to the next request."""
        return self.alive and not self._unanswered

    def send(self, frame: Frame[Record]) -> None:
        self._unanswered += 1
        super().send(frame)

    def receive(self, timeout: float, interrupted: Callable[[], bool] = bool) -> Frame[Answer]:
        """Waits for the next answer. After a crash or a timeout the child is dead."""
        try:
            frame = self.read(timeout, interrupted)
        except Overdue as hang:
            return Frame(Answer(outcome=Outcome.TIMEOUT, detail=str(hang)))
        except Lost as death:
            return Frame(Answer(outcome=Outcome.CRASH, detail=str(death)))
        if frame.body.fatal:
            detail = self._end(frame.body.detail[:LAST_OUTPUT_BYTES])
            return Frame(Answer(outcome=frame.body.outcome, detail=detail))
        self._unanswered -= 1
        return frame

    def ask(self, request: Request, timeout: float, interrupted: Callable[[], bool] = bool) -> Answer:
        self.send(Frame(request))
        return self.receive(timeout, interrupted).body

    def close(self) -> None:
        if self.idle:
            self.ask(Close(), timeout=2)
        self.kill()
