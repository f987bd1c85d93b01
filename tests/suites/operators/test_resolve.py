import math

import numpy as np
import pytest

from opfarm_suites.cases.case import Tensor
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS, defined_in
from opfarm_suites.operators.resolve import output_count, resolve, resolve_steps
from opfarm_suites.tensor import DType, TensorType
from tests.suites.calls import PREVIOUS, case_of, op


def z(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


IMAGE, FILTER = z(1, 4, 5, 6), z(2, 4, 3, 3)
GRU = z(2, 1, 3), z(1, 6, 3), z(1, 6, 2)


def test_the_signatures_hang_together():
    assert len(defined_in("webnn")) == 95
    gru = OPERATORS["gru"]
    assert gru.arguments == ("input", "weight", "recurrentWeight", "steps", "hiddenSize")
    assert gru.operands == gru.arguments[:3]
    assert gru.named == ("bias", "recurrentBias", "initialHiddenState")
    assert {"steps", "resetAfter"} <= set(gru.options)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (op("reduceSum", z(2, 3), label="ignored"), {"axes": (0, 1), "keepDimensions": False}),
        (op("transpose", z(2, 3, 4)), {"permutation": (2, 1, 0)}),
        (op("layerNormalization", z(2, 3, 4)), {"axes": (1, 2), "epsilon": float(np.float32(1e-5))}),
        (op("linear", z(1), alpha=2), {"alpha": 2.0, "beta": 0.0}),
        (op("softmax", z(2, 3), axis=1.0), {"axis": 1}),
        (op("clamp", z(1), minValue=math.nan), {"minValue": -math.inf, "maxValue": math.inf}),
        (
            op("clamp", z(1, dtype="f2"), minValue=0.3, maxValue=10**400),
            {"minValue": 0.300048828125, "maxValue": math.inf},
        ),
        (op("clamp", z(1, dtype="u1"), minValue=3.9), {"minValue": 3, "maxValue": 255}),
        (op("clamp", z(1, dtype="i8"), minValue=2**53 + 1), {"minValue": 2**53 + 1, "maxValue": 2**63 - 1}),
        (
            op("pad", z(1, dtype="i1"), beginningPadding=(0,), endingPadding=(1,), value=math.nan),
            {"beginningPadding": (0,), "endingPadding": (1,), "mode": "constant", "value": 0},
        ),
        (
            op("resample2d", IMAGE, scales=(2, 0.5)),
            {"mode": "nearest-neighbor", "axes": (2, 3), "scales": (2.0, 0.5), "sizes": (10, 3)},
        ),
        (
            op("maxPool2d", IMAGE, layout="nhwc", roundingType="ceil"),
            {
                "layout": "nhwc",
                "windowDimensions": (4, 5),
                "padding": (0, 0, 0, 0),
                "strides": (1, 1),
                "dilations": (1, 1),
                "outputShapeRounding": "ceil",
            },
        ),
    ],
)
def test_defaults_are_filled_in_and_types_normalised(call, options):
    case = case_of(call)
    graph = resolve(case)
    assert repr(graph.steps[0].options) == repr(options)
    assert resolve(case.but(steps=graph.steps)) == graph


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (op("add", z(2)), r"takes 2 operands \(a, b\), but has 1"),
        (op("add", z(2), z(3)), r"\[2\] and \[3\] cannot be broadcast"),
        (op("add", z(2), z(2, dtype="i4")), "b is int32, but must be float32 as a is"),
        (op("exp", z(2, dtype="i4")), "input is int32, but must be one of float32, float16"),
        (op("where", z(2), z(2), z(2)), "condition is float32, but must be one of uint8"),
        (op("reduceSum", z(2), keepDims=True), "unknown option 'keepDims'. Did you mean 'keepDimensions'"),
        (op("reduceSum", z(2), keepDimensions=1), "option keepDimensions: must be true or false"),
        (op("reduceSum", z(2), axes=0), "option axes: must be a list"),
        (op("reduceSum", z(2, 2), axes=(1, 1)), "names an axis twice"),
        (op("softmax", z(2)), "option axis: is required"),
        (op("softmax", z(2), axis=-1), r"-1 is not an axis of float32\[2\]: its axes are 0 to 0"),
        (
            op("batchNormalization", z(2), z(2), z(2)),
            r"option axis \(left to its default\): 1 is not an axis",
        ),
        (
            op("batchNormalization", z(2, 3), z(3), z(2)),
            r"variance is float32\[2\], but must have the shape \[3\]",
        ),
        (op("elu", z(2), alpha=math.inf), "option alpha: must be finite"),
        (op("elu", z(2), alpha="big"), "option alpha: must be a number"),
        (op("clamp", z(2), minValue=2, maxValue=1), "minValue 2.0 is above maxValue 1.0"),
        (op("cast", z(2), dataType="flaot16"), "option dataType: .* Did you mean 'float16'"),
        (op("conv2d", z(4, 5, 6), FILTER), "must have rank 4"),
        (op("conv2d", IMAGE, FILTER, bais=z(2)), "Did you mean 'bias'"),
        (op("conv2d", IMAGE, FILTER, bias=1.0), "option bias: must be a tensor"),
        (
            op("conv2d", IMAGE, FILTER, groups=2),
            "input has 4 channels, but filter takes 4 in each of 2 groups",
        ),
        (op("conv2d", IMAGE, FILTER, strides=(1, 0)), "option strides: must be a whole number from 1"),
        (op("conv2d", IMAGE, FILTER, padding=(1, 1)), "option padding: must have 4 items"),
        (op("conv2d", IMAGE, FILTER, dilations=(3, 1)), r"spans \[7, 3\] does not fit"),
        (op("conv2d", IMAGE, FILTER, padding=(2**30,) * 4, strides=(2**30,) * 2), "the padded input has"),
        (op("convTranspose2d", IMAGE, z(4, 1, 2, 2), outputPadding=(1, 0)), "must be below the strides"),
        (
            op("convTranspose2d", IMAGE, z(4, 1, 2, 2), outputSizes=(9, 7)),
            "outputSizes: 9 is not from 6 to 6",
        ),
        (op("maxPool2d", IMAGE, outputSizes=(2, 2)), r"outputSizes: must be \[1, 1\]"),
        (op("maxPool2d", IMAGE, roundingType="ceil", outputShapeRounding="floor"), "under its older name"),
        (op("matmul", z(2, 3), z(2, 3)), "a has 3 columns, but b has 2 rows"),
        (op("gemm", z(2, 3), z(3, 4), c=z(3)), r"c is float32\[3\], which cannot be broadcast to \[2, 4\]"),
        (op("gru", *GRU, steps=3, hiddenSize=2), "option steps: is 3"),
        (op("gru", *GRU, steps=2, hiddenSize=2, direction="both"), r"weight .* the shape \[2, 6, 3\]"),
        (op("gru", *GRU, steps=2, hiddenSize=2, activations=("relu", "tan")), "Did you mean 'tanh'"),
        (op("concat", z(2, 3), z(3, 2), axis=0), "may differ only along axis 0"),
        (op("split", z(5), splits=2), "2 does not divide 5"),
        (op("split", z(5), splits=(2, 2)), r"\[2, 2\] does not add up to 5"),
        (op("reshape", z(5), newShape=(2, 3)), "does not hold the 5 elements"),
        (op("reshape", z(1), newShape=(1,) * 9), "has rank 9, and the limit is 8"),
        (op("expand", z(1), newShape=(2**30, 2**30)), "the limit is 67,108,864"),
        (op("slice", z(5), starts=(3,), sizes=(3,)), "run past axis 0"),
        (
            op("pad", z(2), beginningPadding=(2,), endingPadding=(0,), mode="reflection"),
            "too short to reflect",
        ),
        (op("transpose", z(2, 3), permutation=(0,)), "must name every axis"),
        (op("gatherND", z(2), z(2, dtype="i4")), "more coordinates"),
        (op("scatterElements", z(4), z(2, dtype="i4"), z(3)), r"updates .* the shape \[2\]"),
        (op("quantizeLinear", z(4), z(3), z(3, dtype="i1")), "sizes that divide"),
        (op("resample2d", IMAGE, scales=(0.01, 1)), "option sizes"),
    ],
)
def test_a_bad_step_is_refused_with_its_place_and_cause(call, words):
    with pytest.raises(BadInput, match=rf"^step 2 \({call[0]}\): .*{words}"):
        resolve(case_of(op("relu", z(1)), call))


