import pytest

from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.drawing import MAX_KEPT_WHOLE, draw
from opfarm_orchestrator.protocol import RunRequest, SuiteSource
from opfarm_results.records.exploration import Exploration
from opfarm_suites.cases.packing import pack
from opfarm_suites.errors import BadInput

EXPLORE, QUICK = SuiteSource(name="explore"), SuiteSource(name="quick")


def chosen(*suites, **fields):
    return selection_of(RunRequest(suites=suites or (EXPLORE,), **fields))


def test_a_count_is_met_exactly_and_a_seed_repeats_it():
    longest = chosen(seed=3, count=40).cases
    for count in range(1, 40, 3):
        assert chosen(seed=3, count=count).cases == longest[:count]
    assert chosen(count=3).cases != chosen(count=3).cases


def test_the_cases_do_not_depend_on_where_rounds_end():
    asked, start, cases = Exploration(seed=1, count=100), 0, ()
    while (drawn := draw(asked, start, 7, len(cases))).cases:
        start, cases = drawn.end, cases + drawn.cases
    assert cases == draw(asked, 0, 100, 0).cases


def test_only_a_time_or_a_large_count_goes_in_rounds():
    assert chosen(count=5).ledger is None
    assert chosen(count=5, seconds=60).ledger.cases == 5
    assert len(chosen(count=MAX_KEPT_WHOLE + 1, cases=("neg/*",)).cases) < 300


@pytest.mark.parametrize("suite", [EXPLORE, QUICK])
def test_a_whole_id_is_enough_and_explores_nothing(suite):
    case = chosen(seed=1, count=1).cases[0]
    selection = chosen(suite, cases=(case.id,))
    assert selection.cases[0] == case
    assert selection.exploration is None


def test_a_file_wins_over_the_generator():
    first, *_, other = chosen(seed=1, count=9).cases
    edited = other.but(id=first.id, sequence=None)
    assert chosen(SuiteSource(name="mine.json", cases=pack([edited])), cases=(first.id,)).cases == (edited,)


@pytest.mark.parametrize(
    ("suites", "fields", "words"),
    [
        ((QUICK,), {"seed": 0}, "--seed is for drawn cases"),
        ((QUICK,), {"seconds": 5}, "--for is for drawn cases"),
        ((EXPLORE, QUICK), {}, "cannot share a run with quick"),
        ((EXPLORE,), {"cases": ("abs/int8/explore-10000000000", "neg/*")}, "Run them apart"),
        ((EXPLORE,), {"cases": ("abs/int8/explore-1",)}, "not a whole id"),
    ],
)
def test_what_cannot_be_drawn_is_refused(suites, fields, words):
    with pytest.raises(BadInput, match=words):
        chosen(*suites, **fields)
