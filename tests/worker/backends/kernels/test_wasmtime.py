import contextlib

import numpy as np
import psutil
import pytest
import wasmtime

from opfarm_suites.tensor import DType
from opfarm_worker.backend import Unavailable, Unsupported
from opfarm_worker.backends.wasmtime import BACKEND
from opfarm_worker.backends.wasmtime.arena import lay_out
from opfarm_worker.backends.wasmtime.runtime import Runtime, module_path
from opfarm_worker.lowering.primitives import Buffer, Function, Iota, Map, Program, View
from opfarm_worker.walker import WEBNN_TYPES
from tests.worker.backends.kernels import test_loops
from tests.worker.backends.kernels.programs import FLOATS, Kernels, assert_same_bits, operands, whole
from tests.worker.backends.kernels.test_convert import convert

BINARY = {"add", "sub", "mul", "div", "pow", "max", "min", "equal", "less", "less_equal"}


def test_devices():
    devices = BACKEND.devices()
    assert {device.variant: device.usual for device in devices} == {
        "scalar": True,
        "simd": True,
        "relaxed-simd": False,
    }
    assert {device.options["float16"] for device in devices} == {("float32", "mixed", "native")}
    assert all(device.dimensions["library_version"][0].isdigit() for device in devices)


def test_a_missing_module_says_how_to_build_it():
    with pytest.raises(Unavailable, match="Installing opfarm again"):
        module_path("never-built")


def is_valid(variant, *, simd, relaxed):
    config = wasmtime.Config()
    config.wasm_simd, config.wasm_relaxed_simd = simd, relaxed
    try:
        wasmtime.Module.validate(wasmtime.Engine(config), module_path(variant).read_bytes())
    except wasmtime.WasmtimeError:
        return False
    return True


def test_each_variant_needs_just_the_instructions_that_it_is_named_for():
    assert is_valid("scalar", simd=False, relaxed=False)
    assert not is_valid("simd", simd=False, relaxed=False)
    assert is_valid("simd", simd=True, relaxed=False)
    assert not is_valid("relaxed-simd", simd=True, relaxed=False)


@pytest.mark.parametrize("dtype", FLOATS)
def test_simd_changes_no_bit_and_there_is_one_nan(wasm_variants, dtype):
    a, b = operands(dtype, 2)
    x = np.random.default_rng(0).normal(size=(2, 37, 37)).astype(dtype.numpy)
    x[0, 3, 5], x[0, 4, 5], x[0, 9, 9] = np.inf, -np.inf, -np.nan

    def results(kernels):
        for function in list(Function)[2:]:
            yield kernels.map(function, *([a, b] if function in BINARY else [a]))
        for result in WEBNN_TYPES:
            yield convert(kernels, a, result)
        for function in test_loops.FOLDS:
            yield test_loops.reduce(kernels, function, x, 16)
            yield test_loops.reduce(kernels, function, x.reshape(2, -1, 1), 256)
        yield test_loops.scan(kernels, x, 16)
        yield test_loops.mat_mul(kernels, x, x, 16)

    for scalar, simd in zip(results(wasm_variants["scalar"]), results(wasm_variants["simd"]), strict=True):
        assert_same_bits(simd, scalar)
        nans = scalar[np.isnan(scalar)]
        assert_same_bits(nans, np.full_like(nans, np.nan) if nans.size else nans)


def test_only_relaxed_simd_may_fuse_and_it_treats_all_columns_alike(wasm_variants):
    # x * x - 1 is 2^-11 + 2^-24, whose last bit a rounded product loses.
    x = 1 + 2**-12
    a, b = np.float32([[[-1, x]]]), np.float32([[[1] * 23, [x] * 23]])
    sums = {name: set(test_loops.mat_mul(each, a, b, 256).tolist()) for name, each in wasm_variants.items()}
    assert sums["scalar"] == sums["simd"] == {2**-11}
    assert sums["relaxed-simd"] in ({2**-11}, {2**-11 + 2**-24})


def test_a_long_chain_takes_the_room_of_two_buffers():
    chain = [Buffer(DType.FLOAT32, 1000) for _ in range(30)]
    primitives = tuple(Map(Function.NEG, whole(chain[i + 1]), (whole(chain[i]),)) for i in range(29))
    assert lay_out(Program({"x": chain[0]}, {}, primitives, {"y": chain[-1]}), 64).end == 64 + 8000


def test_memory_is_given_back_after_a_huge_program(wasm_variants):
    huge, out = Buffer(DType.INT32, 2**25), Buffer(DType.INT32, 1)
    last = Map(Function.COPY, whole(out), (View(huge, (1,), (1,), 2**25 - 1),))
    before = psutil.Process().memory_info().rss
    assert wasm_variants["simd"].run([Iota(huge), last], out, {}).tolist() == [2**25 - 1]
    assert psutil.Process().memory_info().rss - before < 2**25


def test_addresses_past_2_gib_work_and_past_4_are_unsupported(wasm_variants):
    def run(room):
        # Only the first element is ever touched, so the room costs no real memory.
        filler, counted, out = Buffer(DType.UINT8, room), Buffer(DType.INT32, 50), Buffer(DType.INT32, 50)
        flag = Buffer(DType.UINT8, 1)
        ends = View(filler, (1,), (1,))
        filler_in = Map(Function.COPY, ends, (whole(flag),))
        backwards = Map(Function.NEG, whole(out), (View(counted, (50,), (-1,), 49),))
        primitives = [filler_in, Iota(counted), backwards, Map(Function.COPY, whole(flag), (ends,))]
        return wasm_variants["simd"].run(primitives, out, {flag: np.uint8([1])})

    assert run(2**31 - 1).tolist() == list(range(-49, 1))
    with pytest.raises(Unsupported, match="wasm32 addresses 4 GiB"):
        run(2**32)


def test_a_trap_costs_one_program():
    x = np.int32([4, 9])
    with contextlib.closing(Runtime("scalar")) as runtime:
        kernels = Kernels("scalar", runtime.execute)
        with pytest.raises(wasmtime.Trap):
            kernels.map(Function.SQRT, x)
        assert kernels.map(Function.NEG, x).tolist() == [-4, -9]
