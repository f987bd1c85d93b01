import numpy as np
import pytest
from pydantic import ValidationError

from opfarm_results.measuring.measure import measure
from opfarm_results.measuring.piece import PieceGauge
from opfarm_suites.cases.recipes import Bits
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.generators.exhaustive import UNARY
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import evaluate, expect

SIZE = 1000
STARTS = {
    "zero": 0,
    "the least normal": 0x007FFE00,
    "tiny": 0x20000000,
    "one": 0x3F7FFE00,
    "where exp overflows": 0x42B17100,
    "infinity, NaN": 0x7F7FFE00,
    "the last NaN": 2**31 - SIZE,
    "minus zero": 2**31,
    "where exp vanishes": 0xC2CFF000,
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("opfarm_results.measuring.piece.BLOCK", 300)


def piece(operator, start, size=SIZE, step=1):
    first = next(case for case in built_in("exhaustive").cases if case.operator == operator)
    x = first.inputs["x"].model_copy(update={"shape": (size,), "recipe": Bits(start=start, step=step)})
    return first.but(inputs={"x": x}, piece=first.piece if step == 1 else None)


def right(case):
    return evaluate(resolve(case), case.make_inputs())["y"].copy()


def spoilt(values):
    """Near misses, and some of every class that is counted apart."""
    random = np.random.default_rng(1)
    bits = values.view(f"u{values.itemsize}")
    bits ^= random.choice(np.array([0, 0, 1, 2, 77], bits.dtype), bits.size)
    if values.dtype.kind == "f":
        values[random.choice(values.size, 40)] = np.resize([0, -0.0, np.nan, np.inf, -3], 40)
    return values


def in_blocks(case, outputs):
    gauge, done = PieceGauge(case), 0
    for graph, inputs in gauge.blocks():
        block = outputs[done : done + inputs["x"].size]
        gauge.add(inputs, gauge.expect(graph, inputs), {"y": block})
        done += inputs["x"].size
    return gauge.measurement()


def figures(measurement):
    """Among elements that are equally bad, the two ways may name different ones."""
    return {
        **measurement.model_dump(exclude={"output_hash", "worst", "usage", "deviations"}),
        "usage": {k: u.model_dump(exclude={"worst", "allowed"}) for k, u in measurement.usage.items()},
        "deviations": {k: (tally.count, tally.worst.ulp) for k, tally in measurement.deviations.items()},
    }


@pytest.mark.parametrize("operator", UNARY)
def test_blocks_and_shortcuts_give_the_figures_of_measuring_all_at_once(operator):
    for where, start in STARTS.items():
        case = piece(operator, start)
        expected = expect(case, resolve(case), case.make_inputs())
        for outputs in (right(case), spoilt(right(case))):
            assert figures(in_blocks(case, outputs)) == figures(measure(expected, {"y": outputs})), where


@pytest.mark.parametrize("place", [0, 299, 300, 451, SIZE - 1])
def test_one_wrong_output_is_found_in_a_block_whose_reference_is_constant(place):
    case = piece("exp", STARTS["tiny"])
    outputs = right(case)
    outputs[place] = 2

    found = in_blocks(case, outputs)

    assert (found.histogram[0], found.max_ulp) == (SIZE - 1, 2**23)
    assert (found.worst.index, found.worst.inputs[0].bits) == ((place,), STARTS["tiny"] + place)


def test_the_hash_tells_outputs_apart_by_value_and_place_but_not_by_the_bits_of_a_nan():
    case = piece("log", 0xBF800000)

    def hash_with(place, value):
        outputs = right(case)
        outputs.view(np.uint32)[place] = value
        return in_blocks(case, outputs).output_hash

    assert hash_with(5, 0x7FC00001) == hash_with(6, 0xFFC00000) == in_blocks(case, right(case)).output_hash
    assert len({hash_with(5, 0x7FC00001), hash_with(5, 1), hash_with(6, 1), hash_with(5, 2)}) == 4


def test_an_output_of_another_type_is_a_wrong_shape():
    case = piece("exp", STARTS["one"])
    assert "float64" in in_blocks(case, right(case).astype(np.float64)).wrong_shape


@pytest.mark.parametrize("operator", [name for name, each in OPERATORS.items() if each.monotonic])
def test_what_is_called_monotonic_is(operator):
    for sign in (0, 2**31):
        values = right(piece(operator, sign + 1, size=0x7F800000 // 30011, step=30011))
        rises, falls = values[1:] >= values[:-1], values[1:] <= values[:-1]
        assert rises.all() or falls.all() or np.isnan(values).all()


def test_a_piece_may_not_wrap_around():
    with pytest.raises(ValidationError, match="consecutive floats"):
        piece("exp", 2**32 - 1, size=2)
