import pytest
from pydantic import ValidationError

from opfarm_suites.graph import Graph
from opfarm_suites.record import first_problem

STEP = {"operator": "abs", "inputs": ["x"], "outputs": ["y"]}


def refusal(*steps):
    with pytest.raises(ValidationError) as error:
        Graph(inputs=("x",), steps=steps, outputs=("y",), types={})
    return error.value


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({}, "steps 2: operator: is missing."),
        (STEP | {"operator": 1234}, "steps 2: operator: must be text in quotes."),
        (STEP | {"\x1b[2J": 1}, "steps 2: '\\x1b[2J': is not a known key."),
    ],
)
def test_a_problem_has_a_place_and_a_cause_and_is_safe_to_show(step, words):
    assert first_problem(refusal(STEP, step)) == words


def test_the_value_is_quoted_on_request():
    error = refusal(STEP | {"inputs": ["x", 1234]})

    assert first_problem(error) == "steps 1: inputs 2: must be text in quotes."
    assert first_problem(error, quote=True) == "steps 1: inputs: must be text in quotes, not 1234."
