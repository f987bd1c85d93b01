"""What a model declares of its inputs."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorShapeProto, TypeProto, ValueInfoProto

from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.models.weights import element_type

Dim: TypeAlias = int | str
"""A fixed size, or the name of a free one."""

_NO_NAME = ("", "?", "None", "-1")


@dataclass(frozen=True)
class Wanted:
    name: str
    dtype: np.dtype[Any]
    dims: tuple[Dim, ...] | None
    """None where even the rank is free. A free size without a name is called by its input and axis: `x.0`."""
    sequence: bool
    """Whether the input is a sequence of such tensors."""
    declared: TypeProto

    @classmethod
    def of(cls, declared: ValueInfoProto) -> "Wanted":
        name, kind = declared.name, declared.type
        if kind.HasField("optional_type"):
            kind = kind.optional_type.elem_type
        if sequence := kind.HasField("sequence_type"):
            kind = kind.sequence_type.elem_type
        tensor = kind.tensor_type
        if not tensor.elem_type:
            raise BadInput(
                f"its input {name!r} is no tensor or sequence of tensors, and opfarm feeds only those."
            )
        dims = tuple(_dim(each, f"{name}.{axis}") for axis, each in enumerate(tensor.shape.dim))
        shape = dims if tensor.HasField("shape") else None
        return cls(name, element_type(tensor.elem_type), shape, sequence, declared.type)

    @property
    def is_text(self) -> bool:
        return self.dtype.type is np.object_

    @property
    def is_float(self) -> bool:
        """Complex numbers count too."""
        return not self.is_text and (self.is_complex or format_of(self.dtype).is_float)

    @property
    def is_complex(self) -> bool:
        return issubclass(self.dtype.type, np.complexfloating)

    @property
    def is_integer(self) -> bool:
        return not (self.is_text or self.is_float or self.dtype == np.bool_)

    def __str__(self) -> str:
        element = "string" if self.is_text else self.dtype.name
        tensor = (
            f"{element} of any shape" if self.dims is None else f"{element}[{', '.join(map(str, self.dims))}]"
        )
        return f"a sequence of {tensor}" if self.sequence else tensor


def _dim(declared: TensorShapeProto.Dimension, unnamed: str) -> Dim:
    if declared.HasField("dim_value") and declared.dim_value >= 0:
        return declared.dim_value
    return unnamed if declared.dim_param in _NO_NAME else str(declared.dim_param)
