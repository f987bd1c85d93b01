"""Faults that people have reported, from `try` to the repro: mostly on a served farm, in a browser."""

import json
import math
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from opfarm_suites import files
from tests.orchestrator.triage import models
from tests.orchestrator.triage.models import chain, node
from tests.support import browsers, needs
from tests.support.farms import Farm
from tests.support.verdicts import HAS_IT, rows, verdict
from tests.support.wheels import installed

UNIFORMS = "tfjs@4.22.0:webgl,WEBGL_USE_SHAPES_UNIFORMS=true"
PATIENCE = 240_000


@pytest.fixture(scope="module")
def operator(module_homes):
    needs.program("npm", package="npm")
    farm, worker = Farm(module_homes), module_homes("worker")
    worker.env |= browsers.chromium()
    farm.join("worker", "--backend", "tfjs", "--backend", "ort-web", home=worker)
    return farm.opfarm


@pytest.fixture(scope="module")
def opened():
    """Opens a file in a browser that has no network, and waits for the page's last word."""
    with sync_playwright() as playwright:
        path = browsers.chromium()["OPFARM_BROWSER"]
        flags = ["--enable-unsafe-webgpu", *browsers.SWIFTSHADER.split()]
        with closing(playwright.chromium.launch(executable_path=path, args=flags)) as browser:

            def open_file(file):
                page = browser.new_page(offline=True)
                page.goto(file.as_uri(), timeout=PATIENCE)
                verdict(page)
                return page

            yield open_file


def shapes(path):
    return [(case.operator, *(x.shape for x in case.inputs.values())) for case in files.load(path).cases]


def test_a_sum_of_bytes_shrinks_to_the_size_at_which_it_starts_to_fail(operator, opened):
    case, backend = "reduceSum/int32/sums-uniform-4194304", "tfjs@3.9.0:wasm"
    operator("run", "--suite", "standard", "--case", case, "--backend", backend, "--no-confirm")

    operator("shrink", case, "--target", "*wasm", "-o", "sum")

    folder = operator.folder / "sum"
    (failing,) = files.load(folder / "case.json").cases
    (passing,) = files.load(folder / "neighbour.json").cases
    # The first sum of 255s that float32 cannot hold.
    assert (failing.size, passing.size) == (65_794, 65_793)
    assert {value for x in failing.make_inputs().values() for value in x.ravel().tolist()} == {255}
    operator("run", "--suite", folder, "--backend", backend, "--no-confirm")
    assert operator.statuses() == {"case/fails": "fail", "neighbour/passes": "pass"}
    assert rows(opened(folder / "repro.html"))[0][1:] == ["16777470", "16777343"]


def test_bisect_finds_the_version_that_mended_integer_sums(operator):
    runs = operator("runs").stdout.count("\n")
    range_ = ("--from", "3.6.0", "--to", "3.21.0")

    done = operator("bisect", "tfjs:wasm", "--case", "reduceSum/int32/sums-*-4194304", *range_)

    assert "failing in 3.9.0, fixed in 3.10.0" in done.stdout
    assert done.stdout.splitlines()[-1] == "3.10.0"
    assert operator("runs").stdout.count("\n") == runs


def test_the_shader_cache_fault_is_order_dependent_and_shrinks_to_two_matmuls(operator, opened):
    case = "matmul/float32/cache-rows16385-forward-2"
    table = operator("run", "--suite", "standard", "--case", case, "--backend", UNIFORMS).stdout
    assert "It is order-dependent." in " ".join(table.split())

    told = operator("shrink", case, "-o", "cache").stdout

    folder = operator.folder / "cache"
    primer, primed = shapes(folder / "case.json")
    assert (primer[0], primed[0], primed[1][0]) == ("matmul", "matmul", 16_385)
    assert math.prod(primer[1]) <= 4
    page = opened(folder / "repro.html")
    *_, expected, got = rows(page)[0]
    assert verdict(page) == HAS_IT
    assert f"expected {expected}, got {got}." in told
    assert "SwiftShader" in (folder / "report.md").read_text()


def test_twins_find_the_shader_cache_fault_from_the_reported_shapes_alone(operator):
    done = operator("try", "matmul", "[1,102400,96]", "[1,96,4]", "--twins", "--backend", UNIFORMS)

    alone, twins = done.stdout.split("With twins")
    assert "pass" in alone
    assert "FAIL" not in alone
    assert "try/matmul/twin-1x2x96-1x96x4/then-the-case" in twins
    assert "FAIL (order-dependent)" in twins


