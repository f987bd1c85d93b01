"""The CPU build of PyTorch 2.13.0, and each fault that `standard` finds in it."""

import os
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from opfarm_orchestrator.triage.repro.script import python_script
from opfarm_suites import files
from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from tests.orchestrator.triage.answers import key_of
from tests.orchestrator.triage.test_script import WITHOUT_OPFARM
from tests.support.wheels import installed
from tests.worker.lowering.checked import case_of

FAULTS = {
    # 1 + erf(x / sqrt(2)) cancels in the negative tail, so gelu(-5.58) is 0.
    "gelu/float32/cancellation-tail-4": "F.gelu(",
    "gelu/bfloat16/cancellation-tail-4": "F.gelu(",
    # The vector code is 1 - p(x) * exp(-x^2), which cancels near 0, so erf(1.8e-7) is 0.
    "erf/bfloat16/cancellation-tiny": "torch.erf(",
    # It goes by way of float32, and so rounds twice.
    "cast/int32/ties-above-bfloat16-large": ".to(torch.bfloat16)",
    # x * relu6(x + 3) overflows before it is divided by 6.
    "hardSwish/float32/range-near-max": "F.hardswish(",
    "hardSwish/bfloat16/range-every-positive": "F.hardswish(",
    # The new state is (h - n) * z + n, which loses the digits of a small h even where z is 1.
    "gruCell/float32/special-lanes-infinity": "torch.gru_cell(",
    "gruCell/float16/special-lanes-infinity": "torch.gru_cell(",
    "gruCell/bfloat16/special-lanes-infinity": "torch.gru_cell(",
    # Squares are not scaled, so they overflow and underflow. lp_pool2d squares float16 in float16.
    "reduceL2/float32/range-times-2e70": "torch.linalg.vector_norm(",
    "reduceL2/bfloat16/range-times-2e70": "torch.linalg.vector_norm(",
    "l2Pool2d/float32/range-times-2e-100": "F.lp_pool2d(",
    "l2Pool2d/float16/range-times-2e8": "F.lp_pool2d(",
    "l2Pool2d/bfloat16/range-times-2e-100": "F.lp_pool2d(",
    # The sum of squares overflows, which leaves only the bias.
    "layerNormalization/float32/range-times-2e70": "F.layer_norm(",
    "layerNormalization/bfloat16/range-times-2e70": "F.layer_norm(",
    "instanceNormalization/float32/range-times-2e70": "F.instance_norm(",
    "instanceNormalization/bfloat16/range-times-2e70": "F.instance_norm(",
    "groupNormalization/float32/range-times-2e70": "F.group_norm(",
    "groupNormalization/bfloat16/range-times-2e70": "F.group_norm(",
    "rmsNormalization/float32/range-times-2e70": "F.rms_norm(",
    "rmsNormalization/bfloat16/range-times-2e70": "F.rms_norm(",
    # The ratio of the sizes is rounded to float32, so some ties fall the other way than the rest.
    "resample2d/float32/ties-nearest-neighbor-2x41": "mode='nearest-exact'",
}
"""One case for each operator and type that fails, with the call that is to blame."""
LACKING = r"torch has no u?int4|torch \S+ always saturates float8_e4m3fn"
TAKING_FLOAT8 = ("cast", "dequantizeLinear", "matmul")


def with_torch(home):
    home.env["PYTHONPATH"] += os.pathsep + str(installed("torch==2.13.0", dependencies=True))
    home.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, each import takes seconds longer.
    return home


@pytest.fixture
def opfarm(homes):
    return with_torch(homes("user"))


def run_without_opfarm(home, script):
    command = [sys.executable, "-c", WITHOUT_OPFARM, script]
    return subprocess.run(command, env=home.env, capture_output=True, text=True)


def script_of(home, name, spec="torch:cpu"):
    """The path of a repro script for a case of `standard`."""
    (case,) = (case for case in built_in("standard").cases if case.id == name)
    offer = Offer(backend=Spec.parse(spec).name, device=Device(variant="cpu"))
    target = Inventory().target(offer, Spec.parse(spec), worker_id="w", worker="w")
    (script := home.folder / "repro.py").write_text(python_script(target, (case,), key_of(case), None))
    return script


def test_standard_fails_only_where_the_library_is_known_to_be_wrong(opfarm):
    opfarm("run", "--no-confirm", "--suite", "standard", "--backend", "torch:cpu")

    results = opfarm.report()["results"]
    by_status = {status: [r for r in results if r["status"] == status] for status in ("pass", "fail")}
    failed = {result["case"] for result in by_status["fail"]}
    assert failed >= set(FAULTS)
    # These fail by the same cancellation without their layouts.
    assert {case.partition("/")[0] for case in failed if "/strided-" in case} == {"gelu"}
    assert {case.rpartition("/")[0] for case in failed} == {case.rpartition("/")[0] for case in FAULTS}
    assert {result["operator"] for result in by_status["pass"]} >= set(OPERATORS)
    floats = Counter(result["status"] for result in results if result["dtype"] == "float32")
    assert floats["pass"] >= 0.99 * floats.total()
    halves = Counter(result["status"] for result in results if result["dtype"] == "bfloat16")
    assert halves["pass"] >= 0.97 * halves.total()
    assert {r["operator"] for r in by_status["pass"] if r["dtype"] in FLOATS_8} == set(TAKING_FLOAT8)
    rest = [result for result in results if result["status"] not in by_status]
    assert {result["status"] for result in rest} == {"unsupported"}
    rest = [result for result in rest if not re.fullmatch(LACKING, result["detail"])]
    assert {(r["operator"], r["dtype"]) for r in rest if r["dtype"] not in ("uint32", "uint64")} == {
        ("prelu", "int8"),
        ("prelu", "int32"),
        ("prelu", "int64"),
        ("resample2d", "int8"),
    }


