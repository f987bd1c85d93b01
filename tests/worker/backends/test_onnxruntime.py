import os
import platform
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Float16Mode, Setup, Unavailable, Unsupported
from opfarm_worker.backends.onnxruntime import BACKEND, providers, wheels
from tests.support.wheels import installed
from tests.worker.backends.test_torch import run_without_opfarm, script_of
from tests.worker.lowering.checked import case_of

HALVES = np.ones((1, 2, 2, 2), np.float16)

ONNX_RUNTIME_1_32 = {
    # BatchNormalization is folded into x * a + b, which cancels. One of these ends in Sigmoid's tail.
    ("batch_normalization", "fail"): 2,
    ("batch_normalization_constant", "fail"): 1,
    ("subgraph", "fail"): 8,
    # The optimiser moves a QuantizeLinear past a Transpose, and then rejects the node that it made.
    ("qdq_subgraph", "crash"): 6,
}
NARROW_FAULTS = {
    # It goes by way of float32, and so rounds twice.
    "cast/int32/ties-above-bfloat16-large",
    "cast/int32/ties-below-bfloat16-large",
    # Without saturation, a value from 61,440 that rounds up past the greatest becomes NaN, not infinity.
    *(f"cast/{dtype}/range-beyond-float8_e5m2-unsaturated" for dtype in ("float32", "float16", "bfloat16")),
    *(f"quantizeLinear/{dtype}/range-beyond-float8_e5m2-unsaturated" for dtype in ("float32", "float16")),
    # A cast to the same type is a copy, which leaves an infinity unsaturated.
    "cast/float8_e5m2/range-every-to-float8_e5m2",
    # QuantizeLinear ignores a float8 zero point.
    *(f"quantizeLinear/float32/options-{dtype}-zero-point" for dtype in FLOATS_8),
}
FUSED_FAULTS = {
    # QLinearSoftmax rounds the reciprocal of the output's scale down to a whole number.
    ("softmax/float32", "fail"): 8,
    # QGemm takes the bias's scale for the product of the other two.
    ("gemm/float32", "fail"): 4,
    # The optimiser makes a QLinearConcat with float16 scales, which that operator does not take.
    ("concat/float16", "crash"): 4,
}


def compute(operator, *arrays, **options):
    (device,) = BACKEND.devices()
    case = case_of(operator, *arrays, **options)
    return BACKEND.open(Setup(device=device)).run(resolve(case), case.make_inputs())


def test_a_stack_of_matrices_of_bytes_takes_a_zero_point_for_each_column():
    a, b = np.uint8([[[1, 2]], [[3, 4]]]), np.uint8([[[5, 6], [7, 8]], [[9, 10], [11, 12]]])
    (y,) = compute("matmulInteger", a, b, bZeroPoint=np.uint8([5, 10])).arrays.values()
    assert y.tolist() == [[[4, -8]], [[36, 8]]]


def test_declining_to_divide_an_integer_by_zero_is_no_crash():
    with pytest.raises(Unsupported, match="Integer division by zero"):
        compute("div", np.int32([1, 2]), np.int32([1, 0]))


@pytest.mark.parametrize("opset", ["21", "23"])
def test_no_kernel_for_attention_takes_a_scale_of_zero(opset):
    (device,) = BACKEND.devices()
    case = case_of("attention", *[HALVES.astype("f")] * 3, scale=0.0)
    with pytest.raises(Unsupported, match="scale"):
        BACKEND.open(Setup(device=device, options={"opset": opset})).run(resolve(case), case.make_inputs())


def test_more_positions_than_a_rotary_table_has_rows_are_unsupported():
    x, table = np.ones((1, 1, 3, 2), "f"), np.ones((2, 1), "f")
    with pytest.raises(Unsupported, match="cos_cache"):
        compute("rotaryEmbedding", x, table, table, positions=np.int64([[0, 1, 0]]))


