from collections import Counter

from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import TensorType
from opfarm_worker.translation.webnn import ARGUMENTS, translate
from tests.support import browsers

X = TensorType(dtype="float32", shape=(1, 1, 4, 4))

# Each gives the same wrong value or error when the WPT case is put straight to navigator.ml.
CHROMIUM_147 = {
    ("averagePool2d", "fail"): 19,  # padding counts toward the divisor
    ("maxPool2d", "fail"): 4,  # pads with zeros
    ("conv_transpose2d", "fail"): 2,
    ("conv_transpose2d", "crash"): 2,
    ("gatherND", "crash"): 1,
    ("lstm_cell", "crash"): 2,
    ("qdq_subgraph", "fail"): 1,
    ("reduce_log_sum_exp", "fail"): 2,
    ("subgraph", "fail"): 1,
}
INHERITED = {
    "matmulNBits/float32/special-lanes-nan": "gemm/float32/special-lanes-nan",
    "logSoftmax/float32/special-lanes-nan": "reduceLogSumExp/float32/special-lanes-nan",
    "rmsNormalization/float32/special-lanes-infinity": "sqrt/float32/special-lanes-infinity",
    "groupNormalization/float32/range-times-2e70": "layerNormalization/float32/range-times-2e70",
    "silu/float32/range-near-log-max": "sigmoid/float32/range-near-log-max",
}
"""A failure of each operator that WebNN lacks and that fails, with that of the step that is to blame."""


def test_every_signature_is_webnns():
    assert len(ARGUMENTS) == 95
    assert {name: OPERATORS[name].arguments for name in ARGUMENTS} == ARGUMENTS


def test_constants_stay_constants_and_what_no_output_needs_is_left_out():
    steps = (
        Step(operator="add", inputs=("x", "c"), outputs=("y",)),
        Step(operator="neg", inputs=("unused",), outputs=("dead",)),
    )
    calls = translate(resolve_steps({"x": X, "c": X, "unused": X}, steps, ["y"], ["c"]))
    assert (calls["inputs"], calls["constants"]) == (["x"], ["c"])
    assert [call["operands"] for call in calls["calls"]] == [[("a", "x"), ("b", "c")]]


def test_resampling_by_scales_leaves_the_sizes_to_the_browser():
    for options, sizes in (({"scales": (1.5, 2.0)}, None), ({"sizes": (3, 5)}, (3, 5))):
        step = Step(operator="resample2d", inputs=("x",), options=options, outputs=("y",))
        assert translate(resolve_steps({"x": X}, [step], ["y"]))["calls"][0]["options"].get("sizes") == sizes


def test_the_web_platform_tests(opfarm, wpt_data):
    opfarm.env |= browsers.chromium_with_webnn()
    opfarm("run", "--suite", wpt_data, "--backend", "webnn", "--no-confirm")
    report = opfarm.report()
    # This build takes the CPU when asked for a GPU or an NPU, and so those are no targets.
    assert [target["dimensions"]["variant"] for target in report["targets"]] == ["cpu"]
    supported = [result for result in report["results"] if result["status"] != "unsupported"]
    passed = [result for result in supported if result["status"] == "pass"]
    assert len({result["operator"] for result in passed} & set(OPERATORS)) >= 90
    assert len(passed) >= 0.97 * len(supported) >= 0.97 * 2285
    wrong = Counter((r["case"].partition("/")[0], r["status"]) for r in supported if r["status"] != "pass")
    assert wrong == CHROMIUM_147


def test_a_decomposition_fails_where_one_of_its_operators_fails_alone(opfarm):
    opfarm.env |= browsers.chromium_with_webnn()
    cases = [case for pair in INHERITED.items() for case in pair]

    opfarm("run", "--no-confirm", "--suite=standard", "--backend=webnn", *(f"--case={c}" for c in cases))

    assert opfarm.statuses() == dict.fromkeys(cases, "fail")
