import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opfarm_results.measuring import ulp
from opfarm_suites.tensor import DType

FLOATS = st.floats(width=32, allow_nan=False)


def steps(a, b, dtype="float32"):
    a, b = np.array([a], dtype), np.array([b], dtype)
    distance = int(ulp.distance(a, b)[0])
    assert ulp.distance_between(a[0], b[0]) == distance
    return distance


@given(FLOATS, FLOATS)
def test_distance_is_symmetric_and_zero_only_for_equal_values(a, b):
    assert steps(a, b) == steps(b, a) == steps(-a, -b)
    assert (steps(a, b) == 0) == (a == b)


@given(FLOATS, FLOATS, FLOATS)
def test_distances_add_up_along_the_number_line(a, b, c):
    low, middle, high = sorted((a, b, c))
    assert steps(low, middle) + steps(middle, high) == steps(low, high)


def test_distance_is_the_difference_in_rank_among_all_float16_values():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    ordered = np.unique(values[~np.isnan(values)].astype(np.float64)).astype(np.float16)
    assert ulp.distance(ordered[:1], ordered).tolist() == list(range(ordered.size))


def test_the_edges_of_float32():
    assert steps(0.0, -0.0) == 0
    assert steps(1e-45, -1e-45) == 2
    assert steps(np.finfo("f4").max, np.inf) == 1
    assert steps(-np.inf, np.inf) == 2 * 0x7F800000
    assert ulp.distance_between(np.float32("nan"), np.float32(1)) is None


@pytest.mark.parametrize("dtype", [dtype for dtype in DType if not dtype.is_float])
def test_integer_distances_are_exact_over_the_whole_range(dtype):
    info = ml_dtypes.iinfo(dtype.numpy)
    assert steps(info.min, info.max, dtype.numpy) == 2**info.bits - 1
    assert steps(info.max, info.max - 1, dtype.numpy) == 1


@given(st.floats(width=16, min_value=0, max_value=60000))
def test_spacing_is_the_gap_to_the_next_value(value):
    assert ulp.spacing(-value, DType.FLOAT16) == np.spacing(np.float16(abs(value)))
