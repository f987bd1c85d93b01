"""Mapped nodes against ONNX Runtime, judged as a run judges them, and the nodes that must not map."""

import math
import random

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto, helper, numpy_helper, parser

from opfarm_results.measuring.measure import measure
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.operand import Tensor
from opfarm_suites.models.mapping import map_node
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.reference.reference import evaluate, expect

_RANDOM = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return _RANDOM.uniform(-2, 2, shape).astype(dtype)


def integers(*shape, dtype=np.int64):
    return _RANDOM.integers(0, 100, shape).astype(dtype)


X, BLOCK, IMAGE = floats(3, 4), floats(2, 3, 4), floats(1, 2, 4, 6)
HALVES = floats(3, 4, dtype=np.float16)
SPECIAL = np.float32([math.nan, math.inf, -math.inf, -0.0, 1.5, -2.5])
MASK = X > 0


def node_of(call, values):
    """`call` is as in `Softmax <axis=1>`, or `y, z = Split` for several outputs. None is an absent input."""
    names = [f"x{position}" if value is not None else '""' for position, value in enumerate(values)]
    node = parser.parse_node(f"{'' if ' = ' in call else 'y = '}{call} ({', '.join(names)})")
    return node, {name: np.asarray(value) for name, value in zip(node.input, values, strict=True) if name}


def mapping_of(opset, call, *values, varying=("x0",)):
    node, operands = node_of(call, values)
    return map_node(node, opset, operands, operands.keys() - set(varying), "inner/")


def operators_of(mapped):
    return [step.operator for step in mapped.graph.steps]


def inputs_of(mapped, operands):
    graph, tensors = mapped.graph, operands | mapped.constants
    return {name: graph.types[name].dtype.rounded(tensors[name]) for name in graph.inputs}


def run(node, opset, operands):
    weights = [numpy_helper.from_array(value, name) for name, value in operands.items()]
    outputs = [name for name in node.output if name]
    graph = helper.make_graph([node], "node", [], [ValueInfoProto(name=name) for name in outputs], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip(outputs, session.run(None, {}), strict=True))


def assert_passes(mapped, opset, call, *values):
    """ONNX Runtime's result for the node is within the allowance of the steps."""
    node, operands = node_of(call, values)
    outputs, inputs, graph = run(node, opset, operands), inputs_of(mapped, operands), mapped.graph
    assert mapped.booleans == {name for name, value in outputs.items() if value.dtype == bool}
    case = Case(
        id="node",
        operator=node.op_type,
        row=node.op_type,
        dtype=graph.types[graph.outputs[0]].dtype,
        inputs={name: Tensor.of(value) for name, value in inputs.items()},
        steps=graph.steps,
        outputs=graph.outputs,
    )
    carried = {name: x.astype(np.uint8) if x.dtype == bool else x for name, x in outputs.items()}
    expected = expect(case, graph, inputs)
    for each in expected:
        np.testing.assert_allclose(carried[each.name], each.values, 5e-3, 5e-3, err_msg=call, strict=True)
    assert measure(expected, carried).usage[Allowance.DEFAULT].over == 0, call


def _recurrent(gates, directions, *rest):
    weights = (floats(directions, gates * 3, width) / 4 for width in (4, 3))
    return floats(5, 2, 4), *weights, floats(directions, gates * 6) / 4, *rest


def _packed():
    return floats(2, 40), integers(3, 3, 8, dtype=np.uint8), floats(9)


