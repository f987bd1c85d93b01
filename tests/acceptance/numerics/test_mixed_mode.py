"""Arithmetic in a 16-bit type with sums in float32 is sound, so the default allowance must pass ours."""

from contextlib import closing

from opfarm_results.records.records import Status
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators.catalog import built_in
from opfarm_worker.backends import wasmtime
from tests.acceptance.numerics.judging import open_session, run


def test_normalizations_pass_whether_the_mean_or_the_spread_is_the_greater():
    cases = [
        case
        for case in built_in("standard").cases
        if case.dtype in FLOATS_16 and case.operator.endswith("Normalization") and "/cancellation-" in case.id
    ]
    with closing(open_session(wasmtime.BACKEND, "simd", float16="mixed")) as session:
        statuses = {case.id: run(session, case).status for case in cases}

    assert {"cancellation-signed", "cancellation-mean-10"} <= {name.split("/")[2] for name in statuses}
    assert {name: status for name, status in statuses.items() if status is not Status.PASS} == {}
