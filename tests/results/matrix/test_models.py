import pytest

from opfarm_results.judging.profile import load_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import models_of
from opfarm_results.records.records import Scope
from tests.results.model_samples import BAD_SQRT, PASSING, model, narrow, off, unjudged
from tests.results.samples import case, stored, target


def verdicts(store, *runs, **choices):
    (judged,) = models_of(Matrix.load(store, runs, **choices))
    return [(each.status, [place.node for place in each.culprits]) for each in judged.verdicts]


@pytest.mark.parametrize(
    ("whole", "nodes", "status"),
    [
        (0, (0, 0), "pass"),
        (0, (0, "unsupported"), "pass"),
        (0, (0, 99), "fail"),
        (99, (0, 0), "fail"),
        ("crash", (0, 0), "fail"),
        ("unsupported", ("timeout", None), "fail"),
        (0, (0, unjudged()), "inconclusive"),
        (unjudged(), (0, 0), "inconclusive"),
        (0, ("error", unjudged()), "error"),
        (0, (0, None), "missing"),
        (None, (0, 0), "missing"),
        ("unsupported", (0, 0), "unsupported"),
        ("unsupported", ("unsupported", "unsupported"), "unsupported"),
    ],
)
def test_a_model_passes_only_where_nothing_is_in_doubt(store, whole, nodes, status):
    run = stored(store, "r", model(["Add", "Mul"]), (target("a"), whole, *nodes))

    assert verdicts(store, run)[0][0] == status


def test_culprits_are_in_the_graphs_order_whatever_the_runs_is(store):
    run = stored(store, "r", model()[::-1], (target("a"), *PASSING), (target("b"), *BAD_SQRT[::-1]))

    assert verdicts(store, run) == [("pass", []), ("fail", ["/layer/1", "/layer/3"])]


def test_narrowed_nodes_are_the_culprits_only_while_the_whole_fails_and_no_node_does(store, tmp_path):
    cases = model()
    run = stored(store, "r", cases, (target("a"), off(), 0, 0, 0, 0), (target("b"), off(), 0, 0, 0, 99))
    for id in "ab":
        narrow(store, run, id, cases[1:3])
    (tmp_path / "loose.toml").write_text("format = 1\n[[rule]]\nulp = 1000000\n")

    assert verdicts(store, run) == [("fail", ["/layer/0", "/layer/1"]), ("fail", ["/layer/3"])]
    assert verdicts(store, run, profile=load_profile(str(tmp_path / "loose.toml"))) == [("pass", [])] * 2


def test_a_column_is_judged_by_the_cases_that_it_was_given(store):
    scopes = Scope(targets=("some",), cases=(2, 4)), Scope(targets=("none",), cases=(5,))
    columns = (target("some"), None, None, 0, None, 0, None), (target("none"), *[None] * 5, 0)
    run = stored(store, "r", [*model(), case("abs/float32/x")], *columns, scopes=scopes)

    (judged,) = models_of(Matrix.load(store, [run]))
    (verdict,) = judged.verdicts
    assert (verdict.status, verdict.whole, verdict.judged, verdict.nodes.total) == ("pass", None, 2, 2)


def test_each_precision_is_a_model_of_its_own(store):
    run = stored(store, "r", [*model(), *model(precision="float16")], (target("a"), *PASSING, *BAD_SQRT))

    found = [(each.precision, each.worst.status) for each in models_of(Matrix.load(store, [run]))]
    assert found == [(None, "pass"), ("float16", "fail")]


def test_a_merge_of_two_versions_hides_no_failure(store):
    old = stored(store, "old", model(weight=1), (target("a"), off(), 0, 0, 0, 0))
    new = stored(store, "new", model(weight=2), (target("a"), *PASSING), (target("b"), *PASSING))

    assert verdicts(store, old, new) == [("fail", []), ("pass", [])]
