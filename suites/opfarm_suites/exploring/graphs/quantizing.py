"""Quantises and dequantises around a step. Each tensor draws its own type, scale and zero point."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from opfarm_suites.dtypes import format_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.chief import Chief
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow, fraction
from opfarm_suites.generators.notation.draft import literal
from opfarm_suites.operators.calls import Operand
from opfarm_suites.operators.samples import I32
from opfarm_suites.operators.shapes import with_size
from opfarm_suites.tensor import DType, Shape

STORED: Mapping[DType, int] = {
    DType.UINT8: 20,
    DType.INT8: 16,
    DType.INT4: 1,
    DType.UINT4: 1,
    DType.FLOAT8_E4M3FN: 1,
    DType.FLOAT8_E5M2: 1,
}
_OF_WEIGHTS: Mapping[DType, int] = {DType.INT8: 12, DType.UINT8: 5, DType.INT4: 2, DType.UINT4: 1}
_FINEST = 2.0**-13
"""A smaller scale might not be a normal float16, and so be flushed."""
_MOST_SCALES = 64
_MOST_OPERANDS = 3


@dataclass(frozen=True)
class Grid:
    """The floats that a quantised tensor can stand for. Scales and zero points repeat to fill `blocks`."""

    stored: DType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    blocks: Shape
    constant: bool = True

    def operands(self, dtype: DType) -> list[Flow]:
        """Each call makes new inputs."""
        both = (literal(dtype, self.scales), literal(self.stored, self.zero_points))
        return [
            Flow(replace(x, shape=self.blocks, constant=self.constant), x.dtype or dtype, self.blocks, 0, 0)
            for x in both
        ]


def draw_grid(dice: Dice, x: Flow, stored: DType, blocks: Shape | None = None) -> Grid:
    """A grid that covers most of the tensor's span. Some are coarser than that needs, and some saturate."""
    limits, blocks = format_of(stored.numpy), blocks or (1,) * x.rank
    low, high = min(x.low, 0), max(x.high, _FINEST)
    if stored.is_float:
        zero_point, scale = 0, max(high, -low) / 64
    else:
        lowest, highest = int(limits.lowest), int(limits.highest)
        fitted = lowest + round((highest - lowest) * -low / (high - low))
        middle = (lowest + highest + 1) // 2
        any_other = middle + dice.between(lowest - middle, highest - middle) // 2
        zero_point = dice.pick((fitted, middle, any_other))
        scale = max(high / max(highest - zero_point, 1), -low / max(zero_point - lowest, 1))
    scale *= fraction(dice, 0.6, 1.6)
    if dice.chance(0.2):
        scale = math.ldexp(1, math.frexp(scale)[1])
    count = min(math.prod(blocks), _MOST_SCALES)
    scales = (scale, *(scale * fraction(dice, 0.5, 1.5) for _ in range(count - 1)))
    zero_points = [zero_point]
    if not stored.is_float and dice.chance(0.4):
        nearby = (zero_point + dice.between(-2, 2) for _ in range(count - 1))
        zero_points += [int(min(max(each, limits.lowest), limits.highest)) for each in nearby]
    return Grid(stored, tuple(max(s, _FINEST) for s in scales), tuple(zero_points), blocks, dice.chance(0.95))


