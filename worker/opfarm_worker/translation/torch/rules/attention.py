"""Attention. PyTorch chooses among its fused kernels and its plain one, as it does for any caller."""

from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall


def _masking(call: TorchCall, rows: int, columns: int) -> str:
    mask, causal = call.named.get("mask"), call.step.flag("causal")
    if not mask:
        return f"is_causal={causal}"
    # The fused kernels want a mask with axes for queries and keys, and `is_causal` allows none at all.
    matrices = call.let(f"{mask}.expand({(*mask.shape[:-2], rows, columns)})")
    if not mask.dtype.is_float:
        return f"attn_mask={matrices}.bool(){'.tril()' if causal else ''}"
    hidden = f" + torch.full_like({matrices}, -inf).triu(1)" if causal else ""
    return f"attn_mask={matrices}{hidden}"


def _attention(call: TorchCall, query: Operand, key: Operand, value: Operand) -> str:
    masking, grouped = _masking(call, query.shape[2], key.shape[2]), query.shape[1] != key.shape[1]
    options = f"{masking}, scale={call.step.number('scale')}, enable_gqa={grouped}"
    return f"F.scaled_dot_product_attention({query}, {key}, {value}, {options})"


RULES: dict[str, Rule] = {"attention": _attention}
