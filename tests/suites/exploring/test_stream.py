from itertools import islice

import pytest

from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.stream import is_drawn, named, units
from tests.suites.exploring import pins


def first(count, *arguments):
    return list(islice(units(*arguments), count))


def test_every_id_on_record_still_draws_the_same():
    recorded = pins.recorded()
    assert set(pins.ids()) <= recorded.keys(), pins.__doc__
    changed = [case_id for case_id, digest in recorded.items() if pins.digest_of(case_id) != digest]
    assert changed[:10] == [], f"{len(changed):,} changed. {pins.__doc__}"


def test_a_seed_repeats_its_stream_from_any_point_and_another_seed_shares_no_id():
    drawn = first(60, 7, [])
    assert drawn[40:] == first(20, 7, [], 40)
    assert len({unit[0].id for unit in drawn + first(60, 8, [])}) == 120


def test_the_id_of_any_member_gives_its_unit_again():
    drawn = first(150, 1, [])
    assert any(len(unit) > 1 for unit in drawn)
    for unit in drawn:
        assert all(is_drawn(case.id) and named(case.id) == unit for case in unit)


@pytest.mark.parametrize(
    ("globs", "wanted"),
    [
        (["max/int64/*"], {"max/int64"}),
        (["max/int64/explore-*"], {"max/int64"}),
        (["sin/*"], {"sin/float32", "sin/float16", "sin/bfloat16"}),
        (["*/uint4/*", "logicalNot*"], {"dequantizeLinear/uint4", "logicalNot/uint8"}),
    ],
)
def test_globs_choose_the_operator_and_the_type(globs, wanted):
    assert {case.id.rpartition("/")[0] for unit in first(60, 1, globs) for case in unit} == wanted


@pytest.mark.parametrize(
    ("glob", "words"),
    [
        ("max", r"Did you mean 'max/\*'"),
        ("max/int64", r"Did you mean 'max/int64/\*'"),
        ("maxx/*", r"Did you mean 'max/\*'"),
        ("sin/int64/*", "names no operator and type"),
        ("*/tails-*", "names no operator and type"),
        ("max/int64/explore-1a*", "names no operator and type"),
        ("", "names no operator and type"),
    ],
)
def test_a_glob_that_cannot_be_drawn_is_refused_before_anything_is(glob, words):
    with pytest.raises(BadInput, match=words):
        units(1, ["add/*", glob])


@pytest.mark.parametrize(
    ("case_id", "words"),
    [
        ("max/int64/explore-1abc", "not a whole id"),
        ("max/int64/explore-", "not a whole id"),
        ("max/int64/explore-1ABCDEFGHJK", "not a whole id"),
        ("max/int64/explore-zabcdefghjk", "edition z of explore.*upgrade opfarm"),
        ("maxx/int64/explore-1abcdefghjk", "Did you mean 'max'"),
        ("sin/int64/explore-1abcdefghjk", "unknown type of sin"),
        ("max/int64/explore-1abcdefghjk-9", "there is no case"),
    ],
)
def test_an_id_that_was_never_drawn_is_refused_with_the_cause(case_id, words):
    assert is_drawn(case_id)
    with pytest.raises(BadInput, match=words):
        named(case_id)


def test_a_glob_or_a_listed_case_is_no_drawn_id():
    assert not any(
        map(is_drawn, ["max/int64/explore-*", "*/int64/explore-1abcdefghjk", "max/int64/ordinary"])
    )
