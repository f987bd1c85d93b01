"""The environments on this machine's disk, within a bound. Several processes may share them."""

import hashlib
import os
import shutil
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from opfarm_worker.machine.environment import cache_bound
from opfarm_worker.machine.private_files import make_private_folder
from opfarm_worker.process.locks import patiently
from opfarm_worker.protocol.environments import Environment

DEFAULT_GIB = 20
_SETTING = "OPFARM_ENVIRONMENT_CACHE_GIB"
_KEY_LENGTH = 16
"""Paths inside PyTorch are long, and Windows limits them."""


class EnvironmentCache:
    """A folder gets its name only when it is whole, and its time of change is that of its last use.

    Whoever makes or deletes one holds `KEY.lock`. Whoever uses one holds a lock of their own, `KEY.*.user`.
    The system frees both when a process is killed.
    """

    def __init__(self, folder: Path, bound: int) -> None:
        self._folder = folder
        self._locks = folder / ".locks"
        self._bound = bound

    @classmethod
    def of_home(cls, home: Path) -> "EnvironmentCache":
        return cls(home / "environments", cache_bound(_SETTING, DEFAULT_GIB))

    @contextmanager
    def held(
        self,
        environment: Environment,
        install: Callable[[Path, Path], None],
        is_sound: Callable[[Path], bool],
        interrupted: Callable[[], bool],
    ) -> Iterator[Path]:
        """The environment's folder, which stays for that long. `install` gets it and a scratch folder."""
        key = _key(environment)
        path = self._folder / key
        make_private_folder(self._locks)
        with ExitStack() as use:
            with patiently(self._lock(f"{key}.lock"), interrupted):
                if path.exists() and not is_sound(path):
                    self._delete_if_unused(key)
                if is_new := not path.exists():
                    with self._scratch(key) as scratch:
                        install(scratch / "packages", scratch)
                        (scratch / "packages").rename(path)
                use.enter_context(self._using(key))
            if is_new:
                self._trim()
            try:
                yield path
            finally:
                with suppress(OSError):
                    os.utime(path)

    def discard(self, environment: Environment) -> None:
        """Has the next use install it anew, unless it is in use now."""
        self._evict(_key(environment))

    def _trim(self) -> None:
        """Deletes what killed installs have left, and then the least recently used until the rest fit."""
        for leftover in self._folder.glob("*.*.partial"):
            with suppress(Timeout), self._lock(f"{leftover.name[:_KEY_LENGTH]}.lock").acquire(timeout=0):
                shutil.rmtree(leftover, ignore_errors=True)
        folders = []
        for path in self._folder.glob("[0-9a-f]" * _KEY_LENGTH):
            with suppress(OSError):  # Another process has just deleted it.
                folders.append((path.stat().st_mtime_ns, path.name, _size(path)))
        excess = sum(size for _, _, size in folders) - self._bound
        for _, key, size in sorted(folders):
            if excess > 0 and self._evict(key):
                excess -= size

    def _evict(self, key: str) -> bool:
        with suppress(Timeout), self._lock(f"{key}.lock").acquire(timeout=0):
            return self._delete_if_unused(key)
        return False

    def _delete_if_unused(self, key: str) -> bool:
        try:
            for user in self._locks.glob(f"{key}.*.user"):
                with self._lock(user.name).acquire(timeout=0):
                    pass
                user.unlink(missing_ok=True)
            with self._scratch(key) as scratch:
                (self._folder / key).rename(scratch / "packages")
        except OSError:  # A user's lock is held, or Windows keeps a library that is still loaded.
            return False
        return True

    @contextmanager
    def _using(self, key: str) -> Iterator[None]:
        name = f"{key}.{uuid.uuid4().hex}.user"
        os.utime(self._folder / key)
        try:
            with self._lock(name):
                yield
        finally:
            with suppress(OSError):
                (self._locks / name).unlink()

    @contextmanager
    def _scratch(self, key: str) -> Iterator[Path]:
        """Its name is new each time, since a killed worker's installer may still write to an earlier one."""
        path = self._folder / f"{key}.{uuid.uuid4().hex[:6]}.partial"
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def _lock(self, name: str) -> BaseFileLock:
        return FileLock(self._locks / name)


def _key(environment: Environment) -> str:
    """It includes the interpreter, whose own packages stand behind the environment's."""
    python = (sys.prefix, sys.implementation.cache_tag, sysconfig.get_platform())
    return hashlib.sha256(repr((environment.digest, python)).encode()).hexdigest()[:_KEY_LENGTH]


def _size(folder: Path) -> int:
    return sum(os.lstat(Path(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)
