"""The record of a home's runs: their cases and tensors, their results, and the files that targets need.

`Store` draws the transactions and takes the locks. Longer work on the tables is in the modules beside it.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import datetime
from importlib.resources import files
from pathlib import Path

from opfarm_results.judging.rows import TargetResults
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Batch, Run, RunState
from opfarm_results.records.reduction import Reduction
from opfarm_results.records.traits import Traits
from opfarm_results.store import batches, blobs, importing, launch_order, ledgers, reductions, runs
from opfarm_results.store.batches import StoredColumns
from opfarm_results.store.database import Database
from opfarm_results.store.encoding import PackedBatch, PackedShard, unpack_batch
from opfarm_results.store.importing import WholeRun
from opfarm_results.store.ownership import Ownership
from opfarm_results.store.queries import SQL
from opfarm_results.store.reserve import Reserve
from opfarm_results.store.runs import RunSummary
from opfarm_results.store.tensors import StoreShelf
from opfarm_suites.cases import packing
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput

__all__ = ["RunSummary", "Store", "WholeRun"]


class Store:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, home: Path) -> None:
        self._db = Database(home / "results.sqlite", files(__package__) / "migrations", Reserve(home))
        self._owners = Ownership(home / "locks")
        self._tensors = StoreShelf(home)
        self.shelf: Shelf = self._tensors

    def close(self) -> None:
        self._db.close()

    @property
    def trouble(self) -> str:
        """Why nothing can be stored, such as a full disk. Runs can still be ended and pruned."""
        return self._db.trouble

    def lending_reserve(self) -> AbstractContextManager[None]:
        """Makes room on a full disk for a small write to another file. The block must not write here."""
        return self._db.lending_reserve()

    def snapshot(self) -> AbstractContextManager[None]:
        """This thread's reads agree with one another within the block, though an exploration grows.

        Ask for a run's state before it: a run that ends meanwhile would read as `interrupted`.
        """
        return self._db.pinned()

    # Runs

    def own(self, id: str) -> AbstractContextManager[None]:
        """Hold this from before `create_run`, or a resume, until after the last `set_state`."""
        return self._owners.own(id)

    def create_run(self, run: Run, shards: Sequence[Sequence[Case]], ledger: Ledger | None = None) -> None:
        """A case's position counts through the shards in order. The run starts as `running`."""
        packed = [PackedShard.of(shard) for shard in shards]
        with self._db.transaction() as c:
            runs.insert(c, run, packed, launch_order.next_stamp(c, run.created), imported=False)
            if not run.listed:
                c.execute(SQL["put_unlisted"], (run.id, run.parent))
            if ledger:
                ledgers.put(c, run, ledger)
        self._tensors.release(hash for shard in packed for hash in shard.stored)
        self._tensors.release({hash for target in run.targets for hash in target.files.values()})

    def extend(
        self,
        run: Run,
        shards: Sequence[Sequence[Case]],
        results: Iterable[Batch],
        before: Ledger,
        after: Ledger,
    ) -> None:
        """Adds what a round of an exploration keeps and counts, all or nothing, and never twice."""
        packed, rows = list(map(PackedShard.of, shards)), list(map(PackedBatch.of, results))
        with self._db.transaction() as c:
            if ledgers.get(c, run.id) != before:
                raise BadInput(f"run {run.id!r} has gone on without this round.")
            runs.extend(c, run, packed)
            for batch in rows:
                batches.add(c, batch)
            ledgers.put(c, run, after)

    def ledger(self, id: str) -> Ledger | None:
        """Only an exploration that goes in rounds has one."""
        with self._db.reading() as c:
            return ledgers.get(c, id)

    def run(self, id: str) -> Run:
        with self._db.reading() as c:
            return runs.get(c, id)

    def latest(self, run: Run) -> Run:
        """The run as it is now. Only an exploration's scopes ever change."""
        return self.run(run.id) if run.exploration and run.scopes else run

    def find(self, name: str | None) -> Run:
        """Finds a run by id, by label, as `LABEL~1`, or by the start of an id. None names the latest run."""
        with self._db.reading() as c:
            return runs.find(c, name)

    def runs(self) -> list[RunSummary]:
        """Lists the runs in the order of launch, the latest first."""
        with self._db.reading() as c:
            stored = [RunSummary.of(row) for row in c.execute(SQL["summaries"])]
        return [self._current(summary) for summary in stored]

    def in_launch_order(self, some: Iterable[Run]) -> list[Run]:
        """Gives each run once, the oldest first. Their dates may say otherwise, since clocks err."""
        by_id = {run.id: run for run in some}
        with self._db.reading() as c:
            return sorted(by_id.values(), key=lambda run: launch_order.position(c, run.id))

    def stamp(self, id: str) -> datetime:
        """What places the run in the order of launch. It goes with the run to another home."""
        with self._db.reading() as c:
            return launch_order.position(c, id).stamp

    def finish_migration(self, own_workers: Callable[[], set[str]]) -> None:
        """Puts in order the runs that an older opfarm launched here after the clock had gone back.

        The ids of this home's workers tell them from imported runs, which keep the place of their date.
        """
        with self._db.reading() as c:
            unplaced = [runs.get(c, row["id"]) for row in c.execute(SQL["unplaced"])]
        ours = own_workers() if unplaced else set()
        if launched := [run.id for run in unplaced if run.worker_ids & ours]:
            with self._db.transaction() as c:
                for id in launched:
                    launch_order.place_as_launched(c, id)

    def unlisted(self, parent: str | None) -> list[str]:
        """The ids of the runs that serve this one, or else a command. The latest first."""
        with self._db.reading() as c:
            return [row["id"] for row in c.execute(SQL["unlisted"], (parent,))]

    def summary(self, id: str) -> RunSummary:
        with self._db.reading() as c:
            stored = runs.summary(c, id)
        return self._current(stored)

    def set_state(self, id: str, state: RunState) -> None:
        with self._db.transaction(urgent=True) as c:
            runs.set_state(c, id, state)

    def set_launcher(self, id: str, login: str) -> None:
        with self._db.transaction() as c:
            c.execute(SQL["set_launcher"], (login, id))

    def prune(self, ids: Iterable[str]) -> None:
        """Delete these runs, and all blobs and tensors that no run needs. If one is running, none goes."""
        ids = list(dict.fromkeys(each for id in ids for each in (id, *self.unlisted(id))))
        with self._owners.keep_unowned(ids), self._db.transaction(urgent=True) as c:
            for id in ids:
                runs.delete(c, id)
            blobs.delete_unused(c)
        for id in ids:
            self._owners.forget(id)
        self._db.shrink()
        self.sweep_tensors()

    def absorb(self, wholes: Sequence[WholeRun], sender: str = "") -> None:
        """Take in runs from another home, all or none, with those of their tensors that the sender brought.

        A run that is already here gains what it lacks.
        """
        with ExitStack() as owned:
            for whole in wholes:
                owned.enter_context(self.own(whole.run.id))
            with self._db.transaction() as c:
                for whole in wholes:
                    importing.absorb(c, whole)
            self._tensors.admit({hash for whole in wholes for hash in whole.stored}, sender)

    def _current(self, summary: RunSummary) -> RunSummary:
        """A running run that nobody owns is `interrupted`."""
        if summary.state is not RunState.RUNNING:
            return summary
        with self._owners.is_owned(summary.id) as owned, self._db.reading() as c:
            # Read again, since the owner may have finished and let go in between.
            if runs.exists(c, summary.id):
                summary = runs.summary(c, summary.id)
        if summary.state is RunState.RUNNING and not owned:
            return summary.model_copy(update={"state": RunState.INTERRUPTED})
        return summary

    # Cases and blobs

    def shard_sizes(self, id: str) -> tuple[int, ...]:
        with self._db.reading() as c:
            return tuple(shard["size"] for shard in runs.shards(c, id))

    def shard(self, id: str, index: int) -> tuple[Case, ...]:
        return packing.unpack(self.blob(self.shard_blob(id, index)))

    def shard_blob(self, id: str, index: int) -> str:
        """The hash of the blob that `opfarm_suites.cases.packing.unpack` turns into the shard's cases."""
        with self._db.reading() as c:
            return str(runs.shard(c, id, index)["cases"])

    def shard_infos(self, id: str, index: int) -> list[CaseInfo]:
        with self._db.reading() as c:
            return runs.case_infos(c, runs.shard(c, id, index))

    def case_infos(self, id: str) -> list[CaseInfo]:
        """Gives a summary of each case by position, which is far cheaper than the whole cases."""
        with self._db.reading() as c:
            return [info for shard in runs.shards(c, id) for info in runs.case_infos(c, shard)]

    def put_blob(self, data: bytes) -> str:
        with self._db.transaction() as c:
            hash = blobs.put(c, data)
            c.execute(SQL["hold_blob"], (hash, time.time()))
        return hash

    def blob(self, hash: str) -> bytes:
        with self._db.reading() as c:
            return blobs.get(c, hash)

    # Tensors

    def uploads(self, sender: str) -> Shelf:
        """Where the tensors that this sender brings wait for a run to take them."""
        return self._tensors.uploads(sender)

    def claim_tensors(self, hashes: Collection[str], sender: str) -> None:
        """Call this before `create_run`. It raises `Lacking` unless all are on the shelf or uploaded."""
        self._tensors.claim(hashes, sender)

    def stored_tensors(self, id: str) -> list[str]:
        """Gives the hashes of all that the run's cases name. Those of an imported run may be missing."""
        with self._db.reading() as c:
            return [row["hash"] for row in c.execute(SQL["stored_tensors"], (id,))]

    def needed_tensors(self, id: str) -> dict[int, list[str]]:
        """Gives the hashes of the tensors that workers read, for each shard that has any."""
        needed: dict[int, list[str]] = {}
        with self._db.reading() as c:
            for row in c.execute(SQL["needed_tensors"], (id,)):
                needed.setdefault(row["shard"], []).append(row["hash"])
        return needed

    def unused_tensors(self, hashes: Iterable[str]) -> set[str]:
        """Picks those that no run names. The wheels of a target lie on the shelf too."""
        with self._db.reading() as c:
            return {hash for hash in hashes if not c.execute(SQL["tensor_in_use"], {"hash": hash}).fetchone()}

    def sweep_tensors(self) -> None:
        """Deletes those that no run names, unless they were lately put for a run to come."""
        self._tensors.sweep(self.unused_tensors)

    # Results

    def add(self, batch: Batch | PackedBatch) -> int:
        """Store a batch durably, and return how many of its results were news.

        A case keeps its first result, unless that is an `error`.
        """
        packed = PackedBatch.of(batch) if isinstance(batch, Batch) else batch
        with self._db.transaction() as c:
            return batches.add(c, packed)

    def pending(self, id: str, *, errors: bool = False) -> dict[tuple[str, int], tuple[int, ...]]:
        """Gives the positions that lack a result, by target id and shard. With `errors`, an error is none."""
        with self._db.reading() as c:
            return batches.pending(c, id, errors=errors)

    def results(self, id: str) -> Iterator[TargetResults]:
        """Yields the results of each of the run's targets that has any."""
        with self._db.reading() as c:
            yield from batches.by_target(c, id)

    def columns(self, id: str) -> Iterator[StoredColumns]:
        """Every batch of the run, with the errors that a later one has replaced."""
        with self._db.reading() as c:
            yield from batches.columns(c, id)

    def batch(self, serial: int) -> Batch:
        with self._db.reading() as c:
            return batches.get(c, serial)

    def packed_batch(self, serial: int) -> bytes:
        with self._db.reading() as c:
            return batches.packed(c, serial)

    def batches(self, id: str) -> Iterator[Batch]:
        return map(unpack_batch, self.packed_batches(id))

    def packed_batches(self, id: str) -> Iterator[bytes]:
        """Yields the run's batches as `pack_batch` made them, in the order in which they were stored."""
        with self._db.reading() as c:
            yield from batches.of_run(c, id)

    def traits(self, id: str) -> dict[str, Traits]:
        """Gives the traits that the run found, by target id."""
        with self._db.reading() as c:
            rows = c.execute(SQL["traits"], (id,))
            return {row["target"]: Traits.model_validate_json(row["record"]) for row in rows}

    # Confirmations

    def confirm(self, id: str, identity: str, found: Sequence[tuple[Confirmation, str | None]]) -> None:
        """Stores confirmations, each with its symptom if later runs of this column may take it over."""
        if found:
            with self._db.transaction() as c:
                for confirmation, symptom in found:
                    batches.confirm(c, id, confirmation, identity, symptom)

    def confirmations(self, id: str) -> list[Confirmation]:
        with self._db.reading() as c:
            rows = c.execute(SQL["confirmations"], (id,))
            return [Confirmation.model_validate_json(row["record"]) for row in rows]

    def steady_symptoms(self, identity: str) -> set[str]:
        with self._db.reading() as c:
            return {row["symptom"] for row in c.execute(SQL["steady_symptoms"], (identity,))}

    # Reductions

    def keep_reduction(self, id: str, reduction: Reduction) -> None:
        with self._db.transaction() as c:
            reductions.put(c, id, reduction)

    def reductions(self, id: str) -> list[Reduction]:
        with self._db.reading() as c:
            return reductions.of_run(c, id)
