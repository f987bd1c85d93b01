import numpy as np
import pytest

from opfarm_suites.dtypes import DType
from opfarm_worker.repro import literal


@pytest.mark.parametrize("values", [[-0.0], [-0.0, 0.1, -3, np.nan]])
@pytest.mark.parametrize("dtype", [dtype for dtype in DType if dtype.is_float])
def test_a_literal_has_the_very_bits(dtype, values):
    array = dtype.rounded(values)
    assert eval(literal(array), {"np": np, "nan": np.nan}).tobytes() == array.tobytes()
