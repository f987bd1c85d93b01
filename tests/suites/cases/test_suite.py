import numpy as np
import pytest

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.suite import select, units
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step


def named(case_id, sequence=None):
    return Case(
        id=case_id,
        operator="abs",
        row="abs",
        dtype="float32",
        sequence=sequence,
        inputs={"x": Tensor.of(np.ones(1, np.float32))},
        steps=(Step(operator="abs", inputs=("x",), outputs=("y",)),),
        outputs=("y",),
    )


CASES = (
    named("cos/float32/ordinary"),
    named("cos/float32/huge"),
    named("reduceSum/int32/tails-7"),
    named("matmul/float32/cache-1", "twins"),
    named("matmul/float16/cache-2", "twins"),
    named("file/add [2, 3] tensor"),
    named("other/first", "twins"),
)


def ids(*globs):
    return [case.id for case in select(CASES, globs)]


def test_no_globs_select_everything():
    assert select(CASES, []) == CASES


def test_cases_keep_their_order_and_come_once():
    assert ids("*/tails*", "*/huge", "cos/*") == [case.id for case in CASES[:3]]


def test_an_id_with_brackets_matches_itself():
    assert ids("file/add [2, 3] tensor") == ["file/add [2, 3] tensor"]
    assert ids("cos/*/[h]uge") == ["cos/float32/huge"]


def test_a_sequence_is_selected_whole_and_ends_with_its_neighbours():
    assert ids("*/float16/*") == ["matmul/float32/cache-1", "matmul/float16/cache-2"]
    assert [len(unit) for unit in units(CASES)] == [1, 1, 1, 2, 1, 1]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("coss/*", "cos/*"),
        ("cos", "cos/*"),
        ("coss", "cos/*"),
        ("COS/*", "cos/*"),
        (" cos/* ", "cos/*"),
        ("reducesum/*", "reduceSum/*"),
        ("cos/float32", "cos/float32/*"),
        ("cos/flaot32/hueg", "cos/float32/huge"),
        ("float16", "*/float16/*"),
        ("huge", "*/huge"),
        ("tails", "*/tails*"),
        ("*/*/tials*", "*/*/tails*"),
        ("add [2, 3] tensor", "file/add [2, 3] tensor"),
    ],
)
def test_a_glob_that_matches_nothing_suggests_what_was_meant(typed, meant):
    with pytest.raises(BadInput) as error:
        select(CASES, ["cos/*", typed])
    assert str(error.value) == f"no case matches {typed!r}. Did you mean {meant!r}?"


@pytest.mark.parametrize("typed", ["zzzzzz", "", "[", "[z-a]"])
def test_a_glob_like_nothing_shows_an_id(typed):
    with pytest.raises(BadInput, match=r"Ids look like .cos/float32/ordinary"):
        select(CASES[:3], [typed])
