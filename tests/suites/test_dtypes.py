import ml_dtypes
import numpy as np
import pytest

from opfarm_suites.dtypes import DType, float_format, format_of


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_float_format_agrees_with_numpy(dtype):
    found, known = float_format(np.dtype(dtype)), np.finfo(dtype)
    assert (found.epsilon, found.highest, found.beyond) == (known.eps, known.max, 2.0**known.maxexp)
    assert found.smallest_normal == known.smallest_normal
    assert found.smallest_subnormal == known.smallest_subnormal
    assert np.array(found.sign_bit + found.highest_bits + 1, found.unsigned).view(dtype) == -np.inf


def test_a_format_without_an_infinity_ends_within_its_last_binade():
    found = float_format(np.dtype(ml_dtypes.float8_e4m3fn))
    assert (found.has_infinity, found.highest, found.beyond, found.highest_bits) == (False, 448, 480, 0x7E)


@pytest.mark.parametrize("code", ["c8", "c16", "U1", "U3", "S4", "O", "M8[s]", "V8", "i4,i4"])
def test_what_holds_no_real_numbers_has_no_format(code):
    with pytest.raises(ValueError, match="does not hold real numbers"):
        format_of(np.dtype(code))


def test_an_integer_type_has_no_float_format_and_no_budgets():
    with pytest.raises(TypeError, match="int8 is not a floating-point type"):
        float_format(DType.INT8.numpy)
    with pytest.raises(TypeError, match="int8 is not a floating-point type"):
        _ = DType.INT8.budgeted_as
