"""Primitives as the `Step` structs of kernels/step.h."""

import struct
from collections.abc import Mapping
from typing import get_args

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, DType, format_of
from opfarm_worker.lowering.dataflow import read, written
from opfarm_worker.lowering.primitives import (
    MAX_VIEW_RANK,
    Buffer,
    Function,
    Map,
    MatMul,
    Primitive,
    Reduce,
    Scan,
    View,
)
from opfarm_worker.walker import WEBNN_TYPES

_PRIMITIVES = {kind: number for number, kind in enumerate(get_args(Primitive))}
_DTYPES = {dtype: number for number, dtype in enumerate(WEBNN_TYPES)}
# A storage type is only moved, which the kernels of any type of its size do alike.
_DTYPES |= dict.fromkeys((*FLOATS_8, *INTEGERS_4), _DTYPES[DType.UINT8])
_DTYPES[DType.BFLOAT16] = _DTYPES[DType.FLOAT16]
_FUNCTIONS = {function: number for number, function in enumerate(Function)}

_HEAD = struct.Struct("<5i")
_VIEW = struct.Struct(f"<I2i{MAX_VIEW_RANK}i{MAX_VIEW_RANK}i")
STEP_BYTES = _HEAD.size + 4 * _VIEW.size


def encode(primitive: Primitive, addresses: Mapping[Buffer, int]) -> bytes:
    out, *operands = _views(primitive)
    # A comparison gives uint8, and SELECT starts with it: a Map's own type is that of its last operand.
    dtype = (operands[-1] if isinstance(primitive, Map) else out).buffer.dtype
    function = _FUNCTIONS[primitive.function] if isinstance(primitive, Map | Reduce) else 0
    chunk = primitive.chunk if isinstance(primitive, Reduce | Scan | MatMul) else 0
    head = _HEAD.pack(_PRIMITIVES[type(primitive)], _DTYPES[dtype], function, chunk, len(operands))
    views = (_encode_view(view, addresses) for view in (out, *operands))
    return b"".join((head, *views)).ljust(STEP_BYTES, b"\0")


def _views(primitive: Primitive) -> tuple[View, ...]:
    match primitive:
        case Map(_, out_view, operands):
            return out_view, *operands
        case Reduce(_, out, source, outer, length, inner) | Scan(out, source, outer, length, inner):
            return _whole(out), View(source, (outer, length, inner), (length * inner, inner, 1))
        case MatMul(out, a, b):
            return _whole(out), a, b
    return tuple(map(_whole, (written(primitive), *read(primitive))))


def _whole(buffer: Buffer) -> View:
    return View(buffer, (buffer.size,), (1,))


def _encode_view(view: View, addresses: Mapping[Buffer, int]) -> bytes:
    dtype, rank = view.buffer.dtype, len(view.shape)
    first = addresses[view.buffer] + view.offset * format_of(dtype.numpy).size
    padding = (0,) * (MAX_VIEW_RANK - rank)
    # An axis of one element may carry a stride that int32 cannot hold.
    strides = (stride if size > 1 else 0 for size, stride in zip(view.shape, view.strides, strict=True))
    return _VIEW.pack(first, _DTYPES[dtype], rank, *view.shape, *padding, *strides, *padding)
