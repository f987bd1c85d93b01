"""Convolutions and pools of any rank. Each loops over a window's taps, and treats all windows at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from opfarm_suites.dtypes import Array, wide
from opfarm_suites.models.native.call import Call, Formula, Ints, along


@dataclass(frozen=True)
class _Slide:
    """Along one axis, tap t of window w reads the place `w * stride + t * dilation` of a padded line."""

    windows: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return (self.windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    def places(self, tap: int) -> slice:
        start = tap * self.dilation
        return slice(start, start + self.windows * self.stride, self.stride)


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def _slides(
    plane: Ints,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    ceil_mode: int = 0,
) -> list[_Slide]:
    rank, slides = len(plane), []
    for axis, (size, taps) in enumerate(zip(plane, kernel_shape, strict=True)):
        stride, dilation = strides[axis] if strides else 1, dilations[axis] if dilations else 1
        span = (taps - 1) * dilation + 1
        before, after = pads[axis::rank] if pads and auto_pad == "NOTSET" else (0, 0)
        if auto_pad.startswith("SAME"):
            before, after = _halves(max(0, (math.ceil(size / stride) - 1) * stride + span - size), auto_pad)
        room = before + size + after - span
        windows = room // stride + 1
        # A last, partial window counts only if it starts before the trailing padding.
        if ceil_mode and auto_pad == "NOTSET" and room % stride and windows * stride < before + size:
            windows += 1
        slides.append(_Slide(windows, taps, stride, dilation, before, after))
    return slides


def _views(padded: Array, slides: Sequence[_Slide]) -> Iterator[Array]:
    for places in product(*(map(slide.places, range(slide.taps)) for slide in slides)):
        yield padded[:, :, *places]


def _taps(
    x: Array, slides: Sequence[_Slide], fill: float = 0, overhang: float | None = None
) -> Iterator[Array]:
    """For each tap, what it reads in every window. `overhang` fills what lies even beyond the padding."""
    leading = [(0, 0), (0, 0)]
    x = np.pad(x, [*leading, *((slide.before, slide.after) for slide in slides)], constant_values=fill)
    beyond = [(0, max(0, slide.reach - size)) for slide, size in zip(slides, x.shape[2:], strict=True)]
    return _views(np.pad(x, leading + beyond, constant_values=fill if overhang is None else overhang), slides)


def conv(x: Array, w: Array, bias: Array | None = None, *, group: int, **sliding: Any) -> Array:
    sliding["kernel_shape"] = w.shape[2:]
    slides = _slides(x.shape[2:], **sliding)
    plane = [slide.windows for slide in slides]
    y = np.zeros((len(x), group, len(w) // group, math.prod(plane)))
    weights = np.moveaxis(w.reshape(group, len(w) // group, w.shape[1], -1), -1, 0).copy()
    for weight, tap in zip(weights, _taps(x, slides), strict=True):
        y += weight @ tap.reshape(len(x), group, w.shape[1], math.prod(plane))
    y = y.reshape(len(x), len(w), *plane)
    return y if bias is None else y + along(bias, 1, y.ndim)


def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int,
    auto_pad: str,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Array:
    rank, slides, kept = x.ndim - 2, [], []
    for axis, (size, taps) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
        stride, dilation = strides[axis] if strides else 1, dilations[axis] if dilations else 1
        slides.append(_Slide(size, taps, stride, dilation, 0, 0))
        full = slides[-1].reach + (output_padding[axis] if output_padding else 0)
        before, after = pads[axis::rank] if pads else (0, 0)
        if output_shape or auto_pad.startswith("SAME"):
            total = full - (output_shape[axis - rank] if output_shape else size * stride)
            before, after = _halves(total, auto_pad) if total > 0 else (0, total)
        kept.append(slice(before, full - after))
    plane = [max(slide.reach, part.stop) for slide, part in zip(slides, kept, strict=True)]
    y = np.zeros((len(x), group * w.shape[1], *plane))
    weights = w.reshape(group, len(w) // group, w.shape[1], -1).transpose(3, 0, 2, 1).copy()
    columns = x.reshape(len(x), group, len(w) // group, math.prod(x.shape[2:]))
    for weight, tap in zip(weights, _views(y, slides), strict=True):
        tap += (weight @ columns).reshape(tap.shape)
    y = y[:, :, *kept]
    return y if bias is None else y + along(bias, 1, y.ndim)


def average_pool(x: Array, *, count_include_pad: int = 0, **sliding: Any) -> Array:
    slides = _slides(x.shape[2:], **sliding)
    counts = sum(_taps(np.ones((1, 1, *x.shape[2:])), slides, fill=bool(count_include_pad), overhang=0))
    return np.asarray(sum(_taps(x, slides)) / counts)


def lp_pool(x: Array, *, p: float, **sliding: Any) -> Array:
    return np.asarray(sum(_taps(np.abs(x) ** p, _slides(x.shape[2:], **sliding))) ** (1 / p))


def max_pool(x: Array, *, call: Call, storage_order: int = 0, **sliding: Any) -> tuple[Array, Array | None]:
    plane = x.shape[2:]
    slides = _slides(plane, **sliding)
    y = np.full((*x.shape[:2], *(slide.windows for slide in slides)), -np.inf)
    for tap in _taps(wide(x), slides, -np.inf):
        np.maximum(y, tap, out=y)
    if not call.wants(1):
        return y, None
    places = np.arange(math.prod(plane)).reshape(1, 1, *plane, order="F" if storage_order else "C")
    first = np.full(y.shape, -1)
    for tap, place in zip(_taps(wide(x), slides, -np.inf), _taps(places, slides, -1), strict=True):
        first = np.where((first < 0) & ((tap == y) | np.isnan(tap)), place, first)
    return y, first + places.size * np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(plane))


def max_unpool(
    x: Array,
    indices: Array,
    shape: Array | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    padding = np.reshape(pads, (2, -1)).sum(0) if pads else 0
    plane = np.subtract(x.shape[2:], 1) * (strides or 1) + kernel_shape - padding
    y = np.zeros((*x.shape[:2], *plane) if shape is None else shape)
    y.put(indices, x)
    return y


def local_response_normalization(x: Array, *, alpha: float, beta: float, bias: float, size: int) -> Array:
    lines = x.reshape(len(x), 1, x.shape[1], -1)
    slides = _slides(lines.shape[2:], kernel_shape=(size, 1), pads=((size - 1) // 2, 0, size // 2, 0))
    return np.asarray(x / (bias + alpha / size * np.reshape(sum(_taps(lines**2, slides)), x.shape)) ** beta)


FORMULAS: dict[str, Formula] = {
    "AveragePool": average_pool,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "LRN": local_response_normalization,
    "LpPool": lp_pool,
    "MaxPool": max_pool,
    "MaxUnpool": max_unpool,
}
