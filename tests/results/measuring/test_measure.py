import math
from collections import Counter
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_results.measuring.measure import BLOCK, measure
from opfarm_results.measuring.merge import merge
from opfarm_results.records.measurement import Deviation, Measurement, Scalar
from opfarm_suites.reference.expected import Allowance, Caveat, Expected, Limit
from tests.results.outputs import LARGEST, TINY, after, measured

NAN, INF = math.nan, math.inf


def counts(measurement):
    return {deviation.value: tally.count for deviation, tally in measurement.deviations.items()}


def test_the_worked_pow_example():
    bases = np.array([0.33435354, 0.57139647, 0.03689031], np.float32)
    baseline = [5.323259448666113e-15, 5.106538125687621e-8, 1.0229478789571165e-43]
    device = [5.323248437237799e-15, 5.1065363493307814e-8, 0]
    result = measured(baseline, device, ulp=32, operands=(bases,))
    assert (result.max_ulp, result.worst.index, result.worst.inputs[0].value) == (26, (0,), bases[0])
    assert result.binades == {-2: 26, -1: 5}
    assert result.histogram == (0, 0, 0, 1, 0, 1)
    assert counts(result) == {"flushed-subnormal": 1}
    assert result.deviations[Deviation.FLUSHED].worst.ulp == 73
    usage = result.usage[Allowance.DEFAULT]
    assert (usage.ratio, usage.over, usage.allowed, usage.flushed) == (26 / 32, 0, 32, 1)


def test_negative_zero_is_not_two_billion_ulp_from_zero():
    result = measured([0.0, 1.0], [-0.0, 1.0], ulp=0)
    assert (result.max_ulp, counts(result)) == (0, {"signed-zero": 1})
    assert measured([-0.0], [0.0]).max_ulp is None


def test_a_flushed_sigmoid_is_not_four_million_ulp():
    result = measured([6.054601485195952e-39, 0.5], [0, 0.5])
    assert (result.max_ulp, counts(result)) == (0, {"flushed-subnormal": 1})
    assert result.deviations[Deviation.FLUSHED].worst.ulp == 4_320_708
    assert result.flushed_abs == 6.054601485195952e-39


@pytest.mark.parametrize(
    ("expected", "actual", "more", "flush"),
    [
        (after(TINY, 1), 0, {}, True),
        (after(TINY, 2), 0, {}, False),
        (9.24e-9, 0, {}, False),
        (2.0**-149, 0, {}, False),
        (2.0**-149, 0, {"ulp": 0}, True),
        (2.0**-148, 0, {"ulp": 1}, True),
        (16 * 2.0**-149, 0, {"ulp": 32}, False),
        (17 * 2.0**-149, 0, {"ulp": 32}, True),
        (2.0**-24, 0, {"dtype": "float16"}, False),
        (1e-5, 0, {"default": Limit(0, 2**-10)}, False),
        (1e-40, 2e-40, {}, False),
        (0, 1e-40, {}, False),
        (0.01, 0, {"flushed": [0]}, True),
        (-92.1, -INF, {"flushed": [-INF]}, True),
        (1, NAN, {"flushed": [NAN]}, True),
        (2 * TINY, after(1.5 * TINY, 2), {"flushed": [1.5 * TINY]}, True),
        (2 * TINY, after(1.5 * TINY, 3), {"flushed": [1.5 * TINY]}, False),
        (2 * TINY, 0, {"flushed": [0.5 * TINY]}, True),
        (1, after(1, 1), {"flushed": [after(1, 1)]}, False),
        (1, 0, {"flushed": [1]}, False),
        (1, 0, {"flushed": [0], "dtype": "uint8", "ulp": 0}, True),
    ],
)
def test_only_what_a_flush_explains_counts_as_one(expected, actual, more, flush):
    result = measured([expected], [actual], **more)
    assert counts(result) == ({"flushed-subnormal": 1} if flush else {})
    assert (result.max_ulp is None) == flush


def test_a_wider_allowance_explains_a_wider_flush():
    result = measured([after(TINY, 100)], [0], wgsl=Limit(177))
    assert result.usage[Allowance.DEFAULT].over == 1
    assert (result.usage[Allowance.WGSL].over, result.usage[Allowance.WGSL].flushed) == (0, 1)