def _blocks(dice: Dice, x: Flow, likely_axis: int) -> Shape:
    """A scale for each place along an axis, or for each block along it."""
    if not x.rank:
        return ()
    axis = likely_axis if dice.chance(0.7) else dice.below(x.rank)
    if dice.chance(0.8):
        return with_size((1,) * x.rank, axis, x.shape[axis])
    size = dice.pick([n for n in (1, 2, 3, 4, 16, 32) if x.shape[axis] % n == 0])
    return with_size(x.shape, axis, x.shape[axis] // size)


def quantized(x: Flow, parameters: list[Flow]) -> Flow:
    return x.then("quantizeLinear", *parameters).but(dtype=parameters[1].dtype)


def dequantized(integers: Flow, parameters: list[Flow]) -> Flow:
    return integers.then("dequantizeLinear", *parameters).but(dtype=parameters[0].dtype)


def snapped(dice: Dice, x: Flow, grid: Grid) -> Flow:
    """The two steps mostly share their parameters, but need not: an optimiser has to compare them."""
    parameters = grid.operands(x.dtype)
    integers = quantized(x, parameters)
    if dice.chance(0.15):
        factor = dice.pick((1, 0.75, 1.25))
        parameters = replace(grid, scales=tuple(scale * factor for scale in grid.scales)).operands(x.dtype)
    return dequantized(integers, parameters)


def as_floats(dice: Dice, integers: Flow) -> Flow:
    """Dequantises a result of which only the type is known."""
    floats = integers.but(dtype=DType.FLOAT32).within(4)
    return dequantized(integers, draw_grid(dice, floats, integers.dtype).operands(floats.dtype)).within(4)


def _from_integers(x: Flow, grid: Grid, *, constant: bool, most: float = math.inf) -> Flow:
    """An input that is stored on the grid, with values like those of `x` and up to `most` steps from zero."""
    limits, scale, zero_point = format_of(grid.stored.numpy), grid.scales[0], grid.zero_points[0]
    low = max(zero_point + max(x.low / scale, -most), limits.lowest)
    high = min(zero_point + min(x.high / scale, most), limits.highest)
    integers = x.but(dtype=grid.stored).fresh(x.shape, min(math.ceil(low), high), high, constant=constant)
    return dequantized(integers, grid.operands(x.dtype)).but(span=(x.low, x.high))


def _bias(dice: Dice, x: Flow, data: Grid, weights: Grid) -> Flow:
    """An integer kernel adds it to sums whose scale is the product of the other two. Its own may differ."""
    factor = 1 if dice.chance(0.6) else fraction(dice, 0.25, 6)
    per_channel = bool(x.rank) and len(weights.scales) == math.prod(weights.blocks) == x.shape[-1]
    finest, most = (_FINEST, 2**14) if x.dtype is DType.FLOAT16 else (0, 2**20)
    scales = [max(data.scales[0] * scale * factor, finest) for scale in weights.scales]
    blocks = with_size((1,) * x.rank, x.rank - 1, len(scales)) if per_channel else (1,) * x.rank
    grid = Grid(I32, tuple(scales if per_channel else scales[:1]), (0,), blocks)
    return _from_integers(x, grid, constant=True, most=most)


def quantize_operands(
    dice: Dice, chief: Chief, stored: DType, first: Grid | None = None
) -> tuple[Chief, Grid | None]:
    """The chief on quantised operands, and the grid of the first. That is given if it already lies on one.

    Weights and biases never stay floats beside a quantised input. A runtime takes that for leave to
    quantise them as it sees fit, and the graph then has no one answer.
    """
    grids = [first] if first else []
    operands: dict[int | str, Flow] = {}
    for key in chief.tested[len(grids) : _MOST_OPERANDS]:
        x, is_weight = chief.operands[key], chief.has_weights and key != 0
        if x.dtype not in FLOATS or (not is_weight and dice.chance(0.1)):
            continue
        is_input = isinstance(x.source, Operand)
        if is_weight and isinstance(key, str) and is_input and len(grids) == 2:
            operands[key] = _bias(dice, x, *grids)
        elif is_weight and key == 1 and is_input and dice.chance(0.85):
            blocks = _blocks(dice, x, chief.channel_axis) if dice.chance(0.4) else None
            grids.append(draw_grid(dice, x, dice.weighted(_OF_WEIGHTS), blocks))
            operands[key] = _from_integers(x, grids[-1], constant=dice.chance(0.9))
        else:
            grids.append(next_grid(dice, x, stored, grids[0] if grids else None))
            from_integers = is_input and dice.chance(0.4)
            operands[key] = (
                _from_integers(x, grids[-1], constant=False) if from_integers else snapped(dice, x, grids[-1])
            )
    return chief.on(operands), grids[0] if grids else None


def next_grid(dice: Dice, x: Flow, stored: DType, earlier: Grid | None) -> Grid:
    """A grid for a tensor that is not a weight. It may share a scale or a zero point with an earlier one."""
    if dice.chance(0.05):
        stored = dice.weighted(STORED)
    if dice.chance(0.07):
        return draw_grid(dice, x, stored, _blocks(dice, x, min(1, x.rank - 1)))
    grid = draw_grid(dice, x, stored)
    if earlier is None or earlier.stored is not stored or not 1 / 3 < earlier.scales[0] / grid.scales[0] < 3:
        return grid
    shared = dice.weighted({"": 4, "scale": 1, "zero point": 1, "scale and zero point": 3})
    return replace(
        grid,
        scales=earlier.scales[:1] if "scale" in shared else grid.scales,
        zero_points=earlier.zero_points[:1] if "zero point" in shared else grid.zero_points,
    )
