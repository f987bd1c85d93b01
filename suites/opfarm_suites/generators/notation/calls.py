"""A typical call of each operator at any size, which lets one generator serve all of them."""

from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.generators.notation.data import Data, integers, uniform
from opfarm_suites.generators.notation.draft import Call, Operand, call
from opfarm_suites.generators.notation.groups import (
    BINARY,
    CONVOLUTIONS,
    F32,
    I32,
    MOVES,
    POOLS,
    RECURRENT,
    REDUCTIONS,
    UNARY,
)
from opfarm_suites.tensor import DType, Shape

WINDOW_TERMS = 19
"""The terms of a typical convolution's sum: two channels of 3 x 3, and a bias."""


def typical(operator: str, dtype: DType, shape: tuple[int, int], data: Data, axis: int = 1) -> Call:
    """The operator on rows by columns of data: an image's plane, or a batch of vectors.

    Only operators that combine elements along one axis heed `axis`.
    """
    rows, columns = shape
    x, image = data.x(*shape), data.x(1, 2, *shape)
    width = min(columns, 5)
    match operator:
        case _ if operator in UNARY:
            return unary(operator, dtype, x)
        case _ if operator in BINARY:
            return call(operator, x, data.other(*shape))
        case _ if operator in MOVES:
            return _move(operator, shape, data)
        case _ if operator in REDUCTIONS:
            return call(operator, x, axes=(axis,))
        case "argMax" | "argMin" | "cumulativeSum" | "softmax":
            return call(operator, x, axis=axis)
        case "cast":
            return call(operator, x, dataType=str(I32 if dtype == F32 else F32))
        case "quantizeLinear" | "dequantizeLinear":
            return quantization(operator, x, (1, 1))
        case "matmul":
            return call(operator, x, data.other(columns, width))
        case "gemm":
            return call(operator, x, data.other(columns, width), c=data.other(width))
        case _ if operator in CONVOLUTIONS:
            return call(operator, image, data.other(2, 2, 3, 3), bias=data.other(2), padding=(1, 1, 1, 1))
        case _ if operator in POOLS:
            return call(operator, image, windowDimensions=(3, 3), padding=(1, 1, 1, 1))
        case "resample2d":
            return call(operator, data.x(1, 1, *shape), mode="linear", scales=(2.0, 2.0))
        case "batchNormalization":
            scale, mean, variance = data.other(columns), data.other(columns), variances(columns)
            return call(operator, x, mean, variance, scale=scale, bias=data.other(columns))
        case "instanceNormalization":
            return call(operator, image, scale=data.other(2), bias=offsets(2))
        case "layerNormalization":
            return call(operator, x, axes=(axis,), scale=data.other(shape[axis]), bias=offsets(shape[axis]))
        case _ if operator in RECURRENT:
            return recurrent(operator, data, batch=rows, width=columns, hidden=min(columns, 8))
    raise LookupError(f"no typical call of {operator} is known")


def unary(operator: str, dtype: DType, x: Operand | Call) -> Call:
    """The call, with options where the defaults would leave the input unchanged."""
    if operator == "clamp":
        low, high = (-1, 1) if dtype.is_float else (2, 6)
        return call(operator, x, minValue=low, maxValue=high)
    if operator == "linear":
        return call(operator, x, alpha=1.5, beta=0.25)
    return call(operator, x)


