import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_suites import files
from opfarm_suites.cases.case import Tensor, Tolerance
from opfarm_suites.cases.recipes import Values
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, wpt
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.tensor import DType
from tests.suites.files.samples import load_tests, load_text, tensor, unary

GRAPH = {
    "name": "gemm [then] clamp",
    "tolerance": {"metric": "ATOL", "value": 0.5},
    "required": True,
    "graph": {
        "inputs": {"p": tensor([[1, 2], [3, 4]], [2, 2]), "q": tensor(2, [2, 2], constant=True)},
        "operators": [
            {"name": "reshape", "arguments": [{"input": "p", "anything": [2, 2]}], "outputs": "r"},
            {
                "name": "gemm",
                "arguments": [{"b": "r"}, {"a": "q"}, {"options": {"c": "p", "alpha": 0.5}}],
                "outputs": ["g"],
            },
            {
                "name": "clamp",
                "arguments": [{"input": "g"}, {"options": {"minValue": "-Infinity", "maxValue": "5n"}}],
                "outputs": "y",
            },
        ],
    },
}


def values(folder, data, dtype="float32", shape=None):
    (case,) = load_tests(folder, unary("identity", tensor(data, shape, dtype))).cases
    return case.inputs["x"].make()


def test_a_graph_of_several_operators(tmp_path):
    (case,) = load_tests(tmp_path, GRAPH).cases
    assert (case.id, case.operator, case.row) == ("s/gemm [then] clamp", "gemm", "reshape+gemm+clamp")
    assert (case.outputs, case.expected, case.tolerance) == (("y",), {}, Tolerance(metric="ATOL", value=0.5))
    reshape, gemm, clamp = case.steps
    assert reshape.options == {"newShape": (2, 2)}
    assert (gemm.inputs, gemm.named, gemm.options) == (("r", "q"), {"c": "p"}, {"alpha": 0.5})
    assert clamp.options == {"minValue": -math.inf, "maxValue": 5}
    assert case.inputs["q"].constant
    assert case.inputs["q"].make().tolist() == [[2, 2], [2, 2]]


def test_literals_are_rounded_once_and_keep_their_signs(tmp_path):
    spelt = values(tmp_path, ["NaN", "Infinity", "-Infinity", "-0", -0.0, 0.1, 10**400, "1e-45"])
    wanted = np.array([math.nan, math.inf, -math.inf, -0.0, -0.0, 0.1, math.inf, 1e-45], np.float32)
    assert spelt.tobytes() == wanted.tobytes()
    # By way of float32 this is a tie, and would round down.
    assert values(tmp_path, [1 + 2**-11 + 2**-30], "float16").tolist() == [1 + 2**-10]
    assert values(tmp_path, [f"{2**63 - 1}n", 2**53 + 1, 3.0], "int64").tolist() == [2**63 - 1, 2**53 + 1, 3]


