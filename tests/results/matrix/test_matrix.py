import pytest

from opfarm_results.judging.profile import load_profile, parse_profile
from opfarm_results.matrix import loading
from opfarm_results.matrix.columns import columns_of
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import RunState, Status
from opfarm_results.wording.evidence import budget_of
from opfarm_results.wording.highlights import highlights
from opfarm_suites.errors import BadInput
from tests.results.samples import batch, case, stored, target

A, B = target("a"), target("b")
ABS, COS, EXP = (case(f"{row}/float32/usual") for row in ("abs", "cos", "exp"))
HUGE = case("cos/float32/huge", ordinary=False)


def seen(matrix):
    """For each column and case: the max ULP of a pass, or else the status."""
    return {
        column.id: {
            entry.case.id: entry.result.measurement.max_ulp if entry.status is Status.PASS else entry.status
            for entry in matrix.entries(index)
        }
        for index, column in enumerate(matrix.columns)
    }


def test_extreme_inputs_show_beside_the_headline(store):
    cases = [COS, case("cos/float32/more"), HUGE, case("cos/float16/usual"), ABS]
    run = stored(store, "r", cases, (A, 2, 3, 2**31, 11, 0), (B, "crash", None, 0, "unsupported", 2**64 - 1))
    matrix = Matrix.load(store, [run])
    float32, float16 = matrix.tables
    assert (float32.dtype, list(float32.rows), float16.dtype) == ("float32", ["abs", "cos"], "float16")
    a, b = float32.rows["cos"]
    assert (a.max_ulp, a.headline.verdict, a.ordinary.passed, a.extreme.failed) == (3, "pass", 2, 1)
    assert (b.max_ulp, b.headline.verdict, b.score.total, b.score.unmeasured) == (None, "crash", 3, 1)
    assert float32.rows["abs"][1].max_ulp == 2**64 - 1
    assert [(score.passed, score.total) for score in float32.scores] == [(3, 4), (1, 4)]
    assert [(score.passed, score.failed, score.total) for score in matrix.scores] == [(3, 2, 5), (1, 2, 5)]


@pytest.mark.parametrize(
    ("what", "complete", "failed"),
    [
        (0, True, False),
        (11, True, True),
        ("crash", True, True),
        ("timeout", True, True),
        ("unsupported", True, False),
        ("error", False, False),
        (None, False, False),
    ],
)
def test_what_makes_the_exit_status(store, what, complete, failed):
    matrix = Matrix.load(store, [stored(store, "r", [ABS, COS], (A, 0, what))])
    assert (matrix.complete, matrix.failed) == (complete, failed)


def test_a_retried_error_shows_its_new_result(store):
    run = stored(store, "r", [ABS, COS], (A, "error", 1))
    store.add(batch({0: 4}))
    assert seen(Matrix.load(store, [run])) == {"a": {ABS.id: 4, COS.id: 1}}


@pytest.mark.parametrize(
    ("old", "new", "merged"),
    [
        (1, 2, 2),
        (99, 2, 2),
        (1, "crash", "crash"),
        (1, "error", 1),
        (1, None, 1),
        ("crash", "error", "crash"),
        ("error", None, "error"),
        (None, "error", "error"),
        ("error", 3, 3),
    ],
)
def test_the_latest_measured_result_wins(store, old, new, merged):
    first = stored(store, "first", [ABS, COS], (A, old, 5))
    second = stored(store, "second", [EXP, ABS], (A, 6, new))
    for runs in ([first, second], [second, first, second]):
        assert seen(Matrix.load(store, runs)) == {"a": {ABS.id: merged, COS.id: 5, EXP.id: 6}}


@pytest.mark.parametrize("change", [{"cases": [case(ABS.id, seed=-1)]}, {"cases": [ABS], "numerics": 99}])
def test_another_content_or_numerics_is_another_case(store, change):
    first = stored(store, "first", [ABS], (A, 1))
    second = stored(store, "second", change["cases"], (A, 2), numerics=change.get("numerics", first.numerics))
    results = seen(Matrix.load(store, [first, second], cases=[ABS.id]))["a"]
    assert list(results.values()) == [1, 2]
    assert all(id.startswith(f"{ABS.id}~") for id in results)
    assert seen(Matrix.load(store, [first, second], cases=[min(results)]))["a"].keys() == {min(results)}


def test_twins_in_one_run_stay_apart(store):
    twins = [
        case("abs/float32/one", seed=1),
        case("abs/float32/two", seed=1),
        case("abs/float32/two", seed=1),
    ]
    assert list(seen(Matrix.load(store, [stored(store, "r", twins, (A, 1, 2, 3))]))["a"].values()) == [
        1,
        2,
        3,
    ]


def test_a_driver_update_makes_a_new_column(store):
    old, new = (target("gpu", "wgpu:vulkan", driver=version) for version in ("22.3", "24.1"))
    runs = [stored(store, "first", [ABS], (old, 1)), stored(store, "second", [ABS], (new, 2))]
    matrix = Matrix.load(store, runs)
    assert [column.label for column in matrix.columns] == [
        "wgpu vulkan driver=22.3",
        "wgpu vulkan driver=24.1",
    ]
    assert list(seen(matrix).values()) == [{ABS.id: 1}, {ABS.id: 2}]
    assert list(seen(Matrix.load(store, runs, on=["driver=24*"]))) == [matrix.columns[1].id]