def _move(operator: str, shape: tuple[int, int], data: Data) -> Call:
    rows, columns = shape
    x = data.x(*shape)
    half = (columns + 1) // 2
    match operator:
        case "concat":
            return call(operator, x, data.other(rows, half), axis=1)
        case "expand":
            return call(operator, data.x(rows, 1, columns), newShape=(rows, 2, columns))
        case "gather":
            return call(operator, x, descending((columns,), columns), axis=1)
        case "gatherElements":
            return call(operator, x, Operand(shape, integers(0, columns - 1), I32), axis=1)
        case "gatherND":
            return call(operator, x, descending((rows, 1), rows))
        case "pad":
            return call(operator, x, beginningPadding=(0, 1), endingPadding=(1, 2))
        case "reshape":
            return call(operator, x, newShape=(columns, rows))
        case "scatterElements":
            return call(operator, x, descending((rows, half), columns, 2), data.other(rows, half), axis=1)
        case "scatterND":
            count = (rows + 1) // 2
            return call(operator, x, descending((count, 1), rows, 2), data.other(count, columns))
        case "slice":
            return call(operator, x, starts=(rows // 3, columns // 2), sizes=(rows - rows // 3, half))
        case "split":
            return call(operator, x, splits=(half, columns - half) if columns > 1 else 1, axis=1)
        case "tile":
            return call(operator, x, repetitions=(1, 2))
        case "where":
            return call(operator, condition(*shape), x, data.other(*shape))
    return call(operator, x)


def descending(shape: Shape, length: int, step: int = 1, dtype: DType = I32) -> Operand:
    """Indices down an axis from its end. None repeats before the axis is used up, as a scatter needs."""
    return Operand(shape, Ramp(start=length - 1, step=-step, period=-(-length // step)), dtype)


def condition(*shape: int) -> Operand:
    return Operand(shape, integers(0, 2), DType.UINT8)


def variances(count: int) -> Operand:
    return Operand((count,), uniform(0.25, 2))


def offsets(*shape: int) -> Operand:
    """Biases that keep normalized values clear of zero."""
    return Operand(shape, uniform(3, 4))


def quantization(operator: str, x: Operand, blocks: Shape, other_type: DType | None = None) -> Call:
    """`other_type` is that of the result: the zero point's when quantizing, and else the scale's."""
    quantizing = operator == "quantizeLinear"
    scale = Operand(blocks, uniform(0.03, 0.1), None if quantizing else other_type or F32)
    zero_point = Operand(blocks, integers(1, 9), (other_type or DType.INT8) if quantizing else None)
    return call(operator, x, scale, zero_point)


def recurrent(
    operator: str,
    data: Data,
    *,
    batch: int,
    width: int,
    hidden: int,
    steps: int = 3,
    direction: str | None = None,
) -> Call:
    """A call with every optional operand. A cell ignores `steps` and `direction`."""
    is_lstm, is_cell = operator.startswith("lstm"), operator.endswith("Cell")
    gates = (4 if is_lstm else 3) * hidden
    lead = () if is_cell else (2 if direction == "both" else 1,)
    weights = data.other(*lead, gates, width), data.other(*lead, gates, hidden)
    states = {"initialHiddenState": data.other(*lead, batch, hidden)}
    named = {"bias": data.other(*lead, gates), "recurrentBias": data.other(*lead, gates)}
    if is_lstm:
        states["initialCellState"] = data.other(*lead, batch, hidden)
        named["peepholeWeight"] = data.other(*lead, 3 * hidden)
    if is_cell:
        result = call(operator, data.x(batch, width), *weights, *states.values(), **named)
    else:
        x = data.x(steps, batch, width)
        result = call(operator, x, *weights, steps=steps, direction=direction, **named, **states)
    return result.but(hiddenSize=hidden)


def arranged(layout: str, **sizes: int) -> Shape:
    """The shape that a layout such as `nhwc` gives to these sizes."""
    return tuple(sizes[letter] for letter in layout)


def convolution(
    operator: str,
    data: Data,
    *,
    plane: tuple[int, int],
    window: tuple[int, int],
    channels: tuple[int, int],
    batch: int = 1,
    groups: int = 1,
    bias: bool = False,
    input_layout: str = "nchw",
    filter_layout: str | None = None,
) -> Call:
    """`channels` counts the inputs and the outputs of one group."""
    inputs, outputs = channels
    x = data.x(*arranged(input_layout, n=batch, c=groups * inputs, h=plane[0], w=plane[1]))
    if operator == "conv2d":
        shape = arranged(filter_layout or "oihw", o=groups * outputs, i=inputs, h=window[0], w=window[1])
    else:
        shape = arranged(filter_layout or "iohw", i=groups * inputs, o=outputs, h=window[0], w=window[1])
    return call(
        operator,
        x,
        data.other(*shape),
        bias=data.other(groups * outputs) if bias else None,
        groups=groups,
        inputLayout=input_layout,
        filterLayout=filter_layout,
    )