def test_the_cpu_wheel_has_one_target_and_finding_it_does_not_load_onnx():
    script = (
        "import sys; from opfarm_worker.backends.onnxruntime import BACKEND;"
        "print([device.variant for device in BACKEND.devices()], 'onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['cpu'] False"


@pytest.mark.parametrize(
    ("operator", "options", "mode"),
    [
        ("exp", {}, Float16Mode.FLOAT32),
        ("averagePool2d", {"layout": "nhwc"}, Float16Mode.FLOAT32),
        ("roundEven", {}, None),
        ("transpose", {}, None),
        ("cast", {"dataType": "float32"}, None),
    ],
)
def test_float16_is_said_to_be_computed_in_float32_only_where_the_runtime_casts_it(operator, options, mode):
    assert compute(operator, HALVES, **options).computed_as is mode


@pytest.mark.parametrize(
    ("operator", "dtype", "options", "words"),
    [
        ("reduceSum", np.uint32, {}, "Could not find an implementation for ReduceSum"),
        ("maxPool2d", np.int32, {}, r"tensor\(int32\).*MaxPool"),
        ("maxPool2d", np.float32, {"padding": (2, 0, 0, 0)}, "Pad should be smaller"),
    ],
)
def test_what_the_runtime_declines_is_unsupported(operator, dtype, options, words):
    with pytest.raises(Unsupported, match=words):
        compute(operator, HALVES.astype(dtype), **options)


def test_a_refusal_that_only_the_optimiser_makes_is_a_crash_in_1_26(opfarm):
    """That version folds a Pad into the MaxPool after it, and then finds the pool's padding too large."""
    opfarm.env["PYTHONPATH"] += os.pathsep + str(installed("onnxruntime==1.26.0"))
    cases = ("--suite", "standard", "--case", "maxPool2d/float*/fusion-after-pad")
    backends = ("--backend=onnxruntime:cpu", "--backend=onnxruntime:cpu,optimization=disabled")

    opfarm("run", "--no-confirm", "--check", *cases, *backends, status=1)

    report = opfarm.report()
    levels = {target["id"]: target["dimensions"]["optimization"] for target in report["targets"]}
    assert {target["dimensions"]["library_version"] for target in report["targets"]} == {"1.26.0"}
    assert Counter((levels[r["target"]], r["status"]) for r in report["results"]) == {
        ("all", "crash"): 2,
        ("disabled", "pass"): 2,
    }
    for result in report["results"]:
        assert result["status"] == "pass" or "the optimiser rejects its own rewrite" in result["detail"]


def test_a_provider_that_would_leave_the_work_to_the_cpu_is_no_target(monkeypatch):
    """Azure's provider takes no node, as one without its device does."""
    monkeypatch.setattr(
        providers, "present", lambda: {"idle": "AzureExecutionProvider", "cpu": "CPUExecutionProvider"}
    )
    (device,) = BACKEND.devices()
    assert device.lacking == {"idle": "it does not start: its device, driver or libraries are missing"}
    session = BACKEND.open(Setup(device=device.model_copy(update={"variant": "idle"})))
    case = case_of("exp", np.ones(2, np.float32))
    with pytest.raises(Unsupported, match="fallback to CPU EP"):
        session.run(resolve(case), case.make_inputs())


@pytest.mark.parametrize(
    ("system", "architecture", "vendors", "name"),
    [
        ("Linux", "x86_64", [], "onnxruntime"),
        ("Linux", "x86_64", [wheels.INTEL, wheels.NVIDIA], "onnxruntime-gpu"),
        ("Linux", "x86_64", [wheels.INTEL], "onnxruntime-openvino"),
        ("Linux", "x86_64", [wheels.AMD], "onnxruntime-migraphx"),
        ("Windows", "x86_64", [], "onnxruntime-directml"),
        ("Windows", "x86_64", [wheels.NVIDIA], "onnxruntime-gpu"),
        ("Darwin", "x86_64", [wheels.AMD], "onnxruntime"),
    ],
)
def test_the_wheel_for_each_machine(system, architecture, vendors, name):
    assert wheels.choose(system, architecture, vendors).name == name


def test_gpus_are_found_by_their_render_nodes(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for node, vendor in {"renderD128": "0x8086\n", "card1": "0x1002\n"}.items():
        (tmp_path / node / "device").mkdir(parents=True)
        (tmp_path / node / "device" / "vendor").write_text(vendor)
    assert wheels.gpu_vendors(tmp_path) == {wheels.INTEL}


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("onnxruntime", 'it is not installed: pip install "opfarm[onnx]" "onnxruntime-gpu[cuda,cudnn]"'),
        ("onnx", 'it needs the onnx package: pip install "opfarm[onnx]"'),
    ],
)
def test_its_absence_is_one_line_that_says_what_to_install(monkeypatch, missing, words):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.setattr(wheels, "best", lambda: wheels.FOR_NVIDIA)
    with pytest.raises(Unavailable) as raised:
        BACKEND.devices()
    assert str(raised.value) == words


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux")
def test_beside_a_gpu_the_cpu_wheel_names_the_better_one(opfarm):
    (tool := opfarm.folder / "nvidia-smi").write_text("#!/bin/sh\n")
    tool.chmod(0o755)
    opfarm.env["PATH"] += f":{opfarm.folder}"
    words = " ".join(opfarm("run", "--backend", "onnxruntime:cuda", status=2).stderr.split())
    assert "onnxruntime:cuda is not available" in words
    assert 'pip install "onnxruntime-gpu[cuda,cudnn]"' in words


