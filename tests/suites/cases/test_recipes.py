import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from opfarm_suites.cases.recipes import (
    Bits,
    Integers,
    LogUniform,
    Planted,
    Ramp,
    Recipe,
    Scaled,
    Uniform,
    Values,
)
from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import DType

F32, F16 = DType.FLOAT32, DType.FLOAT16
RECIPE = TypeAdapter(Recipe)

# These bits are a promise to every stored run. If one changes, mend the recipe.
PINNED = [
    (Values(data=bytes.fromhex("003c00c0")), F16, "3c00 c000 3c00 c000"),
    (Uniform(low=-1, high=3, seed=7), F32, "3fc00c83 4025afce 40069356 bdcb1a4b"),
    (Uniform(low=-1, high=3, seed=7), F16, "3e00 412d 4035 ae59"),
    (LogUniform(low=1e-40, high=1e30, sign="both", seed=7), F32, "c5b55379 e5572da0 5736acf3 1739392a"),
    (LogUniform(low=0.01, high=100, sign="negative", seed=7), F16, "c255 d0ca ca55 ad16"),
    (Integers(low=-9, high=9, step=2, seed=7), DType.INT8, "fd 1 3 ff"),
    (
        Integers(low=0, high=2**64 - 1, seed=7),
        DType.UINT64,
        "a00641a9f1e54a8b e5afcdbcaf266a95 c693565f940af962 39a72dabd56a2742",
    ),
    (Integers(low=222, high=254, seed=7), F32, "43700000 43600000 43660000 43700000"),
    (Ramp(start=-1, period=3), DType.INT32, "ffffffff 0 1 ffffffff"),
    (Ramp(start=2**64 - 1, step=-2), DType.UINT64, " ".join(f"{2**64 - n:x}" for n in (1, 3, 5, 7))),
    (Ramp(start=0.5, step=0.25), F16, "3800 3a00 3c00 3d00"),
    (Bits(start=0xFFFD, step=2), F16, "fffd ffff 1 3"),
    (
        Planted(base=Ramp(), at=(0, 2), values=(-math.nan, -0.0), every=3),
        F32,
        "7fc00000 3f800000 80000000 7fc00000",
    ),
    (Planted(base=Ramp(), at=(1, 9), values=(2**53 + 1,)), DType.INT64, "0 20000000000001 2 3"),
    (Scaled(base=Ramp(), exponent=-150), F32, "0 0 1 2"),
    (Scaled(base=Bits(start=0x7BFE), exponent=1), F16, "7c00 7c00 7c00 7c01"),
]
each_recipe = pytest.mark.parametrize(("recipe", "dtype"), [row[:2] for row in PINNED])


@pytest.mark.parametrize(("recipe", "dtype", "bits"), PINNED)
def test_bits_are_pinned(recipe, dtype, bits):
    elements = recipe.make(dtype, 4)
    assert elements.dtype == dtype.numpy
    assert " ".join(f"{word:x}" for word in elements.view(dtype.bits)) == bits


@each_recipe
def test_an_element_does_not_depend_on_the_count(recipe, dtype):
    longest = recipe.make(dtype, 100_003)
    for count in (1, 5, 2**15, 2**15 + 1, 70_001):
        assert recipe.make(dtype, count).tobytes() == longest[:count].tobytes()


@each_recipe
def test_a_recipe_survives_json_without_its_defaults(recipe, dtype):
    copy = RECIPE.validate_json(recipe.model_dump_json(exclude_defaults=True))
    assert copy.make(dtype, 50).tobytes() == recipe.make(dtype, 50).tobytes()


@each_recipe
def test_making_takes_little_more_memory_than_the_tensor(recipe, dtype):
    tracemalloc.start()
    try:
        elements = recipe.make(dtype, 2**21)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * elements.nbytes + 2**21


def test_draws_follow_the_raw_stream_past_the_first_block():
    words = [int(word) for word in np.random.PCG64(3).random_raw(40_000)[-50:]]
    whole = Integers(low=-(2**62), high=2**62, step=3, seed=3).make(DType.INT64, 40_000)
    assert whole[-50:].tolist() == [-(2**62) + 3 * (word % (2**63 // 3 + 1)) for word in words]
    floats = Uniform(low=0, high=4, seed=3).make(F32, 40_000)
    assert floats[-50:].tolist() == [np.float32(Fraction(word >> 11, 2**51)) for word in words]


def test_integers_reach_both_ends():
    assert set(Integers(low=-3, high=4, step=3).make(F16, 200).tolist()) == {-3, 0, 3}
    assert len(set(Integers(low=-128, high=127).make(DType.INT8, 10_000).tolist())) == 256


def test_log_uniform_fills_each_binade_and_sign_alike():
    values = LogUniform(low=2**-8, high=2**8, sign="both").make(F32, 64_000)
    for side in (values[values > 0], -values[values < 0]):
        counts, _ = np.histogram(side, 2.0 ** np.arange(-8, 9))
        assert counts.sum() == side.size
        assert 1800 < counts.min() <= counts.max() < 2200


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "uniform", "low": 2, "high": 1}, "above high"),
        ({"kind": "uniform", "low": 0, "high": math.inf}, "finite"),
        ({"kind": "uniform", "low": 0, "high": 1, "seed": -1}, "seed"),
        ({"kind": "log-uniform", "low": 0, "high": 1}, "greater than 0"),
        ({"kind": "integers", "low": 0.5, "high": 1}, "integer"),
        ({"kind": "ramp", "period": 0}, "period"),
        ({"kind": "planted", "base": {"kind": "ramp"}, "at": [1, 2, 3], "values": [1, 2]}, "3 positions"),
        ({"kind": "planted", "base": {"kind": "ramp"}, "at": [-1], "values": [1]}, "greater than or equal"),
    ],
)
def test_senseless_fields_are_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        RECIPE.validate_python(fields)


@pytest.mark.parametrize(
    ("recipe", "dtype", "cause"),
    [
        (Values(data=b""), F32, "0 bytes"),
        (Values(data=b"abc"), F16, "3 bytes"),
        (Uniform(low=0, high=1), DType.INT32, "use integers"),
        (Uniform(low=0, high=1e5), F16, "float16 holds"),
        (Integers(low=-1, high=1), DType.UINT8, "reaches -1"),
        (Integers(low=-1, high=2**63), F32, "holds both"),
        (Ramp(start=2), DType.INT8, "reaches 128"),
        (Ramp(step=0.5), DType.INT32, "has 0.5"),
        (Bits(start=2**16), F16, "wider than float16"),
        (Planted(base=Ramp(), at=(0,), values=(math.nan,)), DType.INT32, "has nan"),
        (Planted(base=Ramp(), at=(0,), values=(256,)), DType.UINT8, "reaches 256"),
        (Scaled(base=Uniform(low=0, high=1e5), exponent=-9), F16, "float16 holds"),
    ],
)
def test_values_that_the_type_cannot_hold_are_refused(recipe, dtype, cause):
    with pytest.raises(BadInput, match=cause):
        recipe.make(dtype, 4)
