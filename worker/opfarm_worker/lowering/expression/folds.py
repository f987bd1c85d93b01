"""Reductions, running sums and matrix products, in stages where the builder asks for them.

Sums and products come back in the accumulator's type, so that a formula can finish one (divide it by
a count, take its root) before it has to fit float16.

No kernel has a bfloat16 accumulator. To round each addition to it, a stage takes just two terms. Such a
sum is pairwise, and so does not stop growing as that of a real bfloat16 accumulator does.
"""

import math
from collections.abc import Sequence

import numpy as np

from opfarm_suites.dtypes import DType
from opfarm_worker.backend import Unsupported
from opfarm_worker.lowering.expression.assembly import concat, repeat
from opfarm_worker.lowering.expression.tensor import Tensor, empty
from opfarm_worker.lowering.primitives import Function, MatMul, Reduce, Scan, View

MAX_PRODUCTS = 2**24
"""A matrix product that is summed in bfloat16 writes out every product, and may have this many."""


def total(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _fold(Function.ADD, x.to(x.builder.accumulator_type(x.dtype)), axes)


def product(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _fold(Function.MUL, x.to(x.builder.accumulator_type(x.dtype)), axes)


def greatest(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _fold(Function.MAX, x.to(x.builder.compute_type(x.dtype)), axes)


def least(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _fold(Function.MIN, x.to(x.builder.compute_type(x.dtype)), axes)


def running_total(x: Tensor, axis: int) -> Tensor:
    rows = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    return _scan(x.to(x.builder.accumulator_type(x.dtype)).reshape(*rows)).reshape(*x.shape)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The matrix product over the last two axes. The others broadcast."""
    builder = a.builder
    dtype = builder.accumulator_type(a.dtype)
    batches = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    batch, (m, k), n = math.prod(batches), a.shape[-2:], b.shape[-1]
    if dtype is DType.BFLOAT16 and batch * m * k * n > MAX_PRODUCTS:
        raise Unsupported(f"a bfloat16 accumulator is emulated for at most {MAX_PRODUCTS:,} products at once")
    left = _computable(a.to(dtype)).broadcast((*batches, m, k)).reshape(batch, m, k)
    right = _computable(b.to(dtype)).broadcast((*batches, k, n)).reshape(batch, k, n)
    chunk = 1 if dtype is DType.BFLOAT16 else builder.chunk(k)
    partials = empty(builder, left.dtype, (batch, math.ceil(k / chunk), m, n))
    builder.emit(MatMul(partials.buffer, _view(left), _view(right), chunk))
    return total(partials.to(dtype), [1]).reshape(*batches, m, n)


def _fold(function: Function, x: Tensor, axes: Sequence[int]) -> Tensor:
    """The folded axes stay, with size 1."""
    folded = sorted(axis for axis in axes if x.shape[axis] > 1)
    if not folded:
        return x
    before = [axis for axis in range(folded[-1]) if axis not in folded]
    after = range(folded[-1] + 1, x.rank)
    sizes = (math.prod(x.shape[axis] for axis in group) for group in (before, folded, after))
    rows = x.permute([*before, *folded, *after]).reshape(*sizes)
    while rows.shape[1] > 1:
        rows = _stage(function, rows)
    return rows.reshape(*(1 if axis in folded else size for axis, size in enumerate(x.shape)))


def _stage(function: Function, rows: Tensor) -> Tensor:
    outer, length, inner = rows.shape
    terms = _computable(rows)
    chunk = rows.builder.chunk(length) if function in (Function.MAX, Function.MIN) else _chunk(rows)
    out = empty(rows.builder, terms.dtype, (outer, math.ceil(length / chunk), inner))
    rows.builder.emit(Reduce(function, out.buffer, terms.packed(), outer, length, inner, chunk))
    return out.to(rows.dtype)


def _scan(rows: Tensor) -> Tensor:
    outer, length, inner = rows.shape
    terms, chunk = _computable(rows), _chunk(rows)
    local = empty(rows.builder, terms.dtype, rows.shape)
    rows.builder.emit(Scan(local.buffer, terms.packed(), outer, length, inner, chunk))
    local = local.to(rows.dtype)
    if chunk == length:
        return local
    # Every chunk but the first adds the running total of the chunks before it.
    carries = repeat(_scan(local[:, chunk - 1 : -1 : chunk]), 1, chunk)
    return concat([local[:, :chunk], local[:, chunk:] + carries[:, : length - chunk]], 1)


def _computable(x: Tensor) -> Tensor:
    return x.to(DType.FLOAT32) if x.dtype is DType.BFLOAT16 else x


def _chunk(rows: Tensor) -> int:
    length = rows.shape[1]
    return min(length, 2) if rows.dtype is DType.BFLOAT16 else rows.builder.chunk(length)


def _view(x: Tensor) -> View:
    return View(x.buffer, x.shape, x.strides, x.offset)
