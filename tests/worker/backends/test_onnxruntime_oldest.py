"""The oldest ONNX Runtime that opfarm accepts, and how it differs from the pinned one of the other tests."""

import json
import os
import platform
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support.needs import ROOT
from tests.support.wheels import installed
from tests.worker.backends import onnxruntime_faults
from tests.worker.backends.test_torch import run_without_opfarm, script_of

(OLDEST,) = re.findall(r'"onnxruntime>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())
GIVEN = ("quantizeLinear/float32/options-int4-blocks2x3", "cast/float32/ties-above-bfloat16")
TAKEN = ("dequantizeLinear/uint4/ordinary", "cast/bfloat16/range-beyond-float8_e5m2")
"""Cases with an output of a type that numpy lacks, and cases with such an input."""

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 13), reason="it has no wheel for this Python")


@pytest.fixture
def oldest(opfarm):
    opfarm.env["PYTHONPATH"] = str(installed(f"onnxruntime=={OLDEST}.0"))
    return opfarm


def results_of(home, *selection, options=""):
    home("run", "--no-confirm", *selection, f"--backend=onnxruntime:cpu{options}")
    report = home.report()
    assert report["targets"][0]["dimensions"]["library_version"] == f"{OLDEST}.0"
    return report["results"]


def test_it_runs_the_quick_suite(oldest):
    results = results_of(oldest, "--suite=quick")
    assert [(r["case"], r["detail"]) for r in results if r["status"] in ("crash", "error")] == []
    assert sum(result["status"] == "pass" for result in results) > 0.8 * len(results)


def test_its_binding_gives_the_types_that_numpy_lacks_but_cannot_take_them(oldest):
    results = results_of(oldest, "--suite=standard", *(f"--case={name}" for name in (*GIVEN, *TAKEN)))
    statuses = {result["case"]: result["status"] for result in results}
    assert statuses == dict.fromkeys(GIVEN, "pass") | dict.fromkeys(TAKEN, "unsupported")
    assert all("is too old" in result["detail"] for result in results if result["case"] in TAKEN)


@pytest.mark.parametrize(("name", "status"), [(GIVEN[0], 0), (GIVEN[1], 0), (TAKEN[0], 3)])
def test_a_script_does_not_take_what_the_binding_lacks_for_the_fault(oldest, name, status):
    done = run_without_opfarm(oldest, script_of(oldest, name, "onnxruntime:cpu"))
    assert (done.returncode, done.stderr) == (status, "")
    assert ("is too old to take uint4" in done.stdout) == (name in TAKEN)


@pytest.mark.parametrize("opset", [22, 23])
def test_a_later_opset_is_unsupported(oldest, opset):
    """It refuses the first by its number, and the second by the version of the file's format."""
    (result,) = results_of(oldest, "--suite=quick", "--case=abs/float32/ordinary", options=f",opset={opset}")
    assert result["status"] == "unsupported"


@pytest.mark.parametrize(
    ("declaration", "node", "weights", "words"),
    [
        (
            "(float[2, 4, 5] x) => (float[2, 4, 5] y)",
            "LayerNormalization<axis=1>(x, a, b)",
            {"a": np.ones((4, 5), "f"), "b": np.ones(5, "f")},
            "Size of scale and bias",
        ),
        (
            "(float[2, 16] x) => (float[2, 3] y)",
            "com.microsoft.MatMulNBits<K=16, N=3, bits=8, block_size=16>(x, a, b)",
            {"a": np.ones((3, 1, 16), np.uint8), "b": np.ones(3, "f")},
            "Only 4b quantization",
        ),
    ],
)
def test_declining_a_node_that_later_versions_take_is_no_crash(oldest, declaration, node, weights, words):
    model = onnx.parser.parse_model(f"{onnxruntime_faults.HEAD} {declaration} {{y = {node}}}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(model, path := oldest.folder / "model.onnx")

    results = results_of(oldest, "--suite", path)

    assert {result["status"] for result in results} == {"unsupported"}
    assert all(words in result["detail"] for result in results)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors do not trap")
def test_dividing_an_integer_by_zero_kills_it_and_costs_one_case(oldest):
    """Later versions decline to."""

    def division(divisor):
        descriptor = {"shape": [2], "dataType": "int32"}
        inputs = {
            name: {"data": [1, last], "descriptor": descriptor} for name, last in (("a", 6), ("b", divisor))
        }
        step = {"name": "div", "arguments": [{"a": "a"}, {"b": "b"}], "outputs": "y"}
        return {"name": f"by {divisor}", "graph": {"inputs": inputs, "operators": [step]}}

    (suite := oldest.folder / "divisions.json").write_text(
        json.dumps({"tests": list(map(division, (2, 0, 3)))})
    )
    results = results_of(oldest, "--suite", suite)
    assert [result["status"] for result in results] == ["pass", "crash", "pass"]
    assert "SIGFPE" in results[1]["detail"]


def test_its_truncating_quantization_is_found(oldest):
    cases = ("--suite=standard", "--case=averagePool2d/*/quantized-int8-*")
    results = results_of(oldest, *cases, options=",optimization=disabled")
    assert {(result["case"].split("/")[1], result["status"]) for result in results} == {
        ("float32", "pass"),
        ("float16", "fail"),
    }


@pytest.mark.parametrize("fault", [fault.__name__ for fault in onnxruntime_faults.FAULTS])
def test_a_fault_is_that_versions_own(oldest, fault):
    command = [sys.executable, "-P", onnxruntime_faults.__file__, fault]
    old, pinned = (
        subprocess.run(command, env=env, capture_output=True, text=True) for env in (oldest.env, os.environ)
    )
    assert (old.returncode, pinned.returncode) == (1, 0)
    assert old.stderr.splitlines()[-1].startswith("wrong: ")
