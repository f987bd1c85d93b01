import sys

import pytest

from opfarm_worker.backend import Unavailable
from opfarm_worker.backends.browser import ort_web
from tests.support import browsers, needs

OVERFLOW = "reduceLogSumExp/float32/range-offset-1000"
ORDINARY = [f"{operator}/float32/ordinary" for operator in ("reduceLogSumExp", "conv2d", "greater", "gather")]
NO_WEBGPU_KERNEL = "softsign/float32/ordinary"
HALF = "add/float16/ordinary"
FOUR_BITS = [f"dequantizeLinear/{dtype}/ordinary" for dtype in ("int4", "uint4")]
NO_SUCH_TENSOR = {
    "quantizeLinear/float32/options-int4-blocks1x1": "unsupported type: int4",
    "add/bfloat16/ordinary": "bfloat16 as an input or an output",
}


@pytest.fixture(scope="module")
def results(module_homes):
    """By variant and case."""
    needs.program("npm", package="npm")
    opfarm = module_homes("ort-web")
    opfarm.env |= browsers.chromium()
    cases = [f"--case={case}" for case in (OVERFLOW, *ORDINARY, NO_WEBGPU_KERNEL, HALF)]
    cases += [f"--case={case}" for case in (*FOUR_BITS, *NO_SUCH_TENSOR)]
    opfarm("run", "--no-confirm", "--suite", "standard", *cases, "--backend", "ort-web")
    report = opfarm.report()
    variants = {target["id"]: target["dimensions"]["variant"] for target in report["targets"]}
    return {(variants[result["target"]], result["case"]): result for result in report["results"]}


def test_ordinary_cases_pass_on_both_variants(results):
    assert {results[variant, case]["status"] for variant in ("wasm", "webgpu") for case in ORDINARY} == {
        "pass"
    }


def test_the_overflow_of_log_sum_exp_is_found_on_webgpu_alone(results):
    found = results["webgpu", OVERFLOW]
    assert (found["status"], found["findings"]) == ("fail", ["non-finite"])
    assert found["worst"]["actual"] == "Infinity"
    assert results["wasm", OVERFLOW]["status"] == "pass"


@pytest.mark.parametrize(("case", "words"), [(NO_WEBGPU_KERNEL, "fallback to CPU"), (HALF, "requires f16")])
def test_what_webgpu_lacks_does_not_run_in_wasm_instead(results, case, words):
    assert (results["webgpu", case]["status"], results["wasm", case]["status"]) == ("unsupported", "pass")
    assert words in results["webgpu", case]["detail"]


def test_four_bit_inputs_run_and_what_the_librarys_tensors_cannot_hold_is_unsupported(results):
    assert [results["wasm", case]["status"] for case in FOUR_BITS] == ["pass", "pass"]
    for case, words in NO_SUCH_TENSOR.items():
        assert results["wasm", case]["status"] == "unsupported"
        assert words in results["wasm", case]["detail"]


DILATED_POOL = """
operator = "maxPool2d"
input = [[[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12], [13, 14, 15, 16]]]]
options = { windowDimensions = [2, 2], dilations = [2, 2] }
expected = [11, 12, 15, 16]
"""


def by_build(opfarm, *arguments):
    opfarm.env |= browsers.chromium()
    table = opfarm("run", "--no-confirm", *arguments).stdout
    report = opfarm.report()
    builds = {target["id"]: target["dimensions"]["build"] for target in report["targets"]}
    return " ".join(table.split()), {
        (builds[each["target"]], each["dtype"]): each for each in report["results"]
    }


def test_the_packages_default_build_is_loaded_unless_the_other_is_named(opfarm):
    needs.program("npm", package="npm")
    (opfarm.folder / "pool.toml").write_text(DILATED_POOL)
    backends = ("--backend=ort-web@1.31.1:webgpu", "--backend=ort-web@1.31.1:webgpu,build=webgpu")

    table, found = by_build(
        opfarm, "--suite", "pool.toml", "--suite", "standard", "--case=pool/*", f"--case={HALF}", *backends
    )

    assert {key: result["status"] for key, result in found.items()} == {
        ("default", "float32"): "fail",
        ("webgpu", "float32"): "pass",
        ("default", "float16"): "unsupported",
        ("webgpu", "float16"): "unsupported",
    }
    worst = found["default", "float32"]["worst"]
    assert (worst["expected"], worst["actual"]) == (11, 6)
    assert (
        "default build, ort.min.mjs, whose WebGPU kernels are JSEP's: ort-web@1.31.1 webgpu chromium."
        in table
    )


def test_a_refusal_that_only_the_optimiser_makes_is_a_crash(opfarm):
    """This version folds a Pad into the MaxPool after it, and then finds the pool's padding too large."""
    needs.program("npm", package="npm")
    opfarm.env |= browsers.chromium()
    spec = "--backend=ort-web@1.31.1:wasm"
    cases = ("--suite", "standard", "--case", "maxPool2d/float32/fusion-after-pad")

    opfarm("run", "--no-confirm", "--check", *cases, spec, f"{spec},optimization=disabled", status=1)

    optimised, plain = opfarm.report()["results"]
    assert (optimised["status"], plain["status"]) == ("crash", "pass")
    assert "the optimiser rejects its own rewrite" in optimised["detail"]
    assert "Pad should be smaller than kernel" in optimised["detail"]


def test_the_opset_of_the_spec_reaches_the_browser(opfarm):
    """Add has int8 only since opset 14, and the refusal of it is the library's own."""
    needs.program("npm", package="npm")
    opfarm.env |= browsers.chromium()
    cases = ("--suite=standard", "--case=add/int8/ordinary", "--case=layerNormalization/float32/ordinary")

    opfarm("run", "--no-confirm", *cases, "--backend=ort-web@1.31.1:wasm,opset=13")

    add, layer = sorted(opfarm.report()["results"], key=lambda result: result["case"])
    assert (add["status"], layer["status"]) == ("unsupported", "pass")
    assert "'tensor(int8)' of input parameter" in add["detail"]
    assert "decomposition" in layer["detail"]


def test_without_onnx_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(Unavailable, match=r"opfarm\[onnx\]"):
        ort_web.BACKEND.devices()
