"""The type of a tensor: its data type and its shape."""

import math
from typing import TypeAlias

from pydantic import PositiveInt

from opfarm_suites.dtypes import Array, DType, format_of
from opfarm_suites.record import Record

__all__ = ["MAX_ELEMENTS", "MAX_RANK", "Array", "DType", "Shape", "TensorType"]

Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 8
MAX_ELEMENTS = 2**26


class TensorType(Record):
    dtype: DType
    shape: tuple[PositiveInt, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * format_of(self.dtype.numpy).size

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"