AGREEING = [
    (7, "Softmax", BLOCK),
    (11, "Softmax <axis=0>", BLOCK),
    (11, "LogSoftmax <axis=-2>", BLOCK),
    (13, "Softmax <axis=1>", BLOCK),
    (13, "LogSoftmax", BLOCK + 1000),
    (7, "Clip <min=-0.5>", SPECIAL),
    (11, "Clip", SPECIAL, None, np.float32(1)),
    (13, "Clip", X, np.float32(1), np.float32(-1)),
    (13, "Clip", np.int64([2**62 + 1, 2**62 + 3]), np.int64(2**62 + 2)),
    (7, "Slice <starts=[1], ends=[1000], axes=[2]>", BLOCK),
    (11, "Slice", BLOCK, [-1, 2], [-(2**63), 0], [-1, 1], [-2, -1]),
    (13, "Slice", X, [-9], [-9], [0], [-1]),
    (13, "Slice", MASK, [0], [2**63 - 1], None, [2**40]),
    (7, "Pad <pads=[1,0,0,2], value=1.5>", X),
    (7, 'Pad <pads=[1,0,2,3], mode="reflect">', X),
    (11, "Pad", X, [-1, 2, 1, -3], np.float32(7)),
    (18, "Pad", MASK, [1, 2], True, [-1]),
    (7, "Squeeze", floats(1, 3, 1)),
    (11, "Squeeze <axes=[-1]>", floats(1, 3, 1)),
    (11, "Unsqueeze <axes=[-1,0]>", X),
    (13, "Unsqueeze", MASK, [3, 1]),
    (7, "Reshape", BLOCK, [0, -1]),
    (11, "Flatten <axis=-3>", BLOCK),
    (7, "y, z = Split <axis=1, split=[1,3]>", X),
    (11, "y, z = Split <axis=-1>", MASK),
    (18, "y, z, w = Split <num_outputs=3>", floats(7)),
    (11, "Concat <axis=-2>", floats(0, 4), X),
    (8, "Expand", X, [2, 1, 1]),
    (7, "DepthToSpace <blocksize=2>", floats(1, 8, 2, 3)),
    (7, "SpaceToDepth <blocksize=2>", IMAGE),
    (7, "Dropout <ratio=0.3>", X),
    (13, "y, z = Dropout", X, np.float32(0.3), False),
    (7, "ReduceSum <axes=[0,2], keepdims=0>", BLOCK),
    (13, "ReduceSum", integers(2, 3), [-1]),
    (13, "ReduceSum", BLOCK, np.int64([])),
    (13, "ReduceMean <axes=[-1]>", BLOCK),
    (18, "ReduceLogSumExp", BLOCK, [1]),
    (20, "ReduceMax", MASK, [1]),
    (7, "ArgMax", X),
    (13, "ArgMin <axis=-1, keepdims=0, select_last_index=1>", X),
    (11, "CumSum <exclusive=1, reverse=1>", X, np.int32(-1)),
    (7, "Div", np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2])),
    (13, "Pow", X, np.int64(3)),
    (13, "Sum", np.float32([1e4]), X, np.float32([-1e4])),
    (13, "Mean", X, floats(4)),
    (13, "Max", X, floats(4), floats(3, 1)),
    (13, "Equal", MASK, MASK[0]),
    (13, "Where", MASK, integers(4, dtype=np.uint8), np.uint8(3)),
    (13, "IsInf <detect_positive=0>", SPECIAL),
    (13, "Cast <to=9>", SPECIAL),
    (13, "Cast <to=2>", MASK),
    (13, "Cast <to=3>", np.int64([200, -129, 2**40 + 5])),
    (13, "Cast <to=6>", X * 10),
    (20, 'Gelu <approximate="tanh">', X * 3),
    (18, "Mish", X * 3),
    (7, "Selu", X),
    (7, "LeakyRelu", HALVES),
    (7, "Gather <axis=1>", X, np.int64(-1)),
    (11, "GatherElements <axis=1>", X, [[0, -1], [2, 2]]),
    (7, "MatMul", floats(3), BLOCK),
    (7, "MatMul", BLOCK, floats(4)),
    (13, "MatMul", floats(4), floats(4)),
    (13, "MatMul", integers(2, 3, 4), integers(4)),
    (
        10,
        "MatMulInteger",
        integers(2, 3, 3, dtype=np.uint8),
        integers(3, 3, dtype=np.int8),
        np.uint8(9),
        np.int8([1, -2, 3]),
    ),
    (7, "Gemm <transB=1, alpha=0.3, beta=2.0>", X, X, floats(3)),
    (7, "BatchNormalization", BLOCK, floats(3), floats(3), floats(3), abs(floats(3))),
    (7, "InstanceNormalization", BLOCK, floats(3), floats(3)),
    (17, "LayerNormalization <axis=1>", BLOCK, floats(3, 4), floats(3, 4)),
    (17, "LayerNormalization", HALVES, HALVES[0], HALVES[1]),
    (17, "LayerNormalization <epsilon=1e-12>", np.ones_like(HALVES), HALVES[0], HALVES[1]),
    (10, "QuantizeLinear", X, np.float32(0.01)),
    (13, "QuantizeLinear <axis=-1>", X, abs(floats(4)), np.int8([1, -2, 3, 0])),
    (13, "DequantizeLinear <axis=0>", integers(3, dtype=np.int32) * 1234567, abs(floats(3))),
    (11, "y, z, w = DynamicQuantizeLinear", BLOCK),
    (10, "MatMulInteger", integers(4, dtype=np.uint8), integers(4, 3, dtype=np.uint8), np.uint8([9])),
    (11, "y, z = TopK <axis=1, largest=0>", BLOCK, [2]),
    (9, "y, z = TopK <k=3>", BLOCK),
    (21, "GroupNormalization <num_groups=2>", floats(2, 4, 9), floats(4), floats(4)),
    (23, "RMSNormalization <axis=1>", BLOCK, floats(4)),
    (17, "SimplifiedLayerNormalization <epsilon=1e-6>", BLOCK, floats(4)),
    (23, "Attention <is_causal=1>", floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 6), floats(3, 5)),
    (23, "Attention <q_num_heads=2, kv_num_heads=1>", BLOCK, floats(2, 3, 2), floats(2, 3, 2), np.tri(3) > 0),
    (23, "RotaryEmbedding <interleaved=1>", IMAGE, floats(9, 3), floats(9, 3), [[8, 0, 3, 3]]),
    (23, "RotaryEmbedding <num_heads=1, rotary_embedding_dim=2>", BLOCK, floats(2, 3, 1), floats(2, 3, 1)),
    (21, "com.microsoft.MatMulNBits <K=40, N=3, block_size=16>", *_packed(), integers(6, dtype=np.uint8)),
    (7, "Upsample <scales=[1.0,1.0,2.0,3.0]>", IMAGE),
    (10, "Resize", IMAGE, np.float32([1, 1, 3, 7])),
    (11, 'Resize <mode="linear">', IMAGE, floats(0), floats(0), [1, 2, 7, 5]),
    (
        13,
        'Resize <coordinate_transformation_mode="asymmetric", nearest_mode="floor">',
        IMAGE,
        None,
        None,
        [1, 4, 4, 18],
    ),
    (18, 'Resize <mode="linear", axes=[3,2]>', IMAGE, None, np.float32([1.5, 0.5])),
    (
        7,
        'y, z, w = LSTM <hidden_size=3, direction="bidirectional">',
        *_recurrent(4, 2, np.int32([5, 5]), floats(2, 2, 3), floats(2, 2, 3)),
    ),
    (14, 'y, z = GRU <hidden_size=3, direction="reverse", linear_before_reset=1>', *_recurrent(3, 1)),
    (
        14,
        '"", z = GRU <hidden_size=3, activations=["Sigmoid","Relu"]>',
        *_recurrent(3, 1, None, floats(1, 2, 3)),
    ),
]

