import math

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.judging.rows import COLUMNS, OUTCOMES, summarize
from opfarm_results.judging.verdict import budget, findings_of, judge
from opfarm_results.measuring.measure import measure
from opfarm_results.records.case_info import CaseInfo, CaseTable
from opfarm_results.records.records import Outcome, Result
from opfarm_results.records.statuses import STATUSES
from opfarm_suites.reference.expected import Expected, Limit
from opfarm_suites.tensor import DType
from tests.results.outputs import LARGEST, after, measured

NAN, INF = math.nan, math.inf


def info(operator="exp", dtype="float32", row=None, has_tolerance=False):
    return CaseInfo(
        "id", "digest", operator, row or operator, DType(dtype), True, None, None, 1, has_tolerance
    )


def named(profile):
    return BUILT_IN.get(profile) or parse_profile("lab.toml", profile)


def verdict(profile, measurement, on=None, **case):
    rows = summarize([Result(case=0, outcome=Outcome.MEASURED, measurement=measurement)])
    verdicts = judge(named(profile), [info(**case)], on or {}, rows)
    return " ".join([STATUSES[verdicts.status[0]], *findings_of(verdicts.findings[0])])


def off_by(steps, **more):
    return measured([1], [after(1, steps)], **more)


@pytest.mark.parametrize(
    ("measurement", "findings", "passes"),
    [
        (off_by(0), "", "default webnn wgsl exact"),
        (off_by(3), "inaccurate", ""),
        (measured([0.0], [-0.0]), "signed-zero", "default webnn wgsl"),
        (measured([after(0, 73)], [0], ulp=32), "flushed-subnormal", "default wgsl"),
        (measured([after(0, 32)], [0], ulp=32), "flushed-subnormal", "default webnn wgsl"),
        (measured([1], [NAN], flushed=[NAN]), "flushed-subnormal", "default wgsl"),
        (measured([INF], [LARGEST]), "non-finite", "webnn wgsl"),
        (measured([1], [NAN]), "non-finite", ""),
        (measured([1], [5], unspecified=[True]), "unspecified", "default webnn wgsl"),
        (measure([Expected("y", np.ones(1, np.float32), {})], {}), "wrong-shape", ""),
    ],
)
def test_what_each_built_in_profile_passes(measurement, findings, passes):
    for profile in BUILT_IN:
        assert (
            verdict(profile, measurement) == f"{'pass' if profile in passes else 'fail'} {findings}".strip()
        )


def test_each_profile_goes_by_its_own_allowance():
    measurement = off_by(5, default=Limit(5), webnn=Limit(4), wgsl=Limit(0, 2**-11))
    assert [verdict(name, measurement) for name in BUILT_IN] == [
        "pass",
        "fail inaccurate",
        "pass",
        "fail inaccurate",
    ]


def test_a_ratio_that_float32_rounds_to_one_still_fails():
    assert verdict("default", off_by(1, default=Limit(0, 2**-23 * (1 - 1e-12)))) == "fail inaccurate"


def test_what_wgsl_leaves_open_is_unspecified():
    open_second = Limit(2, np.array([0, INF]))
    assert verdict("wgsl", measured([1, 1], [1, -7], wgsl=open_second)) == "pass unspecified"
    assert verdict("wgsl", measured([1, 1], [1, NAN], wgsl=open_second)) == "pass non-finite unspecified"
    assert verdict("wgsl", measured([1, 1], [NAN, 1], wgsl=open_second)) == "fail non-finite"
    assert verdict("wgsl", measured([1, 1], [1, 1], wgsl=open_second)) == "pass"
    assert verdict("default", measured([1, 1], [1, NAN], wgsl=open_second)) == "fail non-finite"


@pytest.mark.parametrize("profile", ["default", "webnn", "wgsl", "ulp = 1000"])
def test_no_tolerance_excuses_a_broken_invariant(profile):
    assert verdict(profile, off_by(1, bounds=(0, 1))) == "fail out-of-bounds"
    assert verdict(profile, off_by(1, moved=True)) == "fail not-exact"


@pytest.mark.parametrize("profile", [*BUILT_IN, "ulp = 5"])
def test_a_case_files_tolerance_is_its_budget(profile):
    assert verdict(profile, off_by(9, case=Limit(9)), has_tolerance=True) == "pass"
    assert verdict(profile, off_by(1, case=Limit(0)), has_tolerance=True) == "fail inaccurate"


def test_an_allowance_that_was_not_measured_allows_nothing():
    assert verdict("default", off_by(1), has_tolerance=True) == "fail inaccurate"
    assert verdict("default", off_by(0), has_tolerance=True) == "pass"


def test_flat_limits():
    assert verdict("ulp = 7", off_by(7)) == "pass"
    assert verdict("ulp = 1", off_by(2)) == "fail inaccurate"
    assert verdict("absolute = 0.5", measured([1], [1.5])) == "pass"
    assert verdict("absolute = 0.4", measured([1], [1.5])) == "fail inaccurate"
    assert verdict("absolute = 1e99", measured([1], [INF])) == "fail non-finite"


