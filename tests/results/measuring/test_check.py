import pytest

from opfarm_results.measuring.check import check
from tests.results.outputs import LARGEST, after
from tests.suites.files.samples import load_tests, load_text, tensor, unary

E = 2.7182817459106445


def exp(name, given, expected, **more):
    return unary("exp", tensor([0, given], [2]), name, tensor([1, expected], [2]), **more)


def ulp(value):
    return {"metric": "ULP", "value": value}


def test_cases_agree_disagree_or_are_skipped(tmp_path):
    suite = load_tests(
        tmp_path,
        exp("within the default", 1, after(E, 32)),
        exp("within its own", 1, after(E, 99), tolerance=ulp(99)),
        exp("within an absolute bound", 1, 2.7, tolerance={"metric": "ATOL", "value": 0.02}),
        unary("relu", tensor([-1], [1]), "a signed zero", tensor(["-0"], [1]), tolerance=ulp(0)),
        exp("off", 1, after(E, 3), tolerance=ulp(2)),
        unary(name="bare"),
    )
    done = check(suite)
    assert (done.agree, [skipped.name for skipped in done.skipped]) == (4, ["s/bare"])
    (off,) = done.disagreements
    assert off.case == "s/off"
    assert off.words == (
        "y[1] is 2.7182825 in the file and 2.7182817 by the reference, 3 ULP apart; "
        "1 of 2 outside the tolerance of 2 ULP"
    )


@pytest.mark.parametrize(
    ("given", "expected", "words"),
    [(1, after(E, 33), "33 ULP apart"), (1, "NaN", "is nan in the file"), (-90, 0, "is 0.0 in the file")],
)
def test_without_a_tolerance_the_default_allowance_decides(tmp_path, given, expected, words):
    (disagreement,) = check(load_tests(tmp_path, exp("off", given, expected))).disagreements
    assert words in disagreement.words
    assert disagreement.words.endswith("outside the default allowance")


def test_only_an_overflow_near_the_threshold_may_stay_finite(tmp_path):
    near, far = exp("near", 88.72284, LARGEST), exp("far", 100, LARGEST)
    assert [found.case for found in check(load_tests(tmp_path, near, far)).disagreements] == ["s/far"]


def test_a_tie_leaves_only_the_tied_indices_open(tmp_path):
    text = (
        'operator = "argMax"\ninput = [1, 3, 3, 0]\noptions.axis = 0\nexpected = "i"\nsweep.i = [0, 1, 2, 3]'
    )
    done = check(load_text(tmp_path, text))
    assert [found.case for found in done.disagreements] == ["s/i=0/argMax", "s/i=3/argMax"]
