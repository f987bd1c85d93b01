"""The k largest or smallest elements along an axis, in order, and their indices.

Libraries order equal elements differently, so the index of one that has an equal is left open among them.
"""

import math

import numpy as np

from opfarm_suites.dtypes import is_float
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, call, reshape
from opfarm_suites.operators.definition import ANY, Example, Kind, Operator
from opfarm_suites.operators.samples import Group, Samples, settings
from opfarm_suites.operators.shapes import HAS_AN_AXIS, with_size
from opfarm_suites.tensor import Array, DType, Shape, TensorType

_MOST_K = 1024
"""The decomposition takes a round of steps for each."""


def _order(x: Array, axis: int, largest: bool) -> Array:
    falling = -x if is_float(x) else ~x
    return np.argsort(falling if largest else x, axis, kind="stable")


def _top(x: Array, k: int, axis: int, largest: bool) -> list[Array]:
    indices = _order(x, axis, largest).take(range(k), axis)
    return [np.take_along_axis(x, indices, axis), indices]


def _contenders(x: Array, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    """The first and the last index that holds each chosen value. In a row with a NaN, the whole axis."""
    rows = np.moveaxis(x, axis, -1)
    order, places = _order(rows, -1, largest), np.arange(x.shape[axis])
    ordered = np.take_along_axis(rows, order, -1)
    starts, ends = (ordered != np.roll(ordered, way, -1) for way in (1, -1))
    first = np.maximum.accumulate(np.where(starts, places, 0), -1)
    last = np.minimum.accumulate(np.where(ends, places, places[-1])[..., ::-1], -1)[..., ::-1]
    least, most = (np.take_along_axis(order, end[..., :k], -1) for end in (first, last))
    nan = np.isnan(rows).any(-1, keepdims=True)
    return np.moveaxis(np.where(nan, 0, least), -1, axis), np.moveaxis(
        np.where(nan, places[-1], most), -1, axis
    )


def _unspecified(x: Array, k: int, axis: int, largest: bool) -> list[Array]:
    """A NaN has no place in the order, and either of two zeros may come first."""
    (values, _), (least, most) = _top(x, k, axis, largest), _contenders(x, k, axis, largest)
    tied, nan = least != most, np.isnan(x).any(axis, keepdims=True)
    return [nan | (tied & (values == 0) & is_float(x)), tied]


def _formula(x: Approx, k: int, axis: int, largest: bool) -> list[Approx]:
    """An index is in doubt where errors may swap its element with the one before or after it."""
    value, error = x.read()
    indices = Approx(_top(value, k, axis, largest)[1], None, x.arithmetic)
    if error is not None:
        ordered = np.take_along_axis(value, _order(value, axis, largest), axis)
        gaps = abs(np.diff(ordered, axis=axis, prepend=math.inf, append=math.inf))
        nearest = np.minimum(gaps.take(range(k), axis), gaps.take(range(1, k + 1), axis))
        indices = indices.opened(nearest <= 2 * error.max(axis, keepdims=True))
    return [x.through(lambda values: _top(values, k, axis, largest)[0]), indices]


def _in_parts(x: Named, k: int, axis: int, largest: bool, output_data_type: str) -> list[Call]:
    """Each round takes the best element that is still free."""
    best_of, worst_of = ("reduceMax", "reduceMin") if largest else ("reduceMin", "reduceMax")
    worst, free = call(worst_of, x, axes=(axis,), keepDimensions=True), call("equal", x, x)
    places = call("cumulativeSum", call("cast", free, dataType="int32"), axis=axis, exclusive=True)
    values, indices = [], []
    for _ in range(k):
        values.append(call(best_of, call("where", free, x, worst), axes=(axis,), keepDimensions=True))
        holders = call("cast", call("logicalAnd", free, call("equal", x, values[-1])), dataType="float32")
        # Chromium 147 ignores argMax's keepDimensions inside a graph.
        indices.append(reshape(call("argMax", holders, axis=axis), *with_size(x.shape, axis, 1)))
        free = call("logicalAnd", free, call("notEqual", places, indices[-1]))
    joined = call("concat", *indices, axis=axis)
    return [call("concat", *values, axis=axis), call("cast", joined, dataType=output_data_type)]


def _shape(x: TensorType, k: int, axis: int) -> list[Shape]:
    if k > x.shape[axis]:
        raise BadInput(f"k is {k}, but axis {axis} of {x} has fewer elements")
    return [with_size(x.shape, axis, k)] * 2


FAMILY = (
    Operator(
        "topK",
        _top,
        Kind.EXACT,
        dtypes=ANY,
        arguments=("input", "k"),
        parameters={
            "k": parameters.integer(least=1, most=_MOST_K),
            "axis": parameters.axis(lambda x, _: len(x.shape) - 1),
            "largest": parameters.flag(True),
            "outputDataType": parameters.choice("int32", "int64"),
        },
        ranks=HAS_AN_AXIS,
        shape=_shape,
        result=lambda x, output_data_type: [x.dtype, DType(output_data_type)],
        count=lambda _: 2,
        decomposition=_in_parts,
        formula=_formula,
        unspecified=_unspecified,
        candidates=_contenders,
        examples=(Example((np.array([3, 9, -1, 4], "f"),), np.array([9, 4], "f"), {"k": 2}),),
        samples=Samples(
            groups=Group.AXIAL | Group.OPEN_AT_NAN,
            decisive=1000,
            typical=lambda s: s.call(s.x, k=min(2, s.x.shape[s.axis]), axis=s.axis),
            required={"k": 2},
            ordinary_shape=(512, 24),
            variants=settings(
                {"k": 1},
                {"k": 5},
                {"k": 2, "axis": 0, "outputDataType": "int64"},
                {"k": 3, "axis": 1, "largest": False},
            ),
            twins={"k": 1, "axis": 0, "largest": False},
        ),
    ),
)
