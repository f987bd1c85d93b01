"""Tensors as ONNX and WebNN hold them: two 4-bit values share a byte, and the first has its low half."""

import math
from typing import Any

import numpy as np

from opfarm_suites.dtypes import INTEGERS_4, Array
from opfarm_suites.tensor import Shape


def packed(array: Array) -> Array:
    """The bytes of the array's values, in one row."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if array.dtype.name not in INTEGERS_4:
        return data
    halves = np.pad(data & 15, (0, data.size % 2))
    return np.asarray(halves[::2] | halves[1::2] << 4)


def unpacked(data: bytes, dtype: np.dtype[Any], shape: Shape) -> Array:
    """Raises ValueError if the bytes are too few or too many for the shape."""
    if dtype.name not in INTEGERS_4:
        return np.frombuffer(data, dtype).reshape(shape)
    size, pairs = math.prod(shape), np.frombuffer(data, np.uint8)
    if pairs.size != (size + 1) // 2:
        raise ValueError(f"{pairs.size:,} bytes do not hold {size:,} values of {dtype}")
    return np.stack((pairs & 15, pairs >> 4), axis=1).reshape(-1)[:size].view(dtype).reshape(shape)
