import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve, resolve_steps
from opfarm_suites.reference.reference import evaluate
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker.backend import Setup, Unsupported
from opfarm_worker.backends.onnxruntime import BACKEND
from opfarm_worker.translation.onnx.model import RULES, translate
from opfarm_worker.translation.webnn import ARGUMENTS
from tests.worker.lowering.checked import case_of


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape, dtype=int)) * 7 % 23 - 9).reshape(shape).astype(dtype)


def small(*shape):
    return ramp(*shape) / 32


def graph_of(inputs, steps, constants=()):
    types = {name: TensorType(dtype=DType.of(array), shape=array.shape) for name, array in inputs.items()}
    return resolve_steps(types, steps, steps[-1].outputs, constants)


def check(graph, inputs):
    """The model is valid ONNX, and gives the reference's answer."""
    model = onnx.load_from_string(translate(graph, inputs).serialized)
    onnx.checker.check_model(onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True))
    cpu = next(device for device in BACKEND.devices() if device.variant == "cpu")
    actual = BACKEND.open(Setup(device=cpu)).run(graph, inputs).arrays
    for name, wanted in evaluate(graph, inputs).items():
        np.testing.assert_allclose(actual[name], wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_every_operator_of_webnn_has_a_rule():
    assert ARGUMENTS.keys() <= RULES.keys() <= OPERATORS.keys()


CEIL = {"outputShapeRounding": "ceil", "strides": (3, 3), "windowDimensions": (2, 2)}
DIFFERENCES = {
    "indices out of range": case_of("gather", ramp(3, 2), np.array([-9, -1, 3, 2**31 - 1], np.int32)),
    "unsigned indices": case_of("gatherND", ramp(3, 5), np.array([[2**32 - 1, 1], [0, 9]], np.uint32)),
    "scatter out of range": case_of("scatterND", ramp(3, 2), np.array([[-7], [8]]), small(2, 2)),
    "a partial window": case_of("averagePool2d", ramp(1, 2, 4, 7), **CEIL),
    "a window past the input": case_of("l2Pool2d", ramp(1, 2, 6, 4), **CEIL),
    "a window in the padding": case_of(
        "maxPool2d", ramp(1, 5, 4, 2), padding=(1, 1, 0, 1), layout="nhwc", **CEIL
    ),
    "no axes": case_of("reduceSumSquare", ramp(2, 3), axes=()),
    "no axes to normalise": case_of("layerNormalization", ramp(2, 3), axes=(), bias=np.array(3, np.float32)),
    "axes out of order": case_of("layerNormalization", ramp(2, 3, 4), axes=(2, 0), scale=ramp(4, 2)),
    "a wider slope": case_of("prelu", ramp(3), ramp(2, 1)),
    "an infinity and no bound": case_of("clamp", np.array([np.inf, -np.inf], np.float32), minValue=0),
    "truth other than 1": case_of("logicalXor", np.array([2, 0, 255], np.uint8), np.array([1], np.uint8)),
    "integer division": case_of("div", np.array([7, -7], np.int32), np.array([[2], [-2]], np.int32)),
    "a fractional scale": case_of("resample2d", ramp(1, 1, 5, 3), scales=(1.5, 2.5), mode="linear"),
    "far axes": case_of("resample2d", ramp(4, 2, 2, 3), axes=(3, 0), sizes=(6, 2), mode="linear"),
    "nearest ties": case_of("resample2d", ramp(1, 1, 8, 4), sizes=(4, 2)),
    "blocks on two axes": case_of(
        "dequantizeLinear", ramp(4, 6, dtype=np.int8), abs(small(2, 2)), ramp(2, 2, dtype=np.int8)
    ),
    "gru's gate order": case_of(
        "gruCell",
        *(small(2, 3), small(6, 3), small(6, 2), small(2, 2)),
        hiddenSize=2,
        layout="rzn",
        bias=small(6),
    ),
    "lstm's gate order": case_of(
        "lstm",
        *(small(3, 2, 3), small(2, 8, 3), small(2, 8, 2)),
        steps=3,
        hiddenSize=2,
        layout="ifgo",
        direction="both",
        returnSequence=True,
        recurrentBias=small(2, 8),
        peepholeWeight=np.array([[1, 2, 0, 0, -1, 3]] * 2, np.float32),
    ),
}


@pytest.mark.parametrize("case", DIFFERENCES.values(), ids=DIFFERENCES)
def test_where_onnx_means_something_else(case):
    check(resolve(case), case.make_inputs())


def test_results_that_onnx_holds_in_other_types_feed_later_steps():
    inputs = {"x": ramp(4, 9), "table": ramp(3, dtype=np.uint8)}
    steps = [
        Step(operator="argMax", inputs=("x",), options={"axis": 1}, outputs=("position",)),
        Step(operator="neg", inputs=("position",), outputs=("negative",)),
        Step(operator="gather", inputs=("table", "negative"), outputs=("picked",)),
        Step(operator="gather", inputs=("table", "position"), outputs=("clamped",)),
        Step(operator="logicalAnd", inputs=("picked", "clamped"), outputs=("both",)),
        Step(operator="add", inputs=("both", "clamped"), outputs=("y",)),
    ]
    check(graph_of(inputs, steps), inputs)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (
            case_of("dequantizeLinear", ramp(2, dtype=np.int32), small(1), ramp(1, dtype=np.int32)),
            "zero point",
        ),
        (
            case_of(
                "lstmCell",
                *(small(1, 1), small(4, 1), small(4, 1), small(1, 1), small(1, 1)),
                hiddenSize=1,
                peepholeWeight=small(3),
            ),
            "peephole",
        ),
    ],
)
def test_what_onnx_cannot_say_is_unsupported(case, words):
    with pytest.raises(Unsupported, match=words):
        translate(resolve(case), case.make_inputs())


def test_a_float8_product_is_the_runtimes_own_kernel_on_whole_sixteens():
    """Only a GPU has that kernel, so here ONNX's evaluator runs the model, with the kernel's formula."""

    class GemmFloat8(OpRun):
        op_domain = "com.microsoft"

        def _run(self, a, b, bias, scale_a, scale_b, **attributes):
            assert attributes == {"transB": 1, "dtype": onnx.TensorProto.FLOAT}
            assert (a.dtype, a.shape, b.shape, bias) == (dtype.numpy, (6, 32), (16, 32), None)
            return ((a.astype(np.float32) * scale_a) @ (b.astype(np.float32) * scale_b).T,)

    dtype = DType.FLOAT8_E4M3FN
    case = case_of("matmul", dtype.rounded(ramp(2, 3, 17)), dtype.rounded(ramp(17, 5)))
    graph, inputs = resolve(case), case.make_inputs()
    model = translate(graph, inputs)

    (actual,) = ReferenceEvaluator(model.serialized, new_ops=[GemmFloat8]).run(None, model.feeds)

    np.testing.assert_array_equal(actual, *evaluate(graph, inputs).values(), strict=True)


@pytest.mark.parametrize("constants", [("b",), ("a", "b")])
def test_constants_are_initializers_but_no_step_can_be_folded(constants):
    inputs = {"a": ramp(2), "b": ramp(3, 2)}
    graph = graph_of(inputs, [Step(operator="add", inputs=("a", "b"), outputs=("y",))], constants)
    model = translate(graph, inputs)
    assert [array.shape for array in model.feeds.values()] == [(2,)]
    assert [tensor.dims for tensor in onnx.load_from_string(model.serialized).graph.initializer] == [[3, 2]]
