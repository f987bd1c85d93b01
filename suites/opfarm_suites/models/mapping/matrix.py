"""Matrix products."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require

_MOST_PRODUCTS = 2**22
_MOST_WEIGHTS = 2**24
"""An allowance holds several float64 copies of weights that are unpacked."""


def _product(multiply: Callable[[Mapper, Term, Term], Term], node: Mapper) -> Term:
    """As in numpy, a vector stands for one row on the left and for one column on the right."""
    a, b = node.x, node.operand(1)
    require(a.rank and b.rank)
    left = node.reshaped(a, (1, -1)) if a.rank == 1 else a
    right = node.reshaped(b, (-1, 1)) if b.rank == 1 else b
    product = multiply(node, left, right)
    columns = b.shape[-1:] if b.rank > 1 else ()
    return node.reshaped(product, (*product.shape[:-2], *a.shape[-2:-1], *columns))


def _integer_product(node: Mapper, a: Term, b: Term) -> Term:
    """WebNN multiplies only matrices of floats, whose allowance would let a wrong integer pass.

    Summing the products is exact, but holds all of them at once.
    """
    rows, columns = (*a.shape, 1), (*b.shape[:-2], 1, *b.shape[-2:])
    shape = np.broadcast_shapes(rows, columns)
    require(a.shape[-1] == b.shape[-2] and math.prod(shape) <= _MOST_PRODUCTS)
    products = node.step("mul", node.reshaped(a, rows), node.reshaped(b, columns))
    return node.step("reduceSum", products, axes=(products.rank - 2,))


def _matmul(node: Mapper, a: Term, b: Term) -> Term:
    return node.step("matmul", a, b) if a.dtype.is_float else _integer_product(node, a, b)


def _matmul_integer(node: Mapper, a: Term, b: Term) -> Term:
    of_a, of_b = (node.reshaped(x, ()) if x and x.shape == (1,) else x for x in map(node.optional, (2, 3)))
    return node.step("matmulInteger", a, b, aZeroPoint=of_a, bZeroPoint=of_b)


def _matmul_n_bits(node: Mapper) -> Term:
    """At a higher accuracy_level it may round its operand, and `g_idx` stays unread."""
    a, depth, columns, size = node.x, node.integer("K"), node.integer("N"), node.integer("block_size")
    require(node.integer("accuracy_level") <= 1 and a.shape[-1] == depth and depth * columns <= _MOST_WEIGHTS)
    b = node.reshaped(node.operand(1), (columns, math.ceil(depth / size), -1))
    scales, zeros = node.reshaped(node.operand(2), (columns, -1)), node.optional(3)
    return node.step(
        "matmulNBits",
        a,
        b,
        scales,
        zeroPoints=zeros and node.reshaped(zeros, (columns, -1)),
        bias=node.optional(5),
        bits=node.integer("bits", 4),
        blockSize=size,
    )


def _gemm(node: Mapper) -> Term:
    return node.step(
        "gemm",
        node.x,
        node.operand(1),
        c=node.optional(2),
        alpha=node.number("alpha"),
        beta=node.number("beta"),
        aTranspose=node.flag("transA"),
        bTranspose=node.flag("transB"),
    )


RULES: dict[str, Rule] = {
    "Gemm": _gemm,
    "MatMul": partial(_product, _matmul),
    "MatMulInteger": partial(_product, _matmul_integer),
    "com.microsoft.MatMulNBits": _matmul_n_bits,
}
