import json

import pytest

from opfarm_results import reports
from opfarm_results.analysis.diff import diff
from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.expectations_writer import write_expectations
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Confirmation, Nature
from opfarm_results.records.measurement import Deviation, Tally
from opfarm_results.records.records import Finding, Status
from opfarm_results.wording.commands import reproduce
from opfarm_results.wording.evidence import explain
from opfarm_suites.cases.suite import select
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import built_in
from tests.results.samples import case, element, inconclusive, measured, stored, target

WHOLE = "exp/float32/exhaustive"


@pytest.fixture(scope="module")
def pieces():
    return select(built_in("exhaustive").cases, [WHOLE])


def column(name, **changes):
    """Every piece is 1 ULP off, but for those that `changes` names in hex."""
    usual = measured(1, histogram=(99, 1), binades={0: 1})
    return target(name), *(changes.get(f"x{number:02x}", usual) for number in range(256))


def test_pieces_fold_into_one_result_with_the_maximum_its_input_the_histogram_and_the_binades(store, pieces):
    worst = measured(3, element(x=2.0, ulp=3), histogram=(98, 0, 2), binades={1: 3})
    run = stored(store, "r", [case("abs/float32/a"), *pieces], (target("a"), 0, *column("a", x40=worst)[1:]))

    matrix = Matrix.load(store, [run])

    assert [(each.id, each.size) for each in matrix.cases] == [("abs/float32/a", 1), (WHOLE, 2**32)]
    found = matrix.entry(0, 1).result.measurement
    assert (found.max_ulp, found.worst.index, found.worst.inputs[0].value) == (3, (0x40000000,), 2.0)
    assert (found.histogram, found.binades) == ((255 * 99 + 98, 255, 2), {0: 1, 1: 3})
    assert json.loads(reports.render(matrix, "json"))["results"][1]["binades"] == {"0": 1, "1": 3}
    assert matrix.complete
    assert b"max ULP is the true maximum" in reports.render(matrix, "table", width=200)


def test_a_case_with_a_piece_unmeasured_neither_passes_nor_shows_a_maximum(store, pieces):
    lacks = {"a": None, "b": "error", "c": "unsupported", "d": "crash"}
    run = stored(store, "r", pieces, *(column(name, x80=what) for name, what in lacks.items()))

    matrix = Matrix.load(store, [run])

    results = json.loads(reports.render(matrix, "json"))["results"]
    assert [each["status"] for each in results] == ["missing", "error", "unsupported", "crash"]
    assert [each["max_ulp"] for each in results] == [None] * 4
    assert [each["pieces"] for each in results] == [{"measured": 255, "total": 256}] * 4
    assert [cell.max_ulp for cell in matrix.tables[0].rows["exp"]] == [None] * 4
    assert explain(matrix.entry(0, 0), matrix.profile) == "only 255 of its 256 pieces were measured."
    assert b"true maximum" not in reports.render(matrix, "table", width=200)
    assert b"Nothing was measured" not in reports.render(Matrix.load(store, [run], on=["backend=a"]), "table")


def test_a_failure_shows_before_the_run_is_complete_and_names_its_piece(store, pieces):
    run = stored(store, "r", pieces, column("a", x01=20, x3f=99, x80=None))

    matrix = Matrix.load(store, [run])

    entry = matrix.entry(0, 0)
    assert (entry.status, entry.result.measurement.max_ulp, matrix.complete) == (Status.FAIL, 99, False)
    assert f"--case {WHOLE}/3f " in reproduce(entry)
    for form in ("table", "csv", "junit"):
        assert b"nly 255 of its 256 pieces" in b" ".join(reports.render(matrix, form).split()), form


@pytest.mark.parametrize("deviation", [Deviation.NON_FINITE, Deviation.FLUSHED, Deviation.UNSPECIFIED])
def test_a_maximum_that_leaves_some_outputs_out_is_not_called_the_true_one(store, pieces, deviation):
    odd = measured(1, deviations={deviation: Tally(count=1, worst=element())})
    run = stored(store, "r", pieces, column("a", x80=odd))

    table = reports.render(Matrix.load(store, [run]), "table", width=200)

    assert b"true maximum" not in table
    assert b"Run on every input, but max ULP leaves out" in table


