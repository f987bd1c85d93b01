"""Views of the windows that slide over the last two axes, shared by convolution and pooling."""

import math
from collections.abc import Callable
from typing import TypeAlias

from opfarm_worker.lowering.expression.assembly import concat, embed
from opfarm_worker.lowering.expression.tensor import Tensor
from opfarm_worker.sliding import Slide

SLAB = 2**23
"""Windows overlap, so writing them out multiplies the input. About this many elements are written at once."""

Region: TypeAlias = tuple[slice, slice, slice]
"""Some of the output's batches, rows and columns."""


def windows(x: Tensor, rows: Slide, columns: Slide, fill: int | float) -> Tensor:
    """From [..., height, width] to a view [..., tap row, tap column, output row, output column]."""
    slides = rows, columns
    if rows.padded or columns.padded:
        cuts = [max(0, -slide.before) for slide in slides]
        sizes = (cut + max(s.reach, s.last + 1) for s, cut in zip(slides, cuts, strict=True))
        places = (
            slice(s.before + cut, s.last + cut + 1, s.spacing) for s, cut in zip(slides, cuts, strict=True)
        )
        x = embed(x, (*x.shape[:-2], *sizes), (*[slice(None)] * (x.rank - 2), *places), fill)
    x = x[..., max(0, -rows.before) :, max(0, -columns.before) :]
    *leading, down, across = x.strides
    within = down * rows.dilation, across * columns.dilation
    between = down * rows.stride, across * columns.stride
    shape = (*x.shape[:-2], rows.taps, columns.taps, rows.outputs, columns.outputs)
    return x.strided(shape, (*leading, *within, *between))


def in_slabs(compute: Callable[[Region], Tensor], extent: tuple[int, int, int], elements: int) -> Tensor:
    """Joins `nchw` results for regions of the output. Each output position takes `elements` of memory."""
    longest = extent.index(max(extent))
    step = max(1, SLAB * extent[longest] // (math.prod(extent) * elements))
    slabs = []
    for start in range(0, extent[longest], step):
        batches, rows, columns = (
            slice(start, start + step) if i == longest else slice(None) for i in range(3)
        )
        slabs.append(compute((batches, rows, columns)))
    return concat(slabs, (0, 2, 3)[longest])
