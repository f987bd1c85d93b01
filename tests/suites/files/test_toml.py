import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_suites.cases.case import Tolerance
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, toml
from opfarm_suites.operators.resolve import resolve
from tests.suites.files.samples import load_text


def only(folder, text):
    (case,) = load_text(folder, text).cases
    return case


def test_the_shortest_file(tmp_path):
    case = only(tmp_path, 'operator = "cos"\ninput = [[nan, -0.0], ["-Infinity", 222031363.04]]')
    assert (case.id, case.row, case.dtype, case.outputs) == ("s/cos", "cos", "float32", ("output",))
    wanted = np.array([[math.nan, -0.0], [-math.inf, 222031360]], np.float32)
    assert case.inputs["input"].make().tobytes() == wanted.tobytes()


def test_operands_go_by_name_and_expected_values_take_the_outputs_type(tmp_path):
    case = only(
        tmp_path,
        """
        operator = "greater"
        dtype = "float16"
        inputs.b = { values = 2, shape = [2], constant = true }
        inputs.a = [1, 3]
        expected = [0, 1]
        tolerance = { ulp = 0 }
        """,
    )
    assert (case.steps[0].inputs, case.dtype, case.inputs["b"].constant) == (("a", "b"), "float16", True)
    assert (str(case.expected["output"]), case.tolerance) == ("uint8[2]", Tolerance(metric="ULP", value=0))


@pytest.mark.parametrize(
    ("operator", "operands", "dtypes"),
    [
        ("gather", "input indices", "float16 int32"),
        ("where", "condition trueValue falseValue", "uint8 float16 float16"),
        ("dequantizeLinear", "scale", "float16"),
        ("gemm", "a b c", "float16 float16 float16"),
    ],
)
def test_a_shape_is_enough_and_each_operand_gets_a_type_that_it_may_have(
    tmp_path, operator, operands, dtypes
):
    names = operands.split() + ["input", "zeroPoint"] * (operator == "dequantizeLinear")
    shapes = "".join(f"inputs.{name}.shape = [4, 4]\n" for name in names)
    case = only(tmp_path, f'operator = "{operator}"\ndtype = "float16"\n{shapes}')
    assert [case.inputs[name].dtype for name in operands.split()] == dtypes.split()
    assert case.dtype == "float16"
    assert len({array.tobytes() for array in case.make_inputs().values()}) == len(names)


def test_lists_of_operands_and_of_outputs(tmp_path):
    concat = only(tmp_path, 'operator = "concat"\ninputs = [[1], [2, 3]]\noptions.axis = 0')
    assert resolve(concat).types["output"].shape == (3,)
    split = only(tmp_path, 'operator = "split"\ninput = [1, 2]\noptions.splits = 2\nexpected.output1 = [2]')
    assert (split.outputs, list(split.expected)) == (("output0", "output1"), ["output1"])


SWEEP = """
[[case]]
name = "sums"
operator = "reduceSum"
dtype = ["int32", "float32"]
sequence = "warm"
input = { shape = ["n", 2], recipe = { kind = "integers", low = 222, high = 254 } }
options.axes = [0]
sweep = { keepDimensions = [true, false], n = { from = 1, to = 5, times = 2 } }
"""


def test_a_sweep_makes_every_combination_and_groups_those_that_differ_in_size(tmp_path):
    cases = load_text(tmp_path, SWEEP).cases
    assert len({case.digest for case in cases}) == 12
    last = cases[-1]
    assert (last.id, last.sequence) == ("s/float32,keepDimensions=false,n=4/sums", "s/warm")
    assert last.steps[0].options == {"axes": (0,), "keepDimensions": False}
    assert [case.size for case in cases if case.sweep == last.sweep] == [2, 4, 8]
    assert last.inputs["input"].make().min() >= 222


def test_variables_stand_for_whole_shapes_values_and_options(tmp_path):
    powers = (
        'operator = "pow"\ninputs = { a.shape = "s", b = "p" }\nsweep = { s = [[2, 3], []], p = [0.5, 30] }'
    )
    cases = load_text(tmp_path, powers).cases
    assert [case.id for case in cases][1:3] == ["s/s=2x3,p=30/pow", "s/s=none,p=0.5/pow"]
    assert (cases[1].inputs["a"].shape, cases[1].inputs["b"].make().item()) == ((2, 3), 30)
    tiles = 'operator = "tile"\ninput = [1]\noptions.repetitions = ["k"]\n'
    tiles += "sweep.k = { from = 2, to = 7, step = 5 }"
    assert [case.steps[0].options["repetitions"] for case in load_text(tmp_path, tiles).cases] == [(2,), (7,)]


@pytest.mark.parametrize(("saved", "loaded"), [(">f2", "float16"), ("<f8", "float32"), ("<i8", "int64")])
def test_a_npy_file_keeps_its_type_where_webnn_has_it(tmp_path, saved, loaded):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "x.npy", np.asfortranarray(np.arange(6).reshape(2, 3).astype(saved)))
    case = only(tmp_path, "operator = 'abs'\ninput = 'data\\x.npy'")
    assert (case.dtype, case.inputs["input"].make().tolist()) == (loaded, [[0, 1, 2], [3, 4, 5]])


