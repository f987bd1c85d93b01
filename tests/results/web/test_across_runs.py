import json

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import changes, history
from tests.results.samples import case, stored, target

CASES = [case("cos/float32/a"), case("cos/float32/b"), case("abs/float32/a")]


def test_a_cells_history_skips_runs_without_it_and_names_what_changed(store):
    stored(store, "old", CASES, (target("other"), 7, 7, 7), (target("gpu", driver="1"), 1, 2, 0))
    stored(store, "no row", CASES[2:], (target("gpu", driver="2"), 0))
    stored(store, "no target", CASES, (target("other"), 0, 0, 0))
    stored(store, "new", CASES, (target("gpu", driver="3"), 1, 50, 0))

    found = json.loads(history.of_cell(store, "gpu", "float32", "cos"))

    assert [(run["id"], run["mark"]["figure"], run["mark"]["word"], run["changes"]) for run in found] == [
        ("new", "50", "FAIL", [["driver", "1", "3"]]),
        ("old", "2", "ok", []),
    ]
    assert history.of_cell(store, "gpu", "float16", "cos") == b"[]"


def test_a_devices_history_has_only_its_own_targets(store):
    stored(store, "r", CASES, (target("cpu"), 0, 0, 0), (target("gpu", device="0"), 0, 50, 0))

    found = json.loads(history.of_device(store, "id-desk", "0"))

    assert [(each["spec"], each["fraction"]) for each in found] == [("gpu", "2/3")]


def test_a_diff_is_cut_and_still_counts_everything(store, monkeypatch):
    monkeypatch.setattr(changes, "CHANGES_LISTED", 1)
    runs = (
        stored(store, "a", CASES, (target("t"), 1, 1, 99)),
        stored(store, "b", CASES, (target("t"), 2, 2**60, 0)),
    )

    (pair,) = json.loads(changes.changes(*(Matrix.load(store, [run]) for run in runs)))["pairs"]

    assert pair["counts"] == {"regression": 1, "fix": 1, "drift": 1}
    assert [(each["cell"]["case"], each["new"]) for each in pair["changes"]] == [
        ("cos/float32/b", ["fail", str(2**60)])
    ]
