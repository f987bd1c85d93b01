"""The operators that WebNN lacks, apart from the normalizations.

Where the opset has none, a step goes to ONNX Runtime's own kernel.
"""

import math

import numpy as np

from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx import opsets
from opfarm_worker.translation.onnx.call import ABSENT, OnnxCall, Rule


def _silu(call: OnnxCall) -> str:
    return call.node("Swish" if call.draft.opset >= 24 else "com.microsoft.QuickGelu", call.x, alpha=1.0)


def _mask(call: OnnxCall) -> str:
    """Both kernels broadcast a mask only over batches and heads."""
    tensor = call.type("mask")
    shape = np.broadcast_shapes(tensor.shape, (1, 1, call.shape[2], call.type(1).shape[2]))
    mask = call.operand("mask", None if tensor.dtype.is_float else bool)
    return mask if shape == tensor.shape else call.node("Expand", mask, call.integers(shape))


def _attention(call: OnnxCall) -> str:
    scale, causal = float(call.step.number("scale")), call.step.flag("causal")
    mask = _mask(call) if "mask" in call.step.named else ABSENT
    if call.draft.opset >= opsets.TRANSFORMERS:
        return call.node("Attention", *call.operands(), mask, scale=scale, is_causal=causal)
    if scale == 0:
        raise Unsupported("MultiHeadAttention takes a scale of 0 to mean its default")

    (batch, heads, rows, _), (_, shared, columns, _) = call.shape, call.type(1).shape
    if mask and not call.type("mask").dtype.is_float:
        mask = call.node("Where", mask, call.constant(0), call.constant(-math.inf))
    if causal and rows != columns:
        # The kernel's own triangle is defined only for a square.
        triangle = call.constant(np.where(np.tri(rows, columns), 0, -math.inf)[None, None])
        mask, causal = call.node("Add", mask, triangle) if mask else triangle, False
    operands = call.operands()
    if shared < heads:
        copies = call.integers(np.arange(heads) // (heads // shared))
        operands[1:] = (call.node("Gather", x, copies, axis=1) for x in operands[1:])
    joined = (call.reshaped(call.arranged(x, "bhsd", "bshd"), (0, 0, -1)) for x in operands)
    inputs = (*joined, ABSENT, ABSENT, mask)
    result = call.node(
        "com.microsoft.MultiHeadAttention", *inputs, num_heads=heads, scale=scale, unidirectional=causal
    )
    return call.arranged(call.reshaped(result, (batch, rows, heads, -1)), "bshd", "bhsd")


def _rotary(call: OnnxCall) -> str:
    (batch, heads, length, _), (x, cos, sin) = call.shape, call.operands()
    positions = call.operand("positions", np.int64) or call.integers(np.tile(np.arange(length), (batch, 1)))
    operator, inputs = "com.microsoft.RotaryEmbedding", (x, positions, cos, sin)
    if call.draft.opset >= opsets.TRANSFORMERS:
        operator, inputs = "RotaryEmbedding", (x, cos, sin, positions)
    turned, interleaved = 2 * call.type(1).shape[1], call.step.flag("interleaved")
    return call.node(operator, *inputs, interleaved=interleaved, num_heads=heads, rotary_embedding_dim=turned)


def _top(call: OnnxCall) -> list[str]:
    step = call.step
    k = call.integers([step.integer("k")])
    values, indices = call.node_with(
        2, "TopK", call.x, k, axis=step.integer("axis"), largest=step.flag("largest")
    )
    return [values, call.held_as(np.int64, indices)]


def _integer_product(call: OnnxCall) -> str:
    """ONNX takes a vector of zero points only for one matrix. A stack needs them for each of its matrices."""
    (*stack, _, columns), of_b = call.type(1).shape, call.operand("bZeroPoint")
    if stack and of_b != ABSENT and call.type("bZeroPoint").shape:
        of_b = call.node("Expand", of_b, call.integers((*stack, 1, columns)))
    return call.node("MatMulInteger", *call.operands(), call.operand("aZeroPoint"), of_b)


def _packed_product(call: OnnxCall) -> str:
    return call.node(
        "com.microsoft.MatMulNBits",
        *call.operands(),
        call.operand("zeroPoints"),
        ABSENT,
        call.operand("bias"),
        K=call.shape[-1],
        N=call.output.shape[-1],
        bits=call.step.integer("bits"),
        block_size=call.step.integer("blockSize"),
    )


RULES: dict[str, Rule] = {
    "attention": _attention,
    "dynamicQuantizeLinear": lambda call: call.node_with(3, "DynamicQuantizeLinear", call.x),
    "logSoftmax": lambda call: call.node("LogSoftmax", call.x, axis=call.step.integer("axis")),
    "matmulInteger": _integer_product,
    "matmulNBits": _packed_product,
    "rotaryEmbedding": _rotary,
    "silu": _silu,
    "topK": _top,
}
