"""Attention. The heads that share a key are stacked as rows of one product."""

import math

from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import dot
from opfarm_worker.lowering.expression.tensor import Tensor, positions, where
from opfarm_worker.lowering.rules.activation import softmax


def _attention(call: LoweringCall, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    (batch, heads, rows, depth), (_, shared, columns, _) = query.shape, key.shape
    stacked = (batch, shared, heads // shared * rows)
    products = dot(query.reshape(*stacked, depth), key.permute((0, 1, 3, 2)))
    scores = products.reshape(batch, heads, rows, columns) * call.step.number("scale")
    if (mask := call.named.get("mask")) is not None:
        scores = scores + mask if mask.dtype.is_float else where(mask, scores, -math.inf)
    if call.step.flag("causal"):
        visible = positions(query.builder, (columns,)) <= positions(query.builder, (rows, 1))
        scores = where(visible, scores, -math.inf)
    return dot(softmax(scores, 3).reshape(*stacked, columns), value)


RULES: dict[str, Lowering] = {"attention": _attention}