def test_a_bare_number_fills_a_huge_shape_with_one_element(tmp_path):
    (case,) = load_tests(tmp_path, unary(x=tensor(89.5, [6000, 6000]))).cases
    assert (case.size, len(case.inputs["x"].recipe.data)) == (36_000_000, 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_loads_alike_however_it_was_saved(tmp_path, encoding):
    clean = load_tests(tmp_path, unary(x=tensor(["NaN", "-0", "-Infinity", 4], [2, 2]), name="\u00b1"))
    typed = json.dumps([unary(x=tensor("DATA", [2, 2]), name="\u00b1")], indent=2, ensure_ascii=False)
    typed = typed.replace('"DATA"', "[[NaN, -0], [-Infinity, 4]]").replace("\n", "\r\n")
    (tmp_path / "s.json").write_bytes(typed.encode(encoding))
    assert files.load(tmp_path / "s.json") == clean


def test_text_pasted_from_a_web_page_loads_alike(tmp_path):
    pasted = json.dumps(unary(name="pasted", remarks="seen on a phone"), indent=2).replace("  ", "\u00a0 ")
    assert load_text(tmp_path, f"```json\n{pasted}\n```\n", "s.json") == load_tests(
        tmp_path, unary(name="pasted")
    )


def test_a_folder_gives_unique_ids_that_end_with_the_name(tmp_path):
    (tmp_path / "sub").mkdir()
    load_tests(tmp_path / "sub", unary(), unary())
    load_tests(tmp_path, unary())
    load_text(tmp_path, 'name = "a case"\noperator = "exp"\ninput = 1', "s.TOML")
    (tmp_path / "._s.json").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.md").write_text("Not a suite.")
    suite = files.load(tmp_path)
    assert [case.id for case in suite.cases] == ["s/a case", "s#2/a case", "sub/s/a case", "sub/s#2/a case"]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (unary("rellu"), "graph: operators 1: name: unknown operator 'rellu'. Did you mean 'relu'"),
        (unary(x=tensor([1, 2, 3], [2])), "graph: inputs: x: data: has 3 values, but shape [2] holds 2"),
        (unary(x=tensor([[1, 2, 3], [4, 5, 6]], [3, 2])), "graph: inputs: x: data: is nested as [2, 3], but"),
        (unary(x=tensor([[1, 2], [3]], [2, 2])), "graph: inputs: x: data: is ragged: row 1"),
        (unary(x=tensor([1, None], [2])), "graph: inputs: x: data: element 1: is null"),
        (unary(x=tensor([1, "1,5"], [2])), "graph: inputs: x: data: element 1: must be a number, not '1,5'"),
        (unary(x=tensor([1.5], [1], "int32")), "graph: inputs: x: data: element 0: must be a whole number"),
        (
            unary(x=tensor([128], [1], "int8")),
            "graph: inputs: x: data: holds 128, but int8 runs from -128 to 127",
        ),
        (unary(x=tensor(1, [0])), "graph: inputs: x: descriptor: shape: must be a list of whole numbers"),
        (
            unary(x=tensor(1, [10**6, 10**6])),
            "graph: inputs: x: descriptor: shape: [1000000, 1000000] is over the",
        ),
        (
            unary(x=tensor(1, [1], "float64")),
            "graph: inputs: x: descriptor: dataType: unknown type 'float64'",
        ),
        (unary("exp", tensor(1, [1], "int32")), "step 1 (exp): input is int32"),
        (unary(expected=tensor(1, [3])), "the expected 'y' is float32[3], but the graph gives float32[2]"),
        (unary(expectedOutputs={}), 'expectedOutputs: belongs inside a case\'s "graph"'),
        (unary(tolerence={}), "unknown key 'tolerence'. Did you mean 'tolerance'"),
        (unary(tolerance={"metric": "RTOL", "value": 1}), "tolerance: metric: must be 'ULP' or 'ATOL'"),
        (unary(tolerance={"metric": "ULP"}), "tolerance: value: is missing"),
    ],
)
def test_a_bad_case_is_refused_with_file_case_field_and_cause(tmp_path, test, words):
    with pytest.raises(BadInput, match=re.escape(f"s.json: case 2 ('a case'): {words}")):
        load_tests(tmp_path, unary(name="fine"), test)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"tests": [\n,]}', "is not valid JSON: Unexpected text: line 2"),
        (
            b"[1,\n// a note\n2 3]",
            "is not valid JSON: Unexpected text: line 3 column 3",
        ),
        (b'{"tests": []}', "tests: has 0 items, and needs at least 1"),
        (b'{"tests": 1, "tests": 2}', "has the key 'tests' twice"),
        (b'{\n"\xe9"}', "line 2 is not UTF-8 text"),
        ('{\n\n"'.encode("utf-16") + b"\0\xd8a\0", "line 3 is not UTF-16-LE text. Save it as UTF-8"),
        pytest.param(b"[" * 100_000, "is nested too deeply", id="deep"),
        pytest.param(b"[" + b"0," * 100_000 + b"0]", "tests: makes 100,001 cases, over the limit", id="long"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, words):
    (tmp_path / "s.json").write_bytes(content)
    with pytest.raises(BadInput, match=re.escape(f"s.json: {words}")):
        files.load(tmp_path / "s.json")


