"""Real files, on disks that can be full or slow, and file locks that end with their process."""

import errno
import sqlite3
from contextlib import contextmanager

from filelock import Timeout

from opfarm_worker.machine.private_files import write_private
from tests.simulation.threads import Lock
from tests.simulation.world import Process

_SYNC_SECONDS = 0.02
_SLOW_SYNC_SECONDS = 8.0


class Disks:
    """`die` ends the calling process."""

    def __init__(self, world, die):
        self._world, self._die = world, die
        self._locks = {}

    def connect(self, *arguments, **options):
        """Stands for `sqlite3.connect`."""
        connection = _Connection(*arguments, **options)
        connection.disks = self
        return connection

    def write_private(self, path, data):
        with self.writing(OSError(errno.ENOSPC, "No space left on device"), path.name):
            write_private(path, data)

    def file_lock(self, path, **_):
        return _FileLock(self._world, self._locks.setdefault(path, Lock(self._world)))

    @contextmanager
    def lent(self, *, always):
        """Stands for `Reserve.lent`."""
        host = self._world.host
        host.reserve_is_lent = True
        try:
            yield
        finally:
            host.reserve_is_lent = False

    @contextmanager
    def writing(self, refusal, what):
        """A write takes time, so a process may die just before it, or just after it."""
        world = self._world
        if world.task is None:
            yield
            return
        host = world.host
        if is_slow := "slow disk" in host.spells:
            world.strike("slow disk", host.name, what)
        world.wait(world.dice.random() * (_SLOW_SYNC_SECONDS if is_slow else _SYNC_SECONDS))
        is_full = "full disk" in host.spells or self._happens("nearly full disk", 0.5)
        if is_full and not host.reserve_is_lent:
            role = "coordinator" if host.name == "coordinator" else "worker"
            world.strike(f"{role}'s disk full", host.name, what)
            raise refusal
        self._risk_death()
        yield
        self._risk_death()
        world.wait(world.dice.random() * _SYNC_SECONDS)

    def _risk_death(self):
        if self._happens("kill at a write", 0.1):
            self._die("killed at a write")

    def _happens(self, fault, chance):
        return fault in self._world.host.spells and self._world.dice.random() < chance


class _Connection(sqlite3.Connection):
    """A transaction that changes no row needs no room."""

    _changes = 0

    def commit(self):
        if self.total_changes == self._changes:
            super().commit()
            return
        refusal = sqlite3.OperationalError("database or disk is full")
        refusal.sqlite_errorcode = sqlite3.SQLITE_FULL
        with self.disks.writing(refusal, "SQLite"):
            super().commit()

    def rollback(self):
        super().rollback()
        self._changes = self.total_changes


class _FileLock:
    def __init__(self, world, lock):
        self._world, self._lock = world, lock
        self._holder = None

    def acquire(self, blocking=True):
        if not self._lock.acquire(blocking):
            raise Timeout("a run's lock")
        self._holder = self._world.task.process if self._world.task else Process(None)
        self._holder.at_exit.append(self.release)

    def release(self):
        if holder := self._holder:
            self._holder = None
            self._lock.release()
            if holder.alive:
                holder.at_exit.remove(self.release)

    def __enter__(self):
        self.acquire()

    def __exit__(self, *_):
        self.release()
