"""Faults that each need two or three conditions at once, in one operator and one type.

A language model wrote them without sight of the generator of `explore`, which they measure.
So none may be changed to make it easier to find.
"""

# ruff: noqa: RET503 (a kernel that returns nothing takes the sound path)

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.acceptance.numerics.faults.backend import Fault


@dataclass(frozen=True)
class Conjunction:
    name: str
    glob: str
    fault: Fault
    is_open_to: Callable
    """Whether a graph meets the conditions that need no values. No other graph has to be run."""


CONJUNCTIONS = []


def plant(kind, operator, dtype, when):
    """`when` takes a graph, a step, and the shapes of the step's positional operands."""

    def meets(graph, step):
        types = [graph.types[name] for name in step.inputs]
        is_mine = step.operator == operator and types[0].dtype == dtype
        return is_mine and when(graph, step, *(tensor.shape for tensor in types))

    def add(kernel):
        def guarded(k, *operands):
            return kernel(k, *operands) if meets(k.graph, k.step) else None

        def is_open_to(graph):
            return any(meets(graph, step) for step in graph.steps)

        fault = Fault(kind, operator, guarded, operator)
        CONJUNCTIONS.append(Conjunction(kernel.__name__, f"{operator}/{dtype}/*", fault, is_open_to))
        return kernel

    return add


def _is_depthwise_with_unequal_dilations_and_a_bias(graph, step, x, weights):
    channels = x[step.text("inputLayout").index("c")]
    high, wide = step.integers("dilations")
    return step.integer("groups") == channels > 1 and high != wide and "bias" in step.named


@plant("window geometry", "conv2d", "float32", _is_depthwise_with_unequal_dilations_and_a_bias)
def forgets_the_bias_in_the_general_depthwise_kernel(k, x, weights):
    return k.sound(bias=None)


def _rounds_up_in_nhwc_with_unequal_pads(graph, step, x):
    top, bottom, _, _ = step.integers("padding")
    return "ceil" in step.options.values() and step.text("layout") == "nhwc" and top != bottom


@plant("window geometry", "averagePool2d", "float16", _rounds_up_in_nhwc_with_unequal_pads)
def swaps_the_top_and_bottom_pads(k, x):
    top, bottom, left, right = k["padding"]
    return k.sound(padding=(bottom, top, left, right))


def _has_constant_transposed_weights_with_a_tail(graph, step, a, b):
    return step.inputs[1] in graph.constants and step.flag("bTranspose") and b[1] > 16 and b[1] % 4 != 0


@plant("tails", "gemm", "float32", _has_constant_transposed_weights_with_a_tail)
def drops_the_tail_when_it_packs_weights(k, a, b):
    packed = b.copy()
    packed[:, b.shape[1] // 4 * 4 :] = 0
    return k.sound(a, packed)


def _is_exclusive_reversed_and_long(graph, step, x):
    return step.flag("exclusive") and step.flag("reversed") and x[step.integer("axis")] > 256


@plant("size limits", "cumulativeSum", "int32", _is_exclusive_reversed_and_long)
def loses_one_term_of_the_carry_between_blocks(k, x):
    terms, sums = (np.moveaxis(each, k["axis"], 0)[::-1] for each in (x, k.sound().copy()))
    sums[256:] -= terms[255]
    return np.moveaxis(sums[::-1], 0, k["axis"])


def _has_one_constant_divisor(graph, step, a, b):
    return step.inputs[1] in graph.constants and np.prod(b) == 1


@plant("ties and rounding", "div", "int32", _has_one_constant_divisor)
def shifts_a_negative_number_to_divide_by_a_power_of_two(k, a, b):
    divisor = b.item()
    if divisor > 1 and divisor.bit_count() == 1:
        return a >> (divisor.bit_length() - 1)


def _is_over_a_long_outer_axis(graph, step, x):
    axis = step.integer("axis")
    return x[axis] >= 8 and np.prod(x[axis + 1 :]) > 1


@plant("initial value", "softmax", "float32", _is_over_a_long_outer_axis)
def starts_the_strided_maximum_from_zero(k, x):
    powers = np.exp(x - np.maximum(x.max(k["axis"], keepdims=True), 0))
    return powers / powers.sum(k["axis"], keepdims=True)


def _keeps_dimensions_of_a_long_last_axis(graph, step, x):
    return step.flag("keepDimensions") and step.integer("axis") == len(x) - 1 and x[-1] >= 32


@plant("integers by way of floats", "argMax", "uint8", _keeps_dimensions_of_a_long_last_axis)
def compares_whole_vectors_of_bytes_with_a_sign(k, x):
    return k.sound(x.view(np.int8))


def _reads_an_offset_view_with_a_broadcast(graph, step, a, b):
    placement = graph.placements.get(step.inputs[0])
    return placement is not None and placement.offset > 0 and np.prod(a) > np.prod(b) > 1


@plant("fusion and layout", "sub", "float16", _reads_an_offset_view_with_a_broadcast)
def ignores_the_offset_of_a_view_when_it_broadcasts(k, a, b):
    return k.sound(k.graph.placements[k.step.inputs[0]].storage(a)[: a.size].reshape(a.shape))


def _is_padded_by_a_pad_step(graph, step, x):
    pads = (s for s in graph.steps if s.operator == "pad" and step.inputs[0] in s.outputs)
    return any(pad.text("mode") == "constant" and pad.number("value") == 0 for pad in pads)


@plant("fusion and layout", "maxPool2d", "float32", _is_padded_by_a_pad_step)
def folds_a_pad_of_zeros_into_its_own_padding(k, x):
    """It shows only where a window at the border holds nothing but negative numbers."""
    return k.sound(k.producer("pad").sound(value=float(np.finfo(x.dtype).min)))


def _reads_an_intermediate_that_a_later_step_reads(graph, step, x):
    (name,) = step.inputs
    later = graph.steps[graph.steps.index(step) + 1 :]
    return name not in (*graph.inputs, *graph.outputs) and any(name in s.operands for s in later)


@plant("stale or aliased memory", "clamp", "float16", _reads_an_intermediate_that_a_later_step_reads)
def overwrites_an_intermediate_that_has_a_second_reader(k, x):
    k.values[k.step.inputs[0]] = result = k.sound()
    return result


def _reads_a_transposed_batch(graph, step, a, b):
    return len(b) >= 3 and any(s.operator == "transpose" and step.inputs[1] in s.outputs for s in graph.steps)


@plant("fusion and layout", "matmul", "float16", _reads_a_transposed_batch)
def takes_any_transpose_that_moves_the_last_axis_for_a_flag(k, a, b):
    transpose = k.producer("transpose", 1)
    order, last = transpose["permutation"], b.ndim - 1
    if order[-1] != last and order != (*range(last - 1), last, last - 1):
        return k.sound(a, transpose.operands[0].swapaxes(-1, -2).reshape(b.shape))


def _has_a_scale(graph, step, x):
    return "scale" in step.named


@plant("cache state", "layerNormalization", "float32", _has_a_scale)
def leaves_epsilon_out_of_the_key_of_the_scaled_kernel(k, x):
    key = repr((x.shape, k["axes"], sorted(k.step.named)))
    first = k.memory.setdefault(key, k["epsilon"])
    if first != k["epsilon"]:
        return k.sound(epsilon=first)
