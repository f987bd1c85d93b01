from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import changes, history
from tests.results.samples import case, stored, target

CASES = [case("cos/float32/a"), case("cos/float32/b"), case("abs/float32/a")]


def test_a_cells_history_skips_runs_without_it_and_names_what_changed(store):
    stored(store, "old", CASES, (target("other"), 7, 7, 7), (target("gpu", driver="1"), 1, 2, 0))
    stored(store, "no row", CASES[2:], (target("gpu", driver="2"), 0))
    stored(store, "no target", CASES, (target("other"), 0, 0, 0))
    stored(store, "new", CASES, (target("gpu", driver="3"), 1, 50, 0))

    found = history.of_cell(store, "gpu", "float32", "cos")

    assert [(each.run.id, str(each.cell.mark), each.changes) for each in found] == [
        ("new", "50 FAIL", ["driver: 1 -> 3"]),
        ("old", "2 ok", []),
    ]
    assert history.of_cell(store, "gpu", "float16", "cos") == []


def test_a_devices_history_has_only_its_own_targets(store):
    stored(store, "r", CASES, (target("cpu"), 0, 0, 0), (target("gpu", device="0"), 0, 50, 0))

    found = history.of_device(store, "id-desk", "0")

    assert [(each.spec, each.score.fraction) for each in found] == [("gpu", "2/3")]


def test_a_diff_is_cut_and_still_counts_everything(store, monkeypatch):
    monkeypatch.setattr(changes, "CHANGES_LISTED", 1)
    runs = (
        stored(store, "a", CASES, (target("t"), 1, 1, 99)),
        stored(store, "b", CASES, (target("t"), 2, 2**60, 0)),
    )

    found = changes.changes(*(Matrix.load(store, [run]) for run in runs))

    assert found.tally == "1 regressed, 1 fixed, 0 changed status, 1 drifted, of 3 results on 1 target"
    (pair,) = found.pairs
    assert (pair.counts, pair.cut) == ({"regression": 1, "fix": 1, "drift": 1}, True)
    (change,) = pair.changes
    status, ulp = change.new
    assert (change.cell, status.name, ulp) == (("float32", "cos", "cos/float32/b"), "fail", str(2**60))


def test_a_diff_sums_up_what_it_could_not_compare(store):
    runs = (
        stored(store, "a", CASES, (target("s"), 0, 0, 0), (target("t"), 0, 0, 0)),
        stored(store, "b", CASES, (target("s"), "error", 0, 0), (target("t"), None, None, 0)),
    )

    assert changes.changes(*(Matrix.load(store, [run]) for run in runs)).notes == [
        "The comparison is incomplete, so a regression may have gone unseen.",
        "Not compared, being missing or in error: 3 results.",
        "No change on 2 targets, in 3 results.",
    ]
