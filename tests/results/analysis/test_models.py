"""`explain`, `diff`, expectations and tolerances on runs of a model."""

import pytest

from opfarm_results.analysis.diff import diff
from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.expectations_writer import write_expectations
from opfarm_results.analysis.explain import explain
from opfarm_results.analysis.tolerances import propose
from opfarm_results.matrix.matrix import Matrix
from opfarm_suites.errors import BadInput
from tests.results.model_samples import BAD_SQRT, PASSING, model, narrow, off, out_of_range
from tests.results.samples import case, stored, target


@pytest.fixture
def matrix(store):
    return lambda id, cases, *columns: Matrix.load(store, [stored(store, id, cases, *columns)])


def test_explain_blames_the_nodes_and_not_the_whole_that_they_spoil(matrix):
    columns = (target("a", "numpy"), *PASSING, 0), (target("b", "numpy", os="macos"), *BAD_SQRT, 99)
    (nodes, operator), total = explain(matrix("r", [*model(), case("cos/float32/x")], *columns), 10)

    assert total == 2
    assert nodes.highlight.title == "Sqrt is inaccurate in 2 nodes of m.onnx on numpy os=macos."
    assert (nodes.highlight.case.split(",")[0], nodes.highlight.excess) == (
        "/layer/1",
        "The others: /layer/3.",
    )
    assert "with os macos" in nodes.separation.sentences()[0]
    assert operator.highlight.case == "cos/float32/x"


def test_explain_names_the_nodes_that_a_whole_was_narrowed_to(store):
    cases = model()
    run = stored(store, "r", cases, (target("a"), off(), 0, 0, 0, 0))
    narrow(store, run, "a", cases[1:3])

    (cause,), _ = explain(Matrix.load(store, [run]), 10)
    assert cause.highlight.title.endswith("still fail together: /layer/0 and /layer/1.")
    assert cause.highlight.command == "opfarm shrink m.onnx/whole --target a --run r"


def test_diff_gives_the_models_line_and_the_nodes_in_the_graphs_order(matrix):
    old = matrix("old", model(), (target("a"), 1, 99, 1, 1, 1))
    new = matrix("new", model(), (target("a"), 1, 1, 20, 1, 5000))

    (pair,) = diff(old, new).pairs
    changes = [(change.kind, change.node) for change in pair.changes]
    assert changes == [("regression", "/layer/1"), ("regression", "/layer/3"), ("fix", "/layer/0")]
    assert list(map(str, pair.models)) == [
        "m.onnx: fail -> fail. New culprits: /layer/1 and /layer/3. No longer culprits: /layer/0."
    ]


def test_diff_clears_no_culprit_that_was_not_run_again(matrix):
    old = matrix("old", model(), (target("a"), *BAD_SQRT))
    new = matrix("new", model(), (target("a"), 1, 1, 1, 1, None))

    ((change,),) = (pair.models for pair in diff(old, new).pairs)
    assert (change.new, change.cleared) == ("missing", ("/layer/1",))


def test_diff_says_why_another_version_of_a_model_does_not_compare(matrix):
    old, new = (matrix(f"r{n}", model(weight=n), (target("a"), *PASSING)) for n in (1, 2))

    with pytest.raises(BadInput, match="the model's file or its inputs differ"):
        diff(old, new)


def test_written_expectations_excuse_the_known_culprits_and_no_others(matrix):
    cases, lost = model(precision="float16"), out_of_range("It overflows. It holds 1e9.")
    known = matrix("known", cases, (target("a"), off(), lost, off(), 0, off()))
    expectations = parse_expectations("known.toml", write_expectations(known))

    found = gate(known, expectations)
    assert (found.passed, found.expected, found.unbounded) == (True, 4, ())
    worse = gate(matrix("worse", cases, (target("a"), off(), lost, lost, off(), off())), expectations)
    assert worse.news.tolist() == [[False, False, True, True, False]]


def test_tolerances_leave_a_model_out(matrix):
    mixed = matrix("mixed", [*model(), case("abs/float32/x")], (target("a"), *BAD_SQRT, 3))

    assert [(each.row, each.budget) for each in propose(mixed, 1)] == [("abs", 3)]
    with pytest.raises(BadInput, match="budgets are for operators"):
        propose(matrix("alone", model(), (target("a"), *PASSING)), 1)
