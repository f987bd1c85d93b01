"""Pools. Padding never counts: not as an element, and not toward an average's divisor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from opfarm_suites.dtypes import format_of, is_float
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Value, norm, summed
from opfarm_suites.operators.definition import ANY, NOT_NEGATIVE, Budget, Kind, Operator
from opfarm_suites.operators.parameters import choice, integers
from opfarm_suites.operators.samples import PLANES, POSITIVE_TERMS, Group, Samples, settings
from opfarm_suites.operators.shapes import rank
from opfarm_suites.operators.webnn.reduction import extreme
from opfarm_suites.operators.windows import (
    WINDOW_OPTIONS,
    WINDOW_TWINS,
    arranged,
    check_extent,
    order,
    window_counts,
    windows,
)
from opfarm_suites.tensor import Array, Shape, TensorType


@dataclass(frozen=True)
class _Pool:
    window: Shape
    before: Shape
    strides: Shape
    dilations: Shape
    layout: str
    counts: Shape

    def fold(self, function: np.ufunc, x: Array, fill: float) -> Array:
        x = x.transpose(order(self.layout, "nchw"))
        view = windows(x, self.counts, self.window, self.before, self.strides, self.dilations, fill)
        if math.prod(self.window) > 64:
            folded = function.reduce(view, (4, 5))
        else:  # numpy is slow at reducing short axes
            folded = reduce(function, (view[..., i, j] for i, j in np.ndindex(self.window)))
        result: Array = folded.transpose(order("nchw", self.layout))
        return result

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
            starts = np.arange(self.counts[axis]) * self.strides[axis] - self.before[axis]
            first, past = (
                np.clip(-((starts - edge) // self.dilations[axis]), 0, self.window[axis])
                for edge in (0, length)
            )
            inside.append((past - first).astype(np.int32))
        return np.outer(*inside)[None, None].transpose(order("nchw", self.layout))


def _average(x: Array, pool: _Pool) -> Array:
    return summed(pool.sum, x, terms=math.prod(pool.window)) / np.maximum(pool.sizes(x), 1)


def _l2(x: Array, pool: _Pool) -> Array:
    return norm(pool.sum, x, terms=math.prod(pool.window))


def _max(x: Array, pool: _Pool) -> Array:
    """A window that holds only padding gives 0 in WPT. The specification is silent."""
    return np.where(pool.sizes(x) == 0, 0, extreme(pool.max, x))


def _max_formula(x: Approx, pool: _Pool) -> Approx:
    return x.through(pool.max)


def _pooled(function: Callable[[Value, _Pool], Value]) -> Callable[..., Value]:
    """Gathers the options of a pool into one argument."""

    def with_options(
        x: Value,
        window_dimensions: Shape,
        padding: Shape,
        strides: Shape,
        dilations: Shape,
        layout: str,
        output: TensorType,
    ) -> Value:
        counts = arranged(output.shape, layout, "hw")
        return function(x, _Pool(window_dimensions, padding[::2], strides, dilations, layout, counts))

    return with_options


def _shape(
    x: TensorType,
    *,
    window_dimensions: Shape,
    padding: Shape,
    strides: Shape,
    dilations: Shape,
    layout: str,
    output_shape_rounding: str,
    output_sizes: Shape | None = None,
) -> Shape:
    batches, channels, *plane = arranged(x.shape, layout, "nchw")
    fitting = {
        rounding: window_counts(plane, window_dimensions, padding, strides, dilations, rounding)
        for rounding in ("floor", "ceil")
    }
    counts = output_sizes or fitting[output_shape_rounding]
    if counts not in fitting.values():
        down, up = map(list, fitting.values())
        raise BadInput(f"option outputSizes: must be {down} (rounded down) or {up} (up), not {list(counts)}")
    check_extent(batches * channels, counts, window_dimensions, strides, dilations)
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
        _pooled(_average),
        Kind.COMPOSITE,
        _BUDGET,
        unspecified=_pooled(lambda x, pool: pool.sizes(x) == 0),
        samples=_samples(POSITIVE_TERMS),
    ),
    _pool("l2Pool2d", _pooled(_l2), Kind.COMPOSITE, _BUDGET, bounds=NOT_NEGATIVE, samples=_samples()),
    _pool(
        "maxPool2d",
        _pooled(_max),
        Kind.EXACT,
        dtypes=ANY,
        formula=_pooled(_max_formula),
        unspecified=_pooled(lambda x, pool: (pool.sizes(x) == 0) | pool.fold(np.logical_or, np.isnan(x), 0)),
        samples=_samples(groups=Group.POOL | Group.OPEN_AT_NAN | Group.OPEN_AT_EXTREMES),
    ),
)
