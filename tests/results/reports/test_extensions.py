"""The operators that WebNN lacks stand apart from its own in every report."""

import csv
import json

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.reports import csv as by_result
from opfarm_results.reports import csv_matrix, junit, md, table
from opfarm_results.reports import json as as_json
from opfarm_results.web.summary import summary
from opfarm_results.wording.notes import notes
from opfarm_results.wording.options import Options
from opfarm_suites.cases.case import Tensor
from opfarm_suites.graph import Step
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.tensor import DType
from tests.results.samples import case, stored, target, wrong


@pytest.fixture
def run(store):
    cases = [case(f"{name}/float32/ordinary") for name in ("abs", "silu", "tanh")]
    return stored(store, "r", cases, (target("a"), 0, wrong(99), 1))


def text(report, matrix):
    return report.render(matrix, Options()).decode()


def test_they_have_a_table_and_a_score_of_their_own(store, run):
    matrix = Matrix.load(store, [run])
    found = [(each.title, list(each.rows), each.scores[0].passed) for each in matrix.tables]
    assert found == [("float32", ["abs", "tanh"], 2), ("float32, not WebNN", ["silu"], 0)]
    assert [sheet.title for sheet in summary(matrix).sheets] == ["float32", "float32, not WebNN"]
    for report in (table, md):
        assert "float32, not WebNN" in text(report, matrix)
        assert "operators and types alone: 2/2 on" in text(report, matrix)


def test_the_formats_for_programs_mark_them(store, run):
    matrix = Matrix.load(store, [run])
    assert [each["extension"] for each in json.loads(text(as_json, matrix))["results"]] == [
        False,
        True,
        False,
    ]
    rows = csv.DictReader(text(by_result, matrix).splitlines())
    assert [row["extension"] for row in rows] == ["false", "true", "false"]
    rows = csv.DictReader(text(csv_matrix, matrix).splitlines())
    assert [row["row"] for row in rows if "WebNN" in row["notes"]] == ["silu"]
    assert (
        text(junit, matrix).count(', not WebNN" name="silu/') == text(junit, matrix).count("not WebNN") == 1
    )


def test_the_profile_webnn_claims_no_budget_for_them_and_says_so(store, run):
    profile = BUILT_IN["webnn"]
    allowances = [profile.terms(name, name, DType.FLOAT32, False).allowance for name in ("tanh", "silu")]
    assert allowances == [Allowance.WEBNN, Allowance.DEFAULT]
    assert any("WPT has no budget" in note for note in notes(Matrix.load(store, [run], profile=profile)))


def test_a_type_that_webnn_lacks_stands_apart_too_and_leaves_its_rows_in_other_types_alone(store):
    dtypes = ("float16", "bfloat16", "float8_e5m2", "int4")
    run = stored(store, "r", [case(f"cast/{dtype}/x") for dtype in dtypes], (target("a"), 0, wrong(99), 0, 0))
    matrix = Matrix.load(store, [run])

    titles = [each.title for each in matrix.tables]
    assert titles == ["float16", "bfloat16, not WebNN", "float8_e5m2, not WebNN", "int4"]
    assert "operators and types alone: 2/2 on" in text(table, matrix)
    assert BUILT_IN["webnn"].terms("sin", "sin", DType.BFLOAT16, False).allowance is Allowance.DEFAULT


def test_a_case_that_only_reaches_what_webnn_lacks_has_a_row_of_its_own(store):
    def through(name, operator, **options):
        step = Step(operator=operator, inputs=("x",), outputs=("y",), options=options)
        return case(f"cast/float32/{name}").but(steps=(step,))

    zero = Tensor.of(np.zeros(1, DType.FLOAT8_E5M2.numpy))
    quantized = case("quantizeLinear/float32/float8")
    cases = [
        through("half", "cast", dataType="float16"),
        through("brain", "cast", dataType="bfloat16"),
        through("inner", "silu"),
        through("named", "silu").but(row="cast+silu"),
        quantized.but(inputs=quantized.inputs | {"zero": zero}),
        case("abs/float32/block").but(row="attention"),
    ]
    matrix = Matrix.load(store, [stored(store, "r", cases, (target("a"), 0, *[wrong(99)] * 4, 0))])

    apart = ["cast with bfloat16", "cast with silu", "cast+silu", "quantizeLinear with float8_e5m2"]
    assert {each.title: list(each.rows) for each in matrix.tables} == {
        "float32": ["attention", "cast"],
        "float32, not WebNN": apart,
    }
    assert "operators and types alone: 2/2 on" in text(table, matrix)
    assert BUILT_IN["webnn"].terms("cast", apart[0], DType.FLOAT32, False).allowance is Allowance.DEFAULT