def relu(source, target, operator="relu"):
    return Step(operator=operator, inputs=(source,), outputs=(target,))


@pytest.mark.parametrize(
    ("steps", "outputs", "words"),
    [
        ([relu("input", "y", "Relu")], ["y"], "step 1: unknown operator 'Relu'. Did you mean 'relu'"),
        ([relu("inptu", "y")], ["y"], "unknown tensor 'inptu'. Did you mean 'input'"),
        ([relu("input", "input")], ["input"], "'input' is already taken"),
        (
            [Step(operator="relu", inputs=("input",), outputs=("a", "b"))],
            ["a"],
            "has 1 output, but the step names 2",
        ),
        ([relu("input", "output")], ["outptu"], "Did you mean 'output'"),
        ([relu("input", "y")], ["input"], "is an input"),
        ([relu("input", "y")], ["y", "y"], "twice"),
        ([relu("input", "y")], [], "no output"),
    ],
)
def test_bad_wiring_is_refused(steps, outputs, words):
    with pytest.raises(BadInput, match=words):
        resolve_steps({"input": TensorType(dtype=DType.FLOAT32, shape=(2,))}, steps, outputs)


def test_an_input_past_the_limit_is_refused():
    with pytest.raises(BadInput, match=r"'x' is .* the limit is"):
        resolve_steps({"x": TensorType(dtype=DType.INT8, shape=(2**40,))}, [relu("x", "y")], ["y"])


def test_expected_values_must_have_the_inferred_type():
    case = case_of(op("relu", z(2, 3)), op("argMax", PREVIOUS, axis=1))
    (name,) = case.outputs
    assert str(resolve(case.but(expected={name: Tensor.of(z(2, dtype="i4"))})).types[name]) == "int32[2]"
    with pytest.raises(BadInput, match=r"is float32\[2\], but the graph gives int32\[2\]"):
        resolve(case.but(expected={name: Tensor.of(z(2))}))
    with pytest.raises(BadInput, match="unknown output 'other'"):
        resolve(case.but(expected={"other": Tensor.of(z(2))}))


def test_output_counts():
    def count(operator, **options):
        return output_count(Step(operator=operator, inputs=(), options=options, outputs=()))

    assert [count("split", splits=4), count("split", splits=(1, 2)), count("relu"), count("lstmCell")] == [
        4,
        2,
        1,
        2,
    ]
    assert [count("gru"), count("gru", returnSequence=True), count("lstm", returnSequence=True)] == [1, 2, 3]
    with pytest.raises(BadInput, match="from 1 to 8192"):
        count("split", splits=2**31)
