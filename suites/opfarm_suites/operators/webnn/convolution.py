"""Convolutions. Inside, inputs are nchw and filters are [groups, outputs, inputs, height, width]."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import summed
from opfarm_suites.operators.calls import Call, call
from opfarm_suites.operators.definition import Budget, Kind, Operator
from opfarm_suites.operators.parameters import choice, integer, integers
from opfarm_suites.operators.samples import (
    POSITIVE_TERMS,
    Data,
    Group,
    Sampler,
    Samples,
    Variants,
    odd_terms,
    spell,
)
from opfarm_suites.operators.shapes import rank, require_rank, require_shape
from opfarm_suites.operators.windows import WINDOW_OPTIONS, WINDOW_TWINS, Sliding, arranged, order
from opfarm_suites.tensor import Array, Shape, TensorType

FILTER_LAYOUTS = {"conv2d": ("oihw", "hwio", "ohwi", "ihwo"), "convTranspose2d": ("iohw", "hwoi", "ohwi")}
_LARGEST_COPY = 2**22


@dataclass(frozen=True)
class _Options(Sliding):
    groups: int
    input_layout: str
    filter_layout: str
    output_padding: Shape = ()

    @property
    def transposed(self) -> bool:
        """Only a transposed convolution has an output padding, even one of zeros."""
        return bool(self.output_padding)

    def dense(self) -> Sliding:
        """How a transposed convolution's filter moves over the input once that is spread out."""
        return Sliding((0, 0, 0, 0), (1, 1), self.dilations)


@dataclass(frozen=True, kw_only=True)
class _Convolution(_Options):
    output: TensorType

    @cached_property
    def counts(self) -> Shape:
        return arranged(self.output.shape, self.input_layout, "hw")

    def inside(self, x: Array, weights: Array) -> tuple[Array, Array]:
        """The input and the filters, in the layouts used here."""
        weights = weights.transpose(order(self.filter_layout, "iohw" if self.transposed else "oihw"))
        filters = weights.reshape((self.groups, -1, *weights.shape[1:]))
        x = x.transpose(order(self.input_layout, "nchw"))
        return x, filters.transpose((0, 2, 1, 3, 4)) if self.transposed else filters

    def slide(self, x: Array, filters: Array) -> Array:
        """A transposed one convolves the input, spread out by the strides, with the filter turned around."""
        window = filters.shape[3:]
        if not self.transposed:
            return _weigh(self.windows(x, self.counts, window), filters)
        reach = np.subtract(self.spans(window), 1)
        spread = _spread(x, self.strides, reach - self.padding[::2], reach + self.counts)
        return _weigh(self.dense().windows(spread, self.counts, window), filters[..., ::-1, ::-1])


def _convolve(x: Array, weights: Array, options: _Convolution, bias: Array | None = None) -> Array:
    x, filters = options.inside(x, weights)
    start = None if bias is None else bias.reshape((-1, 1, 1))
    result = summed(options.slide, x, filters, terms=math.prod(filters.shape[2:]), plus=start)
    return result.transpose(order("nchw", options.input_layout))


def _wild_on_padding(x: Array, weights: Array, options: _Convolution) -> Array:
    """An implementation may skip the padding, or multiply its zeros by a weight that is not finite."""
    x, wild = options.inside(x, ~np.isfinite(weights))
    if not wild.any():
        return np.zeros((1, 1, 1, 1), bool)
    met = options.slide(np.ones(x.shape), wild.astype(float))
    skips = np.asarray(met < wild.sum((2, 3, 4)).reshape(-1, 1, 1))
    return skips.transpose(order("nchw", options.input_layout))


def _spread(x: Array, strides: Shape, before: Array, extent: Array) -> Array:
    """Zeros of the given extent, with element i of x at `before + i * stride` where that is inside."""
    rows, columns = (before[axis] + strides[axis] * np.arange(x.shape[2 + axis]) for axis in (0, 1))
    kept_rows, kept_columns = (rows >= 0) & (rows < extent[0]), (columns >= 0) & (columns < extent[1])
    spread = np.zeros((*x.shape[:2], *extent))
    spread[:, :, rows[kept_rows, None], columns[kept_columns]] = x[:, :, kept_rows][..., kept_columns]
    return spread


def _weigh(view: Array, weights: Array) -> Array:
    """Each window [n, c, y, x, h, w] times each filter of its group. A large view is done in halves."""
    batches, _, height, width, *window = view.shape
    axis = max((0, 2, 3, 4, 5), key=lambda axis: view.shape[axis])
    if view.size > _LARGEST_COPY and view.shape[axis] > 1:
        halves = np.array_split(view, 2, axis)
        if axis < 4:
            return np.concatenate([_weigh(half, weights) for half in halves], axis)
        return np.add(*map(_weigh, halves, np.array_split(weights, 2, axis - 1)))
    groups, outputs, inputs = weights.shape[:3]
    columns = view.transpose(0, 1, 4, 5, 2, 3).reshape(batches, groups, inputs * math.prod(window), -1)
    return (weights.reshape(groups, outputs, -1) @ columns).reshape(batches, -1, height, width)


