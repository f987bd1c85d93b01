import numpy as np
import onnx
import pytest

from opfarm_orchestrator.planning.targets import Machine, require_offers
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import evaluate
from opfarm_worker.backend import Setup, Unsupported
from opfarm_worker.backends.onnxruntime import BACKEND, providers, repro
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.translation.onnx import opsets
from opfarm_worker.translation.onnx.model import translate
from tests.worker.lowering.checked import case_of
from tests.worker.translation.test_onnx import ramp, small

(CPU,) = BACKEND.devices()
MACHINE = Machine("id", "name", Inventory(offers=(Offer(backend="onnxruntime", device=CPU),)))

GELU = case_of("gelu", ramp(2, 12) / 4)
LAYER = case_of("layerNormalization", ramp(2, 8), axes=(1,), scale=small(8), bias=ramp(8), epsilon=0.5)
WRITTEN_OUT_BEFORE = {"gelu": 20, "layerNormalization": 17, "hardSwish": 14}
CHANGED = [
    GELU,
    LAYER,
    case_of("layerNormalization", ramp(2, 3, 4), axes=(2, 0), scale=ramp(4, 2)),
    case_of("layerNormalization", ramp(2, 3), axes=(), bias=np.array(3, np.float32)),
    case_of("layerNormalization", ramp(2, 8, dtype=np.float16) * 100, axes=(1,)),
    case_of("hardSwish", ramp(24) / 2),
    case_of("reduceMean", ramp(2, 3, 4), axes=(0, 2)),
    case_of("reduceSum", ramp(2, 3), axes=(1,), keepDimensions=True),
    case_of("reduceL1", ramp(2, 3), axes=()),
    case_of("averagePool2d", ramp(1, 2, 4, 4), windowDimensions=(2, 2)),
    case_of("l2Pool2d", ramp(1, 2, 4, 4), windowDimensions=(2, 2)),
]


def run(case, opset):
    session = BACKEND.open(Setup(device=CPU, options={"opset": str(opset)}))
    return session.run(resolve(case), case.make_inputs())


def target_of(spec):
    (target,) = MACHINE.targets([Spec.parse(spec)])
    return target


@pytest.mark.parametrize("opset", opsets.OFFERED)
def test_operators_that_onnx_has_changed_are_valid_and_right_in_every_opset(opset):
    for case in CHANGED:
        graph, inputs, operator = resolve(case), case.make_inputs(), case.steps[0].operator
        model = onnx.load_from_string(translate(graph, inputs, opset).serialized)
        onnx.checker.check_model(onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True))
        assert [each.version for each in model.opset_import] == [opset]

        outputs = run(case, opset)
        assert outputs.decomposed == ((operator,) if opset < WRITTEN_OUT_BEFORE.get(operator, 0) else ())
        for name, wanted in evaluate(graph, inputs).items():
            limit = 8 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(outputs.arrays[name], wanted, limit, limit, strict=True)


@pytest.mark.parametrize(("case", "fused"), [(GELU, "Gelu"), (LAYER, "LayerNormalization")])
def test_the_runtime_fuses_the_exporters_patterns(tmp_path, case, fused):
    model = translate(resolve(case), case.make_inputs(), 13)
    providers.start(model.serialized, "CPUExecutionProvider", save_to=str(tmp_path / "m.onnx"))
    assert [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node] == [fused]


@pytest.mark.parametrize(
    ("case", "first", "words"),
    [
        (case_of("triangular", ramp(3, 3)), 14, "opset 13 has no Trilu"),
        (case_of("add", ramp(2, dtype=np.int8), ramp(2, dtype=np.int8)), 14, r"tensor\(int8\)"),
        (
            case_of("averagePool2d", ramp(1, 1, 4, 4), windowDimensions=(2, 2), dilations=(1, 2)),
            19,
            "AveragePool has no dilations in opset 18",
        ),
        (
            case_of("dequantizeLinear", ramp(4, dtype=np.int8), abs(small(2)), ramp(2, dtype=np.int8)),
            21,
            "DequantizeLinear has no block_size in opset 20",
        ),
    ],
)
def test_what_an_opset_cannot_say_is_unsupported_until_it_can(case, first, words):
    with pytest.raises(Unsupported, match=words):
        run(case, first - 1)
    np.testing.assert_equal(run(case, first).arrays, evaluate(resolve(case), case.make_inputs()))


def test_an_opset_that_the_installed_onnx_lacks_is_unsupported():
    with pytest.raises(Unsupported, match="has no opset 99"):
        run(GELU, 99)


@pytest.mark.parametrize(
    ("operator", "dtype", "opset"),
    [("reduceLogSumExp", np.float32, 28), ("reduceLogSumExp", np.float16, 18), ("softplus", np.float16, 18)],
)
def test_onnx_runtime_1_32_overflows_where_it_runs_an_operators_formula(operator, dtype, opset):
    case = case_of(operator, np.array([1000], dtype))
    assert [x.item() for n in (21, opset) for x in run(case, n).arrays.values()] == [1000, np.inf]


def test_only_a_target_that_names_an_opset_states_one():
    plain, named = target_of("onnxruntime:cpu"), target_of("onnxruntime:cpu,opset=17")
    assert plain.spec == "onnxruntime:cpu"
    assert plain.dimensions.keys() == {"library_version", "optimization", "variant"}
    assert named.dimensions == plain.dimensions | {"opset": "17"}
    assert [opsets.chosen(MACHINE.inventory.setup(each).options) for each in (plain, named)] == [21, 17]


def test_an_opset_outside_the_range_is_refused_with_the_range():
    with pytest.raises(BadInput, match="Choose from: 13, 14, "):
        require_offers([Spec.parse("onnxruntime:cpu,opset=12")], [MACHINE])


def test_a_repro_holds_the_model_of_its_targets_opset():
    source = repro.write(target_of("onnxruntime:cpu,opset=13"), [(resolve(GELU), GELU.make_inputs())])
    listing = "\n".join(source.bodies[0])
    assert '["" : 13]' in listing
    assert "Erf" in listing
    assert "opset" not in source.preamble
