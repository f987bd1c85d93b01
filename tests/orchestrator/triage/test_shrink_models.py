"""From a model that fails to a test folder and a script, each of which must fail again."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from opfarm_orchestrator.protocol import ProfileSource
from opfarm_orchestrator.triage.repro import folder as contents
from opfarm_orchestrator.triage.simpler_models import ModelEdits
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.files.model_flags import ModelFlags
from opfarm_suites.models import suite
from opfarm_suites.models.options import ModelOptions
from tests.orchestrator.triage import models
from tests.orchestrator.triage.models import node
from tests.orchestrator.triage.test_script import ran
from tests.orchestrator.triage.test_shrink import shrunk
from tests.support.homes import install_plugin

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.uniform(0.5, 1, shape).astype(np.float32)


def written(bench, backend, model, glob="*/whole", **request):
    culprit, result = shrunk(bench, backend, model, glob=glob, **request)
    shelf, folder = bench.farm.shelf, model.parent / "repro"
    (folder / "test_data_set_0").mkdir(parents=True)
    files = contents.case_files(result, shelf) | contents.repro_file(culprit, result, shelf)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    again = bench.results(bench.run(backend, folder, confirm=False, **request))
    assert result.entry.status in [each["status"] for each in again.values()]
    return folder, contents.report(culprit, result, "repro.py", shelf)


def test_a_whole_shrinks_to_its_wrong_node_with_one_element_in_each_operand(bench, tmp_path):
    nodes = [
        *models.chain("x", "head", 3),
        node("MatMul", ["head", "w"], "product"),
        node("Neg", ["product"], "y"),
    ]
    model = models.save(tmp_path / "m.onnx", nodes, [2, 8, 24], {"w": weights(24, 40)})

    folder, report = written(bench, "fusing:products", model)

    operators, operands = models.operands_in(folder)
    assert (operators, operands["head"].tolist(), operands["w"].tolist()) == (["MatMul"], [[[1]]], [[1]])
    assert "It is the node `product` of `m.onnx`." in report
    assert "the files hold some of the model's weights" in report
    done = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout[:36]) == (1, "WRONG: element [0, 0, 0] is 1.01; ex")


@pytest.mark.parametrize("variant", ["slight", "raises"])
def test_a_bad_fusion_shrinks_to_its_two_nodes(bench, tmp_path, variant):
    """The slight one is within the tolerance that a test folder has by default."""
    model = models.with_fusion(tmp_path / "m.onnx", before=2, after=1)

    folder, report = written(bench, f"fusing:{variant}", model)

    operators, operands = models.operands_in(folder)
    assert (operators, operands["head"].shape) == (["Tanh", "Neg"], (1, 1))
    assert "They are the nodes `tanh` and `neg` of `m.onnx`." in report


def test_onnx_runtimes_script_holds_the_users_own_node_and_needs_no_opfarm(bench, tmp_path):
    """Under a budget of 0 ULP its sigmoid is wrong, but not at the 0 that most elements are."""
    name, factors = "a'\"\n`$(b)` coding: utf-7", np.zeros((3, 50), np.float32)
    factors[1, 20:40] = np.linspace(-9, 9, 20)
    nodes = [node("Mul", ["x", "w"], f"{name}."), node("Sigmoid", [f"{name}."], name)]
    model = models.save(tmp_path / "m.onnx", nodes, [3, 50], {"w": factors})
    strict = ProfileSource(name="strict", toml="[[rule]]\nulp = 0\n")

    folder, report = written(bench, "onnxruntime:cpu", model, "*/Sigmoid/*", profile=strict)

    (sigmoid,) = onnx.load(folder / "model.onnx").graph.node
    assert (sigmoid.name, models.operands_in(folder)[1][f"{name}."].size) == (name, 1)
    status, words = ran(tmp_path, (folder / "repro.py").read_text())
    assert (status, words[:22]) == (1, "WRONG: element [0, 0] ")
    assert "It is the node `` a'\" `$(b)` coding: utf-7 `` of" in report


def test_a_model_that_differs_only_from_its_folders_outputs_keeps_them(bench, tmp_path):
    """Its input is boolean and its output double, and opfarm's own types are neither."""
    nodes = [node("Not", ["x"], "n"), node("Cast", ["n"], "y", to=onnx.TensorProto.DOUBLE)]
    model = models.save(tmp_path / "m/model.onnx", nodes, [2], element=onnx.TensorProto.BOOL)
    stated = models.with_data(model, [np.array([True, False])], [np.float64([0, 7])])

    folder, _ = written(bench, "onnxruntime:cpu", stated)

    assert onnx.numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0/output_0.pb")).tolist() == [
        0,
        7,
    ]
    assert ran(tmp_path, (folder / "repro.py").read_text()) == (
        1,
        "WRONG: element [1] is 1.0; expected 7.0; reported 1.0",
    )