def test_a_path_that_is_no_suite(tmp_path):
    with pytest.raises(BadInput, match=r"holds no \.json or \.toml file"):
        files.load(tmp_path)
    load_tests(tmp_path, unary())
    with pytest.raises(BadInput, match=r"t\.json: does not exist\. Did you mean 's\.json'"):
        files.load(tmp_path / "t.json")
    with pytest.raises(BadInput, match=r"ends with \.json, \.toml or \.js"):
        load_text(tmp_path, "", "s.yaml")


def test_a_sequence_may_not_be_broken_up(tmp_path):
    with pytest.raises(BadInput, match="must follow one another"):
        load_tests(tmp_path, unary(sequence="q"), unary(), unary(sequence="q"))


JUNK = st.sampled_from(
    [None, True, -1, 0, 2**70, 0.5, math.nan, "", "y", "\ud800", [], [[]], [None], ["p"], {}]
)


@settings(max_examples=150)
@given(st.randoms(use_true_random=False), JUNK)
def test_any_one_wrong_value_loads_or_is_refused_cleanly(random, junk):
    document = parent = json.loads(json.dumps(GRAPH))
    key = "graph"
    while isinstance(parent[key], dict | list) and random.randrange(8):
        parent = parent[key]
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    parent[key] = junk
    try:
        outcome = [case.digest for case in wpt.read(document, "s", assembly.Ids())]
    except BadInput as error:
        outcome = [str(error).removeprefix("case 1 ('gemm [then] clamp'): ") != str(error)]
    assert len(outcome) == 1
    assert outcome[0]


def assert_loads_back(folder, cases):
    text = files.dump(cases)
    json.loads(text, parse_constant=pytest.fail)
    again = load_text(folder, text, "dumped.json").cases

    def facts(case):
        return (
            case.digest,
            case.operator,
            case.row,
            case.dtype,
            case.ordinary,
            bool(case.sequence),
            bool(case.sweep),
        )

    assert list(map(facts, again)) == list(map(facts, cases))
    assert all(new.id.endswith(old.id) for old, new in zip(cases, again, strict=True))


def test_built_in_cases_load_back_from_a_dump(tmp_path):
    assert_loads_back(tmp_path, built_in("quick").cases)


def test_awkward_cases_load_back_from_a_dump(tmp_path):
    (case,) = load_tests(tmp_path, GRAPH).cases
    payload = np.array([[0x7FC00001, 0xFFC00000], [0x15AE43FD, 0x80000000]], np.uint32).view(np.float32)
    pattern = Tensor(dtype=DType.FLOAT32, shape=(2, 2), recipe=Values.of(np.array([1, 2], np.float32)))
    assert_loads_back(
        tmp_path,
        [
            case.but(
                inputs={"p": Tensor.of(payload), "q": pattern}, exact=True, sequence="q", ordinary=False
            ),
            case.but(outputs=("y", "g"), expected={"g": pattern}, row="mine", operator="clamp"),
            *load_tests(tmp_path, unary("identity", tensor([2**64 - 1], [1], "uint64"))).cases,
        ],
    )


def test_the_web_platform_tests_load_and_dump(tmp_path, wpt_data):
    suite = files.load(wpt_data)
    assert (len(suite.cases), len(suite.skipped), len({case.operator for case in suite.cases})) == (
        2482,
        0,
        95,
    )
    assert len({case.id for case in suite.cases}) == 2482
    assert "quantized conv2d+relu" in {case.row for case in suite.cases}
    assert_loads_back(tmp_path, suite.cases[::15])
