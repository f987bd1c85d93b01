"""Gives the product's modules the world's threads, clocks and random numbers, in place of the system's."""

import logging
import queue
import random
import secrets
import sqlite3
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import httpx

from opfarm_orchestrator.coordination.confirmer import Confirmer
from opfarm_results.store import ownership
from opfarm_results.store.reserve import Reserve
from opfarm_worker.jobs.assignment import Report
from opfarm_worker.link import claims, https, spool
from opfarm_worker.machine.place import Place
from opfarm_worker.service import slot, worker
from tests.simulation import threads
from tests.simulation.world import Violation

_SIMULATED = (
    "opfarm_orchestrator.access",
    "opfarm_orchestrator.coordination",
    "opfarm_orchestrator.joining.enrollment",
    "opfarm_orchestrator.serving",
    "opfarm_results.store",
    "opfarm_worker.link",
    "opfarm_worker.service",
)
_LOG_FIELDS = ("worker", "run", "state", "job", "jobs", "cause")


@contextmanager
def substituted(world, network, disks, measurer):
    stand_ins = _standard_library(world)

    def start(confirmer):
        confirmer.stand_in = threads.Thread(world, target=confirmer.run, name=confirmer.name)
        confirmer.stand_in.start()

    def place_of(home, salt):
        return Place(host=world.host.name, folder="home", lock=f"boot {world.host.boots}")

    changes = [
        (module, name, stand_ins[id(value)])
        for module_name, module in list(sys.modules.items())
        if module_name.startswith(_SIMULATED)
        for name, value in vars(module).items()
        if id(value) in stand_ins
    ]
    changes += (
        (Confirmer, "start", start),
        (Confirmer, "join", lambda confirmer, timeout: confirmer.stand_in.join(timeout)),
        (httpx, "Client", network.client),
        (https, "client_context", lambda trust: None),
        (worker, "Consumer", network.consumer),
        (sqlite3, "connect", disks.connect),
        (ownership, "FileLock", disks.file_lock),
        (Reserve, "lent", staticmethod(disks.lent)),
        (spool, "write_private", disks.write_private),
        (claims, "write_private", disks.write_private),
        (claims, "place_of", place_of),
        (slot, "Process", {Report: lambda module, answers: measurer()}),  # It is called as `Process[Report]`.
        (worker, "reference", SimpleNamespace(self_check=lambda: None)),
        (worker, "installed_state", frozenset),
    )
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        for name in ("opfarm_orchestrator", "opfarm_results", "opfarm_worker"):
            logger = logging.getLogger(name)
            stack.enter_context(patch.multiple(logger, handlers=[_Log(world)], propagate=False))
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
        yield


def _standard_library(world):
    """By the id of what each replaces. What is not listed is missing, so nothing real is used unnoticed."""
    dice = world.dice

    def token(size):
        return dice.randbytes(size).hex()

    class Datetime(datetime):
        @staticmethod
        def now(zone):
            return datetime.fromtimestamp(world.host.wall(), zone)

        fromtimestamp = datetime.fromtimestamp

    return {
        id(threading): SimpleNamespace(
            Lock=partial(threads.Lock, world),
            RLock=partial(threads.Lock, world, reentrant=True),
            Condition=partial(threads.Condition, world),
            Event=partial(threads.Event, world),
            Thread=partial(threads.Thread, world),
            Semaphore=threading.Semaphore,  # Only installs use one, and no simulated run brings any.
            local=threading.local,
        ),
        id(queue.SimpleQueue): partial(threads.SimpleQueue, world),
        id(time): SimpleNamespace(
            monotonic=lambda: world.host.monotonic() if world.task else world.now,
            time=lambda: world.host.wall(),
            sleep=world.wait,
            process_time=lambda: 0.0,
        ),
        id(datetime): Datetime,
        id(random): dice,
        id(secrets): SimpleNamespace(token_hex=token, token_urlsafe=token),
        id(uuid): SimpleNamespace(uuid4=lambda: uuid.UUID(token(16))),
    }


class _Log(logging.Handler):
    """The product's log joins the trace. A traceback in it is a fault, whatever else went wrong."""

    def __init__(self, world):
        super().__init__()
        self._world = world

    def emit(self, record):
        world = self._world
        if not (world.task and world.task.process.alive):
            return
        fields = " ".join(f"{key}={getattr(record, key)}" for key in _LOG_FIELDS if hasattr(record, key))
        line = f"{record.getMessage()}  {fields}".replace(str(world.host.folder), "HOME").rstrip()
        world.tell(world.host.name, f"log: {line}")
        if record.exc_info:
            violation = Violation(f"{world.host.name} logged a traceback: {line}")
            violation.__cause__ = record.exc_info[1]
            world.fail(violation, "")
