import hashlib
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from opfarm_suites.cases.suite import select, units
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import DESCRIPTIONS, built_in
from tests.suites import pins

SUITES = {"ulp-table": (127, "44543aa4f405927a"), "quick": (445, "9dad54ade05780b6")}
OF_TRANSFORMERS = {"softmax", "gelu", "layerNormalization", "erf", "sqrt", "gather"}


def family(case):
    return case.id.split("/")[2].partition("-")[0]


def fingerprint(cases):
    lines = sorted(f"{case.id} {case.digest} {case.sequence}" for case in cases)
    return len(lines), hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def test_no_case_has_changed_or_gone_and_every_case_is_pinned():
    now, then = pins.current(), pins.recorded()
    assert sorted(then - now)[:10] == [], pins.__doc__
    assert sorted(now - then)[:10] == [], pins.__doc__


def test_a_family_is_selected_by_its_name():
    cases = built_in("standard").cases
    for name in set(map(family, cases)):
        assert set(map(family, select(cases, [f"*/*/{name}*"]))) == {name}


@pytest.mark.parametrize("name", SUITES)
def test_each_smaller_suite_keeps_its_cases(name):
    assert fingerprint(built_in(name).cases) == SUITES[name]


def test_the_pieces_of_each_exhaustive_case_hold_every_input_once():
    ends = {}
    for piece in built_in("exhaustive").cases:
        assert piece.first_bits == ends.get(piece.piece.of, 0)
        ends[piece.piece.of] = piece.first_bits + piece.size
    assert len(ends) >= 30
    assert set(ends.values()) == {2**32}


def test_each_suite_starts_with_the_smaller_one():
    table, quick, standard = (built_in(name).cases for name in ("ulp-table", "quick", "standard"))
    assert quick[: len(table)] == table
    assert standard[: len(quick)] == quick
    assert len(standard) >= 10_000


def test_ids_are_unique_and_need_no_quoting():
    cases = built_in("standard").cases
    assert len({case.id for case in cases}) == len(cases)
    assert [c.id for c in cases if not re.fullmatch(rf"{c.operator}/{c.dtype}/[a-z][\w.-]*", c.id)] == []


def test_the_table_has_its_51_rows_on_thousands_of_ordinary_values():
    cases = built_in("ulp-table").cases
    types = defaultdict(list)
    for case in cases:
        types[case.row].append(case.dtype)
    assert len(types) == 51
    assert list(types)[15:22] == [
        *("pow 0.5", "pow 30", "pow 50", "batchNormalization", "clamp", "conv2d", "conv2d+sigmoid")
    ]
    assert all(dtypes[:2] == ["float32", "float16"] for dtypes in types.values())
    assert [row for row in ("add", "sigmoid", "pow 0.5", "pow 30", "squeeze") if "int32" in types[row]] == [
        *("add", "pow 30", "squeeze")
    ]
    assert all(case.ordinary and case.size >= 2000 for case in cases)


def test_quick_adds_the_operators_of_transformers_and_only_its_sums_are_large():
    table, quick = built_in("ulp-table").cases, built_in("quick").cases
    assert {case.row for case in quick[len(table) :] if case.ordinary} == OF_TRANSFORMERS
    assert {(c.row, c.dtype) for c in quick} == {(c.row, c.dtype) for c in quick if c.ordinary}
    assert {case.dtype for case in quick} == {"float32", "float16", "int32"}
    assert {family(case) for case in quick if case.size > 2**15} == {"sums"}
    assert "cos/float32/huge" in {case.id for case in quick}


def test_the_cases_of_a_sweep_differ_only_in_size():
    sweeps = defaultdict(list)
    for case in built_in("quick").cases:
        if case.sweep:
            sweeps[case.sweep].append(case)
    assert len(sweeps) == 4
    for cases in sweeps.values():
        assert [case.size for case in cases] == [2**power for power in range(23)]
        assert len({case.inputs["x"].recipe for case in cases}) == 1


def test_a_sequence_is_one_run_of_neighbours():
    sequences = [unit for unit in units(built_in("standard").cases) if unit[0].sequence]
    assert len({unit[0].sequence for unit in sequences}) == len(sequences)
    assert min(map(len, sequences)) == 2


def test_standard_keeps_to_its_budget_of_elements():
    cases = built_in("standard").cases
    assert sum(tensor.size for case in cases for tensor in case.inputs.values()) < 300_000_000
    assert 1 <= sum(case.size >= 2**24 for case in cases) <= 5


def test_a_mistyped_suite_gets_a_suggestion():
    with pytest.raises(BadInput, match=r"unknown suite 'standrad'\. Did you mean 'standard'"):
        built_in("standrad")


def test_listing_the_suites_builds_none():
    script = "import opfarm_suites.generators.catalog, sys"
    script += "; sys.exit('opfarm_suites.operators' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    assert list(DESCRIPTIONS)[:3] == ["ulp-table", "quick", "standard"]
