"""The operators that read a tensor between its elements."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.dtypes import Array, wide
from opfarm_suites.models.carrying import holds_floats
from opfarm_suites.models.native.call import Call, Formula, Ints, NoReference, along

Taps: TypeAlias = list[tuple[Array, Array]]
"""Along one axis, the indices that are read for some places, each with its weights."""

_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _neighbours(at: Array, mode: str, a: float = -0.75, widening: float = 1) -> Taps:
    """`a` is the cubic's coefficient."""
    radius, found = widening * (2 if "cubic" in mode else 1), []
    for step in range(math.ceil(2 * radius)):
        index = np.floor(at - radius) + 1 + step
        d = np.abs(index - at) / widening
        if "cubic" in mode:
            weight = np.where(
                d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, a * (d - 1) * (d - 2) ** 2 * (d < 2)
            )
        else:
            weight = np.maximum(1 - d, 0)
        found.append((index.astype(np.int64), weight))
    return found


def _inside(taps: Taps, size: int) -> Taps:
    """What lies outside gets no weight."""
    return [(index, weight * ((index >= 0) & (index < size))) for index, weight in taps]


def _taken(x: Array, axis: int, taps: Taps) -> Array:
    return np.asarray(sum(x.take(i, axis, mode="clip") * along(weight, axis, x.ndim) for i, weight in taps))


def _sampled(x: Array, axes: Sequence[Taps]) -> Array:
    """Reads x [n, c, ...] at places [n, ...] of any arrangement."""
    batch, terms = np.arange(len(x)).reshape(-1, *[1] * len(axes)), np.zeros(())
    for corner in product(*axes):
        indices = [index.clip(0, size - 1) for (index, _), size in zip(corner, x.shape[2:], strict=True)]
        terms = terms + np.moveaxis(x, 1, -1)[batch, *indices] * np.prod([w for _, w in corner], 0)[..., None]
    return np.moveaxis(terms, -1, 1)


def _sources(transformation: str, i: Array, old: int, scale: float, start: float, end: float) -> Array:
    """Where along the input the elements i of the output lie. It is computed in the type of i."""
    new = len(i)
    places: dict[str, Array] = {
        "half_pixel": (i + 0.5) / scale - 0.5,
        "half_pixel_symmetric": (old - new / scale) / 2 + (i + 0.5) / scale - 0.5,
        "pytorch_half_pixel": (i + 0.5) / scale - 0.5 if new > 1 else i,
        "tf_half_pixel_for_nn": (i + 0.5) / scale,
        "asymmetric": i / scale,
        "align_corners": i * (old - 1) / max(new - 1, 1),
        "tf_crop_and_resize": (start + (i / (new - 1) if new > 1 else i + 0.5) * (end - start)) * (old - 1),
    }
    return places[transformation]


def _agreed(choose: Callable[[Array], Array], exact: Array, single: Array) -> Array:
    """A choice between elements, which must not depend on whether its place is computed in float32."""
    choice = choose(wide(exact.astype(np.float32)))
    if (choice != choose(wide(single))).any():
        raise NoReference("Which elements this Resize reads depends on how their places are rounded.")
    return choice


def _nearest(mode: str, size: int, at: Array) -> Array:
    return _NEAREST[mode](at).astype(np.int64).clip(0, size - 1)


def _is_outside(size: int, at: Array) -> Array:
    return (at < 0) | (at > size - 1)


def _lengths(old: Ints, scales: Array | None, sizes: Array | None, policy: str) -> tuple[Array, Array]:
    """The new lengths and their scales. A product is rounded to float32, so that 10 times 0.7 is 7."""
    if sizes is None or not sizes.size:
        assert scales is not None, "it has neither scales nor sizes"
        return np.floor((scales * old).astype(np.float32)).astype(np.int64), scales
    if policy == "stretch":
        return sizes, sizes / old
    scales = np.full(len(old), (min if policy == "not_larger" else max)(sizes / old))
    return np.floor(scales * old + 0.5).astype(np.int64), scales


def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Ints = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Array:
    if mode != "nearest" and not holds_floats(x):
        raise NoReference("ONNX does not say how Resize rounds what it interpolates between integers.")
    axes, crops = axes or range(x.ndim), coordinate_transformation_mode == "tf_crop_and_resize"
    lengths, scales = _lengths([x.shape[axis] for axis in axes], scales, sizes, keep_aspect_ratio_policy)
    regions = roi.reshape(2, -1).T if crops and roi is not None else np.array([(0, 1)] * len(axes))
    outside = np.array(False)
    for axis, new, scale, (start, end) in zip(axes, lengths, scales, regions, strict=True):
        old = x.shape[axis]
        if (new, scale, start, end) == (old, 1, 0, 1):
            continue
        geometry = old, float(scale), float(start), float(end)
        at, single = (
            _sources(coordinate_transformation_mode, np.arange(new, dtype=t), *geometry) for t in "df"
        )
        if crops:
            outside = outside | along(_agreed(partial(_is_outside, old), at, single), axis, x.ndim)
        if mode == "nearest":
            x = x.take(_agreed(partial(_nearest, nearest_mode, old), at, single), axis)
            continue
        taps = _neighbours(at, mode, cubic_coeff_a, max(1 / scale, 1) if antialias else 1)
        taps = _inside(taps, old) if exclude_outside else taps
        x = _taken(x, axis, taps) / along(np.sum([weight for _, weight in taps], 0), axis, x.ndim)
    return np.where(outside, extrapolation_value, x) if crops else x


