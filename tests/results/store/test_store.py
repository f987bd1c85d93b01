import hashlib
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opfarm_results.records.records import Outcome, Result, RunState
from opfarm_results.store import Store, blobs
from opfarm_suites.cases.packing import deflate, unpack
from opfarm_suites.errors import BadInput
from tests.results.samples import batch, case, measured, result, run, target

CASES = tuple(case(f"abs/float32/{n}") for n in range(5))
SHARDS = [CASES[:3], CASES[3:]]


@pytest.fixture
def planned(store):
    made = run("r", target("a"), target("b"))
    store.create_run(made, SHARDS)
    return made


def counts(store):
    summary = store.summary("r")
    return summary.done, summary.errors


def test_a_run_and_its_results_outlive_the_store(store, planned, tmp_path):
    sent = batch({3: 1, 4: "crash"}, shard=1)
    assert store.add(sent) == 2
    store.close()
    with closing(Store(tmp_path / "home")) as again:
        assert again.run("r") == planned
        assert again.shard_sizes("r") == (3, 2)
        assert again.shard("r", 1) == unpack(again.blob(again.shard_blob("r", 1))) == CASES[3:]
        assert [info.digest for info in again.case_infos("r")] == [c.digest for c in CASES]
        assert list(again.batches("r")) == [sent]
        assert (again.summary("r").total, again.summary("r").done) == (10, 2)


def test_a_batch_is_stored_once_however_it_arrives(store, planned):
    sent = batch({0: 1, 1: "error"})
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(store.add, [sent] * 4)) == [0, 0, 0, 2]
    assert counts(store) == (2, 1)


def test_only_an_error_is_ever_replaced(store, planned):
    store.add(batch({0: 1, 1: "error", 2: "crash"}))
    assert store.add(batch({0: "error", 1: "error", 2: 0})) == 1
    assert counts(store) == (3, 1)
    assert store.add(batch({0: 7, 1: 2})) == 1
    assert store.add(batch({0: 9, 1: "error"})) == 0
    assert counts(store) == (3, 0)
    latest = {r.case: r for stored in store.batches("r") for r in stored.results}
    assert latest == {0: result(0, 1), 1: result(1, 2), 2: result(2, "crash")}


def test_pending_is_the_plan_minus_the_results(store, planned):
    store.add(batch({0: 1, 1: "error", 2: "error"}))
    store.add(batch({2: "unsupported"}))
    store.add(batch({3: 0}, shard=1))
    store.add(batch({3: 0, 4: "timeout"}, target="b", shard=1))
    assert store.pending("r") == {("a", 1): (4,), ("b", 0): (0, 1, 2)}
    assert store.pending("r", errors=True) == {("a", 0): (1,), ("a", 1): (4,), ("b", 0): (0, 1, 2)}


def holding(*results):
    return batch({}).model_copy(update={"results": results})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (batch({0: 0}, run="other"), "unknown run 'other'"),
        (batch({0: 0}, target="c"), "no target 'c'"),
        (batch({0: 0}, shard=2), "no shard 2"),
        (batch({0: 0}, shard=2**70), "no shard"),
        (batch({0: 0, 3: 0}), "case 3 is not in shard 0"),
        (batch({2: 0, 3: 0}, shard=1), "case 2 is not in shard 1"),
        (holding(result(0, 0), result(0, 1)), "two results for case 0"),
        (holding(Result(case=0, outcome=Outcome.MEASURED)), "no measurement"),
        (holding(Result(case=0, outcome=Outcome.CRASH, measurement=measured(0))), "a measurement"),
        (holding(Result(case=0, outcome=Outcome.CRASH, previous=-1)), "case -1"),
        (batch({2**40: 0}), "cannot be stored"),
        (batch({0: measured(0).model_copy(update={"max_ulp": 2**64})}), "cannot be stored"),
        (batch({0: measured(0).model_copy(update={"output_hash": "xyz"})}), "cannot be stored"),
    ],
)
def test_a_batch_that_is_not_the_runs_is_refused_whole(store, planned, bad, message):
    with pytest.raises(BadInput, match=message):
        store.add(bad)
    assert counts(store) == (0, 0)
    assert not list(store.batches("r"))


