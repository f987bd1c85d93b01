"""Convolutions, pools and resampling, with each axis of a window, stride, dilation and padding on its own."""

from dataclasses import dataclass, replace

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.sizes import Scale, divisors
from opfarm_suites.graph import Option
from opfarm_suites.operators.calls import Call
from opfarm_suites.operators.windows import Sliding, arranged
from opfarm_suites.tensor import Shape

_WINDOWS = {1: 26, 2: 22, 3: 30, 4: 7, 5: 9, 7: 4, 9: 1, 11: 1}
_STEPS = {1: 40, 2: 38, 3: 16, 4: 6}
_PADS = {0: 34, 1: 36, 2: 20, 3: 8, 5: 2}


def _pair(dice: Dice, weights: dict[int, int], plain: float) -> tuple[int, int]:
    """Kernels have paths for ones, and for a height that equals the width."""
    if dice.chance(plain):
        return 1, 1
    height = dice.weighted(weights)
    return height, height if dice.chance(0.3) else dice.weighted(weights)


def _padding(dice: Dice, spans: Shape) -> Shape:
    """None, what keeps the size, the same on both sides, or four of their own."""
    roll = dice.below(100)
    if roll < 28:
        return 0, 0, 0, 0
    if roll < 43:
        return tuple(side for span in spans for side in ((span - 1) // 2, span // 2))
    top, bottom, left, right = (dice.weighted(_PADS) for _ in range(4))
    return (top, top, left, left) if roll < 58 else (top, bottom, left, right)


@dataclass(frozen=True)
class _Geometry(Sliding):
    window: Shape

    @classmethod
    def drawn(cls, dice: Dice) -> "_Geometry":
        window, strides, dilations = (
            _pair(dice, _WINDOWS, 0.08),
            _pair(dice, _STEPS, 0.3),
            _pair(dice, _STEPS, 0.45),
        )
        spans = Sliding((), strides, dilations).spans(window)
        return cls(_padding(dice, spans), strides, dilations, window)

    def holding(self, plane: Shape) -> Shape:
        """The plane, made larger along an axis on which no window would fit."""
        least = [
            span - sum(self.padding[2 * n : 2 * n + 2]) for n, span in enumerate(self.spans(self.window))
        ]
        return tuple(
            size if size >= need else need + size - 1 for size, need in zip(plane, least, strict=True)
        )

    @property
    def options(self) -> dict[str, Option]:
        return {"padding": self.padding, "strides": self.strides, "dilations": self.dilations}


def _batch(draw: Draw, size: int) -> int:
    """Most models run one image at a time, and some kernels only then."""
    return size if draw.scale is Scale.LIMIT or draw.dice.chance(0.2) else draw.dice.pick((1, 1, 2, 3))


def _groups(draw: Draw, inputs: int, outputs: int) -> tuple[int, int, int]:
    """The number of groups, and the inputs and outputs of each: one group, one for each channel, or some."""
    dice, roll = draw.dice, draw.dice.below(100)
    if roll < 42:
        return 1, inputs, outputs
    if roll < 68:
        return inputs, 1, dice.pick((1, 1, 2, 3))
    if draw.on is not None:
        groups = dice.pick(divisors(inputs))
        return groups, inputs // groups, min(outputs, 8)
    return dice.between(2, 4), inputs, outputs


def _convolution(draw: Draw) -> Call:
    dice, transposed = draw.dice, draw.operator.name == "convTranspose2d"
    layout, filter_layout = str(draw.option("inputLayout")), str(draw.option("filterLayout"))
    geometry = _Geometry.drawn(dice)
    batch, inputs, outputs, height, width = draw.sizes(5, ROOM if transposed else 4 * ROOM)
    batch, plane = _batch(draw, batch), (height, width) if transposed else geometry.holding((height, width))
    if draw.on is not None:
        batch, inputs, height, width = arranged(draw.on, layout, "nchw")
        plane, outputs = (height, width), min(outputs, 17)
    groups, inputs, outputs = _groups(draw, inputs, outputs)

    x = draw.x(arranged((batch, groups * inputs, *plane), "nchw", layout))
    channels = (outputs, groups * inputs) if transposed else (groups * outputs, inputs)
    weights = draw.other(*arranged((*channels, *geometry.window), "oihw", filter_layout))
    options = geometry.options | {"groups": groups}
    beyond = _output_options(dice, geometry, plane) if transposed else {}
    return draw.call(x, weights, bias=draw.optional(groups * outputs), **options, **beyond)


def _output_options(dice: Dice, geometry: _Geometry, plane: Shape) -> dict[str, Option | None]:
    extra = tuple(dice.below(stride) for stride in geometry.strides)
    sizes = tuple(
        (plane[n] - 1) * geometry.strides[n] + span - sum(geometry.padding[2 * n : 2 * n + 2]) + extra[n]
        for n, span in enumerate(geometry.spans(geometry.window))
    )
    roll = dice.below(100)
    # Where both are given, WebNN ignores the output padding.
    ignored = tuple(dice.below(stride) for stride in geometry.strides) if roll >= 92 else None
    return {
        "outputPadding": extra if 30 <= roll < 70 else ignored,
        "outputSizes": sizes if roll >= 70 else None,
    }


def _pool(draw: Draw) -> Call:
    dice, layout, geometry = draw.dice, str(draw.option("layout")), _Geometry.drawn(draw.dice)
    if dice.chance(0.75):  # Wider padding leaves windows that hold nothing else, and are unspecified.
        widest = (size - 1 for size in geometry.window for _ in range(2))
        geometry = replace(geometry, padding=tuple(map(min, geometry.padding, widest)))
    batch, channels, height, width = draw.sizes(4)
    is_global = dice.chance(0.12)
    plane = (height, width) if is_global else geometry.holding((height, width))
    shape = draw.on or arranged((_batch(draw, batch), channels, *plane), "nchw", layout)
    if is_global:
        window = dice.pick((None, arranged(shape, layout, "hw")))
        plain = dict.fromkeys(("padding", "strides", "dilations", "outputSizes"))
        return draw.call(draw.x(shape), windowDimensions=window, **plain)
    counts = geometry.fitting(arranged(shape, layout, "hw"), geometry.window, dice.pick(("floor", "ceil")))
    sizes = counts if dice.chance(0.2) else None
    return draw.call(draw.x(shape), windowDimensions=geometry.window, outputSizes=sizes, **geometry.options)


def _resampling(draw: Draw) -> Call:
    dice, shape = draw.dice, draw.shape(ROOM // 4)
    axes = dice.pick(((2, 3), (2, 3), (1, 2), tuple(dice.shuffled(range(4))[:2])))
    if dice.chance(0.5):
        return draw.call(draw.x(shape), axes=axes, sizes=None)
    sizes = tuple(
        dice.pick((1, shape[axis], *(dice.between(1, 3 * shape[axis] + 2) for _ in range(4))))
        for axis in axes
    )
    # WebNN ignores the scales beside sizes.
    return draw.call(
        draw.x(shape), axes=axes, sizes=sizes, scales=draw.option("scales") if dice.chance(0.2) else None
    )


DRAWERS = {
    "conv2d": _convolution,
    "convTranspose2d": _convolution,
    "averagePool2d": _pool,
    "l2Pool2d": _pool,
    "maxPool2d": _pool,
    "resample2d": _resampling,
}
