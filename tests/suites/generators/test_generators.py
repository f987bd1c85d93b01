"""The generated cases are valid, cover every operator, and have the properties that their families claim."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest

from opfarm_suites.cases.suite import select, units
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.generators.notation.covering import three_way
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import MOVES, UNARY
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.operators.samples import BF16, F16, F32, uniform
from opfarm_suites.reference.evaluation import true_values
from opfarm_suites.reference.reference import evaluate, expect


@pytest.fixture(scope="module")
def resolved():
    return [(member, resolve(member)) for member in built_in("standard").cases]


def chosen(*globs):
    return select(built_in("standard").cases, globs)


def test_every_case_is_valid_and_tests_its_operator(resolved):
    for member, graph in resolved:
        assert member.operator in {step.operator for step in graph.steps}, member.id
        for tensor in member.inputs.values():
            tensor.recipe.check(tensor.dtype)


def test_every_operator_has_a_headline_in_every_type():
    headlines = chosen("*/*/ordinary")
    assert all(member.ordinary for member in headlines)
    allowed = {(name, dtype) for name, operator in OPERATORS.items() for dtype in operator.dtypes}
    assert {(member.row, member.dtype) for member in headlines} == allowed


def test_ordinary_inputs_have_a_specified_and_varied_answer():
    for member in chosen("*/*/ordinary*"):
        for expected in expect(member, resolve(member), member.make_inputs()):
            values = expected.values
            assert np.isfinite(values).all(), member.id
            assert values.min() < values.max() or (values.ndim == 0 and len(member.outputs) > 1), member.id
            # Small integers sometimes tie for the maximum.
            assert expected.unspecified is None or expected.unspecified.mean() < 0.1, member.id


def test_every_option_takes_two_values_in_every_type(resolved):
    seen = defaultdict(set)
    for member, graph in resolved:
        if len(graph.steps) == 1:
            step, operator = graph.steps[0], OPERATORS[member.operator]
            for name in operator.options:
                seen[member.operator, member.dtype, name].add(step.options.get(name))
            for name in operator.named:
                seen[member.operator, member.dtype, name].add(name in step.named)
    assert [key for key, values in seen.items() if len(values) < 2] == []


def test_every_operand_type_is_used(resolved):
    seen = {
        (step.operator, role, graph.types[name].dtype)
        for _, graph in resolved
        for step in graph.steps
        for role, name in OPERATORS[step.operator].roles(step)
    }
    allowed = {
        (name, role, dtype)
        for name, operator in OPERATORS.items()
        for role, dtypes in operator.other_dtypes.items()
        for dtype in dtypes
    }
    assert allowed - seen == set()


def is_exact_in_any_order(member, graph):
    """Whole numbers whose magnitudes add up to no more than the mantissa holds are never rounded."""
    inputs = member.make_inputs()
    if not all((x == np.round(x)).all() for x in inputs.values()):
        return False
    steps = [
        step.model_copy(
            update={
                "operator": "add" if step.operator == "sub" else step.operator,
                "options": {k: abs(v) if k in ("alpha", "beta") else v for k, v in step.options.items()},
            }
        )
        for step in graph.steps
    ]
    magnitudes = {name: np.abs(x) for name, x in inputs.items()}
    with np.errstate(over="ignore"):
        values = true_values(graph.model_copy(update={"steps": steps}), magnitudes)
    return all(float(x.max()) <= {F16: 2**11, BF16: 2**8}.get(member.dtype, 2**24) for x in values.values())


def test_exact_cases_are_exact(resolved):
    arithmetic = [
        (member, graph)
        for member, graph in resolved
        if member.exact and member.dtype.is_float and any(step.operator not in MOVES for step in graph.steps)
    ]
    assert len(arithmetic) > 3000
    others = {member.id for member, graph in arithmetic if not is_exact_in_any_order(member, graph)}
    # The next two tests show why these are exact.
    assert others == {member.id for member in chosen("*/narrow-identity*", "quantizeLinear/*/ties-to-*int*")}


def test_a_product_with_the_identity_is_its_other_operand():
    for member in chosen("*/narrow-identity*"):
        x, weights = member.make_inputs().values()
        assert np.array_equal(weights.squeeze(), np.eye(len(weights)))
        assert np.array_equal(evaluate(resolve(member), member.make_inputs())["y"], x)


def test_quantized_ties_divide_by_a_power_of_two():
    for member in chosen("quantizeLinear/*/ties-to-*int*"):
        x, scale, _ = member.make_inputs().values()
        assert scale.item() == 0.25
        assert (x / scale % 1 == 0.5).sum() >= 16


def test_a_sum_past_the_mantissa_is_not_taken_for_exact():
    (long,) = chosen("reduceSum/float32/tails-columns-4097")
    halved = long.but(dtype=F16, inputs={"x": long.inputs["x"].model_copy(update={"dtype": F16})})
    assert not is_exact_in_any_order(halved, resolve(halved))


@pytest.mark.parametrize("operator", [name for name in UNARY if name != "logicalNot"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_unary_operator_gets_every_16_bit_value(operator, dtype):
    inputs = [member.make_inputs()["x"] for member in chosen(f"{operator}/{dtype}/range-every*")]
    assert np.array_equal(np.sort(np.concatenate(inputs).view(np.uint16)), np.arange(2**16))


def test_the_last_element_of_a_tail_decides_the_answer():
    for member in chosen(*(f"{name}/*/tails-columns-6?" for name in ("reduce*", "arg*", "matmul"))):
        graph, inputs = resolve(member), member.make_inputs()
        right = evaluate(graph, inputs)["y"]
        inputs["x"][:, -1] = (
            inputs["x"][:, 0]
            if member.operator.startswith("arg")
            else member.operator.endswith(("Min", "Product"))
        )
        assert not np.array_equal(evaluate(graph, inputs)["y"], right), member.id


def test_twins_differ_and_repeats_do_not():
    assert all(first.digest != second.digest for first, second in units(chosen("*/*/cache*")))
    assert all(len({member.digest for member in unit}) == 1 for unit in units(chosen("*/*/races*")))


@pytest.mark.parametrize("rows", [2 * 8192 + 1, 2 * 16384 + 1])
def test_twins_cross_a_size_class_in_both_orders(rows):
    orders = units(chosen(f"matmul/float32/cache-rows{rows}-*"))
    assert [[member.inputs["x"].shape for member in unit] for unit in orders] == [
        [(2, 2), (rows, 2)],
        [(rows, 4), (4, 4)],
    ]


@pytest.mark.parametrize("levels", [(2, 2, 2), (5, 4, 4, 3, 2, 2), (5, 4, 4, 3, 4, 2, 4, 2)])
def test_three_way_covers_every_triple(levels):
    rows = list(three_way(*levels))
    for factors in combinations(range(len(levels)), 3):
        met = {tuple(row[factor] for factor in factors) for row in rows}
        assert met == set(product(*(range(levels[factor]) for factor in factors)))


def test_seeds_come_from_the_id_and_the_operand():
    def seeds(variant):
        result = call("add", Operand((3,), uniform(0, 1)), Operand((3,), uniform(0, 1)))
        return [tensor.recipe.seed for tensor in case(variant, F32, result).inputs.values()]

    assert seeds("one") == seeds("one")
    assert len({*seeds("one"), *seeds("two")}) == 4


def test_one_operand_given_twice_is_one_input():
    (aliased,) = chosen("mul/float32/aliased")
    assert aliased.steps[0].inputs == ("x", "x")
