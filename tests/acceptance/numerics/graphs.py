"""Deep graphs of the kinds that models have, with weights that keep their values near 1."""

import math

from opfarm_suites.cases.recipes import Uniform
from opfarm_suites.generators.notation.draft import literal
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.tensor import DType


def between(low, high, *shape):
    return Operand(shape, Uniform(low=low, high=high))


def weights(fan_in, *shape):
    reach = math.sqrt(3 / fan_in)
    return Operand(shape, Uniform(low=-reach, high=reach), constant=True)


def blocks(dtype, depth=12, width=128):
    x = between(-1, 1, 4, width)
    for _ in range(depth):
        x = call("layerNormalization", call("gelu", call("matmul", x, weights(width, width, width))))
    return x


def convolutions(dtype, depth=12, channels=8):
    x = between(0, 1, 1, channels, 8, 8)
    for _ in range(depth):
        filters, bias = weights(4.5 * channels, channels, channels, 3, 3), weights(100, channels)
        x = call("relu", call("conv2d", x, filters, bias=bias, padding=(1, 1, 1, 1)))
    return x


def classifier(dtype, depth=3, channels=8):
    def layer(x):
        y = call("conv2d", x, weights(9 * channels, channels, channels, 3, 3), padding=(1, 1, 1, 1))
        return call("batchNormalization", y, between(-0.3, 0.3, channels), between(0.5, 1.5, channels))

    x = between(0, 1, 1, channels, 8, 8)
    for _ in range(depth):
        x = call("relu", call("add", x, layer(call("hardSwish", layer(x)))))
    x = call("reshape", call("averagePool2d", x), newShape=(1, channels))
    return call("softmax", call("gemm", x, weights(channels, channels, 20)), axis=1)


def _recurrence(operator, gates, steps, size=16):
    x, forward = between(-1, 1, steps, 2, size), weights(size, 1, gates * size, size)
    recurrent = weights(size / 4, 1, gates * size, size)
    return call(operator, x, forward, recurrent, steps=steps, hiddenSize=size)


def gru(dtype):
    return _recurrence("gru", 3, 60)


def lstm(dtype):
    return _recurrence("lstm", 4, 40)


def encoder(dtype, depth=6, width=48, tokens=8, heads=4):
    """A transformer as exporters write one: normalizations, attention and gelu are spelt out."""

    def mean(x):
        return call("reduceMean", x, axes=(1,), keepDimensions=True)

    def normalized(x):
        centered = call("sub", x, mean(x))
        variance = mean(call("pow", centered, literal(dtype, 2)))
        return call("div", centered, call("sqrt", call("add", variance, literal(dtype, 1e-4))))

    def dense(x, inputs, outputs):
        return call("add", call("matmul", x, weights(inputs, inputs, outputs)), between(-0.1, 0.1, outputs))

    def by_head(x, order):
        split = call("reshape", dense(x, width, width), newShape=(tokens, heads, width // heads))
        return call("transpose", split, permutation=order)

    def gelu(x):
        gate = call("add", call("erf", call("div", x, literal(dtype, math.sqrt(2)))), literal(dtype, 1))
        return call("mul", call("mul", x, gate), literal(dtype, 0.5))

    x = between(-1, 1, tokens, width)
    for _ in range(depth):
        scores = call("matmul", by_head(x, (1, 0, 2)), by_head(x, (1, 2, 0)))
        attention = call("softmax", call("div", scores, literal(dtype, math.sqrt(width / heads))), axis=2)
        mixed = call("transpose", call("matmul", attention, by_head(x, (1, 0, 2))), permutation=(1, 0, 2))
        x = normalized(call("add", x, dense(call("reshape", mixed, newShape=(tokens, width)), width, width)))
        x = normalized(call("add", x, dense(gelu(dense(x, width, 4 * width)), 4 * width, width)))
    return x


def quantized(dtype, depth=3, width=64):
    x = between(-1, 1, 8, width)
    for _ in range(depth):
        scale, zero = literal(dtype, [[1 / 127]]), literal(DType.INT8, [[0]])
        x = call("dequantizeLinear", call("quantizeLinear", x, scale, zero), scale, zero)
        x = call("tanh", call("matmul", x, weights(width, width, width)))
    return x


def elementwise(dtype, depth=20):
    """Each x is read twice, so its error cancels in part, which bounds cannot see."""
    x = between(-2, 2, 500)
    for _ in range(depth):
        x = call("sub", call("mul", call("tanh", x), literal(dtype, 2)), call("mul", x, literal(dtype, 0.7)))
    return x


def gated(dtype, width=32):
    x = between(-1, 1, 32, width)
    y = call("matmul", x, weights(width, width, width))
    chosen = call("where", call("greater", y, between(-0.1, 0.1, width)), call("tanh", y), call("sin", x))
    return call("matmul", chosen, weights(width, width, width))
