"""The Redis or Valkey server that carries jobs, and each worker's user on it."""

from typing import Protocol

from opfarm_orchestrator.serving.broker.external import ExternalBroker
from opfarm_orchestrator.serving.broker.managed import ManagedBroker
from opfarm_worker.link.transport import BrokerAccess

__all__ = ["Broker", "ExternalBroker", "ManagedBroker"]


class Broker(Protocol):
    """Grants and revocations are safe from any thread, and hold across restarts of the server.

    They are kept in memory only, so a new coordinator repeats them, before or after `start`.
    """

    @property
    def admin(self) -> BrokerAccess:
        """For the coordinator's publisher."""

    @property
    def public(self) -> BrokerAccess:
        """What workers are told. It holds no credentials."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def username(self, worker_id: str) -> str: ...

    def grant(self, worker_id: str, password_sha256: str) -> None:
        """Let the worker pop its own queue, and do nothing else."""

    def revoke(self, worker_id: str) -> None:
        """Drop the worker's user, connections and queue."""
