"""The reference of single operators: against ONNX Runtime, in float64, and where it must refuse."""

import math

import mpmath
import numpy as np
import pytest
from onnx import TensorProto, helper

from opfarm_suites.models.native import NodeReference, NoReference
from tests.suites.models.native.nodes import Node, floats, normal, whole

X, IMAGE, VOLUME = normal(3, 4, 5), normal(2, 4, 7, 6), normal(2, 4, 5, 6, 7)
ROIS = floats([[0, 0, 5, 6], [1.5, 2.2, 4, 9.5], [-3, -2, 12, 3], [2, 2, 2.1, 2.2]]), [0, 1, 1, 0]
CHANNELS = normal(4), normal(4) + 1, normal(4) * 2, abs(normal(4))
LSTM = normal(5, 2, 3), normal(1, 16, 3), normal(1, 16, 4)
SLIDING = {"strides": [2, 1, 3], "dilations": [1, 2, 1], "pads": [1, 0, 1, 0, 1, 2]}
POOL = {"kernel_shape": [2, 2, 3], "ceil_mode": 1, "opset": 22, **SLIDING}
SCALE, ZERO = floats(0.02), np.uint8(120)

SMOOTH = [
    Node("Erf", X),
    Node("Gelu", X),
    Node("Gelu", X, approximate="tanh"),
    Node("Mish", X),
    Node("LRN", IMAGE * 9, size=3),
    Node("Softmax", X, opset=11),
    Node("LogSoftmax", X, opset=11, axis=0),
    Node("LayerNormalization", X, normal(4, 5), normal(5), axis=1, outputs=3),
    Node("RMSNormalization", X, normal(5), opset=23),
    Node("GroupNormalization", IMAGE, *CHANNELS[:2], num_groups=2),
    Node("BatchNormalization", IMAGE, *CHANNELS, opset=9),
    Node("LSTM", *LSTM, hidden_size=4, outputs=3),
    Node("Conv", VOLUME, normal(6, 2, 2, 2, 3), normal(6), group=2, **SLIDING),
    Node("Conv", IMAGE, normal(3, 4, 2, 3), auto_pad="SAME_LOWER", strides=[1, 2]),
    Node(
        "ConvTranspose",
        VOLUME,
        normal(4, 3, 2, 2, 3),
        normal(6),
        group=2,
        output_padding=[1, 0, 2],
        **SLIDING,
    ),
    Node("ConvTranspose", IMAGE, normal(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    Node("ConvTranspose", IMAGE, normal(4, 3, 3, 3), strides=[2, 2], output_shape=[14, 10]),
    Node("AveragePool", VOLUME, **POOL),
    Node("AveragePool", VOLUME, count_include_pad=1, **POOL),
    Node("LpPool", VOLUME, p=3, **POOL),
    Node("MaxPool", VOLUME, outputs=2, **POOL),
    Node("MaxPool", IMAGE, outputs=2, kernel_shape=[2, 3], storage_order=1, auto_pad="SAME_UPPER"),
    Node("Resize", IMAGE, None, floats([1, 1, 1.5, 0.7]), mode="cubic", exclude_outside=1),
    Node("Resize", IMAGE, None, None, [3, 4], axes=[2, 3], mode="linear", antialias=1),
    Node("Resize", IMAGE, None, None, [9, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
    Node("Resize", normal(1, 1, 2, 10), None, floats([1, 1, 2, 0.7]), mode="linear"),
    Node("Resize", IMAGE, floats([1, 1, 2, 1.5]), mode="linear", opset=10),
    Node("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], opset=7),
    *(
        Node("Resize", IMAGE, floats([0, 0, 0.2, -0.15, 1, 1, 0.9, 1.2]), None, [2, 4, 11, 4], **options)
        for mode in ("align_corners", "asymmetric", "pytorch_half_pixel", "tf_crop_and_resize")
        for options in [{"mode": "linear", "coordinate_transformation_mode": mode}]
    ),
    *(
        Node("GridSample", IMAGE, normal(2, 3, 5, 2), mode=mode, padding_mode=padding, align_corners=corners)
        for mode, corners in (("nearest", 0), ("linear", 1), ("cubic", 0))
        for padding in ("zeros", "border", "reflection")
    ),
    Node("RoiAlign", IMAGE, *ROIS, output_height=2, output_width=3, opset=10),
    Node("RoiAlign", IMAGE, *ROIS, output_height=2, sampling_ratio=2, spatial_scale=0.5, opset=16),
    Node(
        "DeformConv",
        *(IMAGE, normal(6, 2, 2, 3), normal(2, 24, 4, 3), normal(6), normal(2, 12, 4, 3)),
        group=2,
        offset_group=2,
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 1, 0, 0],
    ),
    Node("com.microsoft.Gelu", X),
    Node("com.microsoft.BiasGelu", X, normal(5)),
    Node("com.microsoft.FastGelu", X, normal(5)),
    Node("com.microsoft.QuickGelu", X, alpha=1.5),
    Node("com.microsoft.FusedMatMul", X, normal(3, 6, 4), alpha=0.5, transA=1, transB=1),
    Node("com.microsoft.FusedMatMul", X, normal(5, 4, 2), transBatchA=1, transBatchB=1),
    Node(
        "com.microsoft.SkipLayerNormalization",
        X,
        X[:1],
        normal(5),
        X[0, 0],
        X[0, 1],
        outputs=["y", "", "", "z"],
    ),
    Node("com.microsoft.SkipSimplifiedLayerNormalization", X, X[::-1], normal(5), X[0, 0], epsilon=0.1),
    Node("SimplifiedLayerNormalization", X, normal(5)),
    *(
        Node("com.microsoft.MatMulNBits", normal(2, 3, 40), *weights, K=40, N=5, block_size=16, bits=bits)
        for bits, weights in (
            (4, (whole(5, 3, 8), normal(15))),
            (4, (whole(5, 3, 8), normal(15), whole(10), None, normal(5))),
            (4, (whole(5, 3, 8), normal(15), normal(15) + 7)),
            (8, (whole(5, 3, 16), normal(15), whole(15))),
        )
    ),
]
OTHERS = [
    *(Node(f"{name}Window", 9, periodic=0) for name in ("Hann", "Hamming", "Blackman")),
    Node("MaxUnpool", normal(1, 2, 2), [[[1, 2], [5, 9]]], kernel_shape=[3], strides=[2]),
    Node("MaxUnpool", normal(1, 2, 2), [[[1, 2], [5, 9]]], [1, 2, 6], kernel_shape=[3], strides=[2]),
    Node("Gather", X, np.zeros(0, np.int64), axis=1),
    Node("Shape", X, start=-5, end=-1),
    Node("Hardmax", X, opset=11),
    Node("Slice", X, [-9, 1], [-99, 2**63 - 1], [1, -1], [-1, 2]),
    Node("Squeeze", normal(1, 3, 1, 1), axes=[3, 0], opset=11),
    Node("Unsqueeze", X, axes=[3, 1], opset=11),
    Node("Scatter", X, np.array([[[1, 0, 3]]]), normal(1, 1, 3), axis=1, opset=9),
    Node("Dropout", X, floats(0), True, outputs=2),
    Node("Constant", value_floats=[0.1, 2.0]),
    Node("ConstantOfShape", [2, 0]),
    Node("Pow", np.int32([2, 3]), floats(2)),
    Node("ReduceSum", X.astype(np.float16)),
    Node("TopK", X.astype(np.float64), [2], outputs=2),
    Node("MaxPool", whole(1, 2, 5), kernel_shape=[2], pads=[1, 1]),
    Node("Cast", X * 9, to=TensorProto.INT8),
    Node("Cast", np.int64([300, -1]), to=TensorProto.UINT8),
    Node("Cast", np.array(["1e-3", "-7"], object), to=TensorProto.FLOAT),
    Node("Cast", [12, -1], to=TensorProto.STRING),
    Node("CastLike", X, np.float16(0)),
    Node("QuantizeLinear", X, abs(normal(4)) / 50, whole(4, dtype=np.int8)),
    Node("QuantizeLinear", X, abs(normal(3, 4, 3)) / 50, whole(3, 4, 3), axis=2, block_size=2),
    Node("DequantizeLinear", whole(3, 4), SCALE, ZERO, opset=10),
    Node("DequantizeLinear", whole(3, 4), normal(3).astype(np.float16), axis=0),
    Node("DynamicQuantizeLinear", X, outputs=3),
    Node("DynamicQuantizeLinear", floats([0, 2, -3, -2.5, 1.34, 0.5]), outputs=3),
    Node("DynamicQuantizeLinear", X * 0, outputs=3),
    Node("MatMulInteger", whole(2, 3, 400), whole(400, 5), ZERO, whole(5)),
    Node("QLinearMatMul", whole(3, 9), SCALE, ZERO, whole(9, 5), SCALE, ZERO, SCALE * 3, ZERO),
    Node("ConvInteger", whole(1, 2, 5, 5), whole(3, 2, 2, 2), ZERO, ZERO, pads=[1, 0, 0, 1]),
    Node(
        "QLinearConv",
        *(whole(1, 2, 9), SCALE, ZERO, whole(3, 2, 2), floats([0.01, 0.02, 0.03]), np.full(3, ZERO)),
        *(SCALE * 3, ZERO, np.int32([100, 0, -900])),
    ),
    Node("com.microsoft.QuantizeLinear", X, SCALE, ZERO),
    Node("com.microsoft.DequantizeLinear", whole(3, 4), SCALE, ZERO),
    Node("com.microsoft.DynamicQuantizeMatMul", X, whole(5, 6), normal(6), whole(6), normal(6)),
    Node("com.microsoft.MatMulIntegerToFloat", whole(3, 5), whole(5, 6), SCALE, normal(6), ZERO, whole(6)),
    Node("ai.onnx.ml.Scaler", X[0], offset=[0.5], scale=[3.0]),
]


@pytest.mark.parametrize("node", SMOOTH + OTHERS, ids=str)
def test_results_have_the_types_shapes_and_values_of_onnxruntime(node):
    node.assert_as_onnxruntime()


@pytest.mark.parametrize("node", SMOOTH, ids=str)
def test_a_step_far_below_float32_moves_the_result_in_proportion(node):
    """A pass through float32 anywhere would show as no move, or as a jump."""
    x = node.operands["x0"].astype(np.float64)
    start, near, far = (node.wide(x + step * np.cos(9 * x))[0] for step in (0, 1e-11, 1e-9))
    assert start.dtype == np.float64
    assert abs(100 * (near - start) - (far - start)).max() < 0.05 * abs(far - start).max()
    np.testing.assert_array_equal(node.own()[0], start.astype(np.float32))


@pytest.mark.parametrize(
    ("operator", "formula"),
    [("Erf", mpmath.erf), ("Gelu", lambda x: x * mpmath.ncdf(x))],
    ids=["Erf", "Gelu"],
)
def test_special_functions_are_as_accurate_as_float64(operator, formula):
    x = floats([-9, -0.3, 1e-9, 2])
    np.testing.assert_allclose(Node(operator, x).wide()[0], [float(formula(float(v))) for v in x], rtol=1e-13)


def test_a_float_attribute_is_not_computed_with_in_float32():
    one, momentum = floats([1]), floats(0.1).item()
    node = Node("BatchNormalization", floats([[5]]), *[one] * 4, momentum=0.1, training_mode=1, outputs=3)
    assert node.wide()[1].item() == pytest.approx(momentum + 5 * (1 - momentum), rel=1e-14)


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        (TensorProto.FLOAT, [0.1, 1e6]),
        (TensorProto.FLOAT16, [0.0999755859375, math.inf]),
        (TensorProto.BFLOAT16, [0.10009765625, 999424]),
        (TensorProto.FLOAT8E4M3FN, [0.1015625, 448]),
    ],
)
def test_a_wide_cast_rounds_only_to_a_type_narrower_than_float32(to, expected):
    assert Node("Cast", np.array([0.1, 1e6]), to=to).wide()[0].tolist() == expected


def test_the_casts_of_a_defining_body_do_not_round():
    x, w = normal(1, 2, 9, dtype=np.float16), normal(2, 1, 3, dtype=np.float16)
    node = Node("CausalConvWithState", x, w, activation="silu", opset=27, outputs=2)
    sums = Node("Conv", x, w, group=2, pads=[2, 0]).wide()[0]
    np.testing.assert_allclose(node.wide()[0], sums / (1 + np.exp(-sums)), rtol=1e-13)
    assert node.own()[0].dtype == np.float16


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (Node("Add", X[0, :2, :2] * 0, floats([1, 2]), broadcast=1, axis=0, opset=6), [[1, 1], [2, 2]]),
        (Node("Div", [-7, 7], [2], broadcast=1, opset=6), [-3, 3]),
        (Node("PRelu", floats([[[-1, 1], [-1, -2]]]), floats([2, 3]), opset=6), [[[-2, 1], [-3, -6]]]),
        (
            Node("MatMulInteger", np.uint8([[5, 5], [5, 5]]), np.uint8([[1], [1]]), np.uint8([1, 2])),
            [[8], [6]],
        ),
        (Node("BitCast", floats([1]), to=TensorProto.UINT32, opset=26), [0x3F800000]),
        (
            Node(
                "Constant",
                sparse_value=helper.make_sparse_tensor(
                    helper.make_tensor("", TensorProto.FLOAT, [1], [5]),
                    helper.make_tensor("", TensorProto.INT64, [1], [1]),
                    [3],
                ),
            ),
            [0, 5, 0],
        ),
    ],
    ids=lambda value: value.proto.op_type if isinstance(value, Node) else "",
)
def test_what_onnxruntime_lacks_has_the_values_of_the_specification(node, expected):
    assert node.own()[0].tolist() == expected


