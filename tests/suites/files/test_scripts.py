import json
import sys
import time

import numpy as np
import pytest

from opfarm_suites import files
from opfarm_suites.cases.case import Tolerance
from opfarm_suites.errors import BadInput
from opfarm_suites.files.scripts import sandbox
from tests.suites.files.samples import load_text, tensor, unary

NAME = "s.https.any.js"
PRELUDE = """// META: script=../resources/utils.js
'use strict';
const tensor = (data, dataType = 'float32') => ({data, descriptor: {shape: [data.length], dataType}});
const unary = (name, x, y) => ({name: `${name} ${x.data[0]}`, graph: {
  inputs: {x}, operators: [{name, arguments: [{input: 'x'}], outputs: 'y'}], expectedOutputs: {y}}});
const cases = [4, 9].map(n => unary('sqrt', tensor([n]), tensor([n ** 0.5])));
"""
REGISTER = "webnn_conformance_test(cases, buildAndExecuteGraph, getZeroULPTolerance);"
UTILS = """'use strict';
const variant = new URLSearchParams(location.search).get('device');
const getPrecisionTolerance = (graph, operands) =>
    ({metricType: 'ULP', value: graph.operators.length > 1 ? operands.wide.shape[0] : 5});
async function webnn_conformance_test() { await navigator.ml.createContext(); }
"""


def load_script(folder, text):
    return load_text(folder, PRELUDE + text, NAME)


@pytest.fixture
def checkout(tmp_path):
    """The folder of the tests, beside that of their resources."""
    for name in ("resources", "tests"):
        (tmp_path / name).mkdir()
    (tmp_path / "resources/utils.js").write_text(UTILS)
    return tmp_path / "tests"


@pytest.mark.parametrize(
    "ending",
    [
        REGISTER,
        """if (navigator.ml) cases.filter(isTargetTest).forEach(
             each => webnn_conformance_test(buildAndExecuteGraph, getZeroULPTolerance, each));""",
    ],
    ids=["all at once", "one by one"],
)
def test_cases_from_a_loop_are_those_of_the_same_json(tmp_path, ending):
    exact = {"metric": "ULP", "value": 0}
    tests = [
        unary("sqrt", tensor([n * n], [1]), f"sqrt {n * n}", tensor([n], [1]), tolerance=exact)
        for n in (2, 3)
    ]
    assert load_script(tmp_path, ending).cases == load_text(tmp_path, json.dumps(tests), "s.json").cases


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        ("[NaN, -Infinity, -0, 2 ** 60]", np.float32([np.nan, -np.inf, -0.0, 2**60])),
        ("Float32Array.of(0.1, -0)", np.float32([0.1, -0.0])),
        ("[2n ** 63n - 1n, -(2 ** 63), 7]", np.int64([2**63 - 1, -(2**63), 7])),
        ("BigUint64Array.of(2n ** 64n - 1n)", np.uint64([2**64 - 1])),
    ],
)
def test_what_json_cannot_say_keeps_its_bits(tmp_path, data, wanted):
    script = f"const x = tensor({data}, '{wanted.dtype}'); webnn_conformance_test([unary('identity', x, x)]);"
    (case,) = load_script(tmp_path, script).cases
    assert case.make_inputs()["x"].tobytes() == wanted.tobytes()


def test_the_tolerance_is_that_of_utils_and_sees_the_shapes_inside_a_graph(checkout):
    script = """cases[1].graph.operators = [
          {name: 'expand', arguments: [{input: 'x'}, {newShape: [7]}], outputs: 'wide'},
          {name: 'reduceMean', arguments: [{input: 'wide'}, {options: {keepDimensions: true}}],
           outputs: 'y'}];
        webnn_conformance_test(cases, buildAndExecuteGraph, getPrecisionTolerance);"""
    assert [case.tolerance.value for case in load_script(checkout, script).cases] == [5, 7]
    (checkout.parent / "resources/utils.js").unlink()
    assert [case.tolerance for case in load_script(checkout, script).cases] == [None, None]


def test_a_files_own_tolerance_holds_where_it_gives_a_number(tmp_path):
    script = """cases.push(unary('neg', tensor([1], 'int32'), tensor([-1], 'int32')));
        webnn_conformance_test(cases.slice(1), buildAndExecuteGraph, graph => ({metricType: 'ATOL',
          value: {float32: 1 / 8}[getExpectedDataTypeOfSingleOutput(graph.expectedOutputs)]}));"""
    tolerances = [case.tolerance for case in load_script(tmp_path, script).cases]
    assert tolerances == [Tolerance(metric="ATOL", value=0.125), None]


