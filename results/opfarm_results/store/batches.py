"""Results, a batch to a row. Batches are only ever added, and confirmations are kept beside them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Connection, Row

import numpy as np

from opfarm_results.judging.rows import COLUMNS, OUTCOMES, TargetResults
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.records import Batch, Outcome
from opfarm_results.store import runs
from opfarm_results.store.encoding import LAYOUT, PackedBatch, unpack_batch
from opfarm_results.store.queries import SQL
from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import Array

_ERROR = OUTCOMES.index(Outcome.ERROR)


@dataclass(frozen=True)
class StoredColumns:
    """One batch's results in `COLUMNS`. `Store.batch(serial)` has their details."""

    serial: int
    target: str
    shard: int
    rows: Array


def add(c: Connection, batch: PackedBatch) -> int:
    planned = _planned(c, batch)
    if c.execute(SQL["batch_exists"], (batch.run, batch.id)).fetchone():
        return 0
    before: dict[int, int] = {}
    for row in c.execute(SQL["job_columns"], (batch.run, batch.target, batch.shard)).fetchall():
        before.update(_rows(c, row)[["case", "outcome"]].tolist())
    news = {case for case in planned if before.get(case, _ERROR) == _ERROR}
    if not news:
        return 0
    batch = batch.only(news)
    record = LAYOUT, batch.rows.tobytes(), batch.details
    c.execute(SQL["put_batch"], (batch.run, batch.id, batch.target, batch.shard, *record))
    if batch.traits:
        c.execute(SQL["put_traits"], (batch.run, batch.target, batch.traits.model_dump_json()))
    replaced = len(news & before.keys())
    errors = int(np.count_nonzero(batch.rows["outcome"] == _ERROR))
    c.execute(SQL["count_batch"], (len(news) - replaced, errors - replaced, batch.run))
    return len(news)


def confirm(
    c: Connection, id: str, found: Confirmation, identity: str | None = None, symptom: str | None = None
) -> None:
    if found.case >= runs.summary(c, id).cases or found.failed > found.tries:
        raise BadInput(f"run {id!r} cannot have this confirmation of case {found.case}.")
    c.execute(
        SQL["put_confirmation"], (id, found.target, found.case, found.model_dump_json(), identity, symptom)
    )


def get(c: Connection, serial: int) -> Batch:
    return unpack_batch(packed(c, serial))


def packed(c: Connection, serial: int) -> bytes:
    if (row := c.execute(SQL["batch"], (serial,)).fetchone()) is None:
        raise BadInput("the run was pruned while its results were being read.")
    details: bytes = row["details"]
    return details


def of_run(c: Connection, id: str) -> Iterator[bytes]:
    for row in c.execute(SQL["run_serials"], (id,)).fetchall():
        yield c.execute(SQL["batch"], (row["serial"],)).fetchone()["details"]


def columns(c: Connection, id: str) -> Iterator[StoredColumns]:
    for row in c.execute(SQL["run_columns"], (id,)):
        yield StoredColumns(row["serial"], row["target"], row["shard"], _rows(c, row))


def by_target(c: Connection, id: str) -> Iterator[TargetResults]:
    for target, group in groupby(columns(c, id), lambda batch: batch.target):
        stored = list(group)
        # numpy concatenates structured arrays field by field, which is many times slower than joining bytes.
        rows = np.frombuffer(b"".join(batch.rows.tobytes() for batch in stored), COLUMNS)
        serials = np.repeat([batch.serial for batch in stored], [len(batch.rows) for batch in stored])
        # A case that was tried again after an error has several rows, of which the last stands.
        _, from_end = np.unique(rows["case"][::-1], return_index=True)
        last = len(rows) - 1 - from_end
        yield TargetResults(target, rows.take(last), serials[last])


def pending(c: Connection, id: str, *, errors: bool) -> dict[tuple[str, int], tuple[int, ...]]:
    shards = runs.shards(c, id)
    cases = sum(shard["size"] for shard in shards)
    run = runs.get(c, id)
    open_ = {target.id: np.ones(cases, bool) for target in run.targets}
    for target, positions in run.scoped().items():
        open_[target] = np.isin(np.arange(cases), positions)
    for stored in columns(c, id):
        open_[stored.target][stored.rows["case"]] = errors & (stored.rows["outcome"] == _ERROR)
    found = {}
    for target, mask in open_.items():
        for shard in shards:
            start = shard["start"]
            if (offsets := np.flatnonzero(mask[start : start + shard["size"]])).size:
                found[target, shard["number"]] = tuple((start + offsets).tolist())
    return found


def _rows(c: Connection, row: Row) -> Array:
    if row["layout"] == LAYOUT:
        return np.frombuffer(row["columns"], COLUMNS)
    return PackedBatch.of(get(c, row["serial"])).rows


def _planned(c: Connection, batch: PackedBatch) -> set[int]:
    """The batch's cases that its target is to answer. A target also runs the rest of their sequences."""
    shard = runs.shard(c, batch.run, batch.shard)
    if (target := c.execute(SQL["scope"], (batch.run, batch.target)).fetchone()) is None:
        raise BadInput(f"run {batch.run!r} has no target {batch.target!r}.")
    for position in batch.mentioned:
        if not 0 <= position - shard["start"] < shard["size"]:
            raise BadInput(f"case {position} is not in shard {batch.shard} of run {batch.run!r}.")
    cases = set(batch.cases)
    return cases.intersection(json.loads(target["scope"])) if target["scope"] else cases
