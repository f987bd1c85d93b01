"""What a worker may fetch: the blobs, wheels and tensors that its own work needs."""

from collections.abc import Collection, Iterator

from opfarm_orchestrator.coordination.state import State
from opfarm_results.store import Store
from opfarm_worker.link import tensor_stream
from opfarm_worker.protocol.uplink import Refused


class Downloads:
    def __init__(self, state: State, store: Store) -> None:
        self._state = state
        self._store = store

    def blob(self, worker_id: str, digest: str) -> bytes:
        """A worker may read only what its own unfinished work needs."""
        with self._state.lock:
            self._state.presence(worker_id)
            backlogs = self._state.schedule.backlogs_of(worker_id)
            needed = any(
                digest in self._state.active[backlog.run.id].blobs or digest in backlog.target.files.values()
                for backlog in backlogs
            )
        if not needed:
            raise Refused(f"no job of this worker needs the blob {digest!r}")
        return self._store.blob(digest)

    def wheel(self, worker_id: str, digest: str) -> Iterator[bytes]:
        """A worker may read only the wheels of the environments that it is asked for."""
        with self._state.lock:
            wished = self._state.wished_of(self._state.presence(worker_id))
        if not any(digest in environment.files.values() for environment in wished):
            raise Refused(f"no job of this worker needs the wheel {digest!r}")
        if self._store.shelf.lacking([digest]):
            raise Refused("the farm does not hold its wheels, which no bundle carries. Start a new run")
        return self._store.shelf.chunks(digest)

    def tensors(self, worker_id: str, hashes: Collection[str]) -> Iterator[bytes]:
        """As with blobs. A refusal does not tell whether the farm has the tensor."""
        with self._state.lock:
            self._state.presence(worker_id)
            runs = [
                self._state.active[id]
                for id in {each.run.id for each in self._state.schedule.backlogs_of(worker_id)}
            ]
        if unneeded := set(hashes).difference(*(shard for run in runs for shard in run.tensors.values())):
            raise Refused(f"no job of this worker needs the tensor {min(unneeded)!r}")
        self._store.shelf.gather(hashes)
        return tensor_stream.pack(self._store.shelf, hashes)
