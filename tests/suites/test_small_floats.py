"""Recipes, measuring and storing in the float types that numpy lacks."""

import math
from contextlib import closing

import numpy as np
import pytest

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.measuring import ulp
from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.piece import PieceGauge
from opfarm_results.records.measurement import Scalar
from opfarm_results.records.spelling import hex_bits, show
from opfarm_results.store import Store
from opfarm_suites.cases import recipes
from opfarm_suites.cases.case import Piece, Tensor
from opfarm_suites.cases.packing import pack, unpack
from opfarm_suites.dtypes import DType, bits_of, float_format, wide
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.extremes import flush, is_tame
from opfarm_suites.reference.expected import Allowance, Expected, Limit
from opfarm_suites.reference.lost_numbers import lost_in
from tests.results.samples import stored, target
from tests.suites.calls import PREVIOUS, case_of, expect_case, expected, f32, op, result, uniform

BFLOAT16, E4M3, E5M2 = map(DType, ("bfloat16", "float8_e4m3fn", "float8_e5m2"))


@pytest.fixture(params=[BFLOAT16, E4M3, E5M2])
def dtype(request):
    return request.param


def magnitudes(dtype):
    """Every finite value from zero up, found without the table."""
    values = np.arange(2 ** (8 * dtype.numpy.itemsize - 1), dtype=dtype.bits).view(dtype.numpy)
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(values)]


def moved(values, steps):
    return (bits_of(values).astype(np.int64) + steps).astype(bits_of(values).dtype).view(values.dtype)


def measured(wanted, actual):
    return measure([wanted], {wanted.name: np.asarray(actual, wanted.values.dtype)})


def is_within(measurement):
    usage = measurement.usage[Allowance.DEFAULT]
    return not (usage.over or usage.non_finite or usage.flushed or measurement.deviations)


def test_the_sum_of_4096_ones_is_4096():
    assert float(result("reduceSum", np.ones(4096, BFLOAT16.numpy))) == 4096


def test_a_sum_is_on_the_right_side_of_a_tie_that_float64_misses():
    terms = BFLOAT16.rounded([1, 2.0**-8, 2.0**-100])
    assert float(result("reduceSum", terms)) == 1 + 2.0**-7


def test_rounding_from_float64_is_right_at_every_tie_and_beside_it(dtype):
    values = magnitudes(dtype)
    lower, upper = bits_of(values[:-1]), bits_of(values[1:])
    ties = (wide(values[:-1]) + wide(values[1:])) / 2
    assert (bits_of(dtype.rounded(np.nextafter(ties, 0))) == lower).all()
    assert (bits_of(dtype.rounded(np.nextafter(ties, math.inf))) == upper).all()
    assert (bits_of(dtype.rounded(ties)) == np.where(lower % 2, upper, lower)).all()


def test_a_cast_from_an_integer_rounds_once():
    just_past_a_tie = np.array([2**30 + 2**22 + 1], np.int32)
    assert float(result("cast", just_past_a_tie, dataType="bfloat16")[0]) == 2**30 + 2**23


def test_neighbours_are_one_ulp_apart(dtype):
    values = magnitudes(dtype)
    line = np.concatenate([-values[:0:-1], values])
    assert ulp.distance(line[:1], line).tolist() == list(range(line.size))
    assert [ulp.spacing(float(x), dtype) for x in values[:-1]] == np.diff(wide(values)).tolist()

    found = measured(Expected("y", line[:-1], {Allowance.DEFAULT: Limit(1)}, (line[:-1],)), line[1:])
    assert (found.max_ulp, found.max_abs) == (1, float(values[-1]) - float(values[-2]))
    exponents = range(float_format(dtype.numpy).min_exponent - 1, math.frexp(float(values[-1]))[1])
    assert found.binades == dict.fromkeys(exponents, 1)


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_every_pair_of_8_bit_values_is_measured_at_its_distance(dtype):
    values = magnitudes(dtype)
    line = np.concatenate([-values[:0:-1], values])
    for rank, value in enumerate(line):
        others = line[line != 0]
        found = measured(Expected("y", np.full_like(others, value), {}), others)
        distances = np.delete(abs(np.arange(line.size) - rank), values.size - 1)
        assert found.histogram == tuple(np.bincount(np.frexp(distances)[1]))


def test_extreme_values_are_known(dtype):
    values = magnitudes(dtype)
    sizes, layout = wide(values), float_format(dtype.numpy)
    subnormal = (sizes > 0) & (sizes < layout.smallest_normal)
    assert (wide(flush(values)) == np.where(subnormal, 0, sizes)).all()
    tame = ~subnormal & (sizes < 2.0 ** (math.frexp(sizes[-1])[1] - 1))
    assert [is_tame(values[i : i + 1]) for i in range(values.size)] == tame.tolist()


@pytest.mark.parametrize(
    ("recipe", "numbers"),
    [
        (recipes.Ramp(start=-1, step=0.5, period=3), [-1, -0.5, 0, -1]),
        (recipes.Integers(low=3, high=3), [3, 3, 3, 3]),
        (recipes.Scaled(base=recipes.Ramp(period=4), exponent=-2), [0, 0.25, 0.5, 0.75]),
        (recipes.Planted(base=recipes.Ramp(period=4), at=(1,), values=(math.nan,)), [0, math.nan, 2, 3]),
    ],
)
def test_recipes_make_values(dtype, recipe, numbers):
    made = recipe.make(dtype, 4)
    assert made.dtype == dtype.numpy
    np.testing.assert_array_equal(wide(made), numbers)