DECLINED = {
    "a tie": (13, "ArgMax", np.float32([1, 3, 3])),
    "a tie for the last place": (11, "y, z = TopK", np.float32([1, 3, 1]), [2]),
    "a row that is masked throughout": (23, "Attention", IMAGE, IMAGE, IMAGE, np.tri(4, k=-1) > 0),
    "capped scores": (23, "Attention <softcap=30.0>", IMAGE, IMAGE, IMAGE),
    "an operand that may be rounded": (
        21,
        "com.microsoft.MatMulNBits <K=40, N=3, block_size=16, accuracy_level=4>",
        *_packed(),
    ),
    "the sign of NaN": (13, "Sign", SPECIAL),
    "a bound that is NaN": (13, "Clip", X, np.float32(math.nan)),
    "an index out of range": (13, "Gather", X, [3]),
    "a coordinate out of range": (13, "GatherND", X, [[0, -5]]),
    "a negative scale": (13, "QuantizeLinear", X, np.float32(-1)),
    "a last block that is short": (21, "QuantizeLinear <block_size=3>", X, np.ones((3, 2), np.float32)),
    "an exponent that the type lacks": (15, "Pow", HALVES, np.float32(0.1)),
    "an epsilon that the type lacks": (
        13,
        "InstanceNormalization <epsilon=1e-9>",
        HALVES[None],
        *HALVES.T[:2],
    ),
    "an attribute that no rule reads": (16, 'ScatterND <reduction="add">', X, [[0]], floats(1, 4)),
    "an input that no rule reads": (14, "LSTM", *_recurrent(4, 1, None, None, None, floats(1, 9))),
    "an output that no rule gives": (13, "y, z = MaxPool <kernel_shape=[2,2]>", IMAGE),
    "sequences that end early": (14, "GRU", *_recurrent(3, 1, np.int32([5, 2]))),
    "training": (13, "Dropout", X, np.float32(0.3), True),
    "a window that old opsets keep": (13, "MaxPool <kernel_shape=[1,1], strides=[2,2], ceil_mode=1>", IMAGE),
    "other samples": (13, 'Resize <mode="linear">', IMAGE, None, np.float32([1, 1, 1.3, 1])),
    "a version older than opset 7": (6, "PRelu", floats(1, 4, 4), floats(4)),
    "another domain": (20, "com.microsoft.Gelu", X),
    "doubles": (13, "Relu", X.astype(np.float64)),
    "an empty operand": (13, "Relu", floats(0)),
    "an empty result": (13, "Slice", X, [2], [1]),
    "an attribute of the wrong type": (13, 'Softmax <axis="last">', X),
    "an axis out of range": (13, "Softmax <axis=2>", X),
    "a stride of zero": (13, 'MaxPool <kernel_shape=[2,2], strides=[0,0], auto_pad="SAME_UPPER">', IMAGE),
    "shapes that do not fit": (13, "MatMul", X, X),
}


