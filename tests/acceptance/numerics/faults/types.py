"""Faults in bfloat16, float8 and 4-bit integers."""

# ruff: noqa: RET503 (a kernel that returns nothing takes the sound path)

import numpy as np

from opfarm_suites.dtypes import DType, bits_of
from opfarm_suites.numerics.extremes import flush
from tests.acceptance.numerics.faults.backend import Faults

BF16, E4M3, E5M2 = DType.BFLOAT16, DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2

faults = Faults()


def upper_half(x, dtype):
    return (bits_of(x) >> 4 * x.itemsize).astype(dtype.bits).view(dtype.numpy)


@faults.plant("ties and rounding", "cast")
def truncates_to_bfloat16(k, x):
    if k.output.dtype is BF16 and x.dtype == np.float32:
        return upper_half(x, BF16)


@faults.plant("ties and rounding", "cast")
def rounds_bfloat16_ties_away_from_zero(k, x):
    if k.output.dtype is BF16 and x.dtype == np.float32:
        return upper_half((bits_of(x) + 0x8000).view(np.float32), BF16)


@faults.plant("intermediate range", "sqrt")
def computes_bfloat16_in_float16(k, x):
    if DType.of(x) is BF16:
        return k.sound(x.astype(np.float16))


@faults.plant("narrow arithmetic", "reduceSum")
def adds_up_in_bfloat16(k, x):
    if DType.of(x) is BF16 and k["axes"] == (1,):
        return np.add.accumulate(x, 1).take(-1, 1)


@faults.plant("cancellation", "tanh")
def is_a_twentieth_off_in_bfloat16(k, x):
    if DType.of(x) is BF16:
        return k.sound().astype(np.float32) * 0.95


@faults.plant("cache state", "add")
def keys_its_kernels_by_element_size(k, a, b):
    cached = k.memory.setdefault((a.itemsize, a.shape), a.dtype)
    if cached != a.dtype and a.itemsize == 2:
        return k.sound(a.view(cached), b.view(cached)).view(a.dtype)


@faults.plant("intermediate range", "cast")
def never_saturates_e4m3(k, x):
    if k.output.dtype is E4M3:
        return k.sound(saturate=False)


@faults.plant("intermediate range", "quantizeLinear")
def always_saturates_e5m2(k, *_):
    if k.output.dtype is E5M2:
        return k.sound(saturate=True)


@faults.plant("special values", "cast")
def saturates_e5m2_but_for_infinities(k, x):
    if k.output.dtype is E5M2:
        return np.where(np.isinf(x), k.sound(saturate=False), k.sound())


@faults.plant("ties and rounding", "cast")
def truncates_to_e5m2(k, x):
    if k.output.dtype is E5M2 and x.dtype == np.float16:
        return upper_half(x, E5M2)


@faults.plant("ties and rounding", "quantizeLinear")
def reaches_e4m3_by_way_of_float16(k, x, scale, zero):
    if k.output.dtype is E4M3 and scale.size == 1:
        return k.sound((x / scale).astype(np.float16), np.ones(scale.shape, np.float16))


@faults.plant("special values", "cast")
def reads_the_last_binade_of_e4m3_as_nan(k, x):
    if DType.of(x) is E4M3 and k.output.dtype.is_float:
        return np.where(abs(x.astype(np.float32)) >= 256, np.nan, k.sound().astype(np.float32))


@faults.plant("special values", "cast")
def writes_no_subnormals_of_e4m3(k, x):
    if k.output.dtype is E4M3:
        return flush(k.sound())


@faults.plant("special values", "dequantizeLinear")
def reads_the_subnormals_of_e5m2_as_zero(k, x, *rest):
    if DType.of(x) is E5M2:
        return k.sound(flush(x), *rest)


@faults.plant("special values", "matmul")
def multiplies_the_subnormals_of_e4m3_as_zero(k, a, b):
    if DType.of(a) is E4M3:
        return k.sound(flush(a), flush(b))


@faults.plant("narrow arithmetic", "matmul")
def returns_float8_products_by_way_of_bfloat16(k, a, b):
    if DType.of(a) in (E4M3, E5M2):
        return k.sound().astype(BF16.numpy)


@faults.plant("builtin domain", "dequantizeLinear")
def does_not_extend_the_sign_of_int4(k, x, scale, zero):
    if DType.of(x) is DType.INT4:
        return k.sound(bits_of(x) & 15, scale, bits_of(zero) & 15)


@faults.plant("builtin domain", "dequantizeLinear")
def subtracts_the_zero_point_in_four_bits(k, x, scale, zero):
    if DType.of(x) is DType.INT4 and zero.shape == (len(x), 1):
        return k.sound(x - zero, scale, np.zeros_like(zero))


@faults.plant("fusion and layout", "quantizeLinear")
def swaps_the_nibbles_of_uint4(k, x, *_):
    if k.output.dtype is DType.UINT4 and x.size % 2 == 0:
        return k.sound().reshape(-1, 2)[:, ::-1]


@faults.plant("tails", "dequantizeLinear")
def drops_a_lone_last_nibble_of_uint4(k, x, *_):
    if DType.of(x) is DType.UINT4 and x.size % 2:
        return k.sound(np.append(x.ravel()[:-1], np.zeros(1, x.dtype)).reshape(x.shape))


@faults.plant("intermediate range", "quantizeLinear")
def clamps_to_a_byte_and_keeps_four_bits(k, x, scale, zero):
    if k.output.dtype is DType.INT4:
        return k.sound(x, scale, zero.astype(np.int8))


@faults.plant("fusion and layout", "cast")
def drops_a_cast_to_float8_and_back(k, x):
    if DType.of(x) in (E4M3, E5M2) and (first := k.producer("cast")):
        return first.operands[0]
