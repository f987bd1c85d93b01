"""Taking in a run from another home."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection

from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run, RunState
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import batches, blobs, launch_order, ledgers, reductions, runs
from opfarm_results.store.encoding import PackedBatch, PackedShard, unpack_infos
from opfarm_suites.errors import BadInput


@dataclass(frozen=True)
class WholeRun:
    """A run as it moves between homes."""

    run: Run
    state: RunState
    stamp: datetime
    """Its place in the order of launch, in the home that it comes from."""
    shards: Sequence[PackedShard]
    files: Sequence[bytes]
    batches: Sequence[PackedBatch]
    confirmations: Sequence[Confirmation] = ()
    ledger: Ledger | None = None
    reductions: Sequence[Reduction] = ()

    @property
    def stored(self) -> set[str]:
        return {hash for shard in self.shards for hash in shard.stored}


def absorb(c: Connection, whole: WholeRun) -> None:
    run = whole.run
    ledger = ledgers.get(c, run.id)
    if known := runs.exists(c, run.id):
        _require_same(c, whole, ledger)
    else:
        runs.insert(c, run, whole.shards, launch_order.imported_stamp(c, whole.stamp), imported=True)
    if further := _advance(whole.ledger) > _advance(ledger):
        assert whole.ledger is not None
        ledger = whole.ledger
        runs.extend(c, run, whole.shards[len(runs.shards(c, run.id)) :])
        ledgers.put(c, run, ledger)
    for data in whole.files:
        blobs.put(c, data)
    added = sum(batches.add(c, batch) for batch in whole.batches)
    for confirmation in whole.confirmations:
        batches.confirm(c, run.id, confirmation)
    for reduction in whole.reductions:
        reductions.put(c, run.id, reduction)
    if added or further or not known:
        runs.set_state(c, run.id, _settled(whole.state, runs.summary(c, run.id), ledger))


def _require_same(c: Connection, whole: WholeRun, ledger: Ledger | None) -> None:
    """Of two copies of an exploration, the one that has come further may have more shards."""
    run, our_run = whole.run, runs.get(c, whole.run.id).without_folder()
    ours = [runs.case_infos(c, shard) for shard in runs.shards(c, run.id)]
    theirs = [unpack_infos(shard.infos) for shard in whole.shards]
    if ledger and whole.ledger and _advance(ledger) != _advance(whole.ledger):
        shared = len(ours if _advance(ledger) < _advance(whole.ledger) else theirs)
        ours, theirs = ours[:shared], theirs[:shared]
        our_run = our_run.model_copy(update={"scopes": run.scopes})
    if our_run != run or ours != theirs or (ledger is None) != (whole.ledger is None):
        raise BadInput(f"this home has a different run with the id {run.id!r}.")


def _advance(ledger: Ledger | None) -> tuple[int, bool]:
    return (ledger.units, ledger.finished) if ledger else (-1, False)


def _settled(claimed: RunState, counts: runs.RunSummary, ledger: Ledger | None) -> RunState:
    """An imported run is complete only if its results say so."""
    if counts.is_whole(ledger):
        return RunState.COMPLETE
    ended = {RunState.COMPLETE: RunState.INCOMPLETE, RunState.RUNNING: RunState.INTERRUPTED}
    return ended.get(claimed, claimed)
