"""A real model, as its user would bring it."""

from collections import Counter

import onnx
import pytest

from benchmarks.minilm import PLAIN, QUANTISED, minilm
from tests.support.farms import Farm

HIGH_SQRT = """(module (func (export "op") (param f32) (result f32)
    (f32.mul (f32.sqrt (local.get 0)) (f32.const 1.002))))"""


def nodes_of(name):
    return list(onnx.load(minilm(name)).graph.node)


def require_a_pass(report, name):
    (model,) = report["models"]
    assert (model["model"], model["status"], model["culprits"]) == (name, "pass", [])
    assert model["outputs"]["last_hidden_state"]["cosine"] > 0.98
    assert Counter(result["status"] for result in report["results"]).keys() == {"pass"}
    # Counted from the file: all its nodes but those that hold constants, move data or work on shapes.
    moving = {"Constant", "Shape", "Gather", "Unsqueeze", "Concat", "Reshape", "Transpose", "Slice", "Cast"}
    computing = {node.name for node in nodes_of(name) if node.op_type not in moving}
    assert len(computing) > 250
    assert computing <= {result["node"] for result in report["results"]}


@pytest.mark.parametrize("name", [PLAIN, QUANTISED])
def test_it_passes_on_one_machine_with_every_node_judged(opfarm, name):
    done = opfarm("run", minilm(name), "--backend", "onnxruntime:cpu", "--check")

    assert len((done.stdout + done.stderr).splitlines()) <= 30
    require_a_pass(opfarm.report(), name)


def test_it_passes_through_a_served_farm(homes):
    farm = Farm(homes)
    farm.join("worker", "--backend", "onnxruntime:cpu")
    for name in (PLAIN, QUANTISED):
        farm.opfarm("run", minilm(name), "--check")
        require_a_pass(farm.opfarm.report(), name)


def test_a_square_root_that_is_slightly_high_is_blamed_and_nothing_else(opfarm):
    (opfarm.folder / "high.wat").write_text(HIGH_SQRT)

    opfarm("run", minilm(), "--backend=wasmtime:simd", "--kernel=sqrt=high.wat", "--check", status=1)

    report = opfarm.report()
    kernels = {target["id"]: "kernel" in target["dimensions"] for target in report["targets"]}
    models = {kernels[model["target"]]: model for model in report["models"]}
    roots = [node.name for node in nodes_of(PLAIN) if node.op_type == "Sqrt"]
    assert (models[True]["status"], models[True]["culprits"]) == ("fail", roots)
    assert len(roots) == 13
    assert (models[False]["status"], models[False]["culprits"]) == ("pass", [])
    wholes = {kernels[r["target"]]: r["status"] for r in report["results"] if r["case"].endswith("/whole")}
    assert wholes == {True: "fail", False: "pass"}


def test_in_float16_its_mask_overflows_and_its_epsilons_underflow(opfarm):
    done = opfarm("run", minilm(), "--precision=float16", "--backend=onnxruntime:cpu", "--check", status=1)

    nodes = nodes_of(PLAIN)
    under_roots = {node.input[0] for node in nodes if node.op_type == "Sqrt"}
    epsilons = [node.name for node in nodes if node.output[0] in under_roots]
    (model,) = opfarm.report()["models"]
    assert (model["status"], model["culprits"]) == ("fail", ["/Mul", *epsilons])
    assert "-3.40282e+38" in done.stdout
    assert "1e-12" in done.stdout