def test_a_number_that_float16_loses_gets_no_script_that_would_pass(bench, tmp_path):
    model = models.save(
        tmp_path / "m.onnx", [node("Add", ["x", "tiny"], "y")], [2], {"tiny": np.float32(1e-12)}
    )
    culprit, result = shrunk(bench, "onnxruntime:cpu", model, flags=ModelFlags(precision="float16"))

    with pytest.raises(BadInput, match="a number that the type cannot hold"):
        contents.repro_file(culprit, result, bench.farm.shelf)
    assert "as it was rounded, and so passes" in contents.report(culprit, result, None, bench.farm.shelf)


def edits_of(tmp_path, nodes, shape, constants, **options):
    shelf = Shelf(tmp_path / "shelf")
    model = models.save(tmp_path / "m.onnx", nodes, shape, constants, **options)
    return ModelEdits(shelf), suite.load(model, shelf, ModelOptions()).cases[-1:]


def test_a_bias_shrinks_only_with_its_filters_though_one_element_would_broadcast(tmp_path):
    conv = node("Conv", ["x", "w", "b"], "y", kernel_shape=[3, 3])
    edits, unit = edits_of(tmp_path, [conv], [1, 5, 8, 9], {"w": weights(6, 5, 3, 3), "b": weights(6)})

    assert list(map(str, edits.axes_of(unit))) == [
        "axis 3 of x",
        "axis 2 of x",
        "axis 0 of w and axis 0 of b",
        "axis 1 of x and axis 1 of w",
    ]
    assert [edits.resized(unit, edits.axes_of(unit)[0], size) is not None for size in (2, 3)] == [False, True]


def test_a_shape_operand_and_an_embeddings_indices_follow_their_axis(tmp_path):
    edits, unit = edits_of(tmp_path, [node("Reshape", ["x", "s"], "y")], [7, 6], {"s": [7, 2, 3]})
    (reshape,) = edits.resized(unit, edits.axes_of(unit)[0], 1)
    assert reshape.model.results["y"].shape == (1, 2, 3)

    lookup = [node("Gather", ["table", "x"], "y")]
    edits, unit = edits_of(tmp_path, lookup, [9], {"table": weights(900, 4)}, element=onnx.TensorProto.INT64)
    (gather,) = edits.resized(unit, edits.axes_of(unit)[0], 2)
    assert (gather.inputs["table"].shape, gather.inputs["x"].make().max()) == ((2, 4), 1)


def test_plainer_values_bring_in_no_zero_and_no_nan(tmp_path):
    nodes = [node("Abs", ["x"], "a"), node("Acos", ["w"], "angle"), node("Mul", ["a", "angle"], "y")]
    shelf, model = Shelf(tmp_path / "shelf"), models.save(tmp_path / "m.onnx", nodes, [5], {"w": -weights(5)})
    whole = suite.load(model, shelf, ModelOptions()).cases[0]

    plainer = [case.inputs["w"].make() for case in ModelEdits(shelf).values(whole, "w", thorough=True)]

    assert plainer[0].tolist() == [1] * 5
    assert all(values.all() and abs(values).max() <= 1 for values in plainer)


def test_the_command_keeps_the_users_model_and_clears_what_is_left_of_an_earlier_repro(opfarm):
    install_plugin(opfarm.plugins, "fusing", "tests.support.backends.fusing:BACKEND")
    model = models.save(
        opfarm.folder / "model.onnx", [node("Exp", ["x"], "e"), node("Sqrt", ["e"], "root")], [2]
    )
    own = model.read_bytes()
    opfarm("run", model, "--backend", "fusing:sqrt", "--no-confirm")

    assert "is not from shrink, and would be lost" in opfarm("shrink", "root", "-o", ".", status=2).stderr
    assert model.read_bytes() == own

    opfarm("shrink", "root", "--time-limit", "0s")
    (stale := opfarm.folder / "repro/test_data_set_0/input_1.pb").touch()
    done = opfarm("shrink", "model.onnx/*")
    assert "Wrote model.onnx, data.json, test_data_set_0, repro.py, report.md in repro." in done.stderr
    assert not stale.exists()
