"""`quantized`: an operator between dequantising and quantising steps is run on integers, and wrongly.

An integer kernel assumes much: that a bias has the product of two scales, that weights have no zero point,
that a step which only moves data keeps its grid. Each variant breaks one such assumption, or keeps them all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.grids import Grid
from opfarm_suites.generators.notation.groups import CONVOLUTIONS, PRODUCTS, names, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.calls import Call, Operand, Source, call
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.operators.samples import F16, F32, I32, between, whole
from opfarm_suites.tensor import DType

_SHAPE = (6, 7)
_DATA = between(-3, 3)
_MIDDLES = {DType.UINT8: 128, DType.INT8: 0}
_INPUT_SCALE, _WEIGHT_SCALE = 0.0271, 0.0113
_OUTPUT_SCALES: Mapping[str, float] = {
    **dict.fromkeys((*PRODUCTS, *CONVOLUTIONS), 0.0937),
    **dict.fromkeys(names("add sub mul"), 0.0613),
    **dict.fromkeys(names("sigmoid softmax tanh"), 0.00871),
    **dict.fromkeys(names("averagePool2d reduceMean"), 0.0173),
    **dict.fromkeys(
        names("clamp concat elu gather gelu hardSwish leakyRelu max maxPool2d pad prelu"), 0.0319
    ),
    **dict.fromkeys(names("reduceMax relu resample2d reshape slice transpose where"), 0.0319),
}
"""The operators that runtimes have integer kernels for, each with a scale that suits its results."""
_CHANNEL_AXES = {"conv2d": 0, "convTranspose2d": 1, "gemm": 1, "matmul": 1}


@dataclass(frozen=True)
class _Weights:
    """The defaults are what a quantising tool writes."""

    stored: DType = DType.INT8
    zero_point: int = 0
    per_channel: bool = False
    bias_factor: float = 1
    """The scale of the bias, over the product of the scales of the input and the weights."""


_WEIGHTS = {
    "usual": _Weights(),
    "per-channel": _Weights(per_channel=True),
    "weight-zero-point": _Weights(zero_point=-9),
    "unsigned-weights": _Weights(DType.UINT8, zero_point=119),
    "bias-scale": _Weights(bias_factor=5.3),
    "per-channel-bias-scale": _Weights(per_channel=True, bias_factor=0.19),
}


def _grid(dtype: DType, stored: DType, rank: int, scale: float = _INPUT_SCALE, offset: int = -7) -> Grid:
    return Grid.of(dtype, [scale], stored, [_MIDDLES[stored] + offset], rank)


def _rank(result: Call, dtype: DType) -> int:
    graph = resolve(case("rank", dtype, result))
    return len(graph.types[graph.outputs[0]].shape)


def _operands(result: Call) -> list[Operand]:
    return [x for x in result.inputs if isinstance(x, Operand)]


def around_an_operator() -> Iterator[Case]:
    unweighted = (name for name in _OUTPUT_SCALES if name not in CONVOLUTIONS)
    for operator, dtype in typed(unweighted, (F32, F16)):
        plain = typical(operator, dtype, _SHAPE, _DATA)
        rank, scale = _rank(plain, dtype), _OUTPUT_SCALES[operator]
        for stored in _MIDDLES if dtype is F32 else [DType.INT8]:
            grid = partial(_grid, dtype, stored)
            # The grid of the output, and how much the scale and the zero point grow from operand to operand.
            variants = {
                "one-grid": (grid(rank), 1.0, 0),
                "scales": (grid(rank, scale), 1.23, 0),
                "zero-points": (grid(rank, offset=21), 1.0, 11),
                "grids": (grid(rank, scale, offset=21), 1.23, 11),
            }
            for name, (last, factor, shift) in variants.items():
                operands = (
                    x if x.dtype else grid(len(x.shape), _INPUT_SCALE * factor**n, shift * n - 7).snapped(x)
                    for n, x in enumerate(_operands(plain))
                )
                result = last.snapped(plain.on(*operands))
                yield case(f"quantized-{stored}-{name}", dtype, result, operator=operator)


def _weighted(plain: Call, dtype: DType, x: Source, weights: _Weights) -> Call:
    """The call on `x`, with constant integers for its weights and its bias."""
    shape, axis = _operands(plain)[1].shape, _CHANNEL_AXES[plain.operator]
    scales = [_WEIGHT_SCALE * (1 + n / 3) for n in range(shape[axis] if weights.per_channel else 1)]
    grid = Grid.of(dtype, scales, weights.stored, [weights.zero_point], len(shape), axis)
    # Seven bits, as tools advise: x86 without VNNI saturates the sum of two products of eight.
    middle = _MIDDLES[weights.stored]
    integers = Operand(shape, whole(middle - 63, middle + 63), weights.stored, constant=True)
    result = plain.on(x, grid.dequantized(integers))
    for role, bias in plain.named.items():
        bias_scales = [_INPUT_SCALE * scale * weights.bias_factor for scale in scales]
        assert isinstance(bias, Operand)
        integers = Operand(bias.shape, whole(-2000, 2000), I32, constant=True)
        result = result.but(**{role: Grid.of(dtype, bias_scales, I32, [0], 1).dequantized(integers)})
    return result


def with_weights() -> Iterator[Case]:
    for operator, dtype in typed(_CHANNEL_AXES, (F32, F16)):
        plain = typical(operator, dtype, _SHAPE, _DATA)
        x = _operands(plain)[0]
        for stored in _MIDDLES if dtype is F32 else [DType.INT8]:
            first = _grid(dtype, stored, len(x.shape))
            last = _grid(dtype, stored, len(x.shape), _OUTPUT_SCALES[operator], offset=21)
            results = {
                name: last.snapped(_weighted(plain, dtype, first.snapped(x), weights))
                for name, weights in _WEIGHTS.items()
                if plain.named or weights.bias_factor == 1
            }
            usual = _weighted(plain, dtype, first.snapped(x), _Weights())
            integers = replace(x, dtype=stored, recipe=whole(_MIDDLES[stored] - 128, _MIDDLES[stored] + 127))
            results |= {
                "relu": last.snapped(call("relu", usual)),
                "clamp": last.snapped(call("clamp", usual, minValue=-1, maxValue=2)),
                "saturated": _grid(dtype, stored, len(x.shape), 0.0139).snapped(usual),
                "float-output": usual,
                "integer-ends": last.quantized(usual.on(first.dequantized(integers))),
                "float-input": _weighted(plain, dtype, x, _Weights(stored, _MIDDLES[stored] + 5, True)),
            }
            for name, result in results.items():
                yield case(f"quantized-{stored}-{name}", dtype, result, operator=operator)
