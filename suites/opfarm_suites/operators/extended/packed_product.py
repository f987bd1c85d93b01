"""A product with weights of 2, 4 or 8 bits, packed as ONNX Runtime's MatMulNBits has them.

`a` is [..., depth]. Each column of the weights is cut into blocks along the depth, and the last block is
padded. `b` is [columns, blocks, bytes], with the first number of a byte in its lowest bits. `scales` is
[columns, blocks]. `zeroPoints` is [columns, bytes], packed alike, and is by default the middle of the range.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from opfarm_suites.dtypes import wide
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import Floats, plain
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, Operand, call, reshape
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator
from opfarm_suites.operators.samples import (
    POSITIVE_TERMS,
    Data,
    Sampler,
    Samples,
    Variants,
    odd_terms,
    spell,
    whole,
)
from opfarm_suites.operators.shapes import HAS_AN_AXIS, require_shape
from opfarm_suites.operators.webnn.matrix import matmul
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def unpacked(packed: Array, bits: int) -> Array:
    """The numbers in the bytes along the last axis."""
    numbers = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.reshape(numbers, (*packed.shape[:-1], -1))


def _product(
    a: Floats,
    b: Array,
    scales: Floats,
    bits: int,
    zero_points: Array | None = None,
    bias: Floats | None = None,
) -> Floats:
    (columns, blocks), depth = scales.shape, a.shape[-1]
    zeros = 2 ** (bits - 1) if zero_points is None else unpacked(plain(zero_points), bits)[:, :blocks, None]
    weights = scales[..., None] * (wide(unpacked(plain(b), bits)) - zeros)
    sums = matmul(a.reshape((-1, depth)), weights.reshape((columns, -1))[:, :depth].transpose(), bias)
    return sums.reshape((*a.shape[:-1], columns))


def _unpacked_in_parts(packed: Named, bits: int, dtype: DType, length: int) -> Call:
    """The first `length` numbers of each row. Every float type that is tested holds these steps exactly."""
    rows, size = packed.shape[0], math.prod(packed.shape[1:])
    whole_bytes = reshape(call("cast", packed, dataType=dtype.value), rows, size, 1)
    shifted = [call("floor", call("linear", whole_bytes, alpha=2.0**-by)) for by in range(0, 9, bits)]
    numbers = (call("sub", low, call("linear", high, alpha=2**bits)) for low, high in pairwise(shifted))
    joined = reshape(call("concat", *numbers, axis=2), rows, size * 8 // bits)
    return call("slice", joined, starts=(0, 0), sizes=(rows, length))


@dataclass(frozen=True)
class _Packing:
    bits: int
    block_size: int

    def shapes(self, depth: int, columns: int) -> tuple[Shape, Shape, Shape]:
        """Those of the weights, of their scales and of their zero points."""
        blocks = math.ceil(depth / self.block_size)
        zero_bytes = math.ceil(blocks * self.bits / 8)
        return (columns, blocks, self.block_size * self.bits // 8), (columns, blocks), (columns, zero_bytes)


def _in_parts(
    a: Named,
    b: Named,
    scales: Named,
    options: _Packing,
    zero_points: Named | None = None,
    bias: Named | None = None,
) -> Call:
    (columns, blocks), (*outer, depth), bits, size = scales.shape, a.shape, options.bits, options.block_size
    numbers = reshape(_unpacked_in_parts(b, bits, a.dtype, blocks * size), columns, blocks, size)
    if zero_points:
        zeros = _unpacked_in_parts(zero_points, bits, a.dtype, blocks)
        centered = call("sub", numbers, reshape(zeros, columns, blocks, 1))
    else:
        centered = call("linear", numbers, beta=-(2 ** (bits - 1)))
    padded = reshape(call("mul", centered, reshape(scales, columns, blocks, 1)), columns, blocks * size)
    weights = call("slice", padded, starts=(0, 0), sizes=(columns, depth))
    sums = call("gemm", reshape(a, math.prod(outer), depth), weights, c=bias, bTranspose=True)
    return reshape(sums, *outer, columns)


def _shape(
    a: TensorType,
    b: TensorType,
    scales: TensorType,
    options: _Packing,
    zero_points: TensorType | None = None,
    bias: TensorType | None = None,
) -> Shape:
    if options.bits not in (2, 4, 8):
        raise BadInput(f"bits is {options.bits}, but must be 2, 4 or 8")
    if options.block_size.bit_count() != 1:
        raise BadInput(f"blockSize is {options.block_size}, but must be a power of two")
    columns = b.shape[0] if b.shape else 1
    of_weights, of_scales, of_zero_points = options.shapes(a.shape[-1], columns)
    require_shape(of_weights, b=b)
    require_shape(of_scales, scales=scales)
    require_shape(of_zero_points, zeroPoints=zero_points)
    require_shape((columns,), bias=bias)
    return (*a.shape[:-1], columns)


def packed_product(data: Data, shape: Shape, columns: int, *, bits: int = 4, block_size: int = 32) -> Call:
    """The weights are constants, which a runtime packs anew for its quickest kernels."""
    weights, scales, zeros = _Packing(bits, block_size).shapes(shape[-1], columns)
    return call(
        "matmulNBits",
        data.x(*shape),
        Operand(weights, whole(0, 255), DType.UINT8, constant=True),
        Operand(scales, data.rest, constant=True),
        # Low zero points keep ordinary sums from cancelling.
        zeroPoints=Operand(
            zeros, whole(0, 255) if data.exact else whole(0, 17, 17), DType.UINT8, constant=True
        ),
        bits=bits,
        blockSize=block_size,
    )


def _variants(s: Sampler) -> Variants:
    """Three blocks leave half of the last byte of zero points unused."""
    ragged = ((4, 16, 5), (4, 32, 31), (4, 64, 1), (4, 128, 70), (4, 256, 9), (8, 32, 5), (2, 32, 5))
    for bits, size, lacking in ((4, 32, 0), *ragged):
        result = packed_product(s.data, (2, 2, 3 * size - lacking), 7, bits=bits, block_size=size)
        name = spell("ragged" if lacking else "whole", bits=bits, block=size)
        yield name, result
        if size == 32 and lacking:
            yield f"{name}-symmetric-bias", result.but(zeroPoints=None, bias=s.data.other(7))
    result = packed_product(s.data, (3, 70), 7)
    yield "fed", result.on(*(replace(x, constant=False) for x in result.inputs if isinstance(x, Operand)))


FAMILY = (
    Operator(
        "matmulNBits",
        _product,
        Kind.COMPOSITE,
        Budget(lambda a, b, scales: 2 * a.shape[-1] + 2),
        arguments=("a", "b", "scales"),
        named=("zeroPoints", "bias"),
        parameters={"bits": parameters.integer(4), "blockSize": parameters.integer(32, least=16)},
        other_dtypes={"b": (DType.UINT8,), "zeroPoints": (DType.UINT8,)},
        ranks=HAS_AN_AXIS,
        shape=_shape,
        decomposition=_in_parts,
        examples=(
            # The weights are (15 - 8) / 2 and (1 - 8) / 2.
            Example(
                (np.array([[10, 1]], "f"), np.full((1, 1, 16), 0x1F, "B"), np.array([[0.5]], "f")),
                np.array([[31.5]], "f"),
            ),
        ),
        samples=Samples(
            POSITIVE_TERMS,
            exact=lambda dtype, terms: odd_terms(dtype, 255 * terms),
            typical=lambda s: packed_product(s.data, (s.rows, s.columns), 5),
            ordinary_shape=(256, 80),
            variants=_variants,
        ),
    ),
)
