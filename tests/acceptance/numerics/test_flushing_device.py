"""opfarm's lowering passes on a device that flushes subnormals and fuses multiply-adds, as real GPUs do."""

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.traits import MultiplyAdd, Subnormals
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.jobs.traits import measure_traits
from tests.acceptance.numerics.judging import open_session, verdict_on
from tests.suites.calls import case_of, f32, op
from tests.support.backends import flushing

TINY = 2.0**-130
RELEVANT = [
    *(
        f"*/float32/{kind}*"
        for kind in ("special-subnormals", "range-exponents", "range-near-log", "range-wide", "cancellation")
    ),
    *(f"*/bfloat16/{kind}*" for kind in ("special-subnormals", "range-wide")),
]


def test_the_device_flushes_and_fuses_but_not_in_moves():
    session = open_session(flushing.BACKEND)
    traits = measure_traits(lambda experiments: [session.run(*each).arrays for each in experiments]).float32
    moved = Prepared(case_of(op("reverse", f32(TINY, 1))))

    assert (traits.subnormals, traits.multiply_add) == (Subnormals.FLUSHED, MultiplyAdd.FUSED)
    assert session.run(moved.graph, moved.inputs).arrays["y0.0"].tolist() == [1, TINY]


def test_the_lowering_passes_on_it():
    session, failed, flushed = open_session(flushing.BACKEND), [], set()
    for case in (case for case in select(built_in("standard").cases, RELEVANT) if case.size < 2**16):
        prepared = Prepared(case)
        outputs = session.run(prepared.graph, prepared.inputs)
        for profile in ("default", "wgsl"):
            verdict = verdict_on(case, prepared, outputs.arrays, outputs.computed_as, BUILT_IN[profile])
            if verdict.status is Status.FAIL:
                failed.append((case.id, profile))
            if Finding.FLUSHED_SUBNORMAL in verdict.findings:
                flushed.add(case.operator)

    assert failed == []
    assert flushed >= {"prelu", "leakyRelu", "elu", "pow"}


@pytest.mark.parametrize(
    ("call", "result", "is_allowed"),
    [
        (op("leakyRelu", f32(-TINY)), -TINY, True),
        (op("leakyRelu", f32(-(2.0**-145))), -(2.0**-145), True),
        (op("elu", f32(-TINY), alpha=1024.0), -TINY, True),
        (op("prelu", f32(-TINY), f32(1024)), -TINY, True),
        (op("prelu", f32(TINY), f32(1024)), 1024 * TINY, True),
        (op("pow", f32(TINY), f32(0.5)), np.nan, True),
        (op("leakyRelu", f32(-TINY)), -4 * TINY, False),
        (op("leakyRelu", f32(-TINY)), np.nan, False),
        (op("leakyRelu", f32(-16 * TINY, TINY)), (-16 * TINY, TINY), False),
        (op("pow", f32(2), f32(TINY)), np.nan, False),
        (op("pow", f32(16 * TINY, TINY), f32(0.5)), np.nan, False),
    ],
)
def test_only_wgsl_allows_either_branch_and_any_power_and_only_of_a_subnormal(call, result, is_allowed):
    case = case_of(call)
    prepared = Prepared(case)
    arrays = {"y0.0": np.full(prepared.graph.types["y0.0"].shape, result, np.float32)}

    assert verdict_on(case, prepared, arrays).status is Status.FAIL
    wgsl = verdict_on(case, prepared, arrays, profile=BUILT_IN["wgsl"])
    assert (wgsl.status is not Status.FAIL) == is_allowed
