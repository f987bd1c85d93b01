"""A plugin backend that is numpy's, but for one fault per variant. Each fault strikes `abs`.

PLANTED names a folder through which a test and the backend's process signal to each other.
"""

import ctypes
import os
import sys
import time
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from opfarm_suites.errors import OpfarmError
from opfarm_worker.backend import Device, Outputs, Unsupported
from opfarm_worker.backends.numpy import BACKEND as NUMPY


def folder():
    return Path(os.environ["PLANTED"])


def aborts(outputs):
    print("planted: about to abort", file=sys.stderr)
    os.abort()


def hangs(outputs):
    print("planted: about to hang")
    (folder() / "hanging").write_text(str(os.getpid()))
    if (folder() / "holds-the-lock").exists():
        # As in many a library's native code, no other thread of the interpreter runs meanwhile.
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(600_000)
        else:
            ctypes.PyDLL(None).sleep(600)
    time.sleep(600)


def raises(outputs):
    raise RuntimeError("planted device loss")


def lacks(outputs):
    raise Unsupported("planted: no abs here")


def errs(outputs):
    if not (folder() / "mended").exists():
        raise OpfarmError("planted: the machine's fault")
    return outputs


def misshapes(outputs):
    return {name: array.reshape(-1)[1:] for name, array in outputs.items()}


def skews(outputs):
    return {name: array + 1 for name, array in outputs.items()}


def afflicts(outputs):
    """Wrong only on the machines that the test picks."""
    return skews(outputs) if (folder() / "afflicted").exists() else outputs


def breaks(outputs):
    """Dies, and cannot be opened again until the test removes the file."""
    if not (folder() / "mended").exists():
        (folder() / "broken").touch()
        os.abort()
    return outputs


def kills_worker(outputs):
    slot = psutil.Process().parent()
    slot.parent().kill()
    time.sleep(600)


def kills_slot(outputs):
    psutil.Process().parent().kill()
    time.sleep(600)


def waits(outputs):
    """Holds a run in mid-flight until the test lets it go."""
    (folder() / "waiting").touch()
    (folder() / f"waiting-{os.getpid()}").touch()
    while not (folder() / "go").exists():
        time.sleep(0.02)
    return outputs


_OF_THE_BACKEND = (aborts, hangs, raises, lacks, errs, misshapes, skews, afflicts, breaks, waits)
FAULTS = {fault.__name__.replace("_", "-"): fault for fault in (*_OF_THE_BACKEND, kills_worker, kills_slot)}


class Session:
    def __init__(self, fault, inner):
        self.fault, self.inner = fault, inner

    def run(self, graph, inputs):
        outputs = self.inner.run(graph, inputs)
        if graph.steps[0].operator != "abs":
            return outputs
        return Outputs(self.fault(outputs.arrays), outputs.computed_as)

    def reset(self):
        self.inner.reset()

    def close(self):
        self.inner.close()


class Backend:
    def devices(self):
        driver = folder() / "driver"
        dimensions = {"driver": driver.read_text() if driver.exists() else "1"}
        options = {"float16": ("float32",)}
        return [Device(variant=name, dimensions=dimensions, options=options, usual=False) for name in FAULTS]

    def open(self, setup):
        if setup.device.variant == "breaks" and (folder() / "broken").exists():
            raise RuntimeError("planted: the device fell off the bus")
        if (folder() / "exclusive").exists():
            self.lock = FileLock(folder() / "device.lock")
            try:
                self.lock.acquire(blocking=False)
            except Timeout:
                (folder() / "refused").touch()
                raise
        return Session(FAULTS[setup.device.variant], NUMPY.open(setup))


BACKEND = Backend()
