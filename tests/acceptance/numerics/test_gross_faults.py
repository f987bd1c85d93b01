"""Every case of `standard` that is small enough could have failed."""

import numpy as np
import pytest

from opfarm_results.records.records import Finding, Status
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.reference.expected import Allowance, Caveat
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import verdict_on

SMALL = 2**17
FAULTS = {"zeroed": np.zeros_like, "doubled": lambda y: y + y, "negated": np.negative}


def is_right(output, values):
    same = (values == output.values) | (np.isnan(values) & np.isnan(output.values))
    return np.all(same if output.unspecified is None else same | output.unspecified)


def has_teeth(output):
    return Allowance.DEFAULT not in output.blind_spots and Caveat.NOTHING_SPECIFIED not in output.caveats


@pytest.mark.timeout(1800)  # It runs most of standard, on a core that other tests share.
@pytest.mark.parametrize("kind", ["float32", "float16", "float8", "int"])
@np.errstate(all="ignore")
def test_a_zeroed_doubled_or_negated_output_passes_only_if_it_is_right_or_a_flush(kind):
    cases = [case for case in built_in("standard").cases if kind in case.dtype and case.size <= SMALL]
    escaped, failed = [], 0
    for case in cases:
        prepared = Prepared(case)
        outputs = prepared.expected("float32")
        assert all(map(has_teeth, outputs)), case.id
        for name, fault in FAULTS.items():
            wrong = {output.name: np.asarray(fault(output.values)) for output in outputs}
            if all(is_right(output, wrong[output.name]) for output in outputs):
                continue
            verdict = verdict_on(case, prepared, wrong, "float32")
            failed += verdict.status is Status.FAIL
            if verdict.status is not Status.FAIL and Finding.FLUSHED_SUBNORMAL not in verdict.findings:
                escaped.append((case.id, name))
    assert escaped == []
    assert failed > 2 * len(cases)
