"""Attention. JAX wants the heads after the sequence."""

from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _attention(call: SourceCall, query: Operand, key: Operand, value: Operand) -> str:
    # JAX takes one depth for all three. Zeros add nothing to a score, and their results are cut off.
    depth, width = max(query.shape[3], value.shape[3]), value.shape[3]
    operands = ", ".join(f"{_deepened(x, depth)}.swapaxes(1, 2)" for x in (query, key, value))
    options = f"scale={call.step.number('scale')}, is_causal={call.step.flag('causal')}"
    if mask := call.named.get("mask"):
        options += f", bias={mask}" if mask.dtype.is_float else f", mask={mask}.astype(bool)"
    result = f"jax.nn.dot_product_attention({operands}, {options}).swapaxes(1, 2)"
    return result if width == depth else f"{result}[..., :{width}]"


def _deepened(x: Operand, depth: int) -> str:
    return str(x) if x.shape[3] == depth else f"jnp.pad({x}, {[(0, 0)] * 3 + [(0, depth - x.shape[3])]})"


RULES: dict[str, Rule] = {"attention": _attention}
