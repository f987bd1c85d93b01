"""The environments that a worker is asked for: whether it may have each, and how far each has come."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opfarm_suites.errors import OpfarmError
from opfarm_worker.environments import requirements
from opfarm_worker.environments.cache import EnvironmentCache
from opfarm_worker.environments.installer import Installer
from opfarm_worker.jobs.instance import IDLE_SECONDS
from opfarm_worker.process.supervisor import Interrupted
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, Environment, InstallState, Permission
from opfarm_worker.protocol.inventory import MAX_DETAIL, Install, Inventory
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Unreachable
from opfarm_worker.service.environment_survey import Excluded, require_offered, survey_environment

log = logging.getLogger(__name__)

_AT_ONCE = 2
_WATCH_SECONDS = 1.0
"""How soon a permission that is taken back ends what runs under it, even with the coordinator away."""


@dataclass(frozen=True)
class Owner:
    """What a machine's owner has decided about host code. Nothing in it comes from the coordinator."""

    cache: EnvironmentCache
    allows: Callable[[], Collection[Permission]]
    """It is asked each time, so that a change reaches a running worker."""
    only: Sequence[Spec] = ()
    """The backends to which the worker is limited, if it is."""


@dataclass(eq=False)
class _Entry:
    install: Install
    wanted: float
    folder: Path | None = None
    dropped: threading.Event = field(default_factory=threading.Event)


class Installs:
    """Each environment has a thread, which makes it, surveys it, and holds it for as long as it is wanted.

    Without an `owner`, nothing is allowed. `changed` is called when there is news for a heartbeat.
    """

    def __init__(
        self, owner: Owner | None, fetch: Callable[[str], Iterable[bytes]], changed: Callable[[], None]
    ) -> None:
        self._owner = owner
        self._fetch = fetch
        self._changed = changed
        self._lock = threading.RLock()
        self._entries: dict[Environment, _Entry] = {}
        self._threads: list[threading.Thread] = []
        self._turns = threading.Semaphore(_AT_ONCE)
        self._declined: set[Environment] = set()
        self._stopping = False

    def allows(self) -> tuple[Permission, ...]:
        allowed = self._owner.allows() if self._owner else ()
        return tuple(each for each in Permission if each in allowed)

    def added_to(self, inventory: Inventory) -> Inventory:
        with self._lock:
            installs = tuple(entry.install for entry in self._entries.values())
        return inventory.model_copy(update={"allows": self.allows(), "installs": installs})

    def folder(self, environment: Environment) -> Path | None:
        """None unless the environment is ready."""
        entry = self._entries.get(environment)
        return entry.folder if entry else None

    def want(self, environments: Sequence[Environment]) -> None:
        """Takes all that the coordinator wants now. A failure is forgotten once it is no longer wanted."""
        allowed = self.allows() if environments else ()
        declined = {each for each in environments if each.needs not in allowed}
        for each in declined - self._declined:
            log.warning("declined host code", extra={"environment": each.title, "cause": each.refusal})
        self._declined = declined
        wanted, now = [each for each in environments if each not in declined], time.monotonic()
        with self._lock:
            crowded = len({*wanted, *self._entries}) > MAX_ENVIRONMENTS
            for environment, entry in list(self._entries.items()):
                if environment in wanted:
                    entry.wanted = now
                elif crowded or not entry.folder or now - entry.wanted > IDLE_SECONDS:
                    self._drop(entry)
            for environment in wanted:
                if self._owner and environment not in self._entries and not self._stopping:
                    self._start(self._owner, environment, now)

    def forget(self) -> None:
        """The machine has changed, so each environment is surveyed anew when it is next wanted."""
        with self._lock:
            for entry in list(self._entries.values()):
                self._drop(entry)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self.forget()
        deadline = time.monotonic() + 5
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _start(self, owner: Owner, environment: Environment, now: float) -> None:
        first = Install(environment=environment, state=InstallState.INSTALLING, detail="waiting for its turn")
        entry = self._entries[environment] = _Entry(first, now)
        thread = threading.Thread(target=self._tend, args=(owner, entry), name="environment", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _drop(self, entry: _Entry) -> None:
        with self._lock:
            if not entry.dropped.is_set():
                entry.dropped.set()
                del self._entries[entry.install.environment]
        self._changed()

    def _tend(self, owner: Owner, entry: _Entry) -> None:
        environment = entry.install.environment
        try:
            self._provide(owner, entry)
        except Interrupted:
            self._drop(entry)
        except Excluded as reason:
            self._tell(entry, InstallState.DECLINED, str(reason))
        except requirements.Unfit as reason:
            self._tell(entry, InstallState.UNFIT, str(reason))
        except Exception as error:
            reason_text = str(error) if isinstance(error, OpfarmError) else f"{type(error).__name__}: {error}"
            log.warning("an install failed", extra={"environment": environment.title, "cause": reason_text})
            owner.cache.discard(environment)  # in case its files are what is wrong
            self._tell(entry, InstallState.FAILED, f"cannot install {environment.title}: {reason_text}")

    def _provide(self, owner: Owner, entry: _Entry) -> None:
        environment = entry.install.environment

        def interrupted() -> bool:
            return entry.dropped.is_set() or environment.needs not in owner.allows()

        def report(activity: str) -> None:
            self._tell(entry, InstallState.INSTALLING, activity)

        def fetch(digest: str, path: Path) -> None:
            while not interrupted():
                try:
                    with path.open("wb") as file:
                        return file.writelines(self._fetch(digest))
                except Unreachable:
                    entry.dropped.wait(_WATCH_SECONDS)
            raise Interrupted

        def install(folder: Path, scratch: Path) -> None:
            with self._turns:
                if interrupted():
                    raise Interrupted
                log.info("installing", extra={"environment": environment.title})
                Installer(environment, fetch, report, interrupted).install(folder, scratch)

        def is_sound(folder: Path) -> bool:
            return not requirements.unmet(environment, folder)

        if environment.runtime:
            require_offered([environment.runtime], owner.only)
        with owner.cache.held(environment, install, is_sound, interrupted) as folder:
            report("finding its devices")
            ready = survey_environment(environment, folder, owner.only, interrupted)
            entry.folder, entry.install = folder, ready
            self._changed()
            while not interrupted():
                entry.dropped.wait(_WATCH_SECONDS)
            self._drop(entry)

    def _tell(self, entry: _Entry, state: InstallState, detail: str) -> None:
        install = Install(environment=entry.install.environment, state=state, detail=detail[:MAX_DETAIL])
        if install != entry.install:
            entry.install = install
            self._changed()
