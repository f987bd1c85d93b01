"""Scaled dot-product attention, on operands of [batch, heads, sequence, depth].

Consecutive heads of the query share one head of the key and the value, where those have fewer. A float
mask is added to the scores, and a uint8 one keeps those where it is not zero. With `causal`, query i sees
keys 0 to i, as in PyTorch, JAX and ONNX.
"""

import math
from itertools import product

import numpy as np

from opfarm_suites.dtypes import is_float
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import Floats, plain
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, Operand, Source, call, reshape, widened
from opfarm_suites.operators.definition import FLOATS, Budget, Example, Kind, Operator
from opfarm_suites.operators.samples import Data, Sampler, Samples, Variants, spell, uniform, whole
from opfarm_suites.operators.shapes import rank, require_broadcast, require_rank, require_shape
from opfarm_suites.operators.webnn.matrix import matmul
from opfarm_suites.operators.webnn.reduction import softmax
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def _for_each_head(x: Floats, heads: int) -> Floats:
    return x[:, np.arange(heads) // (heads // x.shape[1])]


def _scores(query: Floats, key: Floats, scale: float, causal: bool, mask: Array | None) -> Floats:
    scores = matmul(query, _for_each_head(key, query.shape[1]).transpose((0, 1, 3, 2))) * scale
    if mask is not None:
        scores = scores + (mask if is_float(plain(mask)) else np.where(plain(mask), 0, -math.inf))
    return scores + np.where(np.tri(*scores.shape[2:]), 0, -math.inf) if causal else scores


def _attention(
    query: Floats, key: Floats, value: Floats, scale: float, causal: bool, mask: Array | None = None
) -> Floats:
    weights = softmax(_scores(query, key, scale, causal, mask), 3)
    return matmul(weights, _for_each_head(value, query.shape[1]))


def _unspecified(
    query: Floats, key: Floats, value: Floats, scale: float, causal: bool, mask: Array | None = None
) -> Array:
    """Libraries differ on a row that is masked throughout, and on whether they read what is masked."""
    rows = np.isinf(_scores(query, key, scale, causal, mask).max(3, keepdims=True))
    if causal or mask is not None:
        rows |= np.isinf(query).any(3, keepdims=True)
        for x in (key, value):
            rows |= ~np.isfinite(_for_each_head(x, query.shape[1])).all((2, 3), keepdims=True)
    return np.broadcast_to(rows, (*query.shape[:3], value.shape[3]))


def _in_parts(
    query: Named, key: Named, value: Named, scale: float, causal: bool, mask: Named | None = None
) -> Call:
    """The heads that share a key are stacked as rows of one product."""
    (batch, heads, rows, depth), (_, shared, columns, width) = query.shape, value.shape
    stacked = (batch, shared, heads // shared * rows)
    keys = call("transpose", widened(key), permutation=(0, 1, 3, 2))
    products = call("matmul", reshape(widened(query), *stacked, depth), keys)
    scores = call("linear", reshape(products, batch, heads, rows, columns), alpha=scale)
    hidden = call("clamp", scores, minValue=-math.inf, maxValue=-math.inf)
    if mask and mask.dtype.is_float:
        scores = call("add", scores, widened(mask))
    elif mask:
        scores = call("where", mask, scores, hidden)
    if causal:
        visible = call("triangular", call("clamp", scores, minValue=1, maxValue=1), upper=False)
        scores = call("where", call("greater", visible, call("neg", visible)), scores, hidden)
    weights = reshape(call("softmax", scores, axis=3), *stacked, columns)
    result = reshape(call("matmul", weights, widened(value)), batch, heads, rows, width)
    return result if query.dtype is DType.FLOAT32 else call("cast", result, dataType=query.dtype.value)


def _shape(query: TensorType, key: TensorType, value: TensorType, mask: TensorType | None = None) -> Shape:
    require_rank("key", key, rank(4))
    require_rank("value", value, rank(4))
    (batch, heads, rows, depth), (_, shared, columns, _) = query.shape, key.shape
    if heads % shared:
        raise BadInput(f"query has {heads} heads, which is no multiple of the key's {shared}")
    require_shape((batch, shared, columns, depth), key=key)
    require_shape((batch, shared, columns, value.shape[3]), value=value)
    if mask is not None:
        require_broadcast("mask", mask, (batch, heads, rows, columns))
        if mask.dtype not in (query.dtype, DType.UINT8):
            raise BadInput(f"mask is {mask.dtype}, but must be uint8, or {query.dtype} as query is")
    return batch, heads, rows, value.shape[3]


def attention(
    data: Data, *, rows: int, columns: int, depth: int = 8, heads: tuple[int, int] = (2, 2), batch: int = 1
) -> Call:
    """`heads` are those of the query, and those of the key and the value."""
    key, value = (data.other(batch, heads[1], columns, depth) for _ in range(2))
    return call("attention", data.x(batch, heads[0], rows, depth), key, value)


def _variants(s: Sampler) -> Variants:
    masks: dict[str, Source | None] = {
        "unmasked": None,
        "added": Operand((2, 4, 5, 7), uniform(-2, 2)),
        "added-by-row": Operand((5, 7), uniform(-2, 2)),
        "kept": Operand((2, 1, 5, 7), whole(0, 3), DType.UINT8),
        "kept-by-key": Operand((2, 1, 1, 7), whole(0, 3), DType.UINT8),
    }
    for (name, mask), (shared, causal) in product(masks.items(), ((4, False), (2, True))):
        result = attention(s.data, rows=5, columns=7, heads=(4, shared), batch=2)
        yield spell(name, *["causal"] * causal, keyHeads=shared), result.but(mask=mask, causal=causal)
    result = attention(s.data, rows=7, columns=5, heads=(3, 1))
    query, key, _ = result.inputs
    yield "one-key-head-scale", result.but(scale=0.75)
    yield "causal-more-queries", result.but(causal=True)
    yield "narrow-value", result.on(query, key, s.data.other(1, 1, 5, 3))


_TWO_STEPS = np.array([[[[2], [4]]]], "f")

FAMILY = (
    Operator(
        "attention",
        _attention,
        Kind.COMPOSITE,
        Budget(lambda query, key, value: 2 * key.shape[3] + 5 * key.shape[2] + 6),
        arguments=("query", "key", "value"),
        named=("mask",),
        parameters={
            "scale": parameters.single(lambda query, _: query.shape[3] ** -0.5),
            "causal": parameters.flag(False),
        },
        other_dtypes={"mask": (*FLOATS, DType.UINT8)},
        ranks=rank(4),
        shape=_shape,
        decomposition=_in_parts,
        unspecified=_unspecified,
        examples=(
            Example(
                (0 * _TWO_STEPS, _TWO_STEPS, _TWO_STEPS), np.array([[[[2], [3]]]], "f"), {"causal": True}
            ),
        ),
        samples=Samples(
            Data(uniform(-4, 4), uniform(0.1, 1)),
            typical=lambda s: attention(s.data, rows=s.rows, columns=s.columns, depth=2, heads=(1, 1)),
            ordinary_shape=(512, 8),
            variants=_variants,
            twins={"scale": 1.0, "causal": True},
        ),
        spellings=("torch.scaled_dot_product_attention", "sdpa"),
    ),
)
