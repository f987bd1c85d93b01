import numpy as np
import onnx
import pytest

from opfarm_suites.dtypes import INTEGERS_4, DType
from opfarm_worker.packing import packed, unpacked


@pytest.mark.parametrize("shape", [(), (2,), (3, 5)])
@pytest.mark.parametrize("dtype", [*INTEGERS_4, DType.BFLOAT16])
def test_the_bytes_are_those_of_onnx(dtype, shape):
    values = dtype.rounded(np.resize(np.arange(16) * 7 % 16 - 8 * (dtype is DType.INT4), shape))
    theirs = onnx.numpy_helper.from_array(values).raw_data

    assert packed(values).tobytes() == theirs
    np.testing.assert_array_equal(unpacked(theirs, dtype.numpy, shape), values, strict=True)


def test_the_upper_half_of_a_values_own_byte_does_not_reach_its_neighbour():
    assert packed(np.uint8([0xFF, 0xF0]).view(DType.INT4.numpy)).tobytes() == b"\x0f"


@pytest.mark.parametrize("data", [b"\x11", b"\x11\x11\x11"])
def test_too_few_or_too_many_bytes_are_refused(data):
    with pytest.raises(ValueError, match="bytes do not hold 3 values of int4"):
        unpacked(data, DType.INT4.numpy, (3,))
