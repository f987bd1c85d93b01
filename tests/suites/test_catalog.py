import hashlib
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from opfarm_suites.catalog import DESCRIPTIONS, built_in
from opfarm_suites.errors import BadInput
from opfarm_suites.suite import select, units

# Released ids never change, and their inputs only with NUMERICS_VERSION, or stored runs would stop merging
# with new ones. When you add cases, replace their family's line with the one that the failure prints.
FAMILIES = {
    "aliased": (60, "677ff5e47d59cd1c"),
    "bounds": (32, "444a99bb9bdc1396"),
    "broadcast": (683, "7899a25ff2d0e6cc"),
    "cache": (842, "2ed7d77fcf800f2b"),
    "cancellation": (275, "8e9e6a77bfeb2614"),
    "domain": (256, "69ab8005f62e8068"),
    "fusion": (466, "47f271d5f97339e9"),
    "huge": (138, "41e57cde0d1b50fd"),
    "initial": (189, "54d037aee8091127"),
    "integers": (840, "5d2b96ae56414917"),
    "limits": (507, "7d4353f5fd8c106a"),
    "moved": (170, "e634601846d25da9"),
    "narrow": (148, "c80e0d4d0f6cf434"),
    "options": (1270, "f91efd0b1de0e8d2"),
    "ordinary": (460, "2ed74a019a23e0aa"),
    "races": (448, "b1c9df918bbc3108"),
    "range": (528, "4ab8daf1a0df2c0f"),
    "special": (1046, "d19fa48ccc3cc880"),
    "stale": (180, "28d1baa79e38cd3c"),
    "sums": (92, "152cf98df0477e83"),
    "tails": (3174, "0cddf8649b51b138"),
    "ties": (249, "9e2a1a67e490c4f5"),
    "variants": (1185, "fface227188287f1"),
    "window": (1047, "90efe3a79e44b758"),
}
SUITES = {
    "ulp-table": (127, "44543aa4f405927a"),
    "quick": (411, "10ccc7efd2418854"),
    "exhaustive": (7680, "c81619dec24fb8b8"),
}


def family(case):
    return case.id.split("/")[2].partition("-")[0]


def fingerprint(cases):
    lines = sorted(f"{case.id} {case.digest} {case.sequence}" for case in cases)
    return len(lines), hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_keeps_its_ids_and_inputs(name):
    cases = select(built_in("standard").cases, [f"*/*/{name}*"])
    assert {family(case) for case in cases} == {name}
    count, digest = fingerprint(cases)
    assert (count, digest) == FAMILIES[name], f'"{name}": ({count}, "{digest}"),'


def test_every_family_is_pinned():
    assert {family(case) for case in built_in("standard").cases} == set(FAMILIES)


@pytest.mark.parametrize("name", SUITES)
def test_each_other_suite_keeps_its_cases(name):
    assert fingerprint(built_in(name).cases) == SUITES[name]


def test_the_pieces_of_each_exhaustive_case_hold_every_input_once():
    ends = {}
    for piece in built_in("exhaustive").cases:
        assert piece.first_bits == ends.get(piece.piece.of, 0)
        ends[piece.piece.of] = piece.first_bits + piece.size
    assert list(ends.values()) == [2**32] * 30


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


def test_quick_adds_only_extreme_cases_and_only_its_sums_are_large():
    table, quick = built_in("ulp-table").cases, built_in("quick").cases
    assert {(case.row, case.dtype) for case in quick} == {(case.row, case.dtype) for case in table}
    assert not any(case.ordinary for case in quick[len(table) :])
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
    script = "import sys, opfarm_suites.catalog; sys.exit('opfarm_suites.generators' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    assert list(DESCRIPTIONS)[:3] == ["ulp-table", "quick", "standard"]