def test_the_mask_of_an_old_dropout_is_left_open():
    y, mask = Node("Dropout", X, opset=9, outputs=2).own()
    assert (y == X).all()
    assert mask is None


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (Node("my.Magic", X), "no reference for the operator my.Magic"),
        (Node("RandomUniformLike", X, seed=1.0), "draws random numbers"),
        (Node("Dropout", X, floats(0.5), True), "draws random numbers in training"),
        (Node("Gather", X, [3]), "Gather failed with IndexError: index 3 is out of bounds"),
        (Node("Cast", floats([256]), to=TensorProto.UINT8), "outside the range of uint8"),
        (Node("Cast", X, to=TensorProto.STRING), "how many digits"),
        (Node("QuantizeLinear", floats([math.nan]), SCALE), "NaN"),
        (Node("TopK", X, [2], sorted=0, outputs=2), "leaves the order"),
        (Node("LSTM", *LSTM, None, np.int32([5, 3]), hidden_size=4), "sequence_lens"),
        (Node("LSTM", *LSTM, hidden_size=4, activations=["Relu"] * 3), "activations"),
        (Node("LSTM", *LSTM, hidden_size=4, clip=1.0), "clip"),
        (Node("BatchNormalization", IMAGE, *CHANNELS, opset=9, outputs=5), "in training"),
        (Node("Resize", normal(7), None, None, [1], nearest_mode="floor"), "how their places are rounded"),
        (Node("Resize", whole(4), None, None, [7], mode="linear"), "between integers"),
        (Node("ai.onnx.ml.ZipMap", X[0], classlabels_int64s=range(5)), "ZipMap"),
        (Node("com.microsoft.Gelu", X, fast=1), "with the attribute fast"),
        (
            Node("com.microsoft.MatMulNBits", X, X, X, K=1, N=1, block_size=16, accuracy_level=4),
            "accuracy_level",
        ),
    ],
    ids=lambda value: value.proto.op_type if isinstance(value, Node) else "",
)
def test_a_node_without_one_right_answer_says_why_in_a_sentence(node, words):
    for method in (node.own, node.wide):
        with pytest.raises(NoReference, match=rf"{words}.*\.$"):
            method()


def test_an_older_onnx_is_not_trusted_where_it_was_wrong(monkeypatch):
    monkeypatch.setattr("onnx.__version__", "1.19.0")
    with pytest.raises(NoReference, match="LpNormalization needs onnx"):
        Node("LpNormalization", X, p=1).own()


def test_a_tensor_attribute_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").write_bytes(bytes(4))
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="private")
    with pytest.raises(NoReference, match="names a file"):
        Node("ConstantOfShape", [2], value=tensor).own()


def test_one_reference_serves_operands_of_several_types():
    node = Node("Neg", X)
    reference = NodeReference(node.proto, node.model)
    types = [np.float32, np.int32, np.float16]
    assert [reference.own({"x0": X.astype(each)})[0].dtype for each in types] == types
