"""Primitives as grids of invocations: the `Step` struct of kernels/step.wgsl."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from opfarm_suites.tensor import Shape
from opfarm_worker.lowering.expression.strides import Strides, collapse, row_major
from opfarm_worker.lowering.primitives import (
    Convert,
    Gather,
    Iota,
    Map,
    MatMul,
    Primitive,
    Reduce,
    Reinterpret,
    Scan,
    Scatter,
)

# The struct's 320 bytes, rounded up to the alignment that every device accepts for a uniform's offset.
STEP_BYTES = 512

_HEAD = struct.Struct("<2I2i4i4i16x")
_AXIS = struct.Struct("<4iI12x")


@dataclass(frozen=True)
class Step:
    """`strides`, `origin` and `advance` each have four lanes: the output's, and one for each operand."""

    shape: Shape
    strides: Sequence[Strides]
    origin: tuple[int, ...] = (0, 0, 0, 0)
    length: int = 0
    chunk: int = 0
    advance: tuple[int, ...] = (0, 0, 0, 0)

    @property
    def invocations(self) -> int:
        return math.prod(self.shape)

    def encode(self) -> bytes:
        # Each axis but the last costs every invocation a division.
        shape, strides = collapse(self.shape, self.strides)
        head = _HEAD.pack(self.invocations, len(shape), self.length, self.chunk, *self.origin, *self.advance)
        axes = [_AXIS.pack(*axis) for axis in zip(*strides, shape, strict=True)]
        return b"".join((head, *reversed(axes))).ljust(STEP_BYTES, b"\0")


def step_for(primitive: Primitive) -> Step:
    match primitive:
        case Map():
            return _map(primitive)
        case Reduce() | Scan():
            return _fold(primitive)
        case MatMul():
            return _mat_mul(primitive)
        case Reinterpret(out):
            return Step((out.size,), [(1,), (1,), (0,), (0,)])
        case Convert(out=counted) | Iota(out=counted) | Gather(indices=counted) | Scatter(indices=counted):
            return Step((counted.size,), [(1,), (0,), (0,), (0,)])


def _map(primitive: Map) -> Step:
    views, shape = (primitive.out, *primitive.operands), primitive.out.shape
    spare = 4 - len(views)
    strides = [view.strides for view in views] + [(0,) * len(shape)] * spare
    return Step(shape, strides, origin=tuple(view.offset for view in views) + (0,) * spare)


def _fold(primitive: Reduce | Scan) -> Step:
    length, inner, chunk = primitive.length, primitive.inner, primitive.chunk
    runs = -(-length // chunk)
    source = (length * inner, chunk * inner, 1)
    out = (runs * inner, inner, 1) if isinstance(primitive, Reduce) else source
    shape, strides = (primitive.outer, runs, inner), [out, source, (0, 0, 0), (0, chunk, 0)]
    return Step(shape, strides, length=length, chunk=chunk, advance=(inner, inner, 0, 0))


def _mat_mul(primitive: MatMul) -> Step:
    a, b, chunk = primitive.a, primitive.b, primitive.chunk
    (batch, m, k), n = a.shape, b.shape[2]
    shape = (batch, -(-k // chunk), m, n)
    left = (a.strides[0], chunk * a.strides[2], a.strides[1], 0)
    right = (b.strides[0], chunk * b.strides[1], 0, b.strides[2])
    strides = [row_major(shape), left, right, (0, chunk, 0, 0)]
    advance = (0, a.strides[2], b.strides[1], 0) if k > 1 else (0, 0, 0, 0)
    return Step(shape, strides, origin=(0, a.offset, b.offset, 0), length=k, chunk=chunk, advance=advance)
