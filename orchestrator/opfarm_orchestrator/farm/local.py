"""This machine as a farm of one: the same coordinator and Celery worker, with no server between them."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.farm.own_runs import latest_in_store
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import Progress, WorkerView
from opfarm_results.records.records import Batch
from opfarm_results.store import RunSummary, Store
from opfarm_results.store.database import StorageError
from opfarm_suites.errors import unknown
from opfarm_worker import machine, registry
from opfarm_worker.environments.cache import EnvironmentCache
from opfarm_worker.link.transport import Publisher, private_memory
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.machine.version import measuring_version
from opfarm_worker.protocol.environments import Permission
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import Heartbeat, Orders
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Unreachable
from opfarm_worker.service.installs import Owner
from opfarm_worker.service.slot_count import default_slots
from opfarm_worker.service.survey import survey
from opfarm_worker.service.worker import Worker


def this_machine(home: Path, backends: Iterable[str]) -> Machine:
    name = machine.hostname()
    if specs := [Spec(each) for each in backends]:
        # No owner has limited it to these, so a build that fails to install still gets its column.
        return Machine(_worker_id(home, name), name, survey(specs).model_copy(update={"only": ()}))
    bare = Inventory(machine=machine.dimensions(), version=measuring_version())
    return Machine(_worker_id(home, name), name, bare)


def _wanted(backends: Sequence[str]) -> set[str]:
    """A release, a build or a plugin that a run brings is surveyed in its own environment."""
    specs, known = map(Spec.parse, backends), registry.names()
    named = {spec.name for spec in specs if not spec.version or spec.name in registry.IN_BROWSER}
    if others := named.difference(known):
        raise unknown("backend", min(others), known)
    return named if backends else set(known) - set(registry.ON_REQUEST)


def _worker_id(home: Path, name: str) -> str:
    path = home / "machine-id"
    try:
        with FileLock(home / "machine-id.lock"):
            if not path.exists():
                write_private(path, secrets.token_hex(8).encode())
            secret = path.read_bytes()
    except OSError as error:  # such as after one run under sudo
        raise StorageError(f"cannot use {error.filename or path}: {error.strerror}") from error
    # With the name, so that machines which share a home folder do not share a column.
    return hashlib.sha256(secret + name.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class _DirectUplink:
    coordinator: Coordinator
    worker_id: str
    failures: list[StorageError]
    """Nobody is going to mend a full disk behind a local run, so the command gets to hear of it."""

    def heartbeat(self, beat: Heartbeat) -> Orders:
        with self._storing():
            return self.coordinator.heartbeat(self.worker_id, beat)

    def deliver(self, batch: Batch) -> None:
        with self._storing():
            self.coordinator.deliver(self.worker_id, batch)

    def blob(self, digest: str) -> bytes:
        with self._storing():
            return self.coordinator.blob(self.worker_id, digest)

    def wheel(self, digest: str) -> Iterator[bytes]:
        return self.coordinator.wheel(self.worker_id, digest)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self.failures.append(error)
            raise Unreachable(str(error)) from error


class LocalFarm(DirectFarm):
    """The worker starts with the first launch, so reading reports costs no survey."""

    def __init__(self, home: Path, *, own_only: bool = False) -> None:
        store = Store(home)
        store.finish_migration(lambda: {_worker_id(home, machine.hostname())})
        self._broker = private_memory()
        super().__init__(home, store, Coordinator(store, Publisher(self._broker), quarantine_patience=0))
        self._own_only = own_only
        self._worker: Worker | None = None
        self._surveyed: set[str] = set()
        self._early: tuple[set[str], Future[Machine]] | None = None
        """The backends and the outcome of a survey that `prepare` began."""
        self._failures: list[StorageError] = []

    def prepare(self, backends: Sequence[str]) -> None:
        """The survey mostly waits for its children, so a thread does it while the caller works on."""
        if self._worker is None and self._early is None:
            pool, wanted = ThreadPoolExecutor(1), _wanted(backends)
            self._early = wanted, pool.submit(this_machine, self._home, sorted(wanted))
            pool.shutdown(wait=False)

    def progress(self, run_id: str) -> Progress:
        if self._failures:
            raise self._failures[0]
        return super().progress(run_id)

    def find(self, name: str | None) -> RunSummary:
        if name is None and (own := latest_in_store(self._home, self.runs(), strict=self._own_only)):
            return own
        return super().find(name)

    def workers(self) -> list[WorkerView]:
        self._gather(registry.names())
        self.coordinator.roll_call()
        return super().workers()

    def stop_working(self) -> None:
        """Stores what has been measured so far, and ends the backends' processes."""
        if worker := self._worker:
            self._worker = None
            worker.stop()

    def close(self) -> None:
        self.stop_working()
        super().close()

    def _gather(self, backends: Sequence[str]) -> None:
        wanted = _wanted(backends)
        if self._worker and wanted <= self._surveyed:
            return
        self.stop_working()
        early, self._early = self._early, None
        here = early[1].result() if early and early[0] == wanted else this_machine(self._home, sorted(wanted))
        self._surveyed = wanted
        self.coordinator.enroll(Presence(here.id, here.name))
        uplink = _DirectUplink(self.coordinator, here.id, self._failures)
        blobs, slots = self._home / "blobs", default_slots()
        self._worker = Worker(
            here.id,
            uplink,
            self._broker,
            here.inventory,
            slots=slots,
            blobs=blobs,
            tensors=self.shelf,
            # Whoever types the command is this machine's owner.
            owner=Owner(
                EnvironmentCache.of_home(self._home), lambda: (Permission.RELEASES, Permission.BUILDS)
            ),
        )
        self._worker.start()