def test_a_failure_that_is_measured_in_part_may_regress_but_does_not_drift(store, pieces):
    columns = {"good": {}, "bad": {"x01": 20, "x3f": 99}, "part": {"x01": 20, "x3f": None}}
    good, bad, part = (
        Matrix.load(store, [stored(store, name, pieces, column("a", **changes))])
        for name, changes in columns.items()
    )

    assert [(pair.changes, pair.unmeasured) for pair in diff(bad, part).pairs] == [((), 1)]
    assert [change.kind for change in diff(good, part).pairs[0].changes] == ["regression"]


def test_a_diff_of_a_whole_case_and_a_piece_says_how_to_compare_them(store, pieces):
    runs = stored(store, "whole", pieces, column("a")), stored(store, "piece", pieces[:1], column("a")[:2])

    with pytest.raises(BadInput, match=f"--case {WHOLE}/00 compares"):
        diff(*(Matrix.load(store, [run]) for run in runs))
    assert diff(*(Matrix.load(store, [run], cases=[f"{WHOLE}/00"]) for run in runs)).pairs[0].compared == 1


def test_a_flaky_crash_of_a_piece_is_flaky_in_the_whole(store, pieces):
    run = stored(store, "r", pieces, column("a", x80="crash"))
    flaky = Confirmation(target="a", case=0x80, nature=Nature.FLAKY, failed=2, tries=5)
    store.confirm("r", "a", [(flaky, None)])

    assert Matrix.load(store, [run]).entry(0, 0).findings == (Finding.FLAKY,)


def test_some_pieces_never_go_by_the_name_of_the_whole(store, pieces):
    run = stored(store, "r", pieces, column("a"))
    shorter = stored(store, "s", pieces[1:], column("a")[:-1])

    chosen = Matrix.load(store, [run], cases=[f"{WHOLE}/3f"])

    assert [each.id for each in chosen.cases] == [f"{WHOLE}/3f"]
    assert b"Only some pieces of exp/float32/exhaustive" in reports.render(chosen, "table", width=200)
    assert len(Matrix.load(store, [shorter]).cases) == 255
    assert [each.id for each in Matrix.load(store, [run], cases=[WHOLE]).cases] == [WHOLE]


def test_runs_that_each_have_half_merge_into_the_whole_on_every_device(store, pieces):
    here, there = target("a"), target("b", worker="lab")
    halves = [
        stored(store, name, half, (here, *[ulp] * 128), (there, *[ulp + 2] * 128))
        for name, half, ulp in (("r", pieces[128:], 1), ("s", pieces[:128], 2))
    ]

    devices = Matrix.load(store, halves).by_device()

    entries = [entry for device in devices for entry in device.matrix.entries(0)]
    assert [(e.case.id, e.result.measurement.max_ulp) for e in entries] == [(WHOLE, 2), (WHOLE, 4)]


def test_pieces_fold_only_within_one_version_of_the_numerics(store, pieces):
    half = stored(store, "half", pieces[:128], column("a")[:129], numerics=1)
    rest = stored(store, "rest", pieces[128:], column("a")[:129], numerics=2)
    old = stored(store, "old", pieces, column("a"), numerics=1)
    new = stored(store, "new", pieces, column("a", x3f=99), numerics=2)

    assert len(Matrix.load(store, [half, rest]).cases) == 256
    then, now = Matrix.load(store, [old, new]).entries(0)
    assert then.case.id != now.case.id
    assert (then.status, now.status) == (Status.PASS, Status.FAIL)
    assert f"--case {WHOLE} " in reproduce(then)
    assert f"--case {WHOLE}/3f " in reproduce(now)


def test_a_known_failure_does_not_hide_the_inconclusive_pieces_of_its_case(store, pieces):
    old = Matrix.load(store, [stored(store, "old", pieces, column("a", x40=99))])
    new = Matrix.load(store, [stored(store, "new", pieces, column("a", x40=99, x41=inconclusive()))])
    known = write_expectations(old)
    accepting = parse_expectations("k", known.replace('["fail"]', '["fail", "inconclusive"]'))

    found = gate(new, parse_expectations("k", known))

    assert (found.passed, found.failed) == (False, False)
    assert not diff(old, new).whole
    assert gate(new, accepting).passed
    assert gate(new, parse_expectations("k", write_expectations(new, accepting))).passed
