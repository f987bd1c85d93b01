"""The control passes a fixed sample of `standard`."""

import zlib
from contextlib import closing

import numpy as np
import pytest

from opfarm_results.records.records import Finding, Status
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, run, verdict_on
from tests.suites.calls import case_of, f32, op


@pytest.fixture(scope="module")
def sample():
    """A tenth, picked by id so that new cases displace none. Also headlines, zeros and underflows."""
    cases = built_in("standard").cases
    always = select(
        cases,
        [
            "*/special-zeros",
            "*/special-subnormals",
            "gelu/*/cancellation*",
            "*/uint8/ordinary",
            "*/float32/ordinary",
        ],
    )
    tenth = [case for case in cases if zlib.crc32(case.id.encode()) % 10 == 0 and case.size < 2**17]
    return [(case, Prepared(case)) for case in {case.id: case for case in (*always, *tenth)}.values()]


@pytest.fixture(scope="module")
def verdicts(sample):
    found = {}
    for variant in ("scalar", "simd"):
        with closing(open_session(wasmtime.BACKEND, variant)) as session:
            found[variant] = {case.id: run(session, case, prepared) for case, prepared in sample}
    return found


def test_the_sample_has_every_operator(sample):
    assert len(sample) > 1500
    assert {case.operator for case, _ in sample} == set(OPERATORS)


@pytest.mark.parametrize("variant", ["scalar", "simd"])
def test_the_control_passes_and_shows_nothing_but_what_is_left_open(variant, verdicts):
    assert {
        case: (verdict.status, verdict.findings)
        for case, verdict in verdicts[variant].items()
        if verdict.status is not Status.PASS or verdict.findings not in ((), (Finding.UNSPECIFIED,))
    } == {}


def test_simd_gives_the_bits_of_scalar(verdicts):
    scalar, simd = (
        {case: v.measurement.output_hash for case, v in found.items()} for found in verdicts.values()
    )
    assert scalar == simd


@pytest.mark.parametrize(
    ("row", "passing"),
    [
        ((1, 5, 5, 1), [1, 2]),
        ((1, 5, 2, 1), [1]),
        ((1, np.nan, 5, 1), [0, 1, 2, 3]),
        ((0, 1e-40, 1e-40, -1), [0, 1, 2]),
    ],
)
def test_any_index_of_a_tie_passes_and_none_outside_it(row, passing):
    case = case_of(op("argMax", f32(*row), axis=0))
    prepared = Prepared(case)
    verdicts = {
        index: verdict_on(case, prepared, {"y0.0": np.array(index, np.int32)}) for index in range(-1, 5)
    }
    assert [index for index, verdict in verdicts.items() if verdict.status is Status.PASS] == passing
