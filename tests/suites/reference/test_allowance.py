"""A correct implementation never fails, and a wrong one never hides."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf, erfc

from opfarm_suites.reference.expected import Allowance, Limit
from tests.suites.calls import PREVIOUS, expected, f16, f32, op, outside, result, uniform

X = uniform(1, 64, 16, low=-4, high=4)
W, BIAS = uniform(2, 16, 16), uniform(3, 16)
GRU_X, GRU_W, GRU_R = uniform(4, 8, 16, 4), uniform(5, 1, 12, 4), uniform(6, 1, 12, 4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, keep):
    powers = keep(np.exp(x - x.max(1, keepdims=True)))
    return powers / powers.sum(1, keepdims=True)


def layer_norm(x, keep):
    centered = keep(x - x.mean(1, keepdims=True))
    return centered / np.sqrt((centered * centered).mean(1, keepdims=True) + 1e-5)


def gru(keep):
    h = np.zeros((16, 4), np.float32)
    for x in GRU_X:
        new, old = np.split(x @ GRU_W[0].T, 3, 1), np.split(h @ GRU_R[0].T, 3, 1)
        z, r = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
        h = z * h + (1 - z) * np.tanh(keep(new[2] + r * old[2]))
    return h[None]


# Each is plain float32 numpy. `keep` stands where one intermediate value would be stored.
PLAIN = {
    "linear": ([op("linear", X, alpha=0.3, beta=0.7)], lambda keep: keep(0.3 * X) + 0.7),
    "hardSigmoid": ([op("hardSigmoid", X / 2)], lambda keep: np.clip(keep(0.2 * (X / 2)) + 0.5, 0, 1)),
    "gelu": ([op("gelu", 3 * X)], lambda keep: 1.5 * X * keep(erfc(-3 * X / math.sqrt(2)))),
    "softmax": ([op("softmax", 10 * X, axis=1)], lambda keep: softmax(10 * X, keep)),
    "reduceLogSum": (
        [op("reduceLogSum", abs(X) / 32, axes=(1,))],
        lambda keep: np.log(keep((abs(X) / 32).sum(1))),
    ),
    "batchNormalization": (
        [op("batchNormalization", X, BIAS, abs(W[0]), bias=W[1])],
        lambda keep: keep(X - BIAS) / np.sqrt(abs(W[0]) + 1e-5) + W[1],
    ),
    "folded batchNormalization": (
        [op("batchNormalization", X + 99, BIAS + 99, abs(W[0]), epsilon=0)],
        lambda keep: keep((X + 99) / np.sqrt(abs(W[0]))) - (BIAS + 99) / np.sqrt(abs(W[0])),
    ),
    "layerNormalization": ([op("layerNormalization", X + 3)], lambda keep: layer_norm(X + 3, keep)),
    "matmul": ([op("matmul", X, W)], lambda keep: keep(X) @ W),
    "gemm from a large c": (
        [op("gemm", X, W, c=1e3 * BIAS)],
        lambda keep: keep(sum((X[:, k, None] * W[k] for k in range(16)), start=1e3 * BIAS)),
    ),
    "conv2d, sigmoid": (
        [op("conv2d", X[None, None], W.T[:, None, None, :]), op("sigmoid", PREVIOUS)],
        lambda keep: sigmoid(keep(X @ W)).T[None, :, :, None],
    ),
    "exp, sub": ([op("exp", X / 99), op("sub", PREVIOUS, f32(1))], lambda keep: keep(np.exp(X / 99)) - 1),
    "gru": ([op("gru", GRU_X, GRU_W, GRU_R, steps=8, hiddenSize=4)], gru),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_float32_passes_and_a_float16_leak_fails(name):
    calls, implementation = PLAIN[name]
    wanted = expected(*calls)
    assert wanted.unspecified is None
    right = implementation(lambda x: x)
    assert right.dtype == np.float32
    assert not outside(wanted, right).any()
    assert not outside(wanted, right, Allowance.WGSL).any()
    assert outside(wanted, implementation(lambda x: x.astype(np.float16).astype(np.float32))).mean() > 0.4


def test_a_long_sum_that_is_percents_off_fails_though_wpt_passes_it():
    x = np.random.default_rng(7).integers(222, 255, 2**22).astype(np.float32)
    wanted, one_by_one = expected(op("reduceSum", x)), x.cumsum()[-1]
    assert 0.02 < abs(one_by_one / wanted.values - 1) < 0.03
    assert outside(wanted, one_by_one)
    assert not outside(wanted, one_by_one, Allowance.WEBNN)
    assert not outside(wanted, x.sum())


def test_a_float16_accumulator_fails():
    x = uniform(8, 8192, low=0, dtype=np.float16)
    wanted = expected(op("reduceMean", x))
    assert outside(wanted, x.cumsum()[-1] / 8192)
    assert not outside(wanted, x.mean(dtype=np.float32))


def test_integers_get_no_slack():
    wanted = expected(op("reduceSum", np.ones(4097, np.int32)))
    assert wanted.limits[Allowance.DEFAULT] == Limit()
    assert wanted.limits[Allowance.WEBNN] == Limit(ulp=4097)


@pytest.mark.parametrize(
    ("name", "x", "careless"),
    [
        ("gelu", f32(-5, -9), lambda x: x / 2 * (1 + erf(x / math.sqrt(2)))),
        ("gelu", f32(-1, 1), lambda x: x / 2 * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3)))),
        ("softplus", f32(-18, 100), lambda x: np.log(1 + np.exp(x))),
        ("elu", f32(-1e-5), lambda x: np.exp(x) - 1),
        ("sigmoid", f32(-18.5), lambda x: np.tanh(x / 2) / 2 + 0.5),
        ("hardSwish", f32(1e38), lambda x: x * 6 / 6),
        ("reduceL2", f32(3e-25, 4e-25), lambda x: np.sqrt((x * x).sum())),
        ("reduceLogSumExp", f32(1000, 1000), lambda x: np.log(np.exp(x).sum())),
        (
            "layerNormalization",
            f32((3000.3, 3001.9, 2999.2)),
            lambda x: (x - x.mean()) / np.sqrt((x * x).mean() - x.mean() ** 2),
        ),
    ],
)
def test_careless_formulas_fail(name, x, careless):
    with np.errstate(all="ignore"):
        assert outside(expected(op(name, x)), careless(x)).all()


def test_a_step_may_go_either_way_only_after_a_rounding_that_could_tip_it():
    tipped = expected(op("div", f32(3, 3.5), f32(3)), op("floor", PREVIOUS))
    assert outside(tipped, f32(0, 0)).tolist() == [False, True]
    assert outside(expected(op("add", f32(1), f32(2)), op("floor", PREVIOUS)), f32(2))
    quantized = expected(op("quantizeLinear", f32(5, 7.5, 7), f32(2, 3, 3), np.zeros(3, np.int8)))
    assert outside(quantized, [3, 3, 3]).tolist() == [True, False, True]


def test_a_flushed_intermediate_passes():
    wanted = expected(op("mul", f32(1e-20, 1e-15), f32(1e-20)), op("mul", PREVIOUS, f32(1e30)))
    assert outside(wanted, f32(0, 0)).tolist() == [False, True]


def test_flat_budgets_stay_scalars():
    limits = expected(op("add", X, X)).limits
    assert limits == dict.fromkeys((Allowance.DEFAULT, Allowance.WEBNN, Allowance.WGSL), Limit(ulp=1))
    assert expected(op("exp", X)).limits[Allowance.DEFAULT] == Limit(ulp=32)
    assert expected(op("cos", X)).limits[Allowance.WEBNN] == Limit(absolute=2**-10)


@pytest.mark.parametrize(
    ("call", "absolute"),
    [
        (op("sin", f32(3, 3.2)), [2**-11, math.inf]),
        (op("cos", f16(0, 4)), [2**-7, math.inf]),
        (op("log", f32(1, 0)), [2**-21, math.inf]),
        (op("exp", f32(0, 10, 100)), [3 * 2**-23, 23 * 2**-9, math.inf]),
        (op("div", f32(1, 1e38), f32(1, 1e38)), [2.5 * 2**-23, math.inf]),
        (op("tanh", f32(0, 100)), [1e-5, math.inf]),
        (op("pow", f32(-2), f32(3)), [math.inf]),
        (op("erf", f32(1)), [2**-10]),
        (op("max", f32(1, math.inf, 1e-40), f32(0)), [0, math.inf, 1e-40]),
    ],
)
def test_wgsl_promises_what_its_table_says(call, absolute):
    np.testing.assert_allclose(expected(call).limits[Allowance.WGSL].absolute, absolute, rtol=0.03)


UNARY = (
    "abs ceil cos elu erf exp floor gelu hardSigmoid hardSwish leakyRelu log neg reciprocal relu roundEven"
)
UNARY += " sigmoid sign sin softplus softsign sqrt tan tanh layerNormalization"
REDUCTIONS = "reduceL1 reduceL2 reduceLogSum reduceLogSumExp reduceMax reduceMean"
REDUCTIONS += " reduceProduct reduceSum reduceSumSquare"
STEPS = [
    *((name, False, {}) for name in UNARY.split()),
    *((name, True, {}) for name in ("add", "sub", "mul", "div", "max", "min", "pow", "prelu", "matmul")),
    *((name, False, {"axes": (1,), "keepDimensions": True}) for name in REDUCTIONS.split()),
    ("softmax", False, {"axis": 1}),
    ("cumulativeSum", False, {"axis": 1}),
    ("transpose", False, {}),
]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(STEPS), min_size=2, max_size=4),
    st.sampled_from([np.float32, np.float16]),
    st.sampled_from([1e-3, 1, 10, 300]),
    st.integers(0, 999),
)
def test_a_backend_may_round_after_every_step(steps, dtype, size, seed):
    value = uniform(seed, 6, 6, low=-size, high=size, dtype=dtype)
    calls = []
    for number, (name, binary, options) in enumerate(steps, 1):
        others = [
            uniform(seed + number, value.shape[1], value.shape[1], low=-3, high=3, dtype=dtype)
        ] * binary
        others = [other if name == "matmul" else other[0] for other in others]
        calls.append(op(name, PREVIOUS if calls else value, *others, **options))
        value = result(name, value, *others, **options)
    wanted = expected(*calls)
    assert not outside(wanted, value).any()
    assert not outside(wanted, value, Allowance.WGSL).any()
