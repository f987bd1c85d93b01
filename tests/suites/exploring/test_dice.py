from collections import Counter

import pytest

from opfarm_suites.exploring.dice import Dice


def test_its_words_are_those_of_splitmix64():
    dice = Dice("any")
    dice._state = 0
    assert [dice.word(), dice.word()] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_a_sub_stream_depends_only_on_the_names():
    fresh, rolled = Dice("a"), Dice("a")
    rolled.word()
    assert fresh.sub("x").word() == rolled.sub("x").word()
    assert len({fresh.sub("x").word(), fresh.sub("y").word(), Dice("b").sub("x").word(), fresh.word()}) == 4


@pytest.mark.parametrize(
    ("roll", "shares"),
    [
        (lambda dice: dice.between(-1, 1), {-1: 1 / 3, 0: 1 / 3, 1: 1 / 3}),
        (lambda dice: dice.chance(0.25), {True: 0.25, False: 0.75}),
        (lambda dice: dice.weighted({"a": 1, "never": 0, "b": 4}), {"a": 0.2, "b": 0.8}),
        (lambda dice: "".join(dice.shuffled("ab")), {"ab": 0.5, "ba": 0.5}),
    ],
)
def test_each_outcome_has_its_share(roll, shares):
    dice = Dice("shares")
    counts = Counter(roll(dice) for _ in range(5000))
    assert {outcome: count / 5000 for outcome, count in counts.items()} == pytest.approx(shares, abs=0.03)
