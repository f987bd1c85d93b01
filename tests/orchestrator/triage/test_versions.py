import pytest

from opfarm_orchestrator.triage.versions import find_change
from opfarm_suites.errors import BadInput


def find(*rows, places=("device",) * 3):
    """A row is one case over the versions 0, 1, ...: it fails (x), passes (.), or cannot be measured."""

    def measure(version):
        marks = {(str(number), places[number]): row[int(version)] for number, row in enumerate(rows)}
        return {key: mark == "x" for key, mark in marks.items() if mark != " "}

    return find_change([str(number) for number in range(len(rows[0]))], measure)


def change(*rows):
    found = find(*rows)
    return found.before, found.after, found.fixed, found.skipped


@pytest.mark.parametrize("first", range(1, 9))
def test_the_change_is_found_wherever_it_is_and_in_either_direction(first):
    for old, new in ("x.", ".x"):
        assert change(old * first + new * (9 - first)) == (str(first - 1), str(first), old == "x", ())


def test_versions_that_cannot_be_measured_are_skipped_and_named_where_they_hide_the_change():
    assert change("  xx x.. ") == ("5", "6", True, ())
    assert change("xx  ...") == ("1", "4", True, ("2", "3"))


@pytest.mark.parametrize("row", ["  xx...", "...xx  ", " .. xxx"])
def test_a_change_is_found_on_a_worker_that_cannot_install_an_end(row):
    found = find(".......", row, places=("linux", "mac"))

    assert found.followed == (("1", "mac"),)
    assert {row[int(found.before)], row[int(found.after)]} == {"x", "."}


def test_a_worker_that_runs_only_one_version_is_not_said_to_pass():
    with pytest.raises(BadInput, match="both pass wherever both run"):
        find("....", "   x", places=("linux", "mac"))


def test_a_fix_mends_every_case_that_changes_and_a_regression_breaks_any():
    assert change("xx....", "xxxx..", "xxxxxx")[1] == "4"
    assert change("..xxxx", "....xx", "x.....")[1] == "2"


@pytest.mark.parametrize("rows", [("xx....", "xxxx..", "xxxxxx"), ("x.....", "..xxxx", "......")])
def test_only_what_changes_at_that_version_is_said_to(rows):
    found = find(*rows)

    assert (found.followed, found.elsewhere) == ((("1", "device"),), 1)


@pytest.mark.parametrize(
    ("row", "words"), [("x.x", "does not change"), ("...", "both pass"), (" x ", "fewer")]
)
def test_a_range_without_a_change_is_refused(row, words):
    with pytest.raises(BadInput, match=words):
        change(row)
