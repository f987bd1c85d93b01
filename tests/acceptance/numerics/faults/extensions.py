"""Faults in the operators that WebNN lacks."""

# ruff: noqa: RET503 (a kernel that returns nothing takes the sound path)

import numpy as np

from tests.acceptance.numerics.faults.backend import Faults

faults = Faults()


@faults.plant("cancellation", "silu")
def goes_by_way_of_tanh(k, x):
    return x / 2 * (1 + np.tanh(x / 2))


@faults.plant("intermediate range", "logSoftmax")
def takes_the_logarithm_of_a_softmax(k, x):
    return np.log(np.exp(k.sound()))


@faults.plant("intermediate range", "rmsNormalization")
def squares_in_float16(k, x):
    if x.dtype == np.float16 and np.isinf(x * x).any() and np.isfinite(x).all():
        return np.zeros_like(x)


@faults.plant("one kernel variant", "groupNormalization")
def deals_channels_to_groups_in_turn(k, x):
    order = np.arange(x.shape[1]).reshape(-1, k["groups"]).T.ravel()
    named = {role: k[role][order] for role in k.step.named}
    return k.sound(x[:, order], **named)[:, order.argsort()]


@faults.plant("broadcast", "attention")
def tiles_the_shared_heads(k, query, key, value):
    heads = np.arange(query.shape[1]) % key.shape[1]
    return k.sound(query, key[:, heads], value[:, heads])


@faults.plant("one kernel variant", "attention")
def aligns_the_triangle_with_the_last_key(k, query, key, value):
    rows, columns = query.shape[2], key.shape[2]
    if k["causal"] and k["mask"] is None:
        return k.sound(causal=False, mask=np.tri(rows, columns, columns - rows, np.uint8))


@faults.plant("special values", "attention")
def takes_a_masked_tile_from_its_own_maximum(k, query, key, value):
    if k["mask"] is not None and np.isneginf(k["mask"][..., :64]).all():
        return np.full(k.output.shape, np.nan)


@faults.plant("broadcast", "rotaryEmbedding")
def reads_the_first_batch_of_positions(k, x, cos, sin):
    if k["positions"] is not None:
        return k.sound(positions=np.repeat(k["positions"][:1], len(x), 0))


@faults.plant("size limits", "topK")
def counts_in_16_bits(k, x):
    values, indices = k.all_sound()
    return [values, indices.astype(np.uint16)]


@faults.plant("initial value", "topK")
def fills_its_heap_with_zeros(k, x):
    values, indices = k.all_sound()
    return [np.maximum(values, 0) if k["largest"] else values, indices]


@faults.plant("narrow arithmetic", "matmulInteger")
def saturates_pairs_of_products(k, a, b):
    if (a.dtype, b.dtype, a.ndim) == (np.uint8, np.int8, 2) and not k.step.named:
        products = a[:, :, None].astype(np.int32) * b
        pairs = np.add.reduceat(products, range(0, len(b), 2), 1)
        return pairs.clip(-(2**15), 2**15 - 1).sum(1)


@faults.plant("tails", "matmulNBits")
def drops_a_ragged_block(k, a, b, scales):
    return k.sound(np.where(np.arange(a.shape[-1]) < a.shape[-1] // k["blockSize"] * k["blockSize"], a, 0))


@faults.plant("one kernel variant", "matmulNBits")
def takes_the_high_half_of_a_zero_point_first(k, a, b, scales):
    if k["zeroPoints"] is not None:
        return k.sound(zeroPoints=k["zeroPoints"] >> 4 | k["zeroPoints"] << 4)


@faults.plant("initial value", "dynamicQuantizeLinear")
def leaves_zero_out_of_the_range(k, x):
    values, _, zero_point = k.all_sound()
    return [values, np.ptp(x) / 255, zero_point]


@faults.plant("ties and rounding", "dynamicQuantizeLinear")
def truncates(k, x):
    _, scale, zero_point = k.all_sound()
    return [(x / scale + zero_point).clip(0, 255), scale, zero_point]
