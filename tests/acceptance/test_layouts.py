"""Operands that are not contiguous, from `standard` to the repro."""

import subprocess
import sys
from collections import defaultdict

import pytest

from opfarm_suites import files
from tests.support.homes import install_plugin

STANDARD = ("run", "--no-confirm", "--suite", "standard")


@pytest.fixture
def opfarm(homes):
    home = homes("user")
    install_plugin(home.plugins, "misreading", "tests.support.backends.misreading:BACKEND")
    return home


def test_standard_finds_a_misread_and_passes_no_device_that_reads_no_strides(opfarm):
    opfarm(*STANDARD, "--case", "exp/float32/strided-*", "--backend", "misreading")

    report, found = opfarm.report(), defaultdict(set)
    variants = {target["id"]: target["dimensions"]["variant"] for target in report["targets"]}
    for result in report["results"]:
        found[variants[result["target"]], result["status"]].add(result["case"].partition("strided-")[2])
    by_strides = {"transposed", "stepped", "expanded", "channels-last-operand0"}
    assert found == {
        ("sound", "pass"): {*by_strides, "offset"},
        ("ignores_strides", "fail"): by_strides,
        ("ignores_strides", "pass"): {"offset"},
        ("ignores_offset", "fail"): {"offset"},
        ("ignores_offset", "pass"): by_strides,
        ("contiguous", "unsupported"): {*by_strides, "offset"},
    }


def test_shrink_keeps_only_the_layout_that_is_misread_and_the_script_shows_it(opfarm):
    case = "add/float32/strided-stepped"
    opfarm(*STANDARD, "--case", case, "--backend", "misreading:ignores_strides")

    opfarm("shrink", case)

    (failing,) = files.load(opfarm.folder / "repro" / "case.json").cases
    assert [x.layout for x in failing.inputs.values()] == ["stepped", None]
    assert failing.size == 3  # With two elements it reads only poison, which is another finding.
    script = [sys.executable, opfarm.folder / "repro" / "repro.py"]
    done = subprocess.run(script, env=opfarm.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
