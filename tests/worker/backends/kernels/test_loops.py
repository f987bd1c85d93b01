"""Reduce, Scan and MatMul."""

import numpy as np
import pytest

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.primitives import Buffer, Function, MatMul, Reduce, Scan
from opfarm_worker.walker import WEBNN_TYPES
from tests.worker.backends.kernels.programs import (
    FLOATS,
    assert_same_values,
    buffer_for,
    random_bits,
    small_integers,
    view_of,
)

FOLDS = {Function.ADD: np.add, Function.MUL: np.multiply, Function.MAX: np.maximum, Function.MIN: np.minimum}

# outer, length, inner, chunk
SHAPES = [(1, 1, 1, 256), (3, 7, 1, 3), (2, 5, 19, 2), (1, 513, 1, 256), (2, 300, 5, 256), (70, 4, 3, 4)]


def runs(x, chunk):
    return [x[:, start : start + chunk] for start in range(0, x.shape[1], chunk)]


def reduce(kernels, function, x, chunk):
    outer, _, inner = x.shape
    source, out = buffer_for(x), Buffer(DType.of(x), outer * len(runs(x, chunk)) * inner)
    return kernels.run([Reduce(function, out, source, *x.shape, chunk)], out, {source: x})


def scan(kernels, x, chunk):
    source, out = buffer_for(x), buffer_for(x)
    return kernels.run([Scan(out, source, *x.shape, chunk)], out, {source: x})


def mat_mul(kernels, a, b, chunk, cut=lambda x: x):
    left, right = buffer_for(a), buffer_for(b)
    views = view_of(left, a, cut(a)), view_of(right, b, cut(b))
    (batch, m, k), n = views[0].shape, views[1].shape[2]
    out = Buffer(DType.of(a), batch * -(-k // chunk) * m * n)
    return kernels.run([MatMul(out, *views, chunk)], out, {left: a, right: b})


def terms(dtype, shape, seed=0):
    """Floats whose sums are exact, or integers that wrap. Odd ones, or long products would all be 0."""
    if dtype.is_float:
        return small_integers(dtype, shape, seed)
    return random_bits(dtype, int(np.prod(shape)), seed).reshape(shape) | 1


@pytest.mark.parametrize("dtype", WEBNN_TYPES)
@pytest.mark.parametrize("function", FOLDS)
def test_reduce(targets, function, dtype):
    for *shape, chunk in SHAPES:
        x = terms(dtype, shape)
        if function is Function.MUL and dtype.is_float:
            x = np.where(x < 0, -1, 1).astype(dtype.numpy)
            x[:, ::50] *= 3
        expected = np.stack([FOLDS[function].reduce(run, 1, x.dtype) for run in runs(x, chunk)], axis=1)
        for kernels in targets:
            with kernels.computing_in(dtype):
                np.testing.assert_array_equal(reduce(kernels, function, x, chunk), expected.ravel())


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", FOLDS)
def test_reduce_spreads_nan_from_any_place_and_starts_from_its_first_term(targets, function, dtype):
    rows = np.concatenate([np.where(np.eye(9), np.nan, 1), np.full((2, 9), [[np.inf], [-np.inf]])])
    expected = np.array([*[np.nan] * 9, np.inf, -np.inf], dtype.numpy)
    for x in (rows[:, :, np.newaxis], rows.T[np.newaxis]):
        for kernels in targets:
            with kernels.computing_in(dtype):
                assert_same_values(reduce(kernels, function, x.astype(dtype.numpy), 256), expected)


@pytest.mark.parametrize("dtype", WEBNN_TYPES)
def test_scan(targets, dtype):
    for *shape, chunk in SHAPES:
        x = terms(dtype, shape)
        expected = np.concatenate([np.cumsum(run, 1, x.dtype) for run in runs(x, chunk)], axis=1)
        for kernels in targets:
            with kernels.computing_in(dtype):
                np.testing.assert_array_equal(scan(kernels, x, chunk), expected.ravel())


@pytest.mark.parametrize("dtype", WEBNN_TYPES)
@pytest.mark.parametrize("layout", ["dense", "transposed", "reversed", "broadcast"])
def test_mat_mul(targets, layout, dtype):
    cut = {
        "dense": lambda x: x,
        "transposed": lambda x: x.reshape(x.shape[::-1]).T,
        "reversed": lambda x: x[::-1, ::-1, ::-1],
        "broadcast": lambda x: np.broadcast_to(x[-1], x.shape),
    }[layout]
    for batch, m, k, n, chunk in [(1, 1, 1, 1, 256), (2, 3, 7, 39, 3), (3, 2, 300, 5, 256), (1, 9, 4, 16, 4)]:
        a, b = terms(dtype, (batch, m, k), 1), terms(dtype, (batch, k, n), 2)
        pairs = zip(runs(cut(a).mT, chunk), runs(cut(b), chunk), strict=True)
        expected = np.stack([left.mT @ right for left, right in pairs], axis=1)
        for kernels in targets:
            with kernels.computing_in(dtype):
                np.testing.assert_array_equal(mat_mul(kernels, a, b, chunk, cut), expected.ravel())


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_round_to_their_own_type_at_every_step(targets, dtype):
    large = 2 ** (np.finfo(dtype.numpy).nmant + 1)
    x = np.array([large, *[1] * 20], dtype.numpy).reshape(1, -1, 1)
    for kernels in targets:
        with kernels.computing_in(dtype):
            assert reduce(kernels, Function.ADD, x, 256).tolist() == [large]
            assert scan(kernels, x, 256)[-1] == large
            assert mat_mul(kernels, np.ones((1, 1, 21), dtype.numpy), x, 256).tolist() == [large]
