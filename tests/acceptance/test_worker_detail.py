"""`workers show` tells what is wrong with a worker, and what to paste on its machine."""

import json
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest

from opfarm_orchestrator.cli.worker_detail import remedy
from tests.support.farms import Farm
from tests.support.homes import eventually, install_plugin

LACKING = """
from opfarm_worker.backend import Unavailable

class Lacking:
    def devices(self):
        raise Unavailable('it is not installed: pip install "opfarm[torch]"')

BACKEND = Lacking()
"""


def test_it_gives_versions_remedies_and_errors_also_once_the_worker_is_gone(homes):
    farm, lab = Farm(homes), homes("lab")
    (lab.plugins / "lacking.py").write_text(LACKING)
    install_plugin(lab.plugins, "lacking", "lacking:BACKEND")
    farm.join("lab", home=lab)
    farm.server.end()
    eventually(lambda: "lost the coordinator" in lab.worker.stderr, "the worker to notice")
    farm.serve()
    eventually(lambda: "lost the" in json.dumps(farm.call("GET", "/workers/lab")), "its error to arrive")
    lab.worker.end()
    farm.server.end()
    farm.serve()

    shown = farm.opfarm("workers", "show", "lab").stdout

    assert f"opfarm   {version('opfarm')}\n" in shown
    assert "wasmtime:simd" in shown.partition("Targets")[2]
    assert "lost the coordinator" in shown.partition("Recent errors")[2]
    line = shown.partition("lacking: it is not installed")[2].splitlines()[1]
    words = shlex.split(line)
    assert (words[0].startswith(sys.prefix), words[-2:]) == (True, ["install", "opfarm[torch]"])
    subprocess.run(f"{line} --help", shell=True, check=True, capture_output=True)
    assert "Did you mean 'lab'" in farm.opfarm("workers", "show", "labb", status=2).stderr


@pytest.mark.parametrize(
    ("reason", "line"),
    [
        (
            'it is not installed: pip install "opfarm[onnx]" onnxruntime',
            'P install "opfarm[onnx]" onnxruntime',
        ),
        (
            'pip uninstall onnxruntime, then pip install "onnxruntime-gpu[cuda,cudnn]"',
            'P uninstall onnxruntime; P install "onnxruntime-gpu[cuda,cudnn]"',
        ),
        ("wgpu found no adapter. Install a Vulkan driver.", ""),
        ('pip install "$(date)"', ""),
        ("pip install one --index-url elsewhere", ""),
    ],
)
def test_a_remedy_holds_only_the_names_of_packages(reason, line):
    assert remedy(reason, "P") == line