def test_a_bad_npy_file_is_refused_and_never_unpickled(tmp_path):
    def refusal(more=""):
        with pytest.raises(BadInput) as error:
            only(tmp_path, f'operator = "abs"\ninput = "x.npy"\n{more}')
        return str(error.value)

    path = tmp_path / "x.npy"
    assert "x.npy: cannot be read" in refusal()
    np.save(path, np.array([{}, 1], object))
    assert "is not a whole .npy file of numbers" in refusal()
    np.save(path, np.array([1j]))
    assert "holds complex128" in refusal()
    np.save(path, np.array([0.5, 1]))
    assert "not whole numbers" in refusal('dtype = "int32"')
    whole = path.read_bytes()
    for broken in (whole[:-1], whole[:20], b"", whole.replace(b"(2,)", b"(2,,")):
        path.write_bytes(broken)
        assert "is not a whole .npy file" in refusal()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input = 1", "inputs: b is missing. add takes a, b"),
        ("inputs = { a = 1, x = 2 }", "inputs: unknown input 'x'. Choose from: a, b"),
        ("inputs = [1, 2]", "inputs: must be a table, such as: inputs.a = [1, 2, 3]"),
        ("inputs = { a = [1, 2], b = [1, 2, 3] }", "step 1 (add): "),
        ("inputs = { a = 1, b = 'n' }", "inputs: b: file: must be the name of a .npy file, or a variable"),
        ("inputs = { a = 1, b = { shap = [1] } }", "inputs: b: unknown key 'shap'. Did you mean 'shape'"),
        (
            "inputs = { a = 1, b = { shape = [1], recipe.kind = 'uniform' } }",
            "inputs: b: recipe: uniform: low: ",
        ),
        ("inputs = { a = 1, b = 1 }\nexpected = [1, 2]", "expected: output: has 2 values, but shape []"),
        ("inputs = { a = 1, b = 1 }\ntolerance = 2", "tolerance: must be { ulp = 2 } or"),
        ("inputs = { a = 1, b = 1 }\ntolerance.ulp = '2'", "tolerance: ulp: must be a number, not '2'"),
        ("inputs = { a = 1, b = 1 }\nexact = 1", "exact: must be true or false, not 1"),
        ("sweep.n = { from = true, to = 2 }", "sweep: n: from: must be a whole number, not True"),
        ("inputs = { a = 1, b = 1 }\nsweep.n = [1]", 'sweep: nothing uses "n"'),
        (
            "inputs = { a = 1, b.shape = ['n'] }\nsweep.n = [1, 0]",
            "with n=0: inputs: b: shape: must be a list",
        ),
        ("sweep.n = { from = 1, to = 1_000_000_000_000 }", "sweep: makes 1,000,000,000,000 cases, over"),
    ],
)
def test_a_bad_case_is_refused_with_file_case_field_and_cause(tmp_path, text, words):
    with pytest.raises(BadInput, match=re.escape(f"s.toml: case 1 ('mine'): {words}")):
        load_text(tmp_path, f'[[case]]\nname = "mine"\noperator = "add"\n{text}')


def test_too_many_cases_or_outputs_are_refused_before_any_is_made(tmp_path):
    # Each case is itself invalid, so making one would give another message.
    entry = '[[case]]\noperator = "exp"\ninput.shape = ["n"]\nsweep.n = { from = -9999, to = 0 }\n'
    with pytest.raises(BadInput, match="makes 110,000 cases, over the limit of 100,000"):
        load_text(tmp_path, entry * 11)
    with pytest.raises(BadInput, match="1 to 8192, not 4000000000"):
        load_text(tmp_path, 'operator = "split"\ninput = [1]\noptions.splits = 4_000_000_000')


JUNK = st.sampled_from(
    [True, -1, 0, 2**62, 0.5, math.nan, "", "n", "\0.npy", [], [[]], ["n"], [{}], {}, {"n": 1}]
)


@settings(max_examples=150)
@given(st.randoms(use_true_random=False), JUNK)
def test_any_one_wrong_value_loads_or_is_refused_cleanly(random, junk):
    document = parent = tomllib.loads(SWEEP)["case"][0]
    key = random.choice(list(parent))
    while isinstance(parent[key], dict | list) and random.randrange(4):
        parent = parent[key]
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    parent[key] = junk
    try:
        outcome = all(case.digest for case in toml.read(document, "s", assembly.Ids(), Path()))
    except BadInput as error:
        outcome = str(error).startswith("case 1")
    assert outcome


def test_numbers_as_a_console_prints_them(tmp_path):
    name = "a -0, NaN, or # [Infinity]"
    text = f"""name = '{name}' # it's "odd
operator = "neg"
input = [-0, 0, NaN,-Infinity, 1e-0, Infinity, -0
]"""
    case = only(tmp_path, text)
    assert case.id == f"s/{name}"
    assert str(case.make_inputs()["input"].tolist()) == "[-0.0, 0.0, nan, -inf, 1.0, inf, -0.0]"


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_text_is_not_taken_for_numbers(tmp_path, quote):
    case = only(tmp_path, f'name = {quote}[-0, NaN]{quote}\noperator = "neg"\ninput = -0')
    assert (case.id, str(case.make_inputs()["input"])) == ("s/[-0, NaN]", "-0.0")


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        ("[1.0f]", "(at line 2, column 13). There it reads 'input = [1.0f]'."),
        ('{ shape = [1], recipe = { kind = "unifrom" } }', "unknown kind 'unifrom'. Did you mean 'uniform'"),
        ('{ shape = [1], recipe = { kind = "uniform", lo = 0 } }', "unknown key 'lo'. Did you mean 'low'"),
        ("{ shape = [1], recipe = { low = 0, high = 1 } }", "recipe: 'kind' is missing."),
        ('{ shape = [1], recipe = { kind = "ramp", start = [] } }', "ramp: start: must be a whole number"),
    ],
)
def test_slips_are_shown_in_plain_words(tmp_path, tensor, words):
    with pytest.raises(BadInput, match=re.escape(words)):
        load_text(tmp_path, f'operator = "cos"\ninput = {tensor}')


def test_a_slip_for_the_heading_of_a_case_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"unknown key 'cases'\. Did you mean 'case'"):
        load_text(tmp_path, '[[cases]]\noperator = "cos"\ninput = 1')
