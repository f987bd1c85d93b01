"""A model's tensors as arrays."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, SparseTensorProto, TensorProto, helper, numpy_helper

from opfarm_suites.cases.shelf import MAX_TENSOR_BYTES
from opfarm_suites.dtypes import Array, format_of
from opfarm_suites.errors import BadInput, shown
from opfarm_suites.models import limits
from opfarm_suites.models.external import Extent, extent_of

_BITS: dict[int, int] = {
    TensorProto.BOOL: 8,
    TensorProto.STRING: 64,
    TensorProto.COMPLEX64: 64,
    TensorProto.COMPLEX128: 128,
}
"""The size of the elements that the table of types does not give. A string counts as a pointer."""


class Weights(Mapping[str, Array]):
    """The initializers of a model's top graph.

    An external one is mapped anew at each use, so it takes neither memory nor a descriptor in between.
    """

    def __init__(self, graph: GraphProto, model: Path) -> None:
        self._arrays: dict[str, Array | Callable[[], Array]] = {}
        for tensor in graph.initializer:
            with _about(tensor):
                if is_external(tensor):
                    extent = extent_of(tensor, bytes_of(tensor), model)
                    self._arrays[tensor.name] = partial(_mapped, extent, tensor.data_type, tuple(tensor.dims))
                else:
                    self._arrays[tensor.name] = array_of(tensor)
        for sparse in graph.sparse_initializer:
            inline([sparse.values, sparse.indices], model)
            with _about(sparse.values):
                self._arrays[sparse.values.name] = dense_of(sparse)

    def __getitem__(self, name: str) -> Array:
        found = self._arrays[name]
        return found() if callable(found) else found

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def require_room(graph: GraphProto, others: Sequence[TensorProto]) -> None:
    """Goes by the stated shapes of the graph's initializers and of these tensors, and reads no data."""
    dense = (
        TensorProto(name=each.values.name, data_type=each.values.data_type, dims=each.dims)
        for each in graph.sparse_initializer
    )
    total = 0
    for tensor in (*graph.initializer, *dense, *others):
        with _about(tensor):
            limits.require_bytes(size := bytes_of(tensor), MAX_TENSOR_BYTES, "one tensor")
        total += size
    limits.require_bytes(total, limits.MAX_WEIGHT_BYTES, "a model's weights")
    limits.require_bytes(sum(map(bytes_of, others)), limits.MAX_MESSAGE_BYTES, "the tensors inside nodes")


def inline(tensors: Sequence[TensorProto], model: Path) -> None:
    """Puts the data of the external ones into the messages themselves."""
    for tensor in filter(is_external, tensors):
        with _about(tensor):
            tensor.raw_data = extent_of(tensor, bytes_of(tensor), model).mapped().tobytes()
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def array_of(tensor: TensorProto) -> Array:
    if is_external(tensor):
        raise BadInput("names another file for its data, and only a model's weights may.")
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise BadInput(f"its data does not fit its type and its shape {shown(list(tensor.dims))}.") from error


def element_type(code: int) -> np.dtype[Any]:
    try:
        return helper.tensor_dtype_to_np_dtype(code)
    except KeyError:
        raise BadInput(f"has the data type {code}, which this onnx does not know. Upgrade onnx.") from None


def bytes_of(tensor: TensorProto) -> int:
    if any(size < 0 for size in tensor.dims):
        raise BadInput(f"has the shape {shown(list(tensor.dims))}.")
    if tensor.data_type == TensorProto.STRING and is_external(tensor):
        raise BadInput("holds strings, which cannot be external data.")
    return -(-math.prod(tensor.dims) * _bits_of(tensor.data_type) // 8)


def _bits_of(code: int) -> int:
    return _BITS.get(code) or format_of(element_type(code)).width


def _mapped(extent: Extent, code: int, shape: tuple[int, ...]) -> Array:
    if _bits_of(code) < 8:
        return array_of(TensorProto(data_type=code, dims=shape, raw_data=extent.mapped().tobytes()))
    return extent.mapped().view(element_type(code)).reshape(shape)


def dense_of(sparse: SparseTensorProto) -> Array:
    values, indices = array_of(sparse.values), array_of(sparse.indices)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    try:
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
    except (IndexError, ValueError, TypeError) as error:
        raise BadInput(f"is sparse, and its indices do not fit: {error}.") from error
    return dense


@contextmanager
def _about(tensor: TensorProto) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"the tensor {shown(tensor.name)}: {error}") from None
