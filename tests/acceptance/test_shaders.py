"""Whole compute shaders, from the command line."""

import shlex
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.acceptance.test_guests import host_guests, join
from tests.support import browsers
from tests.support.needs import ROOT
from tests.support.verdicts import HAS_IT, verdict

ON_WGPU = ("--backend", "wgpu:vulkan", "--on", "kernel=*", "--no-confirm")
IN_BROWSER = ("--backend", "webgpu", "--no-confirm")
SOFTMAXES = ("--kernel", "softmax=shaders/softmax.toml", "--kernel", "softmax=shaders/naive.toml")
NAIVE = SOFTMAXES[2:]
MATMUL = ("--kernel", "matmul=shaders/matmul.toml")
TOO_MANY_ROWS, LARGE = "softmax/float32/limits-lanes-65539", "softmax/float32/range-offset-100"


@pytest.fixture(autouse=True)
def _with_shaders(opfarm):
    shutil.copytree(ROOT / "tests/worker/backends/shaders", opfarm.folder / "shaders")
    opfarm.env |= browsers.chromium()


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-webgpu", *browsers.SWIFTSHADER.split()]
        yield playwright.chromium.launch(executable_path=browsers.chromium()["OPFARM_BROWSER"], args=flags)


def cases(*globs):
    return [f"--case={glob}" for glob in globs]


def results_of(opfarm):
    """By the kernel's file, and then by case. Each kernel is on one target."""
    report, found = opfarm.report(), defaultdict(dict)
    files = {target["id"]: target["dimensions"]["kernel"].partition("=")[2] for target in report["targets"]}
    for result in report["results"]:
        found[files[result["target"]]][result["case"]] = result
    return found


def statuses(results):
    return {result["status"] for result in results.values()}


def assert_both_faults_are_named(results, said):
    assert results["softmax/float32/ordinary"]["status"] == "pass"
    assert (results[LARGE]["status"], results[LARGE]["findings"]) == ("fail", ["non-finite"])
    assert results[TOO_MANY_ROWS]["status"] == "crash"
    assert "naive.wgsl cannot be dispatched: it asks for 65,539 workgroups" in said
    assert "softmax gets NaN or infinity wrong for extreme inputs" in said


def test_standard_finds_both_faults_of_a_softmax_and_passes_a_right_one(opfarm):
    said = " ".join(opfarm("run", *SOFTMAXES, *ON_WGPU, "--check", status=1).stdout.split())

    found = results_of(opfarm)
    assert_both_faults_are_named(found["naive.toml"], said)
    right = found["softmax.toml"]
    assert statuses(right) == {"pass"}
    assert {TOO_MANY_ROWS, "softmax/float16/ordinary", "softmax/float32/options-axis2"} <= right.keys()
    assert "softmax/float32/options-axis0" not in right
    assert all(result["kernel_seconds"] > 0 for result in right.values())
    assert right[TOO_MANY_ROWS]["kernel_clock"] == "device"
    assert right[TOO_MANY_ROWS]["kernel_seconds"] < right[TOO_MANY_ROWS]["seconds"]
    assert "common to these columns, by the" in said


def test_a_tiled_matmul_passes_and_one_without_its_last_tile_does_not(opfarm):
    whole = (opfarm.folder / "shaders/matmul.toml").read_text()
    (opfarm.folder / "shaders/short.toml").write_text(
        whole.replace("ceil(b.shape[-1] / 8)", "b.shape[-1] // 8")
    )
    chosen = cases(
        *(f"matmul/float32/{name}" for name in ("ordinary", "tails-*-1?", "narrow-*", "special-*"))
    )

    opfarm("run", *MATMUL, "--kernel", "matmul=shaders/short.toml", *ON_WGPU, *chosen)

    found = results_of(opfarm)
    assert statuses(found["matmul.toml"]) == {"pass"}
    assert "never wrote 5,120 of the 5,120" in found["short.toml"]["matmul/float32/ordinary"]["detail"]


def test_chromium_agrees_and_its_repro_is_a_page_with_the_shader(opfarm, browser):
    chosen = cases(
        "softmax/float32/ordinary", TOO_MANY_ROWS, LARGE, "matmul/float32/ordinary", "*32/tails-*-17"
    )
    chosen += cases("softmax/float32/special-lanes-*", "softmax/float32/special-row-ends")
    said = " ".join(opfarm("run", *SOFTMAXES, *MATMUL, *IN_BROWSER, *chosen).stdout.split())

    found = results_of(opfarm)
    assert_both_faults_are_named(found["naive.toml"], said)
    assert statuses(found["softmax.toml"]) == statuses(found["matmul.toml"]) == {"pass"}

    opfarm("shrink", LARGE)
    page = browser.new_page(offline=True)
    page.goto((opfarm.folder / "repro/repro.html").as_uri())
    assert verdict(page) == HAS_IT
    expect(page.locator("pre")).to_contain_text("sums[lane] += exp(logits[start + i]);")
    expect(page.locator("td.wrong").first).to_have_text("NaN")


def test_a_guest_runs_a_shader(opfarm, browser):
    join(browser, host_guests(opfarm))

    opfarm("run", *NAIVE, *IN_BROWSER, "--on", "guest=*", *cases("softmax/float32/ordinary", LARGE))

    assert statuses(results_of(opfarm)["naive.toml"]) == {"pass", "fail"}


def test_a_tried_failure_shrinks_to_a_script_that_passes_once_its_shader_is_mended(opfarm):
    done = opfarm("try", "softmax", "[[1, 2], [3, 400]]", "axis=1", *NAIVE, *ON_WGPU, "--check", status=1)
    opfarm(*shlex.split(done.stderr.partition("Next: opfarm")[2]))

    def ran(text):
        (script := opfarm.folder / "script.py").write_text(text)
        done = subprocess.run([sys.executable, script], capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()[-1].partition(":")[0]

    written = (opfarm.folder / "repro/repro.py").read_text()
    assert ran(written) == (1, "WRONG")
    assert ran(written.replace("exp(logits[start + i])", "exp(logits[start + i] - 400.0)")) == (0, "right")


def test_explore_draws_for_a_shader(opfarm):
    opfarm("run", "explore", "--seed", 1, "--count", 40, *SOFTMAXES[:2], *ON_WGPU)

    results = results_of(opfarm)["softmax.toml"]
    assert sum(result["kernel_seconds"] is not None for result in results.values()) > 5


def test_a_kernel_that_hangs_twice_is_not_run_again(opfarm):
    endless = "fn op(x: f32) -> f32 { var y = x; loop { y += 1.0; if y != y { break; } } return y; }"
    (opfarm.folder / "endless.wgsl").write_text(endless)
    suite = "".join(f'[[case]]\nname = "n{n}"\noperator = "neg"\ninput = [{n}.0]\n' for n in range(6))
    (opfarm.folder / "s.toml").write_text(suite)

    opfarm("run", "s.toml", "--kernel", "neg=endless.wgsl", *ON_WGPU[:-1], "--on", "gpu=lavapipe", status=3)

    results = list(results_of(opfarm)["endless.wgsl"].values())
    assert [result["status"] for result in results] == ["timeout"] * 2 + ["error"] * 4
    assert "neg=endless.wgsl has hung twice in this run" in results[-1]["detail"]