def test_columns_and_infos_of_another_version_are_computed_again(store, planned, tmp_path):
    store.add(batch({0: 4, 1: "crash"}))
    before = [stored.rows.tobytes() for stored in store.columns("r")], store.case_infos("r")
    old = store.put_blob(deflate(b'[{"id": "x"}]', "cases"))
    with closing(sqlite3.connect(tmp_path / "home/results.sqlite")) as c, c:
        c.execute("UPDATE batches SET layout = 0, columns = x'00'")
        c.execute("UPDATE shards SET infos = ?", (old,))
    assert ([stored.rows.tobytes() for stored in store.columns("r")], store.case_infos("r")) == before


def test_a_run_id_and_a_target_id_are_used_once(store, planned):
    with pytest.raises(BadInput, match="already"):
        store.create_run(planned, [])
    with pytest.raises(BadInput, match="twice"):
        store.create_run(run("s", target("a"), target("a")), SHARDS)
    assert [summary.cases for summary in store.runs()] == [5]


def test_find(store):
    with pytest.raises(BadInput, match="no runs yet"):
        store.find(None)
    for id, label in [("abc1", "nightly"), ("abd2", "nightly"), ("x%", "abc"), ("y", "abc1")]:
        store.create_run(run(id, target("a"), label=label), SHARDS)
    names = [None, "nightly", "abd", "abc", "abc1", "x%"]
    assert [store.find(name).id for name in names] == ["y", "abd2", "abd2", "x%", "abc1", "x%"]
    for name, message in [
        ("ab", "2 runs begin"),
        ("nightyl", "mean 'nightly'"),
        ("%", "unknown"),
        ("", "unknown"),
    ]:
        with pytest.raises(BadInput, match=message):
            store.find(name)


OWNER = """
import sys
from pathlib import Path
from opfarm_results.store.ownership import Ownership
with Ownership(Path(sys.argv[1])).own("r"):
    print("owned", flush=True)
    sys.stdin.read()
"""


def test_a_run_whose_owner_dies_is_interrupted(store, planned, tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path / "home/locks"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert store.summary("r").state is RunState.RUNNING
        with pytest.raises(BadInput, match="still running"), store.own("r"):
            pass
        owner.kill()
    assert store.runs()[0].state is RunState.INTERRUPTED
    with store.own("r"):
        assert store.summary("r").state is RunState.RUNNING
        store.set_state("r", RunState.CANCELLED)
    assert store.summary("r").state is RunState.CANCELLED


def test_readers_never_pass_for_an_owner(store, planned):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: store.summary("r").state, range(60))) == {RunState.INTERRUPTED}


def test_pruning_keeps_what_other_runs_need(store, planned, monkeypatch):
    kernel, waiting = store.put_blob(b"kernel"), store.put_blob(b"for a run to come")
    assert kernel == hashlib.sha256(b"kernel").hexdigest()
    store.create_run(run("s", target("a", files={"k.wgsl": kernel})), [CASES[:3], CASES[4:]])
    store.add(batch({0: 0}, run="s"))
    assert store.shard_blob("s", 0) == store.shard_blob("r", 0)
    own = store.shard_blob("s", 1)
    store.prune(["s"])
    assert [summary.id for summary in store.runs()] == ["r"]
    assert not list(store.batches("s"))
    assert store.shard("r", 0) == CASES[:3]
    assert store.blob(waiting) == b"for a run to come"
    monkeypatch.setattr(blobs, "HELD_SECONDS", -1)
    store.prune([])
    for gone in (kernel, own, waiting):
        with pytest.raises(BadInput, match="no blob"):
            store.blob(gone)


def test_pruning_is_all_or_nothing_and_spares_a_running_run(store, planned):
    with store.own("s"):
        store.create_run(run("s", target("a")), SHARDS)
        with pytest.raises(BadInput, match="still running"):
            store.prune(["r", "s"])
    with pytest.raises(BadInput, match="unknown run"):
        store.prune(["r", "t"])
    assert len(store.runs()) == 2
