"""Iota, Gather and Scatter, and programs of several primitives."""

import numpy as np
import pytest

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.primitives import (
    Buffer,
    Function,
    Gather,
    Iota,
    Map,
    Program,
    Reduce,
    Scatter,
    View,
)
from tests.worker.backends.kernels.programs import assert_same_bits, buffer_for, random_bits, whole


@pytest.mark.parametrize("dtype", DType)
def test_gather_keeps_every_bit(targets, dtype):
    x, picks = random_bits(dtype, 1001), np.random.default_rng(1).integers(0, 1001, 2503, np.int32)
    source, indices, out = buffer_for(x), buffer_for(picks), Buffer(dtype, picks.size)
    for kernels in targets:
        actual = kernels.run([Gather(out, source, indices)], out, {source: x, indices: picks})
        assert_same_bits(actual, x[picks])


@pytest.mark.parametrize("dtype", DType)
def test_scatter_keeps_every_bit_and_leaves_the_rest(targets, dtype):
    background, x = random_bits(dtype, 1001, 1), random_bits(dtype, 503, 2)
    places = np.random.default_rng(1).permutation(1001)[:503].astype(np.int32)
    expected = background.copy()
    expected[places] = x
    first, source, indices, out = map(buffer_for, (background, x, places, expected))
    primitives = [Map(Function.COPY, whole(out), (whole(first),)), Scatter(out, source, indices)]
    for kernels in targets:
        actual = kernels.run(primitives, out, {first: background, source: x, indices: places})
        assert_same_bits(actual, expected)


def test_one_of_the_duplicates_wins_whole(targets):
    x, places = random_bits(DType.UINT64, 70_000), np.arange(70_000, dtype=np.int32) % 7
    source, indices, out = buffer_for(x), buffer_for(places), Buffer(DType.UINT64, 7)
    for kernels in targets:
        actual = kernels.run([Scatter(out, source, indices)], out, {source: x, indices: places})
        assert all(value in x[place::7] for place, value in enumerate(actual))


def test_sizes_past_the_dispatch_limit(targets):
    size = 65_535 * 64 + 65
    counted, backwards, picked, out = (Buffer(DType.INT32, size) for _ in range(4))
    primitives = [
        Iota(counted),
        Map(Function.COPY, whole(backwards), (View(counted, (size,), (-1,), size - 1),)),
        Gather(picked, counted, backwards),
        Reduce(Function.ADD, out, picked, size, 1, 1, 256),
    ]
    for kernels in targets:
        assert np.array_equal(kernels.run(primitives, out, {}), np.arange(size)[::-1])


def test_reusing_memory_spoils_nothing_that_is_still_needed(targets):
    x, ones = np.arange(100, dtype=np.int32), np.ones(100, np.int32)
    chain, constant, last = [buffer_for(x) for _ in range(20)], buffer_for(ones), buffer_for(x)
    primitives = [
        *(Map(Function.ADD, whole(chain[i + 1]), (whole(chain[i]), whole(constant))) for i in range(19)),
        Map(Function.MUL, whole(last), (whole(chain[19]), whole(chain[2]))),
    ]
    outputs = {"last": last, "again": last, "early": chain[5], "input": chain[0]}
    program = Program({"x": chain[0], "unused": buffer_for(x)}, {constant: ones}, tuple(primitives), outputs)
    product = ((x + 19) * (x + 2)).tolist()
    for kernels in targets:
        results = {name: y.tolist() for name, y in kernels.execute(program, {"x": x, "unused": -x}).items()}
        assert results == {"last": product, "again": product, "early": (x + 5).tolist(), "input": x.tolist()}


def test_a_program_may_have_no_primitive_and_its_output_outlasts_the_next(targets):
    x = random_bits(DType.FLOAT16, 3)
    buffer = buffer_for(x)
    for kernels in targets:
        first = kernels.run([], buffer, {buffer: x})
        kernels.run([], buffer, {buffer: np.zeros_like(x)})
        assert_same_bits(first, x)
