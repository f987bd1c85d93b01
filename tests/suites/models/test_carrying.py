import ml_dtypes
import numpy as np
import pytest

from opfarm_suites.models.carrying import carried, measurable, parts_of, restored
from opfarm_suites.tensor import DType, TensorType

VALUES = {
    "float32": np.float32([[1, -0.0, np.inf]]),
    "bool": np.array([[True], [False]]),
    "scalar": np.array(True),
    "double": np.array([0.1, 1e300, -5e-324]),
    "int16": np.int16([-32768, 32767]),
    "bfloat16": np.array([1.5, 3e38], ml_dtypes.bfloat16),
    "int4": np.array([-8, 7, 0], ml_dtypes.int4),
    "empty": np.zeros((2, 0, 3), np.float16),
    "text": np.array([["a", ""], ["é\0", '"']], object),
    "sequence": [np.int64([[1, 2]]), np.zeros(0, np.int64), np.array(3)],
}


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_a_value_comes_back_as_it_was(value):
    array, foreign = carried(value)
    assert TensorType(dtype=DType.of(array), shape=array.shape).size
    back = restored(array, foreign)
    assert isinstance(back, list) == isinstance(value, list)
    for given, found in zip(parts_of(value), parts_of(back), strict=True):
        assert (found.dtype, found.shape, repr(found.tolist())) == (
            given.dtype,
            given.shape,
            repr(given.tolist()),
        )


@pytest.mark.parametrize("value", [None, [], [{"a": 1.0}], np.array([1j])])
def test_nothing_carries_what_has_no_type_or_no_real_numbers(value):
    assert carried(value) is None


def test_doubles_are_measured_as_numbers_and_not_as_their_bits():
    assert measurable(np.array([0.1, 1e300])).tolist() == [np.float32(0.1), np.inf]


def test_the_same_elements_in_other_shapes_are_not_measured_as_the_same():
    x = np.arange(6, dtype=np.float32)
    for right, wrong in (([x[:3], x[3:]], [x[:2], x[2:]]), (np.zeros((0, 2), x.dtype), np.zeros(1, x.dtype))):
        array, foreign = carried(right)
        assert measurable(right, foreign).shape == array.shape
        assert measurable(wrong, foreign).shape != array.shape