def test_the_tail_of_sigmoid_is_found(opfarm):
    cases = ("--case", "sigmoid/float32/range-exponents-*")
    opfarm("run", "--no-confirm", "--suite", "standard", *cases, "--backend", "onnxruntime:cpu")
    results = {result["case"].rpartition("-")[2]: result for result in opfarm.report()["results"]}
    assert (results["positive"]["status"], results["negative"]["status"]) == ("pass", "fail")
    worst = results["negative"]["worst"]
    assert -19 < worst["inputs"][0] < -15
    assert worst["actual"] == 0 < 1e-9 < worst["expected"]


def test_quantized_graphs_fail_only_in_fused_kernels_that_are_known_to_be_wrong(opfarm):
    cases = (f"--case={name}/*/quantized-*" for name in ("softmax", "gemm", "concat", "averagePool2d"))
    backends = ("--backend=onnxruntime:cpu", "--backend=onnxruntime:cpu,optimization=disabled")

    opfarm("run", "--no-confirm", "--suite=standard", *cases, *backends)

    report = opfarm.report()
    (fusing,) = (each["id"] for each in report["targets"] if each["dimensions"]["optimization"] == "all")
    wrong = [result for result in report["results"] if result["status"] != "pass"]
    assert {result["target"] for result in wrong} == {fusing}
    assert Counter((r["case"].rpartition("/")[0], r["status"]) for r in wrong) == FUSED_FAULTS


def test_sums_of_int64_lose_what_float64_cannot_hold():
    for operator in ("reduceSum", "reduceL1"):
        assert compute(operator, np.int64([2**53, 1])).arrays["y0"] == 2**53


def test_conversions_of_the_narrow_types_fail_only_where_the_runtime_is_known_to_be_wrong(opfarm):
    cases = ("--case=*float8*", "--case=*int4*", "--case=cast/*bfloat16*")

    opfarm("run", "--no-confirm", "--suite=standard", *cases, "--backend=onnxruntime:cpu")

    results = [result for result in opfarm.report()["results"] if result["status"] != "unsupported"]
    wrong = {result["case"]: result["status"] for result in results if result["status"] != "pass"}
    assert wrong == dict.fromkeys(NARROW_FAULTS, "fail")
    passed = " ".join(result["case"] for result in results if result["status"] == "pass")
    for dtype in (*FLOATS_8, *INTEGERS_4):
        assert f"dequantizeLinear/{dtype}/ordinary" in passed
        assert f"quantizeLinear/float32/options-{dtype}-blocks2x3" in passed


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("cast/int32/ties-above-bfloat16-large", 1),
        ("cast/bfloat16/range-beyond-float8_e5m2-unsaturated", 1),
        ("cast/float8_e5m2/range-every-to-float8_e5m2", 1),
        ("quantizeLinear/float32/options-float8_e4m3fn-zero-point", 1),
        ("cast/bfloat16/range-beyond-float8_e5m2", 0),
        ("quantizeLinear/float32/options-int4-blocks2x3", 0),
        ("dequantizeLinear/uint4/ordinary", 0),
    ],
)
def test_a_script_passes_the_narrow_types_without_opfarm(opfarm, name, status):
    done = run_without_opfarm(opfarm, script_of(opfarm, name, "onnxruntime:cpu"))
    assert (done.returncode, done.stderr) == (status, "")


def test_the_web_platform_tests(opfarm, wpt_data):
    opfarm("run", "--no-confirm", "--suite", wpt_data, "--backend", "onnxruntime:cpu")
    results = opfarm.report()["results"]
    supported = [result for result in results if result["status"] != "unsupported"]
    passed = [result for result in supported if result["status"] == "pass"]
    assert len({result["operator"] for result in passed} & set(OPERATORS)) >= 90
    assert len(passed) >= 0.97 * len(supported) >= 0.97 * 2469
    wrong = Counter((r["case"].partition("/")[0], r["status"]) for r in supported if r["status"] != "pass")
    assert wrong == ONNX_RUNTIME_1_32
    assert {r["computed_as"] for r in passed if (r["operator"], r["dtype"]) == ("conv2d", "float16")} == {
        "float32"
    }