@pytest.mark.parametrize(
    ("expected", "actual", "max_ulp"),
    [
        (after(LARGEST, -1), INF, 2),
        (-LARGEST, -INF, 1),
        (-INF, -LARGEST, None),
        (after(LARGEST, -2), INF, None),
        (INF, -INF, None),
        (1000.693, INF, None),
        (INF, NAN, None),
        (NAN, 0, None),
    ],
)
def test_infinity_is_a_mismatch_unless_the_allowance_reaches_the_threshold(expected, actual, max_ulp):
    result = measured([expected], [actual])
    assert (result.max_ulp, counts(result)) == (max_ulp, {} if max_ulp else {"non-finite": 1})


@pytest.mark.parametrize(("dtype", "other"), [("float32", 0xFFC00123), ("float16", 0xFC01)])
def test_any_nan_equals_any_nan_and_hashes_alike(dtype, other):
    odd = np.array([other, 0], f"u{np.dtype(dtype).itemsize}").view(dtype)
    assert measured([NAN, 0], odd, dtype) == measured([NAN, 0], [NAN, 0], dtype) == measured(odd, odd, dtype)
    assert measured([NAN, 0], odd, dtype).histogram == (2,)
    assert measured([NAN, 0], [NAN, -0.0], dtype).output_hash != measured([NAN, 0], odd, dtype).output_hash


def test_bounds_hold_whatever_the_allowance():
    result = measured([1, 1, 0, 0], [after(1, 1), after(1, -1), -0.0, -INF], ulp=100, bounds=(0, 1))
    assert counts(result) == {"out-of-bounds": 2, "signed-zero": 1, "non-finite": 1}
    assert result.max_ulp == 1
    assert counts(measured([0.3], [0.300048828125], bounds=(0, 0.3))) == {"out-of-bounds": 1}
    assert counts(measured([0.3], [0.3], bounds=(0, 0.3))) == {}


def test_moved_data_must_not_change_but_zeros_and_flushes_keep_their_classes():
    result = measured([1, 2, 3, -0.0, 1e-40], [after(1, 1), NAN, 3, 0, 0], ulp=100, moved=True)
    assert counts(result) == {"not-exact": 2, "non-finite": 1, "signed-zero": 1, "flushed-subnormal": 1}


def test_an_unspecified_element_is_recorded_and_breaks_nothing():
    result = measured([0, 1, 2], [7, 1, 2], unspecified=[True, True, False], moved=True, bounds=(0, 2))
    assert (result.max_ulp, counts(result)) == (0, {"unspecified": 1})


def test_an_unspecified_integer_still_keeps_to_its_bounds():
    result = measured([0, 0], [2, 3], "int32", unspecified=[True, True], moved=True, bounds=(0, 2))
    assert counts(result) == {"unspecified": 2, "out-of-bounds": 1}


def test_64_bit_differences_are_exact():
    assert measured([2**63 - 1], [2**63 - 2], "int64").max_ulp == 1
    result = measured([-(2**63), 5], [2**63 - 1, 5], "int64")
    assert result.max_ulp == result.integer_error == result.worst.ulp == 2**64 - 1
    assert result.histogram == (1, *[0] * 63, 1)


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ({}, "output y is missing, not float32[2,3]"),
        ({"y": np.zeros((3, 2), np.float32)}, "output y is float32[3,2], not float32[2,3]"),
        ({"y": np.zeros((2, 3))}, "output y is float64[2,3], not float32[2,3]"),
    ],
)
def test_a_wrong_shape_is_named_and_nothing_else_is_measured(outputs, words):
    zeros = np.zeros((2, 3), np.float32)
    result = measure([Expected("x", zeros, {}), Expected("y", zeros, {})], {"x": zeros, **outputs})
    assert (result.wrong_shape, result.max_ulp, result.elements) == (words, None, 12)


def test_scalars_views_and_broadcast_operands():
    assert measured(1, after(1, 3), operands=(np.array(2, np.float32),)).worst.index == ()
    values = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    actual = np.asfortranarray(values)
    actual[1, 2] = after(6, 4)
    row = np.broadcast_to(np.array([1, 2, 8], np.float32), (2, 3))
    result = measure([Expected("y", values, {}, operands=(row,))], {"y": actual})
    assert (result.worst.index, result.worst.inputs[0].value, result.binades) == ((1, 2), 8, {3: 4})


def test_swapped_outputs_hash_differently():
    one, two = np.ones(2, np.float32), np.full(2, 2, np.float32)
    expected = [Expected("a", one, {}), Expected("b", two, {})]
    hashes = {
        measure(expected, outputs).output_hash for outputs in ({"a": one, "b": two}, {"a": two, "b": one})
    }
    assert len(hashes) == 2