@pytest.mark.parametrize("recipe", [recipes.Uniform(low=1, high=2), recipes.LogUniform(low=1, high=2)])
def test_drawn_recipes_reach_every_value_of_their_range(dtype, recipe):
    values = wide(magnitudes(dtype))
    assert set(wide(recipe.make(dtype, 10_000))) == set(values[(values >= 1) & (values <= 2)])


def test_a_recipe_that_the_type_cannot_hold_is_refused():
    with pytest.raises(BadInput, match=r"reaches 500\.0, but float8_e4m3fn holds -448\.0 to 448\.0"):
        recipes.Uniform(low=0, high=500).make(E4M3, 1)
    with pytest.raises(BadInput, match="an infinity, which float8_e4m3fn cannot hold"):
        recipes.Planted(base=recipes.Ramp(), at=(0,), values=(-math.inf,)).make(E4M3, 1)
    assert lost_in(np.array([1, 448, 500, 1e-9]), E4M3) == (500, 1e-9)


@pytest.mark.parametrize("operator", ["exp", "tanh", "sigmoid", "sqrt", "relu", "softplus"])
def test_a_rounded_function_passes_and_one_that_is_a_tenth_off_fails(operator):
    dtype, x = BFLOAT16, uniform(1, 64, low=0.5, high=4)
    wanted = expected(op(operator, dtype.rounded(x)))
    assert is_within(measured(wanted, wanted.values))
    np.testing.assert_allclose(
        wide(wanted.values),
        result(operator, dtype.rounded(x).astype(np.float32)),
        rtol=float_format(dtype.numpy).epsilon / 2,
    )
    assert not is_within(measured(wanted, wide(wanted.values) * 1.1))


def test_a_graph_in_sound_arithmetic_passes_and_a_tenth_more_fails():
    a, b = (uniform(seed, 8, 8, low=0, dtype=BFLOAT16.numpy) for seed in (1, 2))
    wanted = expected(op("matmul", a, b), op("add", PREVIOUS, a), op("sqrt", PREVIOUS))
    sound = np.sqrt(BFLOAT16.rounded(wide(a) @ wide(b)) + a)
    assert is_within(measured(wanted, sound))
    assert Allowance.DEFAULT not in wanted.blind_spots
    assert not is_within(measured(wanted, wide(sound) * 1.1))


def test_without_an_infinity_the_last_binade_holds_numbers():
    wanted = expected(op("cast", f32(256, 416), dataType=str(E4M3)))
    assert measured(wanted, [288, 448]).max_ulp == 1
    assert measured(wanted, [288, 416]).output_hash != measured(wanted, [320, 416]).output_hash


def test_padding_never_wins_a_maximum():
    x = BFLOAT16.rounded([[[[-3, -2]]]])
    pooled = result("maxPool2d", x, windowDimensions=(1, 2), padding=(0, 0, 1, 1))
    assert wide(pooled).ravel().tolist() == [-3, -2, -2]


def test_an_exhaustive_case_is_measured(dtype):
    x = Tensor(dtype=dtype, shape=(2 ** float_format(dtype.numpy).width,), recipe=recipes.Bits())
    as_it_is = {} if dtype is BFLOAT16 else {"saturate": False}
    case = case_of(op("cast", np.zeros(1, dtype.numpy), dataType=str(dtype), **as_it_is)).but(
        inputs={"x0": x}, piece=Piece(of="all", count=1)
    )
    gauge = PieceGauge(case)
    ((graph, inputs),) = gauge.blocks()
    actual = inputs["x0"].copy()
    actual[20:21] = moved(actual[20:21], 3)
    gauge.add(inputs, gauge.expect(graph, inputs), {case.outputs[0]: actual})
    found = gauge.measurement()
    assert (found.max_ulp, found.worst.index, found.histogram) == (3, (20,), (x.size - 1, 0, 1))


def test_values_are_spelt():
    scalars = [*Scalar.first(BFLOAT16.rounded([-1.5, math.inf]), 2), *Scalar.first(E4M3.rounded([448]), 1)]
    spelt = [(show(scalar), hex_bits(scalar)) for scalar in scalars]
    assert spelt == [("-1.5", "0xbfc0"), ("Infinity", "0x7f80"), ("448", "0x7e")]


def test_cases_and_measurements_are_stored_and_judged(dtype, tmp_path):
    case = case_of(op("cast", f32(1.5, 3), dataType=str(dtype))).but(dtype=dtype)
    assert unpack(pack([case])) == (case,)
    (wanted,) = expect_case(case)
    near, far = (measured(wanted, moved(wanted.values, steps)) for steps in (0, 1))
    with closing(Store(tmp_path)) as store:
        run = stored(store, "r", [case], (target("a"), near), (target("b"), far))
        matrix = Matrix.load(store, [run])
        assert [matrix.entry(column, 0).status for column in (0, 1)] == ["pass", "fail"]
        assert [table.dtype for table in matrix.tables] == [dtype]
