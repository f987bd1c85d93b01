"""Symbolic tensors. Reshaping and slicing are free; arithmetic emits a Map.

Formulas need not know the float16 mode. Arithmetic with a 16-bit float operand is done wholly in the mode's
compute type, and a Python number takes the type of the tensors beside it. No kernel computes in bfloat16, so
where that is the compute type, each primitive runs in float32 and its result is rounded.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.tensor import Array, DType, Shape
from opfarm_worker.lowering.expression.builder import Builder
from opfarm_worker.lowering.expression.strides import Strides, collapse, reshaped, row_major
from opfarm_worker.lowering.primitives import (
    STORAGE_TYPES,
    TESTS,
    Buffer,
    Convert,
    Function,
    Iota,
    Map,
    Reinterpret,
    View,
)

Operand: TypeAlias = "Tensor | int | float"
Index: TypeAlias = int | slice | EllipsisType | None


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    builder: Builder
    buffer: Buffer
    shape: Shape
    strides: Strides
    offset: int = 0

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    # Views.

    def strided(self, shape: Iterable[int], strides: Iterable[int], skip: int = 0) -> "Tensor":
        return Tensor(self.builder, self.buffer, tuple(shape), tuple(strides), self.offset + skip)

    def permute(self, order: Sequence[int]) -> "Tensor":
        return self.strided((self.shape[axis] for axis in order), (self.strides[axis] for axis in order))

    def relabel(self, axes: str, wanted: str) -> "Tensor":
        """Reorders lettered axes, as from `nhwc` to `nchw`."""
        return self.permute([axes.index(letter) for letter in wanted])

    @property
    def T(self) -> "Tensor":
        return self.permute(range(self.rank)[::-1])

    def broadcast(self, shape: Shape) -> "Tensor":
        if shape == self.shape:
            return self
        strides = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.strided(shape, [0] * (len(shape) - self.rank) + strides)

    def reshape(self, *shape: int) -> "Tensor":
        """Copies only when no view will do."""
        strides = reshaped(self.shape, self.strides, shape)
        if strides is None:
            return self.copy().strided(shape, row_major(shape))
        return self.strided(shape, strides)

    def along(self, axis: int, start: int | None, stop: int | None = None, step: int = 1) -> "Tensor":
        """A slice of one axis."""
        return self[(slice(None),) * axis + (slice(start, stop, step),)]

    def flip(self, axis: int) -> "Tensor":
        return self.along(axis, None, None, -1)

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "Tensor":
        """numpy's basic indexing."""
        indices = key if isinstance(key, tuple) else (key,)
        axes = list(zip(self.shape, self.strides, strict=True))
        kept: list[tuple[int, int]] = []
        skip = 0
        for position, index in enumerate(indices):
            if index is None:
                kept.append((1, 0))
            elif isinstance(index, EllipsisType):
                count = len(axes) - sum(later is not None for later in indices[position + 1 :])
                kept, axes = kept + axes[:count], axes[count:]
            elif isinstance(index, slice):
                size, stride = axes.pop(0)
                chosen = range(size)[index]
                kept.append((len(chosen), stride * chosen.step if len(chosen) > 1 else 0))
                skip += chosen.start * stride
            else:
                size, stride = axes.pop(0)
                skip += range(size)[index] * stride
        kept += axes
        return self.strided((size for size, _ in kept), (stride for _, stride in kept), skip)

    # Storage.

    def copy(self) -> "Tensor":
        out = empty(self.builder, self.dtype, self.shape)
        out.assign(self)
        return out

    def assign(self, source: "Tensor") -> None:
        """Writes into a view of an `empty` tensor that nothing has read yet."""
        _emit_map(Function.COPY, self, [source])

    def packed(self) -> Buffer:
        """A buffer that holds just these elements, in row-major order."""
        _, (strides,) = collapse(self.shape, [self.strides])
        return self.buffer if strides == (1,) and self.size == self.buffer.size else self.copy().buffer

    def to(self, dtype: DType) -> "Tensor":
        if dtype is self.dtype:
            return self
        conversions, key = self.builder.conversions, (self.buffer, dtype)
        if key not in conversions:
            conversions[key] = _converted(self.builder, self.buffer, dtype)
        return Tensor(self.builder, conversions[key], self.shape, self.strides, self.offset)

    def reinterpreted(self, dtype: DType) -> "Tensor":
        """The same bits in another type."""
        buffer = self.builder.buffer(dtype, self.buffer.size)
        self.builder.emit(Reinterpret(buffer, self.buffer))
        return Tensor(self.builder, buffer, self.shape, self.strides, self.offset)

    def like(self, value: int | float) -> "Tensor":
        return constant(self.builder, value, self.dtype)

    # Arithmetic.

    def __add__(self, other: Operand) -> "Tensor":
        return apply(Function.ADD, self, other)

    def __radd__(self, other: Operand) -> "Tensor":
        return apply(Function.ADD, other, self)

    def __sub__(self, other: Operand) -> "Tensor":
        return apply(Function.SUB, self, other)

    def __rsub__(self, other: Operand) -> "Tensor":
        return apply(Function.SUB, other, self)

    def __mul__(self, other: Operand) -> "Tensor":
        return apply(Function.MUL, self, other)

    def __rmul__(self, other: Operand) -> "Tensor":
        return apply(Function.MUL, other, self)

    def __truediv__(self, other: Operand) -> "Tensor":
        return apply(Function.DIV, self, other)

    def __rtruediv__(self, other: Operand) -> "Tensor":
        return apply(Function.DIV, other, self)

    def __neg__(self) -> "Tensor":
        return apply(Function.NEG, self)

    def __abs__(self) -> "Tensor":
        return apply(Function.ABS, self)

    def __lt__(self, other: Operand) -> "Tensor":
        return apply(Function.LESS, self, other)

    def __le__(self, other: Operand) -> "Tensor":
        return apply(Function.LESS_EQUAL, self, other)

    def __gt__(self, other: Operand) -> "Tensor":
        return apply(Function.LESS, other, self)

    def __ge__(self, other: Operand) -> "Tensor":
        return apply(Function.LESS_EQUAL, other, self)

    def equals(self, other: Operand) -> "Tensor":
        return apply(Function.EQUAL, self, other)


