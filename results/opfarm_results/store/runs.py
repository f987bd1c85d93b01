"""Runs: what each froze at its launch, and how far it has come."""

import json
from collections.abc import Iterable
from datetime import datetime
from importlib.resources import files
from sqlite3 import Connection, Row

from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Run, RunState
from opfarm_results.store import blobs, launch_order, scopes
from opfarm_results.store.database import statements
from opfarm_results.store.encoding import PackedShard, unpack_infos
from opfarm_suites.cases import packing
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.record import Record

_SQL = statements(files(__package__) / "runs.sql")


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

    @property
    def total(self) -> int:
        return self.cases * self.targets - self.unplanned


def insert(c: Connection, run: Run, packed: Iterable[PackedShard], stamp: datetime) -> None:
    """`stamp` is its place in the order of launch."""
    if exists(c, run.id):
        raise BadInput(f"there is already a run {run.id!r}.")
    if len({target.id for target in run.targets}) < len(run.targets):
        raise BadInput(f"run {run.id!r} names a target twice.")
    stored = [(shard.size, blobs.put(c, shard.cases), blobs.put(c, shard.infos)) for shard in packed]
    times = map(launch_order.as_text, (run.created, stamp))
    counts = sum(size for size, _, _ in stored), len(run.targets)
    suites, absent = json.dumps(run.suites), json.dumps(run.absent)
    c.execute(_SQL["put_run"], (run.id, run.label, *times, suites, RunState.RUNNING, *counts, absent))
    c.execute(_SQL["put_plan"], (run.id, run.model_dump_json()))
    c.executemany(_SQL["put_target"], [(run.id, target.id) for target in run.targets])
    scopes.put(c, run, cases=counts[0])
    for hash in {hash for target in run.targets for hash in target.files.values()}:
        c.execute(_SQL["put_file"], (run.id, hash))
        blobs.release(c, hash)
    start = 0
    for number, (size, cases, infos) in enumerate(stored):
        c.execute(_SQL["put_shard"], (run.id, number, start, size, cases, infos))
        start += size


def unlist(c: Connection, run: Run) -> None:
    c.execute(_SQL["put_unlisted"], (run.id, run.parent))


def set_state(c: Connection, id: str, state: RunState) -> None:
    _row(c, "summary", id)
    c.execute(_SQL["set_state"], (state.value, id))


def set_launcher(c: Connection, id: str, login: str) -> None:
    c.execute(_SQL["set_launcher"], (login, id))


def set_imported(c: Connection, id: str) -> None:
    c.execute(_SQL["set_imported"], (id,))


def count(c: Connection, id: str, *, done: int, errors: int) -> None:
    """Adds to the run's counts."""
    c.execute(_SQL["count_batch"], (done, errors, id))


def delete(c: Connection, id: str) -> None:
    _row(c, "summary", id)
    c.execute(_SQL["delete_run"], (id,))


def exists(c: Connection, id: str) -> bool:
    return c.execute(_SQL["summary"], (id,)).fetchone() is not None


def get(c: Connection, id: str) -> Run:
    return Run.model_validate_json(_row(c, "plan", id)["record"])


def find(c: Connection, name: str | None) -> Run:
    rows = c.execute(_SQL["named"], (name,)).fetchall() or c.execute(_SQL["summaries"]).fetchall()
    if not rows:
        wanted = "" if name is None else f"unknown run {name!r}: "
        tried = ", or name the latest try: `try`" if c.execute(_SQL["named"], ("try",)).fetchone() else ""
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
    return _summary(_row(c, "summary", id))


def listed(c: Connection) -> list[RunSummary]:
    return [_summary(row) for row in c.execute(_SQL["summaries"])]


def unlisted(c: Connection, parent: str | None) -> list[str]:
    return [row["id"] for row in c.execute(_SQL["unlisted"], (parent,))]


def has_target(c: Connection, id: str, target: str) -> bool:
    return c.execute(_SQL["target"], (id, target)).fetchone() is not None


def shards(c: Connection, id: str) -> list[Row]:
    _row(c, "summary", id)
    return c.execute(_SQL["shards"], (id,)).fetchall()


def shard(c: Connection, id: str, index: int) -> Row:
    row: Row | None = c.execute(_SQL["shard"], (id, index)).fetchone() if abs(index) < 2**63 else None
    if row is None:
        raise BadInput(f"run {id!r} has no shard {index}: it has {len(shards(c, id))}.")
    return row


def case_infos(c: Connection, shard: Row) -> list[CaseInfo]:
    infos = unpack_infos(blobs.get(c, shard["infos"]))
    return infos or [CaseInfo.of(case) for case in packing.unpack(blobs.get(c, shard["cases"]))]


def _row(c: Connection, query: str, id: str) -> Row:
    row: Row | None = c.execute(_SQL[query], (id,)).fetchone()
    if row is None:
        raise unknown("run", id, (other["id"] for other in c.execute(_SQL["summaries"])))
    return row


def _summary(row: Row) -> RunSummary:
    fields = {name: row[name] for name in RunSummary.model_fields}
    return RunSummary.model_validate(fields | {name: json.loads(row[name]) for name in ("suites", "absent")})
