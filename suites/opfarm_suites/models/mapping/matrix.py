"""Matrix products."""

import math

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.tensor import DType

_MOST_PRODUCTS = 2**22


def _product(node: Mapper, a: Term, b: Term) -> Term:
    """As in numpy, a vector stands for one row on the left and for one column on the right."""
    require(a.rank and b.rank)
    left = node.reshaped(a, (1, -1)) if a.rank == 1 else a
    right = node.reshaped(b, (-1, 1)) if b.rank == 1 else b
    product = node.step("matmul", left, right) if a.dtype.is_float else _integer_product(node, left, right)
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


def _matmul_integer(node: Mapper) -> Term:
    def centered(position: int) -> Term:
        x = node.cast(node.operand(position), DType.INT32)
        if (zero_point := node.optional(position + 2)) is None:
            return x
        if zero_point.rank == 1:
            # A has one for each row, and B one for each column.
            zero_point = node.reshaped(zero_point, (-1, 1) if position == 0 and x.rank > 1 else (-1,))
        return node.step("sub", x, node.cast(zero_point, DType.INT32))

    return _product(node, centered(0), centered(1))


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
    "MatMul": lambda node: _product(node, *node.operands()),
    "MatMulInteger": _matmul_integer,
}
