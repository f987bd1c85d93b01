from contextlib import closing

import numpy as np
import pytest
import wasmtime

from opfarm_worker import registry
from opfarm_worker.backend import Device, Setup, Unsupported
from opfarm_worker.jobs.traits import measure_traits
from tests.support.backends import narrowed

UNKNOWN = (None, None, None, None)

RELAXED_MADD = """(module (func (export "f") (param f32 f32) (result f32)
  (f32x4.extract_lane 0 (f32x4.relaxed_madd
    (f32x4.splat (local.get 0)) (f32x4.splat (local.get 0)) (f32x4.splat (local.get 1))))))"""


def traits(backend, variant="", **options):
    """Mantissa bits, subnormals, multiply-add and accumulator bits, for float32 and for float16."""

    def answer(graph, inputs):
        try:
            return session.run(graph, inputs).arrays
        except Unsupported:
            return {}

    with closing(backend.open(Setup(device=Device(variant=variant), options=options))) as session:
        found = measure_traits(lambda experiments: [answer(*each) for each in experiments])
    return tuple(tuple(each.model_dump().values()) for each in (found.float32, found.float16))


@pytest.mark.parametrize("backend", ["numpy", "wasmtime"])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("float32", (10, "kept", "wider", 23)),
        ("mixed", (10, "kept", "wider", 23)),
        ("native", (10, "kept", "separate", 10)),
    ],
)
def test_float16_modes_show_in_the_accumulator(backend, mode, expected):
    single, half = traits(registry.load(backend), "scalar", float16=mode)

    assert half == expected
    assert (single[:2], single[3]) == ((23, "kept"), 23)


def test_only_relaxed_simd_fuses_and_only_where_the_processor_does():
    with wasmtime.Store() as store:
        instance = wasmtime.Instance(store, wasmtime.Module(store.engine, RELAXED_MADD), [])
        x = 1 + 2**-20
        fuses = instance.exports(store)["f"](store, x, -float(np.float32(x * x))) != 0
    backend = registry.load("wasmtime")

    assert traits(backend, "scalar")[0] == traits(backend, "simd")[0] == (23, "kept", "separate", 23)
    assert traits(backend, "relaxed-simd")[0] == (23, "kept", "fused" if fuses else "separate", 23)


@pytest.mark.parametrize("variant", ["flushes_outputs", "flushes_inputs"])
def test_a_flush_on_either_side_is_found(variant):
    single, half = traits(narrowed.BACKEND, variant)

    assert (single[:2], half[:2]) == ((23, "flushed"), (10, "flushed"))


@pytest.mark.parametrize("variant", ["keeps_ten_bits", "tf32"])
def test_ten_bits_are_found_and_hide_whether_it_fuses(variant):
    assert traits(narrowed.BACKEND, variant)[0] == (10, "kept", None, 23)


def test_a_wide_accumulator_is_not_taken_for_fusing():
    assert traits(narrowed.BACKEND, "sums_in_float64") == (
        (23, "kept", "wider", 52),
        (10, "kept", "wider", 28),
    )
    assert traits(narrowed.BACKEND, "fuses") == ((23, "kept", "fused", 23), (10, "kept", "fused", 10))


@pytest.mark.parametrize("variant", ["gives_zeros", "misshapes"])
def test_nonsense_tells_nothing(variant):
    assert traits(narrowed.BACKEND, variant) == (UNKNOWN, UNKNOWN)


def test_a_type_that_is_unsupported_stays_unknown():
    single, half = traits(narrowed.BACKEND, "lacks_float16")

    assert (single[0], half) == (23, UNKNOWN)
