"""Taking in a run from another home."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection

from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.records import Run, RunState
from opfarm_results.store import batches, blobs, launch_order, runs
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

    @property
    def stored(self) -> set[str]:
        return {hash for shard in self.shards for hash in shard.stored}


def absorb(c: Connection, whole: WholeRun) -> None:
    run = whole.run
    if known := runs.exists(c, run.id):
        ours = [runs.case_infos(c, shard) for shard in runs.shards(c, run.id)]
        theirs = [unpack_infos(shard.infos) for shard in whole.shards]
        if runs.get(c, run.id) != run or ours != theirs:
            raise BadInput(f"this home has a different run with the id {run.id!r}.")
    else:
        runs.insert(c, run, whole.shards, launch_order.imported_stamp(c, whole.stamp), imported=True)
    for data in whole.files:
        blobs.put(c, data)
    added = sum(batches.add(c, batch) for batch in whole.batches)
    for confirmation in whole.confirmations:
        batches.confirm(c, run.id, confirmation)
    if added or not known:
        runs.set_state(c, run.id, _settled(whole.state, runs.summary(c, run.id)))


def _settled(claimed: RunState, counts: runs.RunSummary) -> RunState:
    """An imported run is complete only if its results say so."""
    if counts.done == counts.total and not counts.errors:
        return RunState.COMPLETE
    ended = {RunState.COMPLETE: RunState.INCOMPLETE, RunState.RUNNING: RunState.INTERRUPTED}
    return ended.get(claimed, claimed)
