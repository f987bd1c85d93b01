import pytest

from opfarm_results.analysis.diff import diff
from opfarm_results.matrix.matrix import Matrix
from opfarm_suites.errors import BadInput
from tests.results.samples import case, inconclusive, stored, target, wrong

CASES = [case(f"cos/float32/{n}") for n in range(7)]


def between(store, old, new, old_cases=CASES[:1], new_cases=CASES[:1]):
    runs = stored(store, "old", old_cases, *old), stored(store, "new", new_cases, *new)
    return diff(*(Matrix.load(store, [run]) for run in runs))


def test_each_kind_of_change_keeps_its_old_and_new_status(store):
    old = (target("a", driver="1"), 1, 1, 99, "crash", 2, 3, 1)
    new = (target("a", driver="2"), 50, "unsupported", 1, 99, 7, 3, None)

    [pair] = between(store, [old], [new], CASES, CASES).pairs

    assert [(c.kind, c.case[-1], c.old, c.new, c.old_ulp, c.new_ulp) for c in pair.changes] == [
        ("regression", "0", "pass", "fail", 1, 50),
        ("regression", "1", "pass", "unsupported", 1, None),
        ("fix", "2", "fail", "pass", 99, 1),
        ("change", "3", "crash", "fail", None, 99),
        ("drift", "4", "pass", "pass", 2, 7),
    ]
    assert (pair.compared, pair.unmeasured, pair.dimensions) == (6, 1, {"driver": ("1", "2")})


def test_targets_pair_across_library_versions_and_never_across_variants(store):
    def tfjs(version, variant):
        return target(f"tfjs@{version}:{variant}", variant=variant, library_version=version), 1

    found = between(
        store, [tfjs("3.9.0", "wasm"), tfjs("3.9.0", "cpu")], [tfjs("4.0.0", "webgl"), tfjs("4.0.0", "wasm")]
    )

    assert [(pair.old, pair.new) for pair in found.pairs] == [("tfjs@3.9.0 wasm", "tfjs@4.0.0 wasm")]
    assert (found.only_old, found.only_new) == (("tfjs@3.9.0 cpu",), ("tfjs@4.0.0 webgl",))


def test_a_case_whose_inputs_changed_is_not_compared(store):
    with pytest.raises(BadInput, match="no case in common"):
        between(store, [(target("a"), 1)], [(target("a"), 99)], new_cases=[case("cos/float32/0", seed=-1)])


@pytest.mark.parametrize(
    ("old", "new", "kind", "whole"),
    [
        (99, inconclusive(), "change", False),
        (1, inconclusive(), "change", False),
        (inconclusive(), inconclusive(1), "drift", False),
        (inconclusive(), 1, "change", True),
        (inconclusive(), 99, "regression", True),
        (99, "crash", "regression", True),
    ],
)
def test_an_inconclusive_result_is_no_fix_and_leaves_a_gap(store, old, new, kind, whole):
    found = between(store, [(target("a"), old)], [(target("a"), new)])

    assert ([change.kind for change in found.pairs[0].changes], found.whole) == ([kind], whole)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (wrong(nans=100), wrong(12), "change"),
        (wrong(12), wrong(20), "drift"),
        (wrong(9000), wrong(12), "drift"),
    ],
)
def test_a_failure_that_is_milder_or_about_the_same_is_no_regression(store, old, new, kind):
    [change] = between(store, [(target("a"), old)], [(target("a"), new)]).pairs[0].changes

    assert (change.kind, change.worse) == (kind, "")


def test_a_target_or_case_that_has_gone_leaves_a_gap_and_a_new_one_does_not(store):
    a, b = target("a"), target("b", worker="mac")
    runs = {
        "all": stored(store, "all", CASES[:2], (a, 1, 1), (b, 1, 1)),
        "one target": stored(store, "one-target", CASES[:2], (a, 1, 1)),
        "one case": stored(store, "one-case", CASES[:1], (a, 1), (b, 1)),
        "absent": stored(store, "absent", CASES[:2], (a, 1, 1), absent=("mac",)),
    }

    def whole(old, new):
        return diff(Matrix.load(store, [runs[old]]), Matrix.load(store, [runs[new]])).whole

    assert [whole("all", "one target"), whole("all", "one case"), whole("one target", "absent")] == [
        False
    ] * 3
    assert [whole("one target", "all"), whole("one case", "all")] == [True] * 2


def test_a_worker_that_the_old_run_lacked_leaves_a_gap_when_it_returns(store):
    a, b = target("a"), target("b", worker="mac")
    old = stored(store, "old", CASES[:1], (a, 1), absent=("mac",), offline=(b,))
    new = stored(store, "new", CASES[:1], (a, 1), (b, 99))

    found = diff(Matrix.load(store, [old]), Matrix.load(store, [new]))

    assert (found.absent_old, found.absent, found.whole) == (("mac",), (), False)


@pytest.mark.parametrize(
    ("other", "whole"),
    [(target("b"), True), (target("a2", "a", worker="mac"), True), (target("b", worker="mac"), False)],
)
def test_two_lone_targets_pair_but_leave_a_gap_if_both_worker_and_backend_differ(store, other, whole):
    found = between(store, [(target("a"), 1)], [(other, 1)])

    assert (len(found.pairs), found.whole) == (1, whole)


@pytest.mark.parametrize("old", [1, 99, "crash", inconclusive(), "unsupported"])
def test_a_result_that_becomes_unsupported_is_no_longer_measured(store, old):
    found = between(store, [(target("a"), old, 1)], [(target("a"), "unsupported", 1)], CASES[:2], CASES[:2])

    assert found.whole == (old == "unsupported")