def test_a_reporter_runs_an_exported_page_and_sends_back_a_file_that_imports(opfarm, opened):
    backends = ("--backend", "tfjs:cpu", "--backend", "tfjs:webgl")
    opfarm("try", "cos", "222031363.04", "-644006247.6", *backends, "--export", "probe.html")

    page = opened(opfarm.folder / "probe.html")
    with page.expect_download() as download:
        page.get_by_role("link").click()
    download.value.save_as(sent := opfarm.folder / "sent.json")

    assert verdict(page) == HAS_IT
    assert page.locator("#reason").inner_text().splitlines() == [
        "It fails on tfjs@4.22.0:webgl.",
        "It passes on tfjs@4.22.0:cpu.",
    ]
    assert rows(page)[0][:3] == ["[0]", "222031360", "-0.97648376"]
    first, again = opfarm("import", sent, sent).stdout.split()
    assert first == again
    report = opfarm.report()
    assert [target["spec"] for target in report["targets"]] == ["tfjs@4.22.0:cpu", "tfjs@4.22.0:webgl"]
    assert "SwiftShader" in report["targets"][1]["dimensions"]["gpu"]
    assert [result["status"] for result in report["results"]] == ["pass", "fail"]
    assert report["results"][1]["worst"]["actual"] == 1

    answer = json.loads(sent.read_text())
    answer["frames"][0]["replies"] = ["AAAA"]
    sent.write_text(json.dumps(answer))
    assert "the answer to case 0 cannot be read" in opfarm("import", sent, status=2).stderr


def test_a_pad_that_1_26_folds_into_a_max_pool_is_found_among_20_nodes(opfarm):
    """The pool then ignores the zeros that the Pad added, which matters where all else is negative."""
    opfarm.env["PYTHONPATH"] += os.pathsep + str(installed("onnxruntime==1.26.0"))
    nodes = [
        *chain("x", "head", 6),
        node("Sub", ["head", "eight"], "negative"),
        node("Pad", ["negative", "pads"], "pad"),
        *chain("head", "aside", 4),
        node("MaxPool", ["pad"], "pool", kernel_shape=[2, 2]),
        node("Add", ["pool", "aside"], "sum"),
        *chain("sum", "y", 6),
    ]
    constants = {"eight": np.float32(8), "pads": [0, 0, 0, 0, 0, 0, 1, 1]}
    model = models.save(opfarm.folder / "buried.onnx", nodes, [1, 3, 6, 6], constants)
    backends = ("--backend=onnxruntime:cpu", "--backend=onnxruntime:cpu,optimization=disabled")

    opfarm("run", model, *backends)

    report = opfarm.report()
    assert len(nodes) == len(report["results"]) // 2 - 1 == 20
    assert {target["dimensions"]["library_version"] for target in report["targets"]} == {"1.26.0"}
    verdicts = sorted((each["status"], each["culprits"]) for each in report["models"])
    assert verdicts == [("fail", ["pad", "pool"]), ("pass", [])]

    opfarm("shrink", "buried.onnx/whole")

    operators, operands = models.operands_in(opfarm.folder / "repro")
    assert (operators, operands["negative"].size) == (["Pad", "MaxPool"], 1)
    script = [sys.executable, opfarm.folder / "repro/repro.py"]
    done = subprocess.run(script, env=opfarm.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout[:6]) == (1, "WRONG:")
    assert subprocess.run(script, capture_output=True).returncode == 0
    opfarm("run", "repro", backends[0], "--no-confirm", "--check", status=1)


def test_a_convolution_with_same_padding_is_wrong_in_ort_web_1_23_and_mended_later(operator, opened):
    conv = node("Conv", ["x", "w"], "conv", auto_pad="SAME_UPPER", kernel_shape=[3, 3], strides=[2, 2])
    ones = {"w": np.ones((4, 4, 3, 3), np.float32)}
    image = np.tile(np.arange(16, dtype=np.float32).reshape(4, 4), (1, 4, 1, 1))
    right = np.tile(np.float32([[180, 156], [264, 200]]), (1, 4, 1, 1))
    model = models.save(operator.folder / "same/model.onnx", [conv], image.shape, ones)
    folder = models.with_data(model, [image], [right])
    old, new = "ort-web@1.23.2:webgpu", "ort-web@1.31.1:webgpu"

    operator("run", folder, "--backend", old, "--backend", new)

    report = operator.report()
    versions = {target["id"]: target["spec"] for target in report["targets"]}
    verdicts = {versions[each["target"]]: (each["status"], each["culprits"]) for each in report["models"]}
    assert verdicts == {old: ("fail", ["conv"]), new: ("pass", [])}

    told = operator("shrink", "*/whole", "-o", "conv").stdout

    repro = operator.folder / "conv"
    assert models.operands_in(repro)[1]["x"].size < image.size
    page = opened(repro / "repro.html")
    *_, expected, got = rows(page)[0]
    assert verdict(page) == HAS_IT
    assert f"expected {expected}, got {got}." in told

    done = operator("bisect", "ort-web:webgpu", "--suite", repro, "--from", "1.23.2", "--to", "1.31.1")

    assert "failing in 1.27.0, fixed in 1.29.0" in done.stdout
