"""A gate is green only if the models that it names were measured."""

import numpy as np
import onnx

HEADER = '<ir_version: 9, opset_import: ["": 20]> g (float[2] x) => (float[2] y)'


def test_a_folder_of_a_tree_that_cannot_be_read_keeps_the_gate_from_passing(opfarm):
    for name in ("good", "broken"):
        (data := opfarm.folder / "tree" / name / "test_data_set_0").mkdir(parents=True)
        onnx.save(onnx.parser.parse_model(f"{HEADER} {{ y = Neg(x) }}"), data.parent / "model.onnx")
        for file, values in (("input_0.pb", [1, 2]), ("output_0.pb", [-1, -2])):
            onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(values)), data / file)
    (opfarm.folder / "tree" / "broken" / "model.onnx").write_bytes(b"")

    done = opfarm("run", "tree", "--backend", "numpy", "--check", status=3)

    assert "It could not be read" in done.stdout
    statuses = {model["model"]: model["status"] for model in opfarm.report()["models"]}
    assert statuses == {"tree/good": "pass", "tree/broken": "inconclusive"}


def test_nodes_cannot_pass_for_a_model_that_no_target_runs_whole(opfarm):
    body = '{ e = Exp(x)  y = Einsum<equation="i,i->i">(e, e) }'
    onnx.save(onnx.parser.parse_model(f"{HEADER} {body}"), opfarm.folder / "m.onnx")

    assert "no model ran whole" in opfarm("run", "m.onnx", "--backend=numpy", "--check", status=3).stderr
    opfarm("expect", "-o", "known.toml")
    assert "no model ran whole" in opfarm("wait", "--expect=known.toml", status=3).stdout
    opfarm("run", "m.onnx", "--backend=numpy", "--backend=onnxruntime:cpu", "--check")