def test_the_web_platform_tests_fail_only_where_lp_pool2d_overflows(opfarm, wpt_data):
    opfarm("run", "--no-confirm", "--suite", wpt_data, "--backend", "torch:cpu")

    results = [result for result in opfarm.report()["results"] if result["status"] != "unsupported"]
    assert len(results) >= 2439
    wrong = Counter((r["operator"], r["dtype"], *r["findings"]) for r in results if r["status"] != "pass")
    assert wrong == {("l2Pool2d", "float16", "non-finite"): 6}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_shows_in_a_script_that_needs_no_opfarm(opfarm, name):
    script = script_of(opfarm, name)

    done = run_without_opfarm(opfarm, script)

    assert FAULTS[name] in script.read_text()
    assert (done.returncode, done.stderr) == (1, "")


def test_declining_to_divide_an_integer_by_zero_is_no_crash(opfarm):
    case = case_of("div", np.int32([1, 2]), np.int32([1, 0]))
    (opfarm.folder / "zero.json").write_text(files.dump([case.but(id="zero")]))

    opfarm("run", "zero.json", "--backend", "torch:cpu", "--no-confirm")

    (result,) = opfarm.report()["results"]
    assert (result["status"], result["detail"]) == ("unsupported", "ZeroDivisionError")


def test_a_script_gives_pytorch_float8_and_reads_it_back(opfarm):
    names = ("matmul/float8_e4m3fn/broadcast-batches", "cast/bfloat16/range-beyond-float8_e5m2")
    for name, call in zip(names, ("torch._scaled_mm(", ".clamp(-57344.0, 57344.0)"), strict=True):
        script = script_of(opfarm, name)

        done = run_without_opfarm(opfarm, script)

        assert call in script.read_text()
        assert (done.returncode, done.stderr) == (0, "")


def test_a_failure_shrinks_to_one_number_and_its_script_keeps_the_flags(opfarm):
    case, spec = "hardSwish/float32/range-near-max", "torch:cpu,mkldnn=false"
    opfarm("run", "--no-confirm", "--suite", "standard", "--case", case, "--backend", spec)
    (target,) = opfarm.report()["targets"]
    flags = {"compile": "false", "matmul_precision": "highest", "mkldnn": "false"}
    assert target["dimensions"].items() >= flags.items()
    assert target["dimensions"]["library_version"].startswith("2.13.0")

    opfarm("shrink", case)

    (failing,) = files.load(opfarm.folder / "repro" / "case.json").cases
    script = opfarm.folder / "repro" / "repro.py"
    assert failing.size == 1
    assert "torch.backends.mkldnn.enabled = False" in script.read_text()
    done = run_without_opfarm(opfarm, script)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_device_that_the_machine_lacks_says_what_it_needs(opfarm):
    words = " ".join(opfarm("run", "--backend", "torch:xpu", status=2).stderr.split())
    assert "torch:xpu is not available" in words
    assert "it needs an Intel GPU" in words


def test_compile_gives_the_compilers_own_kernels(opfarm):
    """Eager mode rounds the squares of lp_pool2d to float16. The compiler fuses them, and keeps float32."""
    cases = ("--case", "l2Pool2d/float16/range-times-2e8")
    backends = ("--backend", "torch:cpu", "--backend", "torch:cpu,compile=true")

    opfarm("run", "--no-confirm", "--suite", "standard", *cases, *backends)

    report = opfarm.report()
    compiles = {target["id"]: target["dimensions"]["compile"] for target in report["targets"]}
    statuses = {(r["operator"], compiles[r["target"]]): r["status"] for r in report["results"]}
    assert (statuses["l2Pool2d", "false"], statuses["l2Pool2d", "true"]) == ("fail", "pass")


def test_a_script_gives_pytorch_the_strides_and_the_offset(opfarm):
    cases = {case.id: case for case in built_in("standard").cases}
    unit = tuple(cases[f"relu/float32/strided-{layout}"] for layout in ("offset", "stepped"))
    offer = Offer(backend="torch", device=Device(variant="cpu"))
    target = Inventory().target(offer, Spec.parse("torch:cpu"), worker_id="w", worker="w")
    source = python_script(target, unit, key_of(unit[-1]), None)
    spy = "    print(operands[0].stride(), operands[0].storage_offset())\n    with torch.no_grad():"
    (script := opfarm.folder / "repro.py").write_text(source.replace("    with torch.no_grad():", spy))

    done = run_without_opfarm(opfarm, script)

    assert (done.returncode, done.stdout.splitlines()[:2]) == (0, ["(35, 1) 1", "(71, 2) 0"])


def test_compile_never_runs_eagerly(opfarm):
    opfarm.env["TORCHDYNAMO_DISABLE"] = "1"

    case = ("--case", "neg/float32/ordinary")
    opfarm("run", "--no-confirm", *case, "--backend", "torch:cpu,compile=true", status=None)

    (result,) = opfarm.report()["results"]
    assert result["status"] in ("error", "missing")
    assert "torch.compile is switched off" in result["detail"]
