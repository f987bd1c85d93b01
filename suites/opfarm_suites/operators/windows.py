"""The geometry of sliding windows, which convolutions and pools share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Option
from opfarm_suites.operators.parameters import integers
from opfarm_suites.tensor import MAX_ELEMENTS, Array, Shape

WINDOW_OPTIONS = {
    "padding": integers((0, 0, 0, 0), length=4),
    "strides": integers((1, 1), length=2, least=1),
    "dilations": integers((1, 1), length=2, least=1),
}
WINDOW_TWINS: dict[str, Option] = {"padding": (0, 2, 2, 0), "dilations": (1, 2), "strides": (2, 1)}


def order(source: str, target: str) -> Shape:
    """The permutation from one layout to another, such as from nhwc to nchw."""
    return tuple(source.index(letter) for letter in target)


def arranged(shape: Shape, source: str, target: str) -> Shape:
    return tuple(shape[axis] for axis in order(source, target))


def spans(window: Sequence[int], dilations: Shape) -> Shape:
    return tuple((size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True))


def window_counts(
    plane: Sequence[int],
    window: Sequence[int],
    padding: Shape,
    strides: Shape,
    dilations: Shape,
    rounding: str,
) -> Shape:
    """How many windows fit along the height and the width. Rounding up counts a last, partial one."""
    counts = []
    for axis, span in enumerate(spans(window, dilations)):
        room = plane[axis] + padding[2 * axis] + padding[2 * axis + 1] - span
        counts.append(1 + (room // strides[axis] if rounding == "floor" else -(-room // strides[axis])))
    return tuple(counts)


def check_extent(planes: int, counts: Shape, window: Sequence[int], strides: Shape, dilations: Shape) -> None:
    """There must be a window, and the padded input that the windows cover must be of a workable size."""
    if min(counts) < 1:
        raise BadInput(f"a window that spans {list(spans(window, dilations))} does not fit the padded input")
    padded = planes * math.prod(_extent(counts, window, strides, dilations))
    if padded > 2 * MAX_ELEMENTS:
        raise BadInput(f"the padded input has {padded:,} elements, and the limit is {2 * MAX_ELEMENTS:,}")


def windows(
    x: Array,
    counts: Shape,
    window: Sequence[int],
    before: Shape,
    strides: Shape,
    dilations: Shape,
    fill: float = 0,
) -> Array:
    """A view of x [n, c, h, w] as [n, c, *counts, *window]. The first window starts `before` the input."""
    extent = _extent(counts, window, strides, dilations)
    if any(before) or any(np.greater(extent, x.shape[2:])):
        padded = np.full((*x.shape[:2], *extent), fill, x.dtype)
        inside = padded[:, :, before[0] :, before[1] :][:, :, : x.shape[2], : x.shape[3]]
        inside[...] = x[:, :, : inside.shape[2], : inside.shape[3]]
        x = padded
    view = sliding_window_view(x[:, :, : extent[0], : extent[1]], spans(window, dilations), (2, 3))
    return view[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def _extent(counts: Shape, window: Sequence[int], strides: Shape, dilations: Shape) -> Shape:
    return tuple(
        (n - 1) * s + span for n, s, span in zip(counts, strides, spans(window, dilations), strict=True)
    )