def whole(builder: Builder, buffer: Buffer, shape: Shape) -> Tensor:
    return Tensor(builder, buffer, shape, row_major(shape))


def empty(builder: Builder, dtype: DType, shape: Shape) -> Tensor:
    return whole(builder, builder.buffer(dtype, math.prod(shape)), shape)


def constant(builder: Builder, values: Array | int | float, dtype: DType) -> Tensor:
    array = np.asarray(values, dtype.numpy)
    return whole(builder, builder.constant(array), array.shape)


def positions(builder: Builder, shape: Shape) -> Tensor:
    """Each element's row-major position, in int32."""
    out = empty(builder, DType.INT32, shape)
    builder.emit(Iota(out.buffer))
    return out


def apply(function: Function, *operands: Operand) -> Tensor:
    builder, dtype = _common_type(operands)
    dtype = builder.compute_type(dtype)
    typed = [_typed(builder, operand, dtype) for operand in operands]
    if dtype is DType.BFLOAT16:
        result = apply(function, *(x.to(DType.FLOAT32) for x in typed))
        return result if function in TESTS else result.to(dtype)
    return _map(function, DType.UINT8 if function in TESTS else dtype, typed)


def where(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    """Keeps every bit, unless the two are floats of different widths."""
    builder, dtype = _common_type((if_true, if_false))
    if any(isinstance(operand, Tensor) and operand.dtype is not dtype for operand in (if_true, if_false)):
        dtype = builder.compute_type(dtype)
    choices = [_typed(builder, operand, dtype) for operand in (if_true, if_false)]
    return _map(Function.SELECT, dtype, [condition, *choices])


def _converted(builder: Builder, source: Buffer, dtype: DType) -> Buffer:
    if source.dtype in STORAGE_TYPES or dtype in STORAGE_TYPES:
        from opfarm_worker.lowering.expression import storage  # It is written in this module's tensors.

        return storage.convert(whole(builder, source, (source.size,)), dtype).packed()
    out = builder.buffer(dtype, source.size)
    builder.emit(Convert(out, source))
    return out


def _common_type(operands: Sequence[Operand]) -> tuple[Builder, DType]:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    short = (tensor.dtype for tensor in tensors if tensor.dtype in FLOATS_16)
    return tensors[0].builder, next(short, tensors[0].dtype)


def _typed(builder: Builder, operand: Operand, dtype: DType) -> Tensor:
    return operand.to(dtype) if isinstance(operand, Tensor) else constant(builder, operand, dtype)


def _map(function: Function, dtype: DType, operands: Sequence[Tensor]) -> Tensor:
    out = empty(operands[0].builder, dtype, np.broadcast_shapes(*(operand.shape for operand in operands)))
    _emit_map(function, out, operands)
    return out


def _emit_map(function: Function, out: Tensor, operands: Sequence[Tensor]) -> None:
    tensors = [out, *(operand.broadcast(out.shape) for operand in operands)]
    shape, layouts = collapse(out.shape, [tensor.strides for tensor in tensors])
    views = [View(x.buffer, shape, strides, x.offset) for x, strides in zip(tensors, layouts, strict=True)]
    out.builder.emit(Map(function, views[0], tuple(views[1:])))
