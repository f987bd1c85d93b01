"""The oldest ONNX Runtime that opfarm accepts. The other tests record the behaviour of the pinned one."""

import re
import sys

import pytest

from tests.support.needs import ROOT
from tests.support.wheels import installed

(OLDEST,) = re.findall(r'"onnxruntime>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 13), reason="it has no wheel for this Python")


def results_of(opfarm, *selection):
    opfarm.env["PYTHONPATH"] = str(installed(f"onnxruntime=={OLDEST}.0"))
    opfarm("run", "--no-confirm", *selection, "--backend=onnxruntime:cpu")
    report = opfarm.report()
    assert report["targets"][0]["dimensions"]["library_version"] == f"{OLDEST}.0"
    return report["results"]


def test_it_runs_the_quick_suite(opfarm):
    results = results_of(opfarm, "--suite=quick")
    assert [(r["case"], r["detail"]) for r in results if r["status"] in ("crash", "error")] == []
    assert sum(result["status"] == "pass" for result in results) > 0.8 * len(results)


def test_types_that_its_binding_cannot_pass_are_no_crash(opfarm):
    cases = ("--case=dequantizeLinear/*int4/ordinary", "--case=cast/*bfloat16*")
    results = results_of(opfarm, "--suite=standard", *cases)
    assert {result["status"] for result in results} == {"unsupported"}
    assert any("is too old" in result["detail"] for result in results)