def random_output(seed, size, dtype, odd_share=0.2):
    """Near misses mixed with every kind of odd pair, under a flat and two varying allowances."""
    random = np.random.default_rng(seed)
    info = np.finfo(dtype)
    signed = f"i{info.bits // 8}"
    edges = np.array([0, info.smallest_subnormal, info.smallest_normal, 1, info.max, INF, NAN], dtype)
    edges = np.concatenate([edges, -edges])

    def mixed(values):
        return np.where(random.random(size) < odd_share, random.choice(edges, size), values)

    expected = mixed((random.standard_normal(size) * 10.0 ** random.integers(-3, 3, size)).astype(dtype))
    misses = random.integers(-6, 7, size) * (random.random(size) < 0.5)
    actual = mixed((expected.view(signed) + misses.astype(signed)).view(dtype))
    with np.errstate(invalid="ignore"):
        absolute = (
            np.nan_to_num(np.abs(expected.astype(float)), posinf=0)
            * float(info.eps)
            * random.uniform(0, 9, size)
        )
    limits = {
        Allowance.DEFAULT: Limit(float(random.choice([2, 8])), absolute),
        Allowance.WEBNN: Limit(float(random.choice([0, 3]))),
        Allowance.WGSL: Limit(0, np.where(random.random(size) < odd_share, INF, absolute * 4)),
    }
    operand = mixed((random.standard_normal(size) * 100).astype(dtype))
    return Expected("y", expected, limits, operands=(operand,)), actual


def by_loop(expected, actual):
    """The definitions, one element at a time in plain Python."""
    info = np.finfo(actual.dtype)
    tiny, top, sign = float(info.smallest_normal), 2.0**info.maxexp, 2 ** (info.bits - 1)
    patterns = [array.view(f"u{actual.itemsize}").tolist() for array in (expected.values, actual)]
    classes, distances, errors, binades = Counter(), [], [], {}
    usage = {
        name: Counter(ratio=0, over=0, flushed=0, non_finite=0, unspecified=False) for name in expected.limits
    }
    for i, (e, a, x) in enumerate(
        zip(*(v.tolist() for v in (expected.values, actual, *expected.operands)), strict=True)
    ):
        if patterns[0][i] == patterns[1][i] or (math.isnan(e) and math.isnan(a)):
            distances.append(0)
            errors.append(0)
            continue
        if e == a:
            classes["signed-zero"] += 1
            continue
        nan = math.isnan(e) or math.isnan(a)
        first, second = (sign - bits[i] if bits[i] >= sign else bits[i] for bits in patterns)
        steps, error = abs(first - second), abs(max(-top, min(top, e)) - max(-top, min(top, a)))
        ratios, flush = {}, {}
        for name, limit in expected.limits.items():
            absolute = float(np.broadcast_to(limit.absolute, actual.shape)[i])
            ratio = min(steps / limit.ulp if limit.ulp else INF, error / absolute if absolute else INF)
            ratios[name] = 0 if absolute == INF else INF if nan else ratio
            if name is Allowance.DEFAULT and math.isinf(e):
                ratios[name] = INF
            usage[name]["unspecified"] |= absolute == INF
            reaches = steps - limit.ulp < 2**info.nmant or error < absolute + tiny
            vanished = abs(e) < tiny and steps > min(limit.ulp, 16)
            flush[name] = a == 0 and (vanished or (math.isfinite(e) and ratios[name] > 1 and reaches))
        if flush[Allowance.DEFAULT]:
            kind = "flushed-subnormal"
        elif nan or (INF in (abs(e), abs(a)) and ratios[Allowance.DEFAULT] > 1):
            kind = "non-finite"
        else:
            kind = None
            distances.append(steps)
            errors.append(error)
            exponent = math.frexp(max(abs(x), tiny / 2))[1] - 1 if math.isfinite(x) else info.maxexp
            binades[exponent] = max(binades.get(exponent, 0), steps)
        classes[kind] += 1
        for name, ratio in ratios.items():
            if flush[name] or kind == "flushed-subnormal":
                usage[name]["flushed"] += ratio > 1
            elif kind:
                usage[name]["non_finite"] += ratio > 1
            else:
                usage[name]["over"] += ratio > 1
                usage[name]["ratio"] = max(usage[name]["ratio"], ratio)
    del classes[None]
    lengths = Counter(distance.bit_length() for distance in distances)
    histogram = tuple(lengths[k] for k in range(max(lengths, default=-1) + 1))
    return max(distances, default=None), max(errors, default=None), classes, histogram, binades, usage


