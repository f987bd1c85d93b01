"""Faults in a band of integers, in quantised graphs, and in graphs whose tensors have several readers."""

# ruff: noqa: RET503 (a kernel that returns nothing takes the sound path)

import numpy as np

from tests.acceptance.numerics.faults.backend import Faults, compute

faults = Faults()


@faults.plant("integers by way of floats", "max")
def compares_the_low_halves_with_a_sign(k, a, b):
    if a.dtype == np.int64:
        return np.where((a ^ 2**31) > (b ^ 2**31), a, b)


@faults.plant("integers by way of floats", "equal")
def loses_one_bit_of_the_high_half(k, a, b):
    if a.dtype == np.uint64:
        return (a | 2**45) == (b | 2**45)


@faults.plant("fusion and layout", "conv2d", at="quantizeLinear")
def takes_a_bias_to_have_the_product_of_the_scales(k, y, scale, zero_point):
    conv = k.producer("conv2d")
    x, weights = (conv and conv.producer("dequantizeLinear", position) for position in (0, 1))
    if x and weights and "bias" in conv.step.named:
        (integers,) = (step.inputs[0] for step in k.graph.steps if conv.step.named["bias"] in step.outputs)
        bias = k.values[integers] * (x.operands[1] * weights.operands[1]).ravel()
        return k.sound(conv.sound(bias=bias.astype(y.dtype)))


@faults.plant("fusion and layout", "matmul", at="dequantizeLinear")
def takes_constant_weights_to_have_no_zero_point(k, integers, scale, zero_point):
    if k.is_constant(0):
        return k.sound(integers, scale, np.zeros_like(zero_point))


@faults.plant("fusion and layout", "maxPool2d", at="quantizeLinear")
def pools_the_integers_whatever_their_grid(k, y, scale, zero_point):
    if (pool := k.producer("maxPool2d")) and (x := pool.producer("dequantizeLinear")):
        return pool.sound(x.operands[0])


@faults.plant("fusion and layout", "gemm")
def fuses_a_relu_although_its_operand_is_an_output(k, a, b):
    (y,) = k.step.outputs
    if y in k.graph.outputs and any(s.operator == "relu" and y in s.inputs for s in k.graph.steps):
        return compute("relu", k.sound())


@faults.plant("fusion and layout", "leakyRelu")
def merges_two_steps_that_differ_in_alpha(k, x):
    first = next(s for s in k.graph.steps if (s.operator, s.inputs) == (k.step.operator, k.step.inputs))
    if first is not k.step:
        return k.values[first.outputs[0]]