def test_what_no_run_asked_for_is_missing_but_not_incomplete(store):
    runs = [stored(store, "first", [ABS], (A, 1)), stored(store, "second", [COS], (B, 2))]
    matrix = Matrix.load(store, runs)
    assert seen(matrix) == {"a": {ABS.id: 1, COS.id: "missing"}, "b": {ABS.id: "missing", COS.id: 2}}
    assert (matrix.complete, matrix.state) == (True, RunState.COMPLETE)
    assert seen(Matrix.load(store, runs, on=["id=b"])) == {"b": {COS.id: 2}}
    with pytest.raises(BadInput, match="none of the chosen cases"):
        Matrix.load(store, runs, on=["id=b"], cases=["abs/*"])


def test_selection(store):
    pair = [case(f"matmul/float32/{name}", sequence="pair") for name in ("first", "second")]
    run = stored(store, "r", [ABS, *pair], (A, 99, 1, 2), (B, None, 3, 4))
    matrix = Matrix.load(store, [run], cases=["*/second"])
    assert seen(matrix)["b"] == {pair[0].id: 3, pair[1].id: 4}
    assert (matrix.complete, matrix.failed) == (True, False)
    with pytest.raises(BadInput, match="Did you mean"):
        Matrix.load(store, [run], cases=["matmull/*"])


def test_verdicts_are_made_at_reading_time(store):
    run = stored(store, "r", [ABS, COS], (A, 2, 3), profile="lab.toml", profile_source="ulp = 2")
    assert seen(Matrix.load(store, [run])) == {"a": {ABS.id: 2, COS.id: "fail"}}
    assert seen(Matrix.load(store, [run], profile=load_profile("default"))) == {"a": {ABS.id: 2, COS.id: 3}}


def test_each_device_of_each_worker_has_its_matrix(store):
    gpu, far = target("g", device="1234", device_name="M1"), target("f", worker="far")
    run = stored(store, "r", [ABS], (A, 1), (gpu, 2), (far, 3), (B, 4))
    assert {device.name: seen(device.matrix) for device in Matrix.load(store, [run]).by_device()} == {
        "desk: cpu": {"a": {ABS.id: 1}, "b": {ABS.id: 4}},
        "desk: M1": {"g": {ABS.id: 2}},
        "far: cpu": {"f": {ABS.id: 3}},
    }


def test_too_large_a_matrix_is_refused(store, monkeypatch):
    monkeypatch.setattr(loading, "MAX_RESULTS", 3)
    run = stored(store, "r", [ABS, COS], (A, 0, 0), (B, 0, 0))
    with pytest.raises(BadInput, match="--on"):
        Matrix.load(store, [run])
    assert len(Matrix.load(store, [run], on=["id=a"]).columns) == 1


def test_headings_tell_targets_apart():
    targets = [
        target("1", "numpy"),
        target("2", "tfjs@3.9.0:webgl,PACK=true", device_name="M1"),
        target("3", "wgpu:vulkan", device_name="lavapipe", kernel="fast.wgsl"),
    ]
    assert [column.heading for column in columns_of(targets)] == [
        ("numpy",),
        ("tfjs@3.9.0", "webgl", "M1", "PACK=true"),
        ("wgpu", "vulkan", "lavapipe", "fast.wgsl"),
    ]
    twins = [target("1", "numpy"), target("2", "numpy"), target("3", "numpy", worker="far")]
    labels = [column.label for column in columns_of(twins)]
    assert len(set(labels)) == 3
    assert labels[2] == "numpy far"


@pytest.mark.parametrize("on", ['backend = "wgpu"', 'Backend = "WGPU"', 'spec = "*:gl"', 'worker = "lab"'])
def test_a_profile_picks_targets_by_the_keys_of_a_selector(store, on):
    run = stored(store, "r", [COS], (A, 3), (target("b", "wgpu:gl", worker="lab"), 3))
    profile = parse_profile("lab.toml", f"[[rule]]\non = {{ {on} }}\nulp = 2")
    matrix = Matrix.load(store, [run], profile=profile)
    assert seen(matrix) == {"a": {COS.id: 3}, "b": {COS.id: "fail"}}
    assert budget_of(matrix.entry(1, 0), profile) == "2 ULP, by rule 1 of lab.toml"
    assert not any("lab.toml" in note for note in highlights(matrix, 1).notes)


def test_rules_that_match_nothing_are_noted(store):
    rules = ('on.backed = "a"', 'row = "cos"', 'row = "coss"')
    profile = parse_profile("lab.toml", "".join(f"[[rule]]\n{rule}\nulp = 5\n" for rule in rules))
    matrix = Matrix.load(store, [stored(store, "r", [COS], (A, 3))], profile=profile)
    assert highlights(matrix, 1).notes == ("No target or row here matches rule 1 and rule 3 of lab.toml.",)


def test_a_failure_that_only_another_profile_shows_was_never_run_again(store):
    run = stored(store, "r", [COS], (A, 3), confirm=True)
    (note,) = highlights(Matrix.load(store, [run], profile=load_profile("exact")), 1).notes
    assert note.endswith("1 not confirmed (past the bound, or the run had another profile).")
