"""Resize and GridSample, which read a tensor between its elements."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from opfarm_suites.dtypes import Array, wide
from opfarm_suites.models.carrying import holds_floats
from opfarm_suites.models.native.call import Call, Formula, Ints, NoReference, along

_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _neighbours(at: Array, mode: str, a: float = -0.75, widening: float = 1) -> list[tuple[Array, Array]]:
    """The indices that are read for these places, each with its weights. `a` is the cubic's coefficient."""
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


def _sources(transformation: str, old: int, new: int, scale: float, start: float, end: float) -> Array:
    """Where along the input each element of the output lies."""
    i = np.arange(new, dtype=np.float64)
    # Dividing last keeps a tie exact where the scale is only the quotient of the lengths.
    centres, corners = ((x * old / new if scale == new / old else x / scale) for x in (i + 0.5, i))
    fractions = i / (new - 1) if new > 1 else i + 0.5
    places = {
        "half_pixel": centres - 0.5,
        "half_pixel_symmetric": centres - 0.5 + (old - new / scale) / 2,
        "pytorch_half_pixel": centres - 0.5 if new > 1 else i,
        "tf_half_pixel_for_nn": centres,
        "asymmetric": corners,
        "align_corners": i * (old - 1) / max(new - 1, 1),
        "tf_crop_and_resize": (start + fractions * (end - start)) * (old - 1),
    }
    return places[transformation]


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
    regions = roi.reshape(2, -1).T if crops and roi is not None else [(0, 1)] * len(axes)
    outside = np.array(False)
    for axis, new, scale, (start, end) in zip(axes, lengths, scales, regions, strict=True):
        old = x.shape[axis]
        if (new, scale, start, end) == (old, 1, 0, 1):
            continue
        at = _sources(coordinate_transformation_mode, old, new, scale, start, end)
        # Runtimes choose between elements in float32, in which 1 over a scale of a third is 3.
        rounded = wide(at.astype(np.float32))
        outside = outside | along((rounded < 0) | (rounded > old - 1), axis, x.ndim)
        if mode == "nearest":
            x = x.take(_NEAREST[nearest_mode](rounded).astype(np.int64), axis, mode="clip")
            continue
        taps = _neighbours(at, mode, cubic_coeff_a, max(1 / scale, 1) if antialias else 1)
        if exclude_outside:
            taps = [(index, weight * ((index >= 0) & (index < old))) for index, weight in taps]
        total = sum(weight for _, weight in taps)
        x = np.asarray(sum(x.take(i, axis, mode="clip") * along(w / total, axis, x.ndim) for i, w in taps))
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
        if padding_mode == "zeros":
            taps = [(index, weight * ((index >= 0) & (index < size))) for index, weight in taps]
        axes.append([(index.clip(0, size - 1), weight) for index, weight in taps])
    batch = np.arange(len(x)).reshape(-1, *[1] * len(axes))
    y = np.zeros((*grid.shape[:-1], x.shape[1]))
    for corner in product(*axes):
        indices, weights = zip(*corner, strict=True)
        y += x[(batch, slice(None), *indices)] * np.prod(weights, 0)[..., None]
    return np.moveaxis(y, -1, 1)


FORMULAS: dict[str, Formula] = {"GridSample": grid_sample, "Resize": any_resize, "Upsample": upsample}