def test_a_folder_skips_tests_of_the_interface(checkout):
    (checkout / "api.https.any.js").write_text("promise_test(async () => new MLGraphBuilder());")
    with pytest.raises(BadInput, match="holds no case"):
        files.load(checkout)
    load_script(checkout, REGISTER)
    suite = files.load(checkout.parent)
    assert [case.id for case in suite.cases] == ["tests/s/sqrt 4", "tests/s/sqrt 9"]
    assert [(each.name, each.reason.partition(",")[0]) for each in suite.skipped] == [
        ("tests/api", "it registers no case with webnn_conformance_test"),
    ]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("", "registers no case"),
        ("const x = [1,", "line 7: throws SyntaxError"),
        ("\n(() => { throw new Error('no table'); })();", "line 8: throws Error: no table"),
        ("throw 'no table';", "throws no table"),
        ("(function again() { again(); })();", "call stack"),
        ("const all = []; for (;;) all.push(new Float64Array(2 ** 22));", "256 MiB of memory"),
        ("new Float64Array(2 ** 27);", "256 MiB of memory"),
        ("'\0'", "NUL"),
        ("webnn_conformance_test([null]);", "case 1: graph"),
        ("webnn_conformance_test(cases, buildAndExecuteGraph, () => lacking);", "lacking is not defined"),
        (f"cases[1].graph.operators[0].name = 'sqtr'; {REGISTER}", r"case 2 \('sqrt 9'\).*'sqrt'"),
    ],
)
def test_a_bad_script_is_refused_with_the_cause(checkout, script, words):
    with pytest.raises(BadInput, match=f"{NAME}: .*{words}"):
        load_script(checkout, script)


def test_an_error_says_which_script_was_missing(tmp_path):
    with pytest.raises(BadInput, match=r"toHalf is not defined \(it ran without \.\./resources/utils\.js"):
        load_script(tmp_path, "toHalf(1);")


def test_an_error_in_an_included_script_names_it(checkout):
    (checkout.parent / "resources/utils.js").write_text("\nnull.x;")
    with pytest.raises(BadInput, match=r"resources/utils\.js: line 2: throws TypeError"):
        load_script(checkout, REGISTER)


@pytest.mark.parametrize("script", ["for (;;);", "Array.prototype.includes.call({length: 2 ** 50}, 1);"])
def test_an_endless_script_ends_at_the_deadline(tmp_path, monkeypatch, script):
    monkeypatch.setattr(sandbox, "SECONDS", 1)
    start = time.monotonic()
    with pytest.raises(BadInput, match="did not end within 1 s"):
        load_script(tmp_path, script)
    assert time.monotonic() - start < 10


def test_a_script_has_no_way_to_files_or_the_network(checkout):
    other = checkout.parent / "other/script.js"
    other.parent.mkdir()
    other.write_text("var included = true;")
    names = ["std", "os", "require", "process", "fetch", "XMLHttpRequest", "importScripts", "included"]
    script = f"""\n// META: script={other}\n// META: script=../other/script.js
        throw `found [${{{names}.filter(name => name in globalThis)}}]`;"""
    with pytest.raises(BadInput, match=r"found \[\]"):
        load_script(checkout, script)


def test_without_the_engine_it_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)
    with pytest.raises(BadInput, match=r"opfarm\[wpt\]"):
        load_script(tmp_path, REGISTER)


def test_the_commands_take_a_script(opfarm, tmp_path):
    path = tmp_path / NAME
    path.write_text(f"{PRELUDE}cases[1].graph.expectedOutputs.y.data = [4]; {REGISTER}")
    assert "1 agree, 1 disagree" in opfarm("suite", "check", path, status=1).stdout
    opfarm("run", "--no-confirm", "--suite", path, "--backend", "numpy")
    statuses = {result["case"]: result["status"] for result in opfarm.report()["results"]}
    assert statuses == {"s/sqrt 4": "pass", "s/sqrt 9": "fail"}
    path.write_text("throw new Error('no table');")
    assert "no table" in opfarm("suite", "check", path, status=2).stderr
