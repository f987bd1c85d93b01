import pytest
from typer.testing import CliRunner

from opfarm_orchestrator.cli.operators import app
from opfarm_suites.errors import BadInput
from opfarm_suites.operators import OPERATORS


def lines(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_the_list_has_a_row_for_each_operator():
    rows = lines()[1:]
    assert [row.split()[0] for row in rows] == list(OPERATORS)
    assert {"logicalNot WebNN uint8", "matmulInteger extension uint8 int8"} <= set(rows)


def test_one_operator_shows_the_backends_that_run_it():
    def backends(operator, way):
        return {name for line in lines(operator) if line.startswith(way) for name in line.split()}

    assert {"onnxruntime", "wgpu", "wasmtime"} <= backends("attention", "runs by a rule on")
    assert "webnn" in backends("attention", "runs decomposed on")
    assert backends("add", "unsupported on") == set()
    assert "tfjs" in backends("quantizeLinear", "unsupported on")


def test_one_operator_shows_its_operands_options_and_budget():
    shown = set(lines("gemm"))
    assert shown >= {"arguments a, b", "option aTranspose = False", "its budget 13 ULP in float32"}
    assert "operand indices: int32 uint32 int64" in lines("gather")
    assert "its budget 0.0078125 absolute in float16" in lines("sin")


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean 'softmax'"):
        lines("sofmax")


def test_a_long_decomposition_is_one_line_and_a_budget_has_its_cap():
    shown = lines("MatMulNBits")

    assert shown[0] == "operator matmulNBits"
    assert [line for line in shown if line.startswith("its ")] == [
        "its budget 14 ULP in float32",
        "its budget 14 ULP in float16",
        "its budget 8 ULP in bfloat16, which is the cap",
        "its decomposition 40 steps of cast, concat, floor, gemm, linear, mul, reshape, slice, sub",
    ]


def test_one_operator_shows_its_other_names_and_its_namesakes():
    assert "also spelt onnx.Clip, torch.clip" in lines("clip")
    assert "also spelt torch.max (or reduceMax), torch.maximum" in lines("max")
    assert "not the same as torch.gather, which is gatherElements" in lines("gather")
