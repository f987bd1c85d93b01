"""Runs: what each froze at its launch, and how far it has come."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from sqlite3 import Connection, Row

from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run, RunState
from opfarm_results.store import blobs, launch_order
from opfarm_results.store.encoding import PackedShard, unpack_infos
from opfarm_results.store.queries import SQL
from opfarm_results.text import plural
from opfarm_suites.cases import packing
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.record import Record


class RunSummary(Record):
    id: str
    label: str | None
    created: datetime
    suites: tuple[str, ...]
    state: RunState
    cases: int
    targets: int
    done: int
    """The results stored, errors included."""
    errors: int
    launched_by: str | None = None
    """The login that launched it on a served farm."""
    unplanned: int = 0
    """How many pairs of a case and a target it leaves out, as the case does not call the target's kernel."""
    imported: bool = False
    """Whether it came from a bundle."""
    absent: tuple[str, ...] = ()
    """The names of the workers that it was launched without, as they were offline."""
    counted: int = 0
    """How many further results an exploration has counted in place of keeping them."""

    @property
    def total(self) -> int:
        return self.cases * self.targets - self.unplanned

    def is_whole(self, ledger: Ledger | None) -> bool:
        """Whether every result is there and none is an `error`, with those that its ledger has counted."""
        if ledger and (ledger.owed or not ledger.finished):
            return False
        return self.done == self.total and not self.errors

    @classmethod
    def of(cls, row: Row) -> "RunSummary":
        fields = {name: row[name] for name in cls.model_fields}
        return cls.model_validate(fields | {name: json.loads(row[name]) for name in ("suites", "absent")})


def insert(
    c: Connection, run: Run, packed: Sequence[PackedShard], stamp: datetime, *, imported: bool
) -> None:
    """`stamp` is its place in the order of launch."""
    if exists(c, run.id):
        raise BadInput(f"there is already a run {run.id!r}.")
    if len({target.id for target in run.targets}) < len(run.targets):
        raise BadInput(f"run {run.id!r} names a target twice.")
    times = map(launch_order.as_text, (run.created, stamp))
    total = sum(shard.size for shard in packed)
    _check_scopes(run, total)
    counts = total, len(run.targets), _unplanned(run, total)
    suites, absent = json.dumps(run.suites), json.dumps(run.absent)
    c.execute(
        SQL["put_run"], (run.id, run.label, *times, suites, RunState.RUNNING, *counts, absent, imported)
    )
    c.execute(SQL["put_plan"], (run.id, run.model_dump_json()))
    scopes = {target: json.dumps(scope) for target, scope in run.scoped().items()}
    c.executemany(SQL["put_target"], [(run.id, target.id, scopes.get(target.id)) for target in run.targets])
    for hash in {hash for target in run.targets for hash in target.files.values()}:
        c.execute(SQL["put_file"], (run.id, hash))
        c.execute(SQL["release_blob"], (hash,))
    _put_shards(c, run.id, packed, 0, 0)


def extend(c: Connection, run: Run, packed: Sequence[PackedShard]) -> None:
    """Adds shards to an exploration. The scopes of `run` already take in their cases."""
    sizes = [shard["size"] for shard in shards(c, run.id)]
    total = sum(sizes) + sum(shard.size for shard in packed)
    _check_scopes(run, total)
    _put_shards(c, run.id, packed, len(sizes), sum(sizes))
    c.execute(SQL["set_size"], (total, _unplanned(run, total), run.id))
    if scoped := run.scoped():
        c.execute(SQL["set_plan"], (run.model_dump_json(), run.id))
        c.executemany(SQL["set_scope"], [(json.dumps(scope), run.id, id) for id, scope in scoped.items()])


def _put_shards(c: Connection, id: str, packed: Sequence[PackedShard], first: int, start: int) -> None:
    for number, shard in enumerate(packed, first):
        cases, infos = blobs.put(c, shard.cases), blobs.put(c, shard.infos)
        c.execute(SQL["put_shard"], (id, number, start, shard.size, cases, infos))
        c.executemany(SQL["put_tensor"], [(id, number, hash, hash in shard.needed) for hash in shard.stored])
        start += shard.size


