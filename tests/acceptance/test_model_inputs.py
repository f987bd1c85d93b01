"""A model's way from the command line into a run."""

import shlex
from xml.etree import ElementTree

import numpy as np

from tests.suites.models.model_files import saved

ABS = "g (float[n, 2] x, float[m] z) => (float[n, 2] y, float[m] w) { y = Abs(x)  w = Neg(z) }"


def test_the_command_in_a_report_repeats_a_models_inputs(opfarm):
    saved(opfarm.folder / "my model.onnx", ABS)
    np.save(opfarm.folder / "z.npy", np.float32([1, 2, 3]))
    flags = ["--input", "z=z.npy", "--dim", "n=5"]
    done = opfarm("run", "my model.onnx", *flags, "--backend", "planted:skews", "--no-confirm")
    # Progress shows only on a machine that is slow.
    notes = [line for line in done.stderr.splitlines() if not line.startswith("Reading")]
    assert notes[0] == "my model.onnx: made up x. --input NAME=FILE gives your own."

    first = next(each for each in opfarm.report()["results"] if each["case"] == "my model.onnx/Abs/0")
    assert first["status"] == "fail"
    junit = ElementTree.fromstring(opfarm("report", "--format", "junit").stdout)
    commands = (failure.text.splitlines()[-1] for failure in junit.iter("failure"))
    command = next(each for each in commands if first["case"] in each)
    assert shlex.join(flags) in command
    cd, _, call = command.partition(" && ")
    assert shlex.split(cd) == ["cd", str(opfarm.folder)]
    opfarm(*shlex.split(call)[1:], "--no-confirm")
    (again,) = opfarm.report()["results"]
    assert again["worst"] == first["worst"]


def test_a_bad_model_exits_with_2_and_leaves_no_run(opfarm):
    (opfarm.folder / "m.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in opfarm("run", "m.onnx", status=2).stderr
    assert opfarm("runs", "--json").stdout.strip() == "[]"
