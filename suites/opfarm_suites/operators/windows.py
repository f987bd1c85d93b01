"""The geometry of sliding windows, which convolutions and pools share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Sliding:
    """The values of WINDOW_OPTIONS, which say how a window moves over a plane."""

    padding: Shape
    strides: Shape
    dilations: Shape

    def spans(self, window: Sequence[int]) -> Shape:
        return tuple((size - 1) * gap + 1 for size, gap in zip(window, self.dilations, strict=True))

    def fitting(self, plane: Sequence[int], window: Sequence[int], rounding: str) -> Shape:
        """How many windows fit along the height and the width. Rounding up counts a last, partial one."""
        counts = []
        for axis, (span, stride) in enumerate(zip(self.spans(window), self.strides, strict=True)):
            room = plane[axis] + self.padding[2 * axis] + self.padding[2 * axis + 1] - span
            counts.append(1 + (room // stride if rounding == "floor" else -(-room // stride)))
        return tuple(counts)

    def check_extent(self, planes: int, counts: Shape, window: Sequence[int]) -> None:
        """There must be a window, and the padded input that the windows cover must be of a workable size."""
        if min(counts) < 1:
            raise BadInput(f"a window that spans {list(self.spans(window))} does not fit the padded input")
        padded = planes * math.prod(self._extent(counts, window))
        if padded > 2 * MAX_ELEMENTS:
            raise BadInput(f"the padded input has {padded:,} elements, and the limit is {2 * MAX_ELEMENTS:,}")

    def windows(self, x: Array, counts: Shape, window: Sequence[int], fill: float = 0) -> Array:
        """A view of x [n, c, h, w] as [n, c, *counts, *window]."""
        extent, before = self._extent(counts, window), self.padding[::2]
        if any(before) or any(np.greater(extent, x.shape[2:])):
            padded = np.full((*x.shape[:2], *extent), fill, x.dtype)
            inside = padded[:, :, before[0] :, before[1] :][:, :, : x.shape[2], : x.shape[3]]
            inside[...] = x[:, :, : inside.shape[2], : inside.shape[3]]
            x = padded
        view = sliding_window_view(x[:, :, : extent[0], : extent[1]], self.spans(window), (2, 3))
        return view[:, :, :: self.strides[0], :: self.strides[1], :: self.dilations[0], :: self.dilations[1]]

    def _extent(self, counts: Shape, window: Sequence[int]) -> Shape:
        axes = zip(counts, self.strides, self.spans(window), strict=True)
        return tuple((count - 1) * stride + span for count, stride, span in axes)
