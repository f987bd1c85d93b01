"""ONNX Runtime's own operators, written from its ContribOperators.md."""

import numpy as np
from scipy import special

from opfarm_suites.dtypes import Array, wide
from opfarm_suites.models.carrying import holds_floats
from opfarm_suites.models.native import casts, plain
from opfarm_suites.models.native.call import Formula, NoReference


def _plus(x: Array, bias: Array | None) -> Array:
    return x if bias is None else x + bias


def bias_gelu(x: Array, bias: Array) -> Array:
    return plain.gelu(x + bias)


def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return plain.gelu(_plus(x, bias), approximate="tanh")


def quick_gelu(x: Array, *, alpha: float = 1.702) -> Array:
    return np.asarray(x * special.expit(alpha * x))


def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Array:
    def arranged(x: Array, transposed: int, batch_transposed: int) -> Array:
        x = np.moveaxis(x, 0, -2) if batch_transposed else x
        return x.mT if transposed and x.ndim > 1 else x

    return np.asarray(alpha * (arranged(a, transA, transBatchA) @ arranged(b, transB, transBatchB)))


def skip_layer_normalization(
    x: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Array, None, None, Array]:
    """The second and third outputs are for training, and are left open."""
    total = _plus(x + skip, bias)
    return plain.layer_normalization(total, gamma, beta, axis=-1, epsilon=epsilon)[0], None, None, total


def skip_simplified_layer_normalization(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float = 1e-12
) -> tuple[Array, None, None, Array]:
    total = _plus(x + skip, bias)
    return plain.root_mean_square_normalization(total, gamma, epsilon=epsilon)[0], None, None, total


def _unpacked(packed: Array, rows: int, bits: int) -> Array:
    """Each byte holds several numbers, the first in its lowest bits."""
    numbers = packed.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.reshape(numbers, (rows, -1))


def matmul_n_bits(
    a: Array,
    b: Array,
    scales: Array,
    zeros: Array | None = None,
    groups: Array | None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Array:
    if accuracy_level > 1:
        raise NoReference(
            f"At accuracy_level {accuracy_level}, MatMulNBits may round its operand in a way of its own."
        )
    if groups is not None or 8 % bits:
        raise NoReference(
            "opfarm has a reference for MatMulNBits only with 2, 4 or 8 bits, and without g_idx."
        )
    scales = scales.reshape(N, -1, 1)
    weights = wide(_unpacked(b, N, bits)).reshape(N, -1, block_size)
    if zeros is None:
        weights -= 2 ** (bits - 1)
    else:
        zeros = zeros.reshape(N, -1) if holds_floats(zeros) else _unpacked(zeros, N, bits)
        weights -= zeros[:, : scales.shape[1], None]
    weights *= scales
    return _plus(a @ weights.reshape(N, -1)[:, :K].T, bias)


def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Array:
    return _plus(casts.matmul_integer(a, b, a_zero, b_zero) * a_scale * b_scale, bias)


def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero: Array | None = None, bias: Array | None = None
) -> Array:
    a, a_scale, a_zero = casts.dynamic_quantize_linear(a)
    return matmul_integer_to_float(a, b, a_scale, b_scale, a_zero, b_zero, bias)


FORMULAS: dict[str, Formula] = {
    "SimplifiedLayerNormalization": plain.root_mean_square_normalization,
    "com.microsoft.BiasGelu": bias_gelu,
    "com.microsoft.DequantizeLinear": casts.dequantize_linear,
    "com.microsoft.DynamicQuantizeMatMul": dynamic_quantize_matmul,
    "com.microsoft.FastGelu": fast_gelu,
    "com.microsoft.FusedMatMul": fused_matmul,
    "com.microsoft.Gelu": plain.gelu,
    "com.microsoft.MatMulIntegerToFloat": matmul_integer_to_float,
    "com.microsoft.MatMulNBits": matmul_n_bits,
    "com.microsoft.QuantizeLinear": casts.quantize_linear,
    "com.microsoft.QuickGelu": quick_gelu,
    "com.microsoft.SkipLayerNormalization": skip_layer_normalization,
    "com.microsoft.SkipSimplifiedLayerNormalization": skip_simplified_layer_normalization,
}
"""The first stands in ONNX's own domain, though only ONNX Runtime knows it."""
