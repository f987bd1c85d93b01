"""The control passes every case of `standard`, with the outputs and the allowances that are on record."""

import pytest

from opfarm_suites.generators.catalog import built_in
from tests.acceptance.numerics import control


def test_every_case_is_on_record_as_a_pass():
    rows = control.recorded()
    assert rows.keys() == {case.id for case in built_in("standard").cases}, control.__doc__
    assert {(row["status"], row["findings"]) for row in rows.values()} == {
        ("pass", ""),
        ("pass", "unspecified"),
    }


@pytest.mark.timeout(1800)  # It runs all of standard, on a core that other tests share.
def test_the_control_measures_what_is_on_record():
    rows, changed = control.recorded(), []
    for now in control.measured(case for case in built_in("standard").cases if case.id in rows):
        then = rows[now["case"]]
        close = control.figures(now) == pytest.approx(control.figures(then), rel=0.01, abs=0)
        if not (close and all(now[name] == then[name] for name in control.EXACT)):
            changed.append((then, now))
    assert changed[:10] == [], f"{len(changed):,} cases changed"