@pytest.mark.parametrize("row", AGREEING, ids=lambda row: f"{row[0]} {row[1]}")
def test_onnx_runtime_passes(row):
    assert_passes(mapping_of(*row), *row)


@pytest.mark.parametrize("row", DECLINED.values(), ids=DECLINED)
def test_a_node_is_declined_for(row):
    assert mapping_of(*row) is None


def _window_node(choose, operator, opset):
    """A random geometry. Its paddings are shorter than its window, as ONNX Runtime asks."""
    rank = choose.randint(1, 2)

    def each(low, high):
        return [choose.randint(low, high) for _ in range(rank)]

    taps, strides, weights = each(2, 4), each(1, 3), []
    settings = {"kernel_shape": taps, "strides": strides}
    if choose.random() < 0.4:
        settings["auto_pad"] = choose.choice(['"SAME_UPPER"', '"SAME_LOWER"', '"VALID"'])
    else:
        settings["pads"] = [choose.randrange(size) for size in taps * 2]
        if opset >= 19 or "Conv" in operator:
            settings["dilations"] = each(1, 2)
    if "Conv" in operator:
        settings["group"] = 2
        weights = [floats(4, 2, *taps), floats(4)]
    elif opset >= (18 if operator == "LpPool" else 10):
        settings["ceil_mode"] = choose.randint(0, 1)
    if operator == "AveragePool":
        settings["count_include_pad"] = choose.randint(0, 1)
    if operator == "ConvTranspose":
        settings["output_padding"] = [choose.randrange(stride) for stride in strides]
    call = f"{operator} <{', '.join(f'{name}={value}' for name, value in settings.items())}>"
    return opset, call, floats(2, 4, *each(7, 10)), *weights


@pytest.mark.parametrize("opset", [7, 11, 22])
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose", "AveragePool", "MaxPool", "LpPool"])
def test_windows_move_as_in_onnx_runtime(operator, opset):
    choose = random.Random(f"{operator} {opset}")
    rows = [_window_node(choose, operator, opset) for _ in range(20)]
    found = [(mapped, row) for row in rows if (mapped := mapping_of(*row))]
    assert len(found) >= 13
    for mapped, row in found:
        assert_passes(mapped, *row)


def test_only_fixed_operands_are_baked_in():
    assert mapping_of(13, "Reshape", X, [4, 3], varying=("x0", "x1")) is None
    assert mapping_of(13, "Pow", X, np.int64(2), varying=("x0", "x1")) is None
    assert mapping_of(13, "Reshape", X, [4, 3]).graph.inputs == ("x0",)


def test_a_constant_of_booleans_is_carried_in_uint8():
    mapped = mapping_of(9, "ConstantOfShape <value=bool[1] {1}>", [2, 3], varying=())
    assert mapped.booleans == {"y"}
    assert evaluate(mapped.graph, mapped.constants)["y"].tobytes() == bytes([1] * 6)


def test_bounds_that_vary_stay_operands():
    mapped = mapping_of(13, "Clip", X, np.float32(0), varying=("x0", "x1"))
    others = {"x0": np.float32([[-9, 0.5, 3, math.inf]] * 3), "x1": np.float32(1)}
    result = evaluate(mapped.graph, inputs_of(mapped, others))["y"]
    assert result[0].tolist() == [1, 1, 3, np.finfo(np.float32).max]


@pytest.mark.parametrize("value", [[X, X], None])
def test_a_value_that_is_no_tensor_is_declined(value):
    assert map_node(helper.make_node("Identity", ["x"], ["y"]), 21, {"x": value}, (), "inner/") is None


@pytest.mark.parametrize(
    ("operator", "row"),
    [
        ("softmax", (11, "Softmax <axis=2>", BLOCK)),
        ("matmul", (11, "MatMul", BLOCK, X.T)),
        ("reduceMean", (11, "ReduceMean <axes=[-1]>", BLOCK)),
        ("clamp", (13, "Clip", X, np.float32(0), np.float32(6))),
        ("conv2d", (11, 'Conv <auto_pad="SAME_LOWER">', IMAGE, floats(3, 2, 2, 2), floats(3))),
        ("layerNormalization", (17, "LayerNormalization", HALVES, HALVES[0], HALVES[1])),
        ("rmsNormalization", (23, "RMSNormalization", HALVES, HALVES[0])),
        ("silu", (24, "Swish", X)),
        ("identity", (13, "Cast <to=1>", X)),
    ],
)
def test_a_common_node_is_one_step_and_so_has_the_tightest_allowance(operator, row):
    assert operators_of(mapping_of(*row)) == [operator]


def test_inner_names_avoid_those_of_the_node():
    node = helper.make_node("Mish", ["0"], ["1"], domain="ai.onnx")
    graph = map_node(node, 18, {"0": X}, (), "").graph
    assert [step.outputs for step in graph.steps] == [("2",), ("3",), ("1",)]
