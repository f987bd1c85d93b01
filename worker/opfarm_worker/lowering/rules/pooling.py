"""Pooling. Padding takes no part in a window's result, and a window of padding alone gives 0."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import Array, DType, format_of
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import greatest
from opfarm_worker.lowering.expression.scaling import mean, norm
from opfarm_worker.lowering.expression.tensor import Tensor, constant, where
from opfarm_worker.lowering.windows import Region, in_slabs, windows
from opfarm_worker.sliding import Slide, slides

Pool: TypeAlias = Callable[[Tensor, Array], Tensor]
"""Folds windows, given how many taps of each read the input."""

_TAPS = (2, 3)


def _average_pool2d(call: LoweringCall, x: Tensor) -> Tensor:
    return _pool(call, x, 0, lambda patches, counts: mean(patches, _TAPS, counts=np.maximum(counts, 1)))


def _l2_pool2d(call: LoweringCall, x: Tensor) -> Tensor:
    return _pool(call, x, 0, lambda patches, _: norm(patches, _TAPS))


def _max_pool2d(call: LoweringCall, x: Tensor) -> Tensor:
    def pool(patches: Tensor, counts: Array) -> Tensor:
        peaks = greatest(patches, _TAPS)
        return peaks if counts.all() else where(constant(x.builder, counts > 0, DType.UINT8), peaks, 0)

    return _pool(call, x, -math.inf if x.dtype.is_float else format_of(x.dtype.numpy).lowest, pool)


def _pool(call: LoweringCall, x: Tensor, fill: int | float, pool: Pool) -> Tensor:
    layout = call.step.text("layout")
    rows, columns = slides(call.step, x.shape, call.shape)
    patches = windows(x.relabel(layout, "nchw"), rows, columns, fill)

    def compute(region: Region) -> Tensor:
        n, down, across = region
        counts = np.outer(_counts(rows, down), _counts(columns, across))
        return pool(patches[n, ..., down, across], counts)[:, :, 0, 0]

    extent = patches.shape[0], rows.outputs, columns.outputs
    return in_slabs(compute, extent, math.prod(patches.shape[1:4])).relabel("nchw", layout)


def _counts(slide: Slide, part: slice) -> Array:
    """How many taps of each of these windows read an input element."""
    if not slide.padded:
        return np.array([slide.taps])
    starts = np.arange(slide.outputs)[part] * slide.stride
    low = np.maximum(0, -((starts - slide.before) // slide.dilation))
    high = np.minimum(slide.taps - 1, (slide.last - starts) // slide.dilation)
    return np.asarray(np.maximum(0, high - low + 1))


RULES: dict[str, Lowering] = {
    "averagePool2d": _average_pool2d,
    "l2Pool2d": _l2_pool2d,
    "maxPool2d": _max_pool2d,
}
