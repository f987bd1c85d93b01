"""Tensors cross the pipe between two processes with every bit."""

import io

import numpy as np
import pytest
from pydantic import TypeAdapter

from opfarm_suites.dtypes import DType
from opfarm_worker.process import frames
from opfarm_worker.process.requests import Answer


@pytest.mark.parametrize("dtype", DType)
def test_a_transposed_tensor_of_any_type_arrives_as_it_was(dtype):
    sent = np.frombuffer(bytes(range(256)), dtype.numpy).reshape(4, -1).T
    frames.write(pipe := io.BytesIO(), frames.Frame(Answer(), {"x": sent}))

    arrived = frames.read(io.BytesIO(pipe.getvalue()), TypeAdapter(Answer)).arrays["x"]

    assert (arrived.dtype, arrived.shape, arrived.tobytes()) == (sent.dtype, sent.shape, sent.tobytes())