def _unplanned(run: Run, cases: int) -> int:
    return sum(cases - len(scope) for scope in run.scoped().values())


def _check_scopes(run: Run, cases: int) -> None:
    unscoped = {target.id for target in run.targets}
    for scope in run.scopes:
        positions = sorted({position for position in scope.cases if 0 <= position < cases})
        if not positions or tuple(positions) != scope.cases:
            raise BadInput(f"run {run.id!r} has a scope that does not list some of its cases in order.")
        for target in scope.targets:
            if target not in unscoped:
                raise BadInput(f"run {run.id!r} has a second scope for {target!r}, or no such target.")
            unscoped.remove(target)


def set_state(c: Connection, id: str, state: RunState) -> None:
    _row(c, "summary", id)
    c.execute(SQL["set_state"], (state.value, id))


def delete(c: Connection, id: str) -> None:
    _row(c, "summary", id)
    c.execute(SQL["delete_run"], (id,))


def exists(c: Connection, id: str) -> bool:
    return c.execute(SQL["summary"], (id,)).fetchone() is not None


def get(c: Connection, id: str) -> Run:
    return Run.model_validate_json(_row(c, "plan", id)["record"])


def counted_back(name: str) -> tuple[str, int]:
    """Reads `LABEL~2` as the label and 2. Any other name counts 0 runs back."""
    found = re.fullmatch(r"(.+)~([0-9]{1,9})", name)
    return (found[1], int(found[2])) if found else (name, 0)


def find(c: Connection, name: str | None) -> Run:
    rows = c.execute(SQL["named"], (name,)).fetchall()
    label, back = counted_back(name or "")
    if not rows and label != name and (ids := [row["id"] for row in c.execute(SQL["labelled"], (label,))]):
        if back >= len(ids):
            raise BadInput(
                f"there is no run {name!r}: the label {label!r} has only {plural(len(ids), 'run')}."
            )
        return get(c, ids[back])
    rows = rows or c.execute(SQL["summaries"]).fetchall()
    if not rows:
        wanted = "" if name is None else f"unknown run {name!r}: "
        tried = ", or name the latest try: `try`" if c.execute(SQL["named"], ("try",)).fetchone() else ""
        raise BadInput(f"{wanted}there are no runs yet. Start one with `opfarm run`{tried}.")
    if name is None or name in (rows[0]["id"], rows[0]["label"]):
        return get(c, rows[0]["id"])
    begun = [row["id"] for row in rows if name and row["id"].startswith(name)]
    if len(begun) > 1:
        raise BadInput(f"{len(begun)} runs begin with {name!r}, such as {begun[0]!r} and {begun[1]!r}.")
    if not begun:
        raise unknown("run", name, (row[key] for row in rows for key in ("id", "label") if row[key]))
    return get(c, begun[0])


def summary(c: Connection, id: str) -> RunSummary:
    """The summary has the stored state, which stays `running` when an owner dies."""
    return RunSummary.of(_row(c, "summary", id))


def shards(c: Connection, id: str) -> list[Row]:
    _row(c, "summary", id)
    return c.execute(SQL["shards"], (id,)).fetchall()


def shard(c: Connection, id: str, index: int) -> Row:
    row: Row | None = c.execute(SQL["shard"], (id, index)).fetchone() if abs(index) < 2**63 else None
    if row is None:
        raise BadInput(f"run {id!r} has no shard {index}: it has {len(shards(c, id))}.")
    return row


def case_infos(c: Connection, shard: Row) -> list[CaseInfo]:
    infos = unpack_infos(blobs.get(c, shard["infos"]))
    return infos or [CaseInfo.of(case) for case in packing.unpack(blobs.get(c, shard["cases"]))]


def _row(c: Connection, query: str, id: str) -> Row:
    row: Row | None = c.execute(SQL[query], (id,)).fetchone()
    if row is None:
        raise unknown("run", id, (other["id"] for other in c.execute(SQL["summaries"])))
    return row
