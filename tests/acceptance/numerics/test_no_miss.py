"""`standard` catches a planted fault of every known kind, on the operator that has it."""

from collections import defaultdict

import numpy as np
import pytest

from opfarm_results.records.records import Status
from opfarm_suites.cases.suite import units
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import EXTENSIONS
from opfarm_worker.jobs.references import References
from tests.acceptance.numerics.faults import FAULTS
from tests.acceptance.numerics.faults.backend import SOUND, FaultySession
from tests.acceptance.numerics.judging import verdict_on

KINDS = {
    *("intermediate range", "argument reduction", "cancellation", "narrow arithmetic", "builtin domain"),
    *("integers by way of floats", "special values", "initial value", "ties and rounding"),
    *("tails", "one kernel variant", "size limits", "broadcast", "window geometry"),
    *("stale or aliased memory", "races", "cache state", "fusion and layout"),
}


@pytest.fixture(scope="module")
def units_of():
    found = defaultdict(list)
    for unit in units(built_in("standard").cases):
        found[unit[0].operator].append(unit)
    return found


@pytest.fixture(scope="module")
def references():
    return References(2**28)


def first_failure(fault, sequences, references):
    """A job may start at any sequence, so no state is carried from one to the next."""
    session = FaultySession(fault)
    for sequence in sequences:
        session.reset()
        for case in sequence:
            prepared = references.prepare(case)
            faulty = session.run(prepared.graph, prepared.inputs)
            if faulty is None:
                continue
            sound = SOUND.run(prepared.graph, prepared.inputs).arrays
            if all(np.array_equal(faulty[name], sound[name], equal_nan=True) for name in sound):
                continue
            statuses = [verdict_on(case, prepared, arrays).status for arrays in (sound, faulty)]
            if statuses == [Status.PASS, Status.FAIL]:
                return case
    return None


def test_every_kind_is_planted_more_than_once():
    kinds = [fault.kind for fault in FAULTS]
    assert set(kinds) == KINDS
    assert min(map(kinds.count, KINDS)) >= 2


def test_each_operator_that_webnn_lacks_has_one():
    assert {fault.operator for fault in FAULTS} >= EXTENSIONS


@pytest.mark.parametrize(
    "fault",
    sorted(FAULTS, key=lambda fault: fault.operator),
    ids=lambda fault: f"{fault.operator}-{fault.kernel.__name__}",
)
def test_standard_fails_a_case_that_passes_without_the_fault(fault, units_of, references):
    case = first_failure(fault, units_of[fault.operator], references)
    assert case is not None, f"no case of {fault.operator} finds this fault of the kind {fault.kind!r}"
    assert (case.operator, case.id.split("/")[0]) == (fault.operator, fault.operator)
