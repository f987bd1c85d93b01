"""Convolutions, pools and resampling against loops over single elements."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from opfarm_suites.operators.webnn import convolution
from tests.suites.calls import result, small_integers, ulps


def pair(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


GEOMETRY = st.fixed_dictionaries(
    {"padding": st.tuples(*[st.integers(0, 3)] * 4), "strides": pair(1, 3), "dilations": pair(1, 2)}
)
LAYOUTS = st.sampled_from(["nchw", "nhwc"])


def laid_out(x, source, target):
    return np.einsum(f"{source}->{target}", x)


def reached(place, tap, geometry):
    """Where a tap of the window at a place falls."""
    return tuple(
        place[a] * geometry["strides"][a] + tap[a] * geometry["dilations"][a] - geometry["padding"][2 * a]
        for a in (0, 1)
    )


def inside(point, plane):
    return all(0 <= i < size for i, size in zip(point, plane, strict=True))


def fitting(plane, window, geometry, rounding=math.floor):
    padded = [plane[a] + sum(geometry["padding"][2 * a : 2 * a + 2]) for a in (0, 1)]
    room = [padded[a] - (window[a] - 1) * geometry["dilations"][a] - 1 for a in (0, 1)]
    counts = tuple(rounding(1 + room[a] / geometry["strides"][a]) for a in (0, 1))
    assume(min(counts) > 0)
    return counts


@given(
    GEOMETRY,
    pair(1, 5),
    pair(1, 3),
    st.integers(1, 2),
    LAYOUTS,
    st.sampled_from(["oihw", "hwio", "ohwi", "ihwo"]),
)
def test_conv2d(geometry, plane, window, groups, layout, filter_layout):
    x, weights = small_integers(1, 2, 2 * groups, *plane), small_integers(2, 3 * groups, 2, *window)
    bias = small_integers(3, 3 * groups)
    wanted = np.zeros((2, 3 * groups, *fitting(plane, window, geometry))) + bias[:, None, None]
    for o, c, y, z, i, j in np.ndindex(3 * groups, 2, *wanted.shape[2:], *window):
        if inside(point := reached((y, z), (i, j), geometry), plane):
            wanted[:, o, y, z] += x[:, o // 3 * 2 + c, *point] * weights[o, c, i, j]
    operands = laid_out(x, "nchw", layout), laid_out(weights, "oihw", filter_layout)
    options = {"groups": groups, "inputLayout": layout, "filterLayout": filter_layout, **geometry}
    np.testing.assert_array_equal(
        result("conv2d", *operands, bias=bias, **options), laid_out(wanted, "nchw", layout)
    )


@given(
    GEOMETRY,
    pair(1, 4),
    pair(1, 3),
    st.integers(1, 2),
    LAYOUTS,
    st.sampled_from(["iohw", "hwoi", "ohwi"]),
    st.booleans(),
)
def test_conv_transpose2d(geometry, plane, window, groups, layout, filter_layout, by_sizes):
    x, weights = small_integers(1, 2, 2 * groups, *plane), small_integers(2, 2 * groups, 3, *window)
    extra = (geometry["strides"][0] - 1, 0)
    last = reached(np.subtract(plane, 1), np.subtract(window, 1), geometry)
    sizes = tuple(int(last[a]) + 1 - geometry["padding"][2 * a + 1] + extra[a] for a in (0, 1))
    assume(min(sizes) > 0)
    wanted = np.zeros((2, 3 * groups, *sizes))
    for c, o, y, z, i, j in np.ndindex(2 * groups, 3, *plane, *window):
        if inside(point := reached((y, z), (i, j), geometry), sizes):
            wanted[:, c // 2 * 3 + o, *point] += x[:, c, y, z] * weights[c, o, i, j]
    operands = laid_out(x, "nchw", layout), laid_out(weights, "iohw", filter_layout)
    options = {"groups": groups, "inputLayout": layout, "filterLayout": filter_layout, **geometry}
    options |= {"outputSizes": sizes} if by_sizes else {"outputPadding": extra}
    np.testing.assert_array_equal(
        result("convTranspose2d", *operands, **options), laid_out(wanted, "nchw", layout)
    )


def test_a_convolution_done_in_parts_is_the_same(monkeypatch):
    x, weights = small_integers(1, 3, 4, 6, 7), small_integers(2, 2, 2, 3, 4)
    whole = result("conv2d", x, weights, groups=2)
    monkeypatch.setattr(convolution, "_LARGEST_COPY", 40)
    np.testing.assert_array_equal(result("conv2d", x, weights, groups=2), whole)


POOLS = {
    "averagePool2d": lambda row: sum(row) / len(row),
    "l2Pool2d": lambda row: math.hypot(*row),
    "maxPool2d": max,
}


@pytest.mark.parametrize("name", POOLS)
@given(GEOMETRY, pair(1, 6), pair(1, 3), LAYOUTS, st.sampled_from(["floor", "ceil"]))
def test_pools(name, geometry, plane, window, layout, rounding):
    x = small_integers(4, 1, 2, *plane) - 10
    wanted = np.zeros((1, 2, *fitting(plane, window, geometry, getattr(math, rounding))), np.float32)
    for n, c, *place in np.ndindex(wanted.shape):
        points = [reached(place, tap, geometry) for tap in np.ndindex(window)]
        if row := [float(x[n, c, *point]) for point in points if inside(point, plane)]:
            wanted[n, c, *place] = POOLS[name](row)
    options = {"windowDimensions": window, "layout": layout, "outputShapeRounding": rounding, **geometry}
    pooled = result(name, laid_out(x, "nchw", layout), **options)
    np.testing.assert_array_equal(pooled, laid_out(wanted, "nchw", layout))


def test_a_pool_takes_the_whole_plane_by_default():
    x = np.arange(200, dtype=np.int64).reshape(1, 10, 10, 2) + 2**60
    assert result("maxPool2d", x, layout="nhwc").tolist() == [[[[2**60 + 198, 2**60 + 199]]]]


@given(pair(1, 7), pair(1, 9), st.sampled_from([(2, 3), (1, 2), (3, 0)]))
def test_resampling_against_exact_fractions(plane, sizes, axes):
    grid = small_integers(5, *plane)
    nearest, linear = np.zeros((2, *sizes), np.float32)
    for place in np.ndindex(sizes):
        exact = [Fraction(2 * place[a] + 1, 2) * plane[a] / sizes[a] - Fraction(1, 2) for a in (0, 1)]
        y, z = (min(max(exact[a], 0), plane[a] - 1) for a in (0, 1))
        nearest[place] = grid[math.ceil(y - Fraction(1, 2)), math.ceil(z - Fraction(1, 2))]
        linear[place] = sum(
            max(1 - abs(y - i), 0) * max(1 - abs(z - j), 0) * int(grid[i, j]) for i, j in np.ndindex(plane)
        )

    def placed(array):
        return np.moveaxis(array[..., None, None], (0, 1), axes)

    np.testing.assert_array_equal(result("resample2d", placed(grid), sizes=sizes, axes=axes), placed(nearest))
    blended = result("resample2d", placed(grid), sizes=sizes, axes=axes, mode="linear")
    np.testing.assert_array_equal(ulps(blended, placed(linear)), 0)
