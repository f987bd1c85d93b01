"""What every operator's record must hold. A new operator gets these tests with no edit here."""

import mpmath
import numpy as np
import pytest

from opfarm_suites.generators.catalog import built_in
from opfarm_suites.generators.description import described
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical
from opfarm_suites.operators import OPERATORS, defined_in
from opfarm_suites.operators.definition import FLOATS, Kind, Operator, snake_case
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import evaluate
from tests.suites.calls import expect_case, outside, results


def having(field):
    return [name for name, operator in OPERATORS.items() if getattr(operator, field)]


def sample(name, dtype):
    return case("sample", dtype, typical(name, dtype, (6, 7), ordinary_data(name, dtype)))


def test_an_operator_that_wpt_has_no_data_for_brings_its_own_oracle():
    for name in OPERATORS.keys() - {operator.name for operator in defined_in("webnn")}:
        operator = OPERATORS[name]
        assert operator.precise or operator.examples, f"{name} needs `precise` or `examples`"
        if operator.elementwise and operator.kind in (Kind.FLAT, Kind.COMPOSITE):
            assert operator.precise or operator.side, f"{name} needs `precise` to be rounded correctly"


@pytest.mark.parametrize(("name", "dtype"), list(typed(having("precise"), FLOATS)))
def test_the_reference_agrees_with_the_precise_formula(name, dtype):
    member = sample(name, dtype)
    graph, inputs = resolve(member), member.make_inputs()
    options = {snake_case(option): value for option, value in graph.steps[0].options.items()}
    rows = zip(*(x.ravel().tolist() for x in inputs.values()), strict=True)
    with mpmath.workprec(400):
        true = [float(OPERATORS[name].precise(mpmath.mp, *map(mpmath.mpf, row), **options)) for row in rows]
    assert evaluate(graph, inputs)["y"].ravel().tolist() == dtype.rounded(true).tolist()


def test_the_reference_gives_each_worked_example():
    for name in having("examples"):
        for example in OPERATORS[name].examples:
            found = results(name, *example.operands, **example.options)[0]
            np.testing.assert_array_equal(found, example.answer, err_msg=name, strict=True)


def test_each_decomposition_is_within_the_allowance_on_the_ordinary_cases():
    decomposed = having("decomposition")
    for member in built_in("standard").cases if decomposed else ():
        if member.operator in decomposed and member.ordinary and len(member.steps) == 1:
            found = evaluate(resolve(member).decompositions[0], member.make_inputs())
            for wanted in expect_case(member):
                assert not outside(wanted, found[wanted.name]).any(), member.id


@pytest.mark.parametrize("name", OPERATORS)
def test_the_description_names_every_operand_and_option(name):
    operator = OPERATORS[name]
    rows = [text for label, text in described(operator) if label.endswith(("operand", "option"))]
    assert [row.split()[0].rstrip(":,") for row in rows] == [
        *operator.operands,
        *operator.named,
        *operator.parameters,
    ]


def test_an_operator_that_rounds_needs_a_budget():
    with pytest.raises(ValueError, match="cbrt rounds, so its record needs a budget"):
        Operator("cbrt", np.cbrt, Kind.FLAT)
