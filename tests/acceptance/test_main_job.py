"""`opfarm run`, as a newcomer meets it."""

import csv
import io
import json
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.support.needs import lacks


@pytest.fixture(scope="module")
def first(module_homes):
    opfarm = module_homes("newcomer", cold=True)
    return opfarm, opfarm("run", "--label", "first"), opfarm.report()


def on(report, wanted):
    ids = {target["id"] for target in report["targets"] if wanted(target)}
    return [result for result in report["results"] if result["target"] in ids]


def is_mesa(target):
    return target["backend"] == "wgpu" and "llvmpipe" in target["dimensions"]["gpu"]


def test_every_case_has_one_result_on_every_target(first):
    _, _, report = first
    pairs = [(result["case"], result["target"]) for result in report["results"]]

    assert report["run"]["state"] == "complete"
    assert {"numpy", "wasmtime:scalar", "wasmtime:simd"} <= {target["spec"] for target in report["targets"]}
    assert len(set(pairs)) == len(pairs) == len({case for case, _ in pairs}) * len(report["targets"])


def test_the_matrix_fits_a_plain_terminal_and_the_last_line_leads_to_the_page(first):
    _, done, _ = first

    assert max(map(len, done.stdout.splitlines())) <= 100
    assert "\x1b" not in done.stdout
    assert len((done.stdout + done.stderr).splitlines()) <= 70
    assert "passing on every target" in done.stdout
    page = Path(url2pathname(urlsplit(done.stderr.splitlines()[-1].split()[-1]).path))
    assert "<html" in page.read_text("utf-8")


def test_all_prints_every_row(first):
    opfarm, _, _ = first
    words = "float32", "float16", "int32", "pow 30", "conv2d+sigmoid", "layerNormalization"

    shown = opfarm("wait", "first", "--all").stdout
    assert all(word in shown for word in words)


def test_wasmtime_passes_everything_with_the_same_bits_every_time(first):
    opfarm, _, report = first
    opfarm("run", "--backend", "wasmtime")
    results = on(report, lambda target: target["backend"] == "wasmtime")

    assert {result["status"] for result in results} == {"pass"}
    hashes = {(r["case"], r["output_hash"]) for r in results + opfarm.report()["results"]}
    assert len(hashes) == len(results) / 2


def test_mesa_fails_the_cosine_of_huge_angles(first):
    _, _, report = first
    cosines = [result for result in on(report, is_mesa) if result["case"] == "cos/float32/huge"]
    if not cosines:
        lacks("Mesa's adapters (Debian packages mesa-vulkan-drivers and libgl1-mesa-dri)")

    assert all(result["status"] == "fail" and "inaccurate" in result["findings"] for result in cosines)


def test_the_longest_int32_sums_are_exact_everywhere(first):
    _, _, report = first
    sums = [
        r for r in report["results"] if r["case"].startswith("reduceSum/int32/") and "4194304" in r["case"]
    ]

    assert len(sums) == 2 * len(report["targets"])
    assert {(result["status"], result["max_ulp"]) for result in sums} == {("pass", 0)}


def test_a_report_takes_its_format_from_the_file_name(first):
    opfarm, _, report = first
    opfarm("report", "first", "-o", "out/results.csv")

    rows = list(csv.DictReader(io.StringIO((opfarm.folder / "out/results.csv").read_text("utf-8-sig"))))
    assert len(rows) == len(report["results"])


def test_devices_lists_the_targets_that_a_run_takes(first):
    opfarm, _, report = first

    listed = json.loads(opfarm("devices", "--json").stdout)
    assert {target["id"] for target in listed} == {target["id"] for target in report["targets"]}


def test_without_an_adapter_the_run_goes_on_and_says_what_to_install(opfarm):
    nowhere = str(opfarm.folder / "no-driver.json")
    opfarm.env |= dict.fromkeys(
        ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"), nowhere
    )

    done = opfarm("run", "--case", "neg/float32/*")

    assert "mesa-vulkan-drivers" in done.stderr
    assert {target["backend"] for target in opfarm.report()["targets"]} == {
        "numpy",
        "wasmtime",
        "onnxruntime",
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--suite", "quik"), "Did you mean 'quick'?"),
        (("--backend", "wasmtim"), "Did you mean 'wasmtime'?"),
        (("--backend", "wasmtime:smid"), "Did you mean 'wasmtime:simd'"),
        (("--backend", "numpy,float61=native"), "Did you mean 'float16'?"),
        (("--case", "coss/*"), "Did you mean 'cos/*'?"),
        (("--profile", "webn"), "Did you mean 'webnn'?"),
        (("--backend", "numpy", "--on", "os=plan9"), "os=plan9"),
        (("--suite", "absent.json"), "absent.json"),
        (("--timeout", "soon"), "--timeout 'soon' is not a duration"),
    ],
)
def test_a_mistake_exits_2_says_what_was_meant_and_queues_nothing(opfarm, arguments, words):
    done = opfarm("run", *arguments, status=2)

    assert words in done.stderr
    assert done.stdout == ""
    assert opfarm("runs").stdout == ""
