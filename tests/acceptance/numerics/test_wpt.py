"""The Web Platform Tests' own cases, judged by their own baselines and budgets."""

import re
from contextlib import closing

from opfarm_results.records.records import Status
from opfarm_suites.files import load
from opfarm_suites.reference.expected import Allowance
from opfarm_worker.backends import numpy, wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, run
from tests.suites.reference.test_wpt_agreement import OFF_IN_WPT


def test_suite_check_agrees_with_all_but_the_case_that_mpmath_refutes(opfarm, wpt_data):
    result = opfarm("suite", "check", str(wpt_data), status=1)
    lines = result.stdout.splitlines()
    agree, disagree, skipped = map(
        int, re.fullmatch(r"(\d+) agree, (\d+) disagree, (\d+) skipped", lines[-1]).groups()
    )
    assert agree > 2400
    assert (disagree, skipped) == (1, 0)
    assert sum(OFF_IN_WPT in line for line in lines) == 1


def test_wasmtime_and_numpy_pass_99_percent_and_the_rest_is_within_the_default_allowance(wpt_data):
    cases = load(wpt_data).cases
    failures = {"wasmtime": [], "numpy": []}
    with closing(open_session(wasmtime.BACKEND, "simd")) as control:
        sessions = {"wasmtime": control, "numpy": open_session(numpy.BACKEND)}
        for case in cases:
            prepared = Prepared(case)
            for name, session in sessions.items():
                verdict = run(session, case, prepared)
                if verdict.status is not Status.PASS:
                    failures[name].append(case.id)
                    assert verdict.measurement.usage[Allowance.DEFAULT].ratio <= 1, (name, case.id)
                    assert run(session, case.but(expected={}, tolerance=None)).status is Status.PASS
    assert all(len(failed) <= len(cases) / 100 for failed in failures.values()), failures
