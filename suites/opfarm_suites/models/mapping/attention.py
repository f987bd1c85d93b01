"""Attention without a cache, and rotary embedding. An operand of rank 3 has its heads side by side."""

import math

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require


def _by_head(node: Mapper, x: Term, heads: int) -> Term:
    if x.rank == 4:
        return x
    require(x.rank == 3)
    return node.step("transpose", node.reshaped(x, (*x.shape[:2], heads, -1)), permutation=(0, 2, 1, 3))


def _as_the_input(node: Mapper, result: Term) -> Term:
    if node.x.rank == 4:
        return result
    return node.reshaped(node.step("transpose", result, permutation=(0, 2, 1, 3)), (*node.x.shape[:2], -1))


def _attention(node: Mapper) -> Term:
    query = _by_head(node, node.x, node.integer("q_num_heads"))
    key, value = (_by_head(node, node.operand(i), node.integer("kv_num_heads")) for i in (1, 2))
    scale, causal = node.number("scale", query.shape[3] ** -0.5), node.flag("is_causal")
    require(scale > 0)  # ONNX takes its root.
    if mask := node.optional(3):
        visible = node.value(3) if mask.boolean else node.value(3) > -math.inf
        # ONNX pads a mask that is too short, and gives zeros for a row that is masked throughout.
        require(mask.shape[-1] == key.shape[2] and (mask.boolean or mask.dtype.is_float))
        require((visible & (np.tri(query.shape[2], key.shape[2], dtype=bool) | (not causal))).any(-1).all())
    return _as_the_input(
        node, node.step("attention", query, key, value, mask=mask, scale=scale, causal=causal)
    )


def _rotary(node: Mapper) -> Term:
    x, cos, sin = _by_head(node, node.x, node.integer("num_heads")), node.operand(1), node.operand(2)
    require(2 * cos.shape[-1] == (node.integer("rotary_embedding_dim") or x.shape[3]))
    if positions := node.optional(3):
        require(((node.value(3) >= 0) & (node.value(3) < cos.shape[0])).all())
    else:
        # The tables then have a row for each token of each batch.
        positions = node.constant(np.arange(math.prod(cos.shape[:2]), dtype=np.int32).reshape(cos.shape[:2]))
        cos, sin = (node.reshaped(table, (-1, table.shape[-1])) for table in (cos, sin))
    interleaved = node.flag("interleaved")
    result = node.step("rotaryEmbedding", x, cos, sin, positions=positions, interleaved=interleaved)
    return _as_the_input(node, result)


RULES: dict[str, Rule] = {"Attention": _attention, "RotaryEmbedding": _rotary}
