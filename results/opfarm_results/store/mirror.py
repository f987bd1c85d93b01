"""A run's results without its cases and files, for reading them on another machine."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run, RunState
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import Store, WholeRun
from opfarm_results.store.encoding import PackedBatch, PackedShard, pack_infos
from opfarm_suites.cases.packing import MAX_UNPACKED_BYTES
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.record import Record


class ShardSummary(Record):
    size: int
    cases: str
    """The hash of the blob that holds the whole cases."""
    infos: bytes
    """What a matrix needs of each case, as compressed JSON."""


class RunResults(Record):
    """All that a matrix needs of one run. Its size does not depend on that of the cases' inputs."""

    run: Run
    state: RunState
    stamp: datetime
    shards: tuple[ShardSummary, ...]
    batches: tuple[bytes, ...]
    """Each batch is compressed JSON, as its worker sent it."""
    confirmations: tuple[Confirmation, ...]
    ledger: Ledger | None = None
    reductions: tuple[Reduction, ...] = ()

    @classmethod
    def of(cls, store: Store, run: Run) -> "RunResults":
        state = store.summary(run.id).state
        with store.snapshot():
            return cls._of(store, store.latest(run), state)

    @classmethod
    def _of(cls, store: Store, run: Run, state: RunState) -> "RunResults":
        shards = (
            ShardSummary(
                size=size,
                cases=store.shard_blob(run.id, index),
                infos=pack_infos(store.shard_infos(run.id, index)),
            )
            for index, size in enumerate(store.shard_sizes(run.id))
        )
        return cls(
            run=run,
            state=state,
            stamp=store.stamp(run.id),
            shards=tuple(shards),
            batches=tuple(store.packed_batches(run.id)),
            confirmations=tuple(store.confirmations(run.id)),
            ledger=store.ledger(run.id),
            reductions=tuple(store.reductions(run.id)),
        )


class Mirror(Store):
    """A scratch store of another home's results. Cases, files and tensors are fetched when they are read."""

    def __init__(self, folder: Path, fetch_blob: Callable[[str], bytes], shelf: Shelf) -> None:
        super().__init__(folder)
        self.shelf = shelf
        self._fetch_blob = fetch_blob
        self._shards: dict[str, Sequence[ShardSummary]] = {}

    def take(self, results: RunResults) -> None:
        self._shards[results.run.id] = results.shards
        shards = [PackedShard(shard.size, b"", shard.infos) for shard in results.shards]
        batches = [PackedBatch.received(details, MAX_UNPACKED_BYTES) for details in results.batches]
        whole = WholeRun(
            results.run,
            results.state,
            results.stamp,
            shards,
            (),
            batches,
            results.confirmations,
            results.ledger,
            results.reductions,
        )
        self.absorb([whole])

    def shard_blob(self, id: str, index: int) -> str:
        return self._shards[id][index].cases

    def blob(self, hash: str) -> bytes:
        return self._fetch_blob(hash)
