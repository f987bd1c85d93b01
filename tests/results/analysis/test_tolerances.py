import pytest

from opfarm_results.analysis.tolerances import propose
from opfarm_results.analysis.tolerances_writer import write_csv, write_markdown, write_profile
from opfarm_results.judging.profile import parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.traits import Arithmetic, Traits
from tests.results.samples import batch, case, element, measured, run, stored, target


def proposed(store, id, results, share):
    run = stored(store, "r", [case(id)], *((target(f"t{n}"), result) for n, result in enumerate(results)))
    matrix = Matrix.load(store, [run])
    proposals = propose(matrix, share)
    text = write_profile(matrix, proposals, share)
    judged = Matrix.load(store, [run], profile=parse_profile("lab.toml", text))
    return proposals[0], text, [bool(score.passed) for score in judged.scores]


def relative(ulp):
    return measured(ulp, element(expected=1e-20, actual=1.0001e-20, ulp=ulp))


@pytest.mark.parametrize(("share", "budget"), [(0.1, 1), (0.5, 5), (0.7, 7), (0.71, 8), (1, 10)])
def test_the_budget_is_the_least_that_the_share_meets(store, share, budget):
    proposal, _, passed = proposed(store, "exp/float32/x", range(10, 0, -1), share)

    assert proposal.budget == budget
    assert passed == [ulp <= budget for ulp in range(10, 0, -1)]
    assert proposal.left_out == tuple(range(10 - budget))


def test_an_unsupported_target_does_not_count_and_a_crash_counts_against(store):
    proposal, text, _ = proposed(store, "exp/float32/x", [1, "unsupported", "crash"], 0.9)

    assert (proposal.budget, proposal.measured, proposal.left_out) == (None, (0, 2), (2,))
    assert "no budget will do" in text
    assert "[[rule]]" not in text


def test_a_profile_from_an_incomplete_run_says_so(store):
    assert "budgets may be too low" in proposed(store, "exp/float32/x", [1, None], 1)[1]


def test_an_error_that_does_not_shrink_with_the_result_gets_an_absolute_bound(store):
    near_zero = measured(200_000, element(expected=1e-5, actual=1.012e-5, ulp=200_000), max_abs=1.51e-7)
    proposal, text, passed = proposed(store, "tanh/float32/x", [1, near_zero], 1)

    assert (proposal.absolute, proposal.budget, passed) == (True, 1.6e-7, [True, True])
    assert "Too little data: 2 targets, 1 input value." in text


def test_only_what_is_scarce_is_called_too_little(store):
    assert "Too little data: 1 input value." in proposed(store, "exp/float32/x", [1, 1, 1], 1)[1]


def test_the_tables_give_each_budget_beside_wpts_and_keep_names_as_text(store):
    cases = [case("=a|b/float32/x"), case("exp/float32/x")]
    matrix = Matrix.load(store, [stored(store, "r", cases, (target("t"), relative(1200), "crash"))])
    proposals = propose(matrix, 1)

    assert (
        write_markdown(matrix, proposals, 1)
        .splitlines()[-2]
        .startswith(r"| =a\|b | float32 | 1,200 ULP | 0 ULP | 1 of 1 | Too little data")
    )
    assert [line.split(",")[:8] for line in write_csv(matrix, proposals, 1).splitlines()[1:]] == [
        ["'=a|b", "float32", "1200", "", "0", "", "1", "1"],
        ["exp", "float32", "", "", "0", "", "", "1"],
    ]


def test_a_relative_error_keeps_its_ulp_and_is_compared_with_wpt(store):
    proposal, text, _ = proposed(store, "pow/float32/x", [relative(120)], 1)

    assert (proposal.absolute, proposal.budget) == (False, 120)
    assert "WPT allows 0 ULP: this is looser." in text  # a sample's graph is always `abs`


def test_no_budget_is_proposed_for_a_wrong_integer(store):
    proposal, _, passed = proposed(store, "add/int32/x", [0, measured(99, integer_error=99)], 1)

    assert (proposal.budget, passed) == (None, [True, False])


def test_a_budget_that_checks_nothing_is_called_that(store):
    _, text, _ = proposed(store, "cos/float32/huge", [measured(2**31)], 1)

    assert "checks next to nothing" in text


def test_a_budget_is_held_against_the_outputs_type_and_not_the_operands(store):
    assert "next to nothing" not in proposed(store, "matmul/float8_e5m2/x", [relative(20)], 1)[1]


def float16_matrix(store, cases, *columns):
    """A column is its dimensions, its traits in float16, and its result for each case."""
    targets = [target(f"t{n}", **dimensions) for n, (dimensions, *_) in enumerate(columns)]
    store.create_run(made := run("r", *targets), [cases])
    for on, (_, seen, *results) in zip(targets, columns, strict=True):
        each = batch(dict(enumerate(results)), target=on.id)
        store.add(each.model_copy(update={"traits": Traits(float16=Arithmetic(**seen))}))
    return Matrix.load(store, [made])


@pytest.mark.parametrize(
    ("dimensions", "seen", "result", "budget"),
    [
        ({"float16": "float32"}, {}, 1, None),
        ({"float16": "native"}, {}, 1, 1),
        ({"float16": "native"}, {}, "unsupported", None),
        ({}, {}, 1, None),
        ({}, {"multiply_add": "wider", "accumulator_bits": 23}, 1, None),
        ({}, {"multiply_add": "separate", "accumulator_bits": 23}, 1, 1),
        ({}, {"multiply_add": "fused", "accumulator_bits": 10}, 1, 1),
    ],
)
def test_a_float16_budget_needs_a_result_that_is_known_to_be_float16s(
    store, dimensions, seen, result, budget
):
    columns = ({"float16": "float32"}, {}, 0), (dimensions, seen, result)

    (proposal,) = propose(float16_matrix(store, [case("exp/float16/x")], *columns), 1)

    assert (proposal.budget, proposal.lacks_data) == (budget, budget is None)


@pytest.mark.parametrize(
    ("dimensions", "budgets"), [({"float16": "native"}, [1, 2]), ({}, [1, None])], ids=["stated", "by traits"]
)
def test_float16s_traits_are_no_evidence_for_bfloat16(store, dimensions, budgets):
    cases = [case("exp/float16/x"), case("exp/bfloat16/x")]
    matrix = float16_matrix(store, cases, (dimensions, {"accumulator_bits": 10}, 1, 2))

    proposals = propose(matrix, 1)

    assert [(each.budget, each.wpt is None) for each in proposals] == [
        (budgets[0], False),
        (budgets[1], True),
    ]
    assert ("no data on bfloat16 arithmetic" in write_profile(matrix, proposals, 1)) == (None in budgets)


def test_a_share_that_leaves_out_all_float16_arithmetic_says_so(store):
    columns = ({"float16": "float32"}, {}, 0), ({"float16": "native"}, {}, 3)
    matrix = float16_matrix(store, [case("exp/float16/x")], *columns)

    assert "No target that computes in float16 meets it." in write_profile(matrix, propose(matrix, 0.5), 0.5)
    assert "computes in float16" not in write_profile(matrix, propose(matrix, 1), 1)
