"""The main loop of a supervised process. It reads frames from its parent, and ends when the parent does."""

import faulthandler
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from typing import IO, NoReturn

import numpy as np
from pydantic import TypeAdapter

from opfarm_suites.record import Record
from opfarm_worker.process import frames
from opfarm_worker.process.descendants import kill_descendants
from opfarm_worker.process.frames import Body, Frame


def serve(
    bodies: TypeAdapter[Body], answers: Callable[[Sequence[Frame[Body]]], Iterator[Frame[Record]]]
) -> NoReturn:
    """`answers` is given all the requests that are waiting."""
    # Drivers print, and some read. They get stderr and nothing, and the pipes move out of their reach.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "win32":
        from opfarm_worker.process.windows_job import confine

        confine()
    gc.freeze()  # or every full collection would walk all that has been imported
    gc.set_threshold(20_000)  # Cases and graphs are many objects, and no garbage.
    # Once it has freed a block this large, glibc keeps smaller ones for reuse, and spares their page faults.
    np.empty(24 * 2**20, np.uint8)
    faulthandler.enable(all_threads=False)
    # A service manager signals every process at once, and dying of that would read as a crash.
    signal.signal(signal.SIGTERM, lambda *_: None)
    requests: SimpleQueue[Frame[Body]] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, bodies, requests), daemon=True).start()
    while True:
        waiting = [requests.get(), *(requests.get() for _ in range(requests.qsize()))]
        try:
            for answer in answers(waiting):
                frames.write(outgoing, answer)
                outgoing.flush()  # or a crash in the next case would be blamed on this one
        except BrokenPipeError:
            _end()
        except Exception:
            traceback.print_exc()
            _end()


def _listen(stream: IO[bytes], bodies: TypeAdapter[Body], requests: SimpleQueue[Frame[Body]]) -> None:
    """Runs beside the main thread, so that even a hung process ends when its parent does."""
    try:
        while True:
            requests.put(frames.read(stream, bodies))
    except (EOFError, OSError):
        pass
    except Exception:
        traceback.print_exc()
    _end()


def _end() -> NoReturn:
    if sys.platform != "win32":  # There, its job object ends the others.
        # A child that hangs in native code with the interpreter's lock held cannot notice that it is alone.
        kill_descendants(os.getpid())
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
    os._exit(0)
