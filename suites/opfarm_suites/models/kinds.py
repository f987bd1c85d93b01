"""How errors pass through ONNX's operators. Any operator that is not listed here rounds its results."""

EXACT = frozenset(
    {"Abs", "CenterCropPad", "Clip", "Compress", "Concat", "ConcatFromSequence", "Constant"}
    | {"ConstantOfShape", "DepthToSpace", "Dropout", "Expand", "EyeLike", "Flatten"}
    | {"Gather", "GatherElements", "GatherND"}
    | {"GlobalMaxPool", "Identity", "IsInf", "IsNaN", "Max", "MaxPool", "MaxUnpool", "Min", "Neg", "OneHot"}
    | {"Optional", "OptionalGetElement", "OptionalHasElement", "Pad", "ReduceMax", "ReduceMin", "Relu"}
    | {"Reshape", "ReverseSequence", "SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase"}
    | {"SequenceInsert", "SequenceLength", "Shape", "Size", "Slice", "SpaceToDepth", "Split"}
    | {"SplitToSequence", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where"}
)
"""These only move or pick elements."""

CHOOSING = frozenset(
    {"ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Hardmax", "Less", "LessOrEqual", "NonZero"}
    | {"Sign", "ThresholdedRelu", "TopK", "Unique"}
)
"""These are exact, but the least error in an operand can tip a comparison."""

STEPPING = frozenset({"Cast", "CastLike", "Ceil", "Floor", "Mod", "Round"})
"""These are exact, but the least error in an operand can move a result by one step."""

QUANTISING = frozenset({"DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "QuantizeLinear"})
"""These round a quotient and then step, so that even exact operands leave a near tie open."""

FADING = frozenset(
    {"Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "Mish", "Selu", "Sigmoid", "Softplus", "Swish"}
    | {"GRU", "LSTM", "Tanh"}
)
"""Runtimes compute these activations and gates to a few ULP of 1, which may be all that a tail holds."""

INTERPOLATING = frozenset({"DeformConv", "GridSample", "Resize", "RoiAlign", "Upsample"})
"""These round a position, whose error grows with the length of its axis."""

RANDOM = frozenset(
    {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
    | {"RandomUniformLike"}
)
"""Where these have no reference, no file can state their results either."""
