"""A known failure that becomes another: both the gate and `diff` must notice."""

import numpy as np
import pytest

from opfarm_results.analysis.diff import Kind, diff
from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.expectations_writer import write_expectations
from opfarm_results.judging.profile import parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.measuring.merge import misshapen
from opfarm_results.records.measurement import Deviation, Tally
from tests.results.samples import case, element, measured, stored, target, wrong

CASES = [case("cos/float32/a")]
ALL_NAN = wrong(nans=100)
FLUSH = {Deviation.FLUSHED: Tally(count=90, worst=element(expected=1e-40, actual=0, ulp=71362))}


def matrix(store, result, **options):
    return Matrix.load(
        store, [stored(store, f"r{len(store.runs())}", CASES, (target("a"), result))], **options
    )


def noticed(old, new):
    """The words of the gate and of `diff`, each empty where it sees nothing."""
    known = parse_expectations("known.toml", write_expectations(old))
    assert gate(old, known).passed
    found, changes = gate(new, known), diff(old, new).pairs[0].changes
    assert found.failed == bool(found.unlike)
    return "".join(found.unlike.values()), "".join(c.worse for c in changes if c.kind is Kind.REGRESSION)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (wrong(12), ALL_NAN, "fails as non-finite, and was known as inaccurate"),
        (wrong(12), wrong(12, nans=1), "fails as non-finite"),
        (wrong(12), misshapen(100, "0", "float32[99]"), "fails as wrong-shape"),
        (wrong(12), wrong(101), "max ULP is 101, and was known to be at most 100"),
        (wrong(2**31), wrong(2**31, over=100), "100% of its elements are wrong, and at most 10% were"),
        (wrong(nans=1), ALL_NAN, "100% of its elements"),
        (wrong(nans=60), ALL_NAN, "at most 99% were"),
        (wrong(nans=1), wrong(12, nans=1), "fails as inaccurate"),
    ],
)
def test_a_worse_failure_is_news_and_a_regression(store, old, new, words):
    by_gate, by_diff = noticed(matrix(store, old), matrix(store, new))

    assert words in by_gate
    assert words in by_diff


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (wrong(12), wrong(24, over=2)),
        (wrong(99, over=9), wrong(101, over=11)),
        (wrong(5000, over=90), wrong(12)),
        (wrong(12, nans=1), wrong(12)),
        (wrong(0, nans=1), wrong(9, nans=1)),
        (wrong(12), measured(12, deviations=FLUSH)),
    ],
)
def test_drift_and_what_the_profile_tolerates_are_neither(store, old, new):
    assert noticed(matrix(store, old), matrix(store, new)) == ("", "")


def test_under_a_flat_limit_only_the_elements_over_it_count(store):
    profile = parse_profile("lab.toml", "[[rule]]\nulp = 3")
    old, jitter, spread = (
        matrix(store, measured(12, histogram=histogram, output_hash=f"{n}"), profile=profile)
        for n, histogram in enumerate([(99, 0, 0, 0, 1), (0, 50, 49, 0, 1), (0, 0, 0, 99, 1)])
    )

    assert noticed(old, jitter) == ("", "")
    assert all("100% of its elements" in words for words in noticed(old, spread))


def test_the_largest_integer_error_can_be_written_down(store):
    old = matrix(store, wrong(int(np.iinfo(np.uint64).max)))

    assert noticed(old, matrix(store, ALL_NAN))[0]


@pytest.mark.parametrize(
    ("entry", "excused", "unbounded"),
    [
        ('reason = "inaccurate"', [True, True, False], (1,)),
        ('reason = "inaccurate, flaky"', [True, True, False], (1,)),
        ('reason = "driver bug"', [True, True, True], (1,)),
        ('reason = "driver bug"\nmax_ulp = 12', [True, False, False], ()),
        ('reason = "driver bug"\nfindings = ["Inaccurate", "non-finite"]', [True, True, True], ()),
    ],
)
def test_an_entry_holds_a_failure_to_as_much_as_it_knows(store, entry, excused, unbounded):
    known = parse_expectations("known.toml", f'[[expect]]\ncases = "*"\n{entry}')

    gates = [gate(matrix(store, result), known) for result in (wrong(12), wrong(13), ALL_NAN)]

    assert ([each.passed for each in gates], gates[0].unbounded) == (excused, unbounded)