def upsample(x: Array, given: Array | None = None, *, mode: str, scales: Any = None) -> Array:
    """Also Resize in opset 10. Before opset 9, the scales are an attribute."""
    factors = np.array(scales) if given is None else given
    if mode == "nearest" and (factors < 1).any():
        raise NoReference("Before opset 11, ONNX does not say which elements Resize keeps when it shrinks.")
    return resize(x, None, factors, mode=mode)


def any_resize(*operands: Any, call: Call, **attributes: Any) -> Array:
    return upsample(*operands, **attributes) if call.opset < 11 else resize(*operands, **attributes)


def _reflected(at: Array, low: float, high: float) -> Array:
    span = high - low
    return np.asarray(high - np.abs((at - low) % (2 * span) - span)) if span else np.zeros_like(at)


def grid_sample(x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: int) -> Array:
    if not np.isfinite(grid).all() or not (holds_floats(x) or mode == "nearest"):
        raise NoReference("opfarm has a reference for GridSample only on floats, and at finite places.")
    axes = []
    for size, unit in zip(x.shape[2:], np.moveaxis(grid, -1, 0)[::-1], strict=True):
        low, high = (0, size - 1) if align_corners else (-0.5, size - 0.5)
        at = low + (unit + 1) / 2 * (high - low)
        if padding_mode == "reflection":
            at = _reflected(at, low, high)
        nearest = [(np.rint(at.astype(np.float32)).astype(np.int64), np.ones(at.shape))]
        taps = nearest if mode == "nearest" else _neighbours(at, mode)
        if padding_mode == "reflection":
            taps = [(_reflected(index, low, high).astype(np.int64), weight) for index, weight in taps]
        axes.append(_inside(taps, size) if padding_mode == "zeros" else taps)
    return _sampled(x, axes)


def deform_conv(
    x: Array,
    w: Array,
    offsets: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Array:
    rank, plane, images = x.ndim - 2, offsets.shape[2:], len(x) * offset_group
    offsets, y = offsets.reshape(images, -1, rank, *plane), np.zeros(())
    origins = np.indices(plane) * along(np.array(strides or 1), 0, rank + 1)
    origins -= along(np.array(pads[:rank] or 0), 0, rank + 1)
    for number, tap in enumerate(np.ndindex(w.shape[2:])):
        at = origins + along(np.multiply(tap, dilations or 1), 0, rank + 1) + offsets[:, number]
        axes = [_inside(_neighbours(at[:, axis], "linear"), size) for axis, size in enumerate(x.shape[2:])]
        read = _sampled(x.reshape(images, -1, *x.shape[2:]), axes)
        if mask is not None:
            read = read * mask.reshape(images, -1, 1, *plane)[:, number]
        y = y + w[(..., *tap)].reshape(group, -1, w.shape[1]) @ read.reshape(len(x), group, w.shape[1], -1)
    y = y.reshape(len(x), len(w), *plane)
    return y if bias is None else y + along(bias, 1, y.ndim)


def roi_align(
    x: Array,
    regions: Array,
    images: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Array:
    if mode != "avg":
        raise NoReference("ONNX's text and its tests differ on what RoiAlign takes the maximum of.")
    shifted, y = coordinate_transformation_mode == "half_pixel", []
    for image, (left, top, right, bottom) in zip(
        images, regions * spatial_scale - 0.5 * shifted, strict=True
    ):
        pooled = x[image]
        for axis, start, end, bins in ((1, top, bottom, output_height), (2, left, right, output_width)):
            size, width = pooled.shape[axis], (end - start if shifted else max(end - start, 1)) / bins
            count = sampling_ratio or max(math.ceil(width), 0)
            taps = [(np.zeros(bins, np.int64), np.zeros(bins))]
            for at in start + width * (np.arange(bins) + (np.arange(count)[:, None] + 0.5) / count):
                share = ((at >= -1) & (at <= size)) / count
                taps += [(i, weight * share) for i, weight in _neighbours(at.clip(0, size - 1), "linear")]
            pooled = _taken(pooled, axis, taps)
        y.append(pooled)
    return np.reshape(y, (len(regions), x.shape[1], output_height, output_width))


FORMULAS: dict[str, Formula] = {
    "DeformConv": deform_conv,
    "GridSample": grid_sample,
    "Resize": any_resize,
    "RoiAlign": roi_align,
    "Upsample": upsample,
}