def test_a_blanket_limit_does_not_excuse_integers():
    wrong = measured([1], [0], "uint8", ulp=0)
    assert verdict("ulp = 2", wrong, operator="equal") == "fail inaccurate"
    assert verdict('rule = {dtype = "float*", ulp = 2}', wrong, operator="equal") == "fail inaccurate"
    assert verdict("ulp = 2", wrong, operator="add", dtype="uint8") == "fail inaccurate"
    assert verdict('rule = {operator = "equal", ulp = 1}', wrong, operator="equal") == "pass"
    assert verdict('rule = {dtype = "*int8", ulp = 1}', wrong, operator="add", dtype="uint8") == "pass"
    assert verdict("ulp = 2", measured([1], [0], "uint8", ulp=1), operator="quantizeLinear") == "pass"


def test_policies():
    zero, flush = measured([0.0], [-0.0]), measured([after(0, 73)], [0])
    assert verdict('signed_zero = "fail"', zero) == "fail signed-zero"
    assert verdict('base = "exact"\nsigned_zero = "pass"', zero) == "pass signed-zero"
    for profile, status in {
        "ulp = 2": "pass",
        'ulp = 99\nsubnormals = "fail"': "fail",
        'ulp = 73\nsubnormals = "measure"': "pass",
        'ulp = 72\nsubnormals = "measure"': "fail",
        'absolute = 1e-40\nsubnormals = "measure"': "pass",
        'absolute = 1e-44\nbase = "webnn"': "fail",
    }.items():
        assert verdict(profile, flush) == f"{status} flushed-subnormal"


RULES = """
ulp = 1
[[rule]]
operator = ["exp", "reduce*"]
ulp = 4
[[rule]]
operator = "exp"
dtype = "float32"
on = { os = "mac*", api = ["metal", "gl"] }
ulp = 8
[[rule]]
row = "pow 30"
ulp = 6
[[rule]]
operator = "exp"
signed_zero = "fail"
"""
MAC = {"os": "macOS", "api": "Metal"}


@pytest.mark.parametrize(
    ("case", "on", "limit", "origin"),
    [
        ({"operator": "log"}, MAC, 1, "the flat limit"),
        ({"operator": "reduceSum"}, MAC, 4, "rule 1"),
        ({}, {"os": "macOS"}, 4, "rule 1"),
        ({"dtype": "float16"}, MAC, 4, "rule 1"),
        ({}, MAC, 8, "rule 2"),
        ({"operator": "pow", "row": "pow 30"}, {}, 6, "rule 3"),
    ],
)
def test_the_last_rule_that_matches_gives_the_limit(case, on, limit, origin):
    assert verdict(RULES, off_by(limit), on, **case) == "pass"
    assert verdict(RULES, off_by(limit + 1), on, **case) == "fail inaccurate"
    assert budget(named(RULES), info(**case), on, off_by(1)) == f"{limit} ULP, by {origin} of lab.toml"


def test_budgets_in_words():
    measurement = off_by(5, default=Limit(2, 2**-13), case=Limit(9))
    words = [
        budget(named(name), info(), {}, measurement)
        for name in ("default", "webnn", "exact", "absolute = 0.001")
    ]
    assert words == [
        "1,024 ULP at the worst element, by the default allowance",
        "2 ULP at the worst element, by the Web Platform Tests' budget",
        "no difference, by the exact profile",
        "an absolute error of 0.001, by the flat limit of lab.toml",
    ]
    own = budget(named("exact"), info(has_tolerance=True), {}, measurement)
    assert own == "9 ULP at the worst element, by the case file's tolerance"
    assert budget(named("default"), info(), {}, None) == "the default allowance"


def test_nothing_unmeasured_looks_like_a_pass_or_a_fail():
    rows = summarize([Result(case=0, outcome=outcome) for outcome in Outcome])
    verdicts = judge(BUILT_IN["exact"], [info()], {}, rows)
    assert [STATUSES[code] for code in verdicts.status] == [
        "error",
        "crash",
        "timeout",
        "unsupported",
        "error",
    ]
    assert not verdicts.findings.any()
    assert not rows["has_ulp"].any()


def test_rows_find_their_cases_in_any_order():
    cases = CaseTable([info("log"), info("exp"), info("log")])
    rows = summarize([Result(case=n, outcome=Outcome.MEASURED, measurement=off_by(3)) for n in (1, 2, 1, 0)])
    assert [STATUSES[code] for code in judge(named(RULES), cases, {}, rows).status] == ["pass", "fail"] * 2
    assert judge(named(RULES), cases, {}, summarize([])).status.size == 0


def test_a_row_keeps_64_bit_figures_and_survives_as_bytes():
    measurement = measured([0], [2**64 - 1], "uint64", default=Limit(1e-300))
    rows = summarize([Result(case=7, outcome=Outcome.MEASURED, measurement=measurement, seconds=0.5)])
    (row,) = np.frombuffer(rows.tobytes(), COLUMNS)
    assert (row["case"], row["max_ulp"], row["seconds"]) == (7, 2**64 - 1, 0.5)
    assert f"{row['output_hash']:016x}" == measurement.output_hash
    assert set(OUTCOMES) == set(Outcome)
