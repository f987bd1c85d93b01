"""A thread that works for one run beside the coordinator's loop."""

import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from opfarm_results.store import Store
from opfarm_results.store.database import StorageError

P = ParamSpec("P")
T = TypeVar("T")

_RETRY_SECONDS = 1.0


class Stopped(Exception):
    """The run was ended under its companion."""


class Companion(threading.Thread):
    def __init__(self, name: str, store: Store) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self._store = store

    def _patiently(self, write: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
        """Waits for room on a full disk, as the workers do. The write must be all or nothing."""
        while True:
            try:
                return write(*args, **options)
            except StorageError:
                if not self._store.trouble:
                    raise
            self._check(_RETRY_SECONDS)

    def _check(self, wait: float = 0) -> None:
        if self.stopping.wait(wait):
            raise Stopped
