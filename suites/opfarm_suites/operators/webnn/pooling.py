"""Pools. Padding never counts: not as an element, and not toward an average's divisor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from opfarm_suites.dtypes import format_of, is_float
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import norm, summed
from opfarm_suites.operators.definition import ANY, NOT_NEGATIVE, Budget, Kind, Operator
from opfarm_suites.operators.parameters import choice, integers
from opfarm_suites.operators.samples import PLANES, POSITIVE_TERMS, Group, Samples, settings
from opfarm_suites.operators.shapes import rank
from opfarm_suites.operators.webnn.reduction import extreme
from opfarm_suites.operators.windows import WINDOW_OPTIONS, WINDOW_TWINS, Sliding, arranged, order
from opfarm_suites.tensor import Array, Shape, TensorType

MOST_TERMS = 2**30
"""Past so many elements in all of a call's windows, rows and columns are folded apart."""


@dataclass(frozen=True)
class _Pool(Sliding):
    window_dimensions: Shape
    layout: str
    output: TensorType

    @cached_property
    def counts(self) -> Shape:
        return arranged(self.output.shape, self.layout, "hw")

    def fold(self, function: np.ufunc, x: Array, fill: float) -> Array:
        x = x.transpose(order(self.layout, "nchw"))
        view = self.windows(x, self.counts, self.window_dimensions, fill)
        if view.size > MOST_TERMS:
            folded = self._fold_apart(function, x, fill)
        elif math.prod(self.window_dimensions) > 64:
            folded = function.reduce(view, (4, 5))
        else:  # numpy is slow at reducing short axes
            folded = reduce(function, (view[..., i, j] for i, j in np.ndindex(self.window_dimensions)))
        result: Array = folded.transpose(order("nchw", self.layout))
        return result

    def _fold_apart(self, function: np.ufunc, x: Array, fill: float) -> Array:
        """Overlapping windows share their rows, so a window costs its height plus its width."""
        height, width = self.window_dimensions
        across = replace(self, padding=(0, 0, *self.padding[2:]), strides=(1, self.strides[1]))
        down = replace(self, padding=(*self.padding[:2], 0, 0), strides=(self.strides[0], 1))
        rows = function.reduce(across.windows(x, (x.shape[2], self.counts[1]), (1, width), fill), (4, 5))
        folded: Array = function.reduce(down.windows(rows, self.counts, (height, 1), fill), (4, 5))
        return folded

    def sum(self, x: Array) -> Array:
        return self.fold(np.add, x, 0)

    def max(self, x: Array) -> Array:
        if not is_float(x):
            return self.fold(np.maximum, x, format_of(x.dtype).lowest)
        # A narrow type may have no infinity to pad with, and numpy cannot make windows of every one.
        widened = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
        return self.fold(np.maximum, widened, -math.inf).astype(x.dtype, copy=False)

    def sizes(self, x: Array) -> Array:
        """How many elements of x lie in each window."""
        inside = []
        for axis, length in enumerate(arranged(x.shape, self.layout, "hw")):
            starts = np.arange(self.counts[axis]) * self.strides[axis] - self.padding[2 * axis]
            first, past = (
                np.clip(-((starts - edge) // self.dilations[axis]), 0, self.window_dimensions[axis])
                for edge in (0, length)
            )
            inside.append((past - first).astype(np.int32))
        return np.outer(*inside)[None, None].transpose(order("nchw", self.layout))


def _average(x: Array, options: _Pool) -> Array:
    total = summed(options.sum, x, terms=math.prod(options.window_dimensions))
    return total / np.maximum(options.sizes(x), 1)


def _l2(x: Array, options: _Pool) -> Array:
    return norm(options.sum, x, terms=math.prod(options.window_dimensions))


def _max(x: Array, options: _Pool) -> Array:
    """A window that holds only padding gives 0 in WPT. The specification is silent."""
    return np.where(_empty(x, options), 0, extreme(options.max, x))


def _max_formula(x: Approx, options: _Pool) -> Approx:
    return x.through(options.max)


def _empty(x: Array, options: _Pool) -> Array:
    return np.asarray(options.sizes(x) == 0)


def _max_unspecified(x: Array, options: _Pool) -> Array:
    return np.asarray(_empty(x, options) | options.fold(np.logical_or, np.isnan(x), 0))


def _shape(
    x: TensorType,
    options: Sliding,
    window_dimensions: Shape,
    layout: str,
    output_shape_rounding: str,
    output_sizes: Shape | None = None,
) -> Shape:
    batches, channels, *plane = arranged(x.shape, layout, "nchw")
    fitting = {way: options.fitting(plane, window_dimensions, way) for way in ("floor", "ceil")}
    counts = output_sizes or fitting[output_shape_rounding]
    if counts not in fitting.values():
        down, up = map(list, fitting.values())
        raise BadInput(f"option outputSizes: must be {down} (rounded down) or {up} (up), not {list(counts)}")
    options.check_extent(batches * channels, counts, window_dimensions)
    return arranged((batches, channels, *counts), "nchw", layout)


_pool = partial(
    Operator,
    parameters={
        "layout": choice("nchw", "nhwc"),
        "windowDimensions": integers(
            lambda x, options: arranged(x.shape, str(options["layout"]), "hw"), length=2, least=1
        ),
        **WINDOW_OPTIONS,
        "outputShapeRounding": choice("floor", "ceil"),
        "outputSizes": integers(length=2, least=1),
    },
    ranks=rank(4),
    shape=_shape,
)
_samples = partial(
    Samples,
    groups=Group.POOL,
    typical=lambda s: s.call(s.image, windowDimensions=(3, 3), padding=(1, 1, 1, 1)),
    variants=settings(
        {},
        {"layout": "nhwc"},
        {"windowDimensions": (3, 2), "padding": (1, 2, 0, 1), "strides": (2, 3), "dilations": (2, 1)},
        {"windowDimensions": (2, 3), "strides": (2, 2), "outputShapeRounding": "ceil"},
        {"windowDimensions": (2, 3), "strides": (2, 2), "outputSizes": (4, 4)},
        shape=PLANES,
    ),
    twins={**WINDOW_TWINS, "windowDimensions": (2, 3)},
)
_BUDGET = Budget(lambda x, window_dimensions: math.prod(window_dimensions) + 2)

FAMILY = (
    _pool(
        "averagePool2d",
        _average,
        Kind.COMPOSITE,
        _BUDGET,
        unspecified=_empty,
        samples=_samples(POSITIVE_TERMS),
        spellings=("onnx.AveragePool", "onnx.GlobalAveragePool", "torch.avg_pool2d"),
    ),
    _pool(
        "l2Pool2d",
        _l2,
        Kind.COMPOSITE,
        _BUDGET,
        bounds=NOT_NEGATIVE,
        samples=_samples(),
        spellings=("onnx.LpPool", "onnx.GlobalLpPool", "torch.lp_pool2d"),
    ),
    _pool(
        "maxPool2d",
        _max,
        Kind.EXACT,
        dtypes=ANY,
        formula=_max_formula,
        unspecified=_max_unspecified,
        samples=_samples(groups=Group.POOL | Group.OPEN_AT_NAN | Group.OPEN_AT_EXTREMES),
        spellings=("onnx.MaxPool", "onnx.GlobalMaxPool"),
    ),
)
