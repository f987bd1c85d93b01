"""Primitives as grids of invocations: the `Step` struct of kernels/step.wgsl."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from opfarm_worker.lowering.primitives import (
    Convert,
    Gather,
    Iota,
    Map,
    MatMul,
    Primitive,
    Reduce,
    Scan,
    Scatter,
)

# The struct's 320 bytes, rounded up to the alignment that every device accepts for a uniform's offset.
STEP_BYTES = 512

_HEAD = struct.Struct("<2I2i4i4i16x")
_AXIS = struct.Struct("<4iI12x")

Lanes: TypeAlias = tuple[int, ...]
"""Four numbers: one for the output, and one for each operand."""


class Axis(NamedTuple):
    size: int
    strides: Lanes


@dataclass(frozen=True)
class Step:
    axes: tuple[Axis, ...]
    origin: Lanes = (0, 0, 0, 0)
    length: int = 0
    chunk: int = 0
    advance: Lanes = (0, 0, 0, 0)

    @property
    def invocations(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    def encode(self) -> bytes:
        axes = _merge(reversed(self.axes))
        head = _HEAD.pack(self.invocations, len(axes), self.length, self.chunk, *self.origin, *self.advance)
        return b"".join((head, *(_AXIS.pack(*axis.strides, axis.size) for axis in axes))).ljust(
            STEP_BYTES, b"\0"
        )


def step_for(primitive: Primitive) -> Step:
    match primitive:
        case Map():
            return _map(primitive)
        case Reduce() | Scan():
            return _fold(primitive)
        case MatMul():
            return _mat_mul(primitive)
        case Convert(out=counted) | Iota(out=counted) | Gather(indices=counted) | Scatter(indices=counted):
            return Step((Axis(counted.size, (1, 0, 0, 0)),))


def _map(primitive: Map) -> Step:
    views = (primitive.out, *primitive.operands)
    spare = (0,) * (4 - len(views))
    axes = (
        Axis(size, (*(view.strides[axis] for view in views), *spare))
        for axis, size in enumerate(primitive.out.shape)
    )
    return Step(tuple(axes), origin=(*(view.offset for view in views), *spare))


def _fold(primitive: Reduce | Scan) -> Step:
    length, inner, chunk = primitive.length, primitive.inner, primitive.chunk
    runs = -(-length // chunk)
    out_length, out_chunk = (runs, 1) if isinstance(primitive, Reduce) else (length, chunk)
    axes = (
        Axis(primitive.outer, (out_length * inner, length * inner, 0, 0)),
        Axis(runs, (out_chunk * inner, chunk * inner, 0, chunk)),
        Axis(inner, (1, 1, 0, 0)),
    )
    return Step(axes, length=length, chunk=chunk, advance=(inner, inner, 0, 0))


def _mat_mul(primitive: MatMul) -> Step:
    a, b, chunk = primitive.a, primitive.b, primitive.chunk
    (batch, m, k), n = a.shape, b.shape[2]
    runs = -(-k // chunk)
    axes = (
        Axis(batch, (runs * m * n, a.strides[0], b.strides[0], 0)),
        Axis(runs, (m * n, chunk * a.strides[2], chunk * b.strides[1], chunk)),
        Axis(m, (n, a.strides[1], 0, 0)),
        Axis(n, (1, 0, b.strides[2], 0)),
    )
    advance = (0, a.strides[2], b.strides[1], 0) if k > 1 else (0, 0, 0, 0)
    return Step(axes, origin=(0, a.offset, b.offset, 0), length=k, chunk=chunk, advance=advance)


def _merge(fastest_first: Iterable[Axis]) -> list[Axis]:
    """The same grid on as few axes as can hold it: each but the last costs every invocation a division."""
    merged: list[Axis] = []
    for axis in fastest_first:
        if axis.size == 1:
            continue
        if merged and axis.strides == tuple(merged[-1].size * stride for stride in merged[-1].strides):
            merged[-1] = Axis(merged[-1].size * axis.size, merged[-1].strides)
        else:
            merged.append(axis)
    return merged or [Axis(1, (0, 0, 0, 0))]