def assert_agrees_with_the_loop(expected, actual):
    result = measure([expected], {"y": actual})
    *figures, usage = by_loop(expected, actual)
    assert [result.max_ulp, result.max_abs, counts(result), result.histogram, result.binades] == figures
    assert {
        name: used.model_dump(exclude={"worst", "allowed", "inconclusive"})
        for name, used in result.usage.items()
    } == usage
    if result.max_ulp:
        assert result.worst.ulp == result.max_ulp
        assert result.worst.actual.value == actual[result.worst.index]
    assert Measurement.model_validate_json(result.model_dump_json()) == result


SEEDS = st.integers(0, 2**32)


@settings(max_examples=100)
@given(SEEDS, st.integers(1, 60), st.sampled_from(["float32", "float16"]), st.sampled_from([0, 0.1, 0.7]))
def test_agrees_with_a_plain_loop(seed, size, dtype, odd_share):
    assert_agrees_with_the_loop(*random_output(seed, size, dtype, odd_share))


@pytest.mark.parametrize(
    ("seed", "dtype", "odd_share"), [(1, "float32", 0), (2, "float16", 0.001), (3, "float32", 0.1)]
)
def test_agrees_with_a_plain_loop_across_blocks(seed, dtype, odd_share):
    assert_agrees_with_the_loop(*random_output(seed, BLOCK + 5000, dtype, odd_share))


@pytest.mark.parametrize("at", [0, BLOCK - 1, BLOCK, 3 * BLOCK])
def test_one_element_barely_outside_is_found_among_many_inside(at):
    expected = np.full(3 * BLOCK + 1, 1.5, np.float32)
    absolute = np.full(expected.shape, 4 * 2.0**-23)
    absolute[at] *= 1 - 1e-12
    actual = np.full_like(expected, after(1.5, 4))
    result = measured(expected, actual, default=Limit(1, absolute), operands=(expected,))
    usage = result.usage[Allowance.DEFAULT]
    assert (usage.over, usage.worst.index, result.binades) == (1, (at,), {0: 4})


@given(st.lists(SEEDS, min_size=3, max_size=3), st.integers(1, 6))
def test_merging_is_associative_and_commutative(seeds, size):
    outputs = [random_output(seed, size, "float16") for seed in seeds]
    a, b, c = (measure([expected], {"y": actual}) for expected, actual in outputs)
    assert merge(merge(a, b), c) == merge(a, merge(b, c)) == merge(c, merge(b, a))
    wrong = measure([outputs[0][0]], {})
    assert merge(merge(a, wrong), c) == merge(wrong, merge(a, c))


@given(SEEDS)
def test_merged_pieces_give_the_figures_of_the_whole(seed):
    whole, actual = random_output(seed, 30, "float32")

    def piece(span):
        limits = {
            name: Limit(limit.ulp, np.broadcast_to(limit.absolute, 30)[span])
            for name, limit in whole.limits.items()
        }
        return measure(
            [Expected("y", whole.values[span], limits, (whole.operands[0][span],))], {"y": actual[span]}
        )

    places = {
        "worst": True,
        "output_hash": True,
        "usage": {"__all__": {"worst", "allowed"}},
        "deviations": {"__all__": {"worst"}},
    }
    merged = reduce(merge, [piece(slice(start, start + 10)) for start in (0, 10, 20)])
    assert merged.model_dump(exclude=places) == piece(slice(None)).model_dump(exclude=places)


def test_a_value_with_more_bits_than_its_type_is_refused():
    assert Scalar(dtype="int8", bits=255).value == -1
    with pytest.raises(ValueError, match="has more bits than int8 holds"):
        Scalar.model_validate_json('{"dtype": "int8", "bits": 256}')


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8"])
def test_a_small_identical_output_measures_as_the_full_comparison_would(dtype, monkeypatch):
    def twice():
        values = np.arange(6, dtype=dtype).reshape(2, 3).T
        more = {"blind_spots": {Allowance.WGSL: "too wide"}, "caveats": {Caveat.ROUNDED_INPUT: "rounded"}}
        limits = {Allowance.DEFAULT: Limit(1, INF), Allowance.WGSL: Limit(2)}
        outputs = [Expected(name, values.copy(), limits, **more) for name in "ab"]
        return measure(outputs, {"a": values, "b": values})

    quick = twice()
    monkeypatch.setattr("opfarm_results.measuring.measure._SMALL", 0)
    assert quick == twice()
    assert quick.usage[Allowance.WGSL].inconclusive == "too wide"
