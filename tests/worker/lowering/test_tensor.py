"""Symbolic views against numpy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opfarm_suites.errors import OpfarmError
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode
from opfarm_worker.backends.numpy import execute
from opfarm_worker.lowering.expression.builder import Builder
from opfarm_worker.lowering.expression.tensor import empty, positions
from opfarm_worker.lowering.primitives import Program


def builder():
    return Builder(Float16Mode.FLOAT32, staged=True)


def values(x):
    outputs = {"x": x.packed()}
    return execute(Program({}, x.builder.constants, tuple(x.builder.primitives), outputs), {})["x"].reshape(
        x.shape
    )


@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, max_side=6))
def test_views_select_what_numpy_selects(data, shape):
    order = data.draw(st.permutations(range(len(shape))))
    wanted = np.arange(np.prod(shape, dtype=int)).reshape(shape).transpose(order)
    key = data.draw(
        arrays.basic_indices(wanted.shape, allow_newaxis=True).filter(lambda key: wanted[key].size)
    )
    new_shape = data.draw(st.permutations([*wanted[key].shape, 1]))
    x = positions(builder(), shape).permute(order)[key].reshape(*new_shape)
    np.testing.assert_array_equal(values(x), wanted[key].reshape(new_shape), strict=False)


def test_a_reshape_copies_only_when_it_must():
    x = empty(builder(), DType.INT32, (4, 6, 10))
    assert x[:, :, ::2].reshape(2, 12, 5).buffer is x.buffer
    assert x[:, :, :5].reshape(4, 30).buffer is not x.buffer


def test_an_intermediate_that_int32_cannot_index_is_refused():
    with pytest.raises(OpfarmError, match="2,147,483,648 elements"):
        empty(builder(), DType.UINT8, (2**16, 2**15))