def _conv2d_shape(
    x: TensorType, weights: TensorType, options: _Options, bias: TensorType | None = None
) -> Shape:
    groups = options.groups
    require_rank("filter", weights, rank(4))
    batches, channels, *plane = arranged(x.shape, options.input_layout, "nchw")
    outputs, inputs, *window = arranged(weights.shape, options.filter_layout, "oihw")
    if channels != inputs * groups:
        raise BadInput(f"input has {channels} channels, but filter takes {inputs} in each of {groups} groups")
    if outputs % groups:
        raise BadInput(f"option groups: {groups} does not divide the filter's {outputs} output channels")
    require_shape((outputs,), bias=bias)
    counts = options.fitting(plane, window, "floor")
    options.check_extent(batches * channels, counts, window)
    return arranged((batches, outputs, *counts), "nchw", options.input_layout)


def _conv_transpose2d_shape(
    x: TensorType,
    weights: TensorType,
    options: _Options,
    output_sizes: Shape | None = None,
    bias: TensorType | None = None,
) -> Shape:
    groups, padding, strides = options.groups, options.padding, options.strides
    require_rank("filter", weights, rank(4))
    batches, channels, *plane = arranged(x.shape, options.input_layout, "nchw")
    inputs, outputs, *window = arranged(weights.shape, options.filter_layout, "iohw")
    if channels != inputs:
        raise BadInput(f"input has {channels} channels, but filter takes {inputs}")
    if channels % groups:
        raise BadInput(f"option groups: {groups} does not divide the input's {channels} channels")
    require_shape((outputs * groups,), bias=bias)

    sizes = []
    for axis, span in enumerate(options.spans(window)):
        least = (plane[axis] - 1) * strides[axis] + span - padding[2 * axis] - padding[2 * axis + 1]
        most = least + strides[axis] - 1
        sizes.append(output_sizes[axis] if output_sizes else least + options.output_padding[axis])
        if output_sizes and not least <= sizes[axis] <= most:
            raise BadInput(f"option outputSizes: {sizes[axis]} is not from {least} to {most}")
        if sizes[axis] > most:
            raise BadInput(f"option outputPadding: {list(options.output_padding)} must be below the strides")
    if min(sizes) < 1:
        raise BadInput(f"option padding: {list(padding)} leaves nothing of the output")
    options.dense().check_extent(batches * channels, tuple(sizes), window)
    return arranged((batches, outputs * groups, *sizes), "nchw", options.input_layout)


def _budget(x: TensorType, weights: TensorType, options: _Options) -> int:
    window = math.prod(arranged(weights.shape, options.filter_layout, "hw"))
    return 2 * window * x.shape[options.input_layout.index("c")] // options.groups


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
    """A sample call. `channels` counts the inputs and the outputs of one group."""
    inputs, outputs = channels
    x = data.x(*arranged((batch, groups * inputs, *plane), "nchw", input_layout))
    if operator == "conv2d":
        shape = arranged((groups * outputs, inputs, *window), "oihw", filter_layout or "oihw")
    else:
        shape = arranged((groups * inputs, outputs, *window), "iohw", filter_layout or "iohw")
    return call(
        operator,
        x,
        data.other(*shape),
        bias=data.other(groups * outputs) if bias else None,
        groups=groups,
        inputLayout=input_layout,
        filterLayout=filter_layout,
    )


def _variants(s: Sampler) -> Variants:
    for layout, filters in product(("nchw", "nhwc"), FILTER_LAYOUTS[s.operator]):
        result = convolution(
            s.operator,
            s.data,
            plane=(6, 7),
            window=(3, 2),
            channels=(2, 3),
            groups=2,
            bias=True,
            input_layout=layout,
            filter_layout=filters,
        )
        yield spell(layout, filters), result.but(padding=(1, 2, 0, 1), strides=(2, 3), dilations=(1, 2))
    if s.operator == "convTranspose2d":
        plain = convolution(s.operator, s.data, plane=(3, 4), window=(3, 2), channels=(2, 3)).but(
            strides=(2, 3)
        )
        yield "outputPadding", plain.but(outputPadding=(1, 2))
        yield "outputSizes", plain.but(outputSizes=(8, 12))


_convolution = partial(
    Operator,
    reference=_convolve,
    kind=Kind.COMPOSITE,
    budget=Budget(_budget),
    arguments=("input", "filter"),
    named=("bias",),
    ranks=rank(4),
    one_sum=True,
    unspecified=_wild_on_padding,
    samples=Samples(
        POSITIVE_TERMS,
        Group.CONVOLUTION,
        exact=odd_terms,
        typical=lambda s: s.call(
            s.image, s.data.other(2, 2, 3, 3), bias=s.data.other(2), padding=(1, 1, 1, 1)
        ),
        variants=_variants,
        twins=WINDOW_TWINS,
    ),
)
_OPTIONS = {**WINDOW_OPTIONS, "groups": integer(1, least=1), "inputLayout": choice("nchw", "nhwc")}

FAMILY = (
    _convolution(
        "conv2d",
        parameters={**_OPTIONS, "filterLayout": choice(*FILTER_LAYOUTS["conv2d"])},
        shape=_conv2d_shape,
        spellings=("onnx.Conv", "torch.convolution"),
    ),
    _convolution(
        "convTranspose2d",
        parameters={
            **_OPTIONS,
            "filterLayout": choice(*FILTER_LAYOUTS["convTranspose2d"]),
            "outputPadding": integers((0, 0), length=2),
            "outputSizes": integers(length=2, least=1),
        },
        shape=_conv_transpose2d_shape,
        spellings=("onnx.ConvTranspose", "torch.convolution"),
    ),
)
