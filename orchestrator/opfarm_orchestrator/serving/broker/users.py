"""Keeping a server's users equal to the grants, through its outages and restarts."""

import logging
import re
import threading
from contextlib import suppress

from redis import Redis

from opfarm_suites.errors import BadInput, OpfarmError
from opfarm_worker.link.transport import BrokerAccess, BrokerDown, queue_name
from opfarm_worker.link.transport.access import PRIORITY_SEPARATOR
from opfarm_worker.link.transport.redis_client import connected

OLDEST_VERSION = 7
"""The first with ACL selectors, which tie a command to certain keys."""

_WATCH_SECONDS = 0.5

log = logging.getLogger(__name__)


class Broker:
    """Grants and revocations are safe from any thread, and hold across restarts of the server.

    They are kept in memory only, so a new coordinator repeats them, before or after `start`.
    """

    def __init__(self, admin: BrokerAccess, public: BrokerAccess) -> None:
        """`admin` is for the coordinator's publisher. Workers are told `public`, which has no credentials."""
        self.admin = admin
        self.public = public
        self._lock = threading.Lock()
        self._granted: dict[str, str] = {}
        self._to_create: set[str] = set()
        self._to_drop: set[str] = set()
        self._server_id = ""
        self._reachable = False
        self._stopping = threading.Event()
        self._watcher: threading.Thread | None = None

    @property
    def reachable(self) -> bool:
        """Whether the server answered when it was last asked, which is a few seconds ago at most."""
        return self._reachable

    def start(self) -> None:
        """Applies the grants now, and again whenever needed."""
        with connected(self.admin) as client:
            self._apply(client)
        self._stopping.clear()
        self._watcher = threading.Thread(target=self._watch, name="broker", daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._watcher:
            self._watcher.join()
        self._reachable = False

    def grant(self, worker_id: str, password_sha256: str) -> None:
        """Lets the worker pop its own queue, and do nothing else."""
        queue_name(worker_id)  # Refuses a bad id now, before it can block the others.
        digest = password_sha256.lower()
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise BadInput("a broker password must be given as its SHA-256, in hex.")
        with self._lock:
            if self._granted.get(worker_id, digest) != digest:
                self._to_drop.add(worker_id)  # Or the old password's connections would live on.
            self._granted[worker_id] = digest
            self._to_create.add(worker_id)
        self._apply_if_reachable()

    def revoke(self, worker_id: str) -> None:
        """Drops the worker's user, connections and queue."""
        queue_name(worker_id)
        with self._lock:
            self._granted.pop(worker_id, None)
            self._to_create.discard(worker_id)
            self._to_drop.add(worker_id)
        self._apply_if_reachable()

    def reload_certificate(self) -> None:
        """Has the server read the coordinator's certificate again, if it shows that one."""

    def _watch(self) -> None:
        trouble, failures = "", 0
        while not self._stopping.is_set():
            try:
                self._revive(failures)
                with connected(self.admin) as client:
                    while not self._stopping.is_set():
                        self._apply(client)
                        failures = 0
                        if trouble:
                            log.info("the broker is back")
                            trouble = ""
                        self._stopping.wait(_WATCH_SECONDS)
            except (OpfarmError, OSError) as error:
                self._reachable = False
                failures += 1
                if str(error) != trouble:
                    trouble = str(error)
                    log.warning("%s", trouble)
                self._stopping.wait(_WATCH_SECONDS)

    def _apply_if_reachable(self) -> None:
        if self._reachable:
            with suppress(BrokerDown), connected(self.admin) as client:
                self._apply(client)

    def _revive(self, failures: int) -> None:
        """Starts the server again, if it is ours and has ended or failed too many times in a row."""

    def _check_server(self) -> None:
        """Raises BrokerDown if a server that has just started is not fit to get the workers' users."""

    def _apply(self, client: Redis) -> None:
        server_id = client.info("server")["run_id"]
        if server_id != self._server_id:
            self._check_server()
        with self._lock:
            if server_id != self._server_id:
                self._server_id = server_id
                self._to_create = set(self._granted)
            for worker_id in list(self._to_drop):
                drop_user(client, worker_id)
                self._to_drop.remove(worker_id)
            for worker_id in list(self._to_create):
                create_user(client, worker_id, self._granted[worker_id], self.admin.database)
                self._to_create.remove(worker_id)
            self._reachable = True


def username(worker_id: str) -> str:
    return f"opfarm-worker-{worker_id}"


def create_user(client: Redis, worker_id: str, password_sha256: str, database: int) -> None:
    queue = queue_name(worker_id)
    rules = ["reset", "resetchannels", "on", f"#{password_sha256}", "+ping"]
    if database:
        rules.append("+select")
    rules.append(f"(+brpop ~{queue} ~{queue}{PRIORITY_SEPARATOR}*)")
    client.execute_command("ACL", "SETUSER", username(worker_id), *rules)  # type: ignore[no-untyped-call]


def drop_user(client: Redis, worker_id: str) -> None:
    client.acl_deluser(username(worker_id))
    client.delete(queue_name(worker_id))
