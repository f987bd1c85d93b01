"""What `explore` draws raises no alarm on the control, and finds a published fault unprompted."""

import os
from collections import Counter
from contextlib import closing
from itertools import chain, islice

import numpy as np

from opfarm_results.records.records import Status
from opfarm_suites.dtypes import wide
from opfarm_suites.exploring.stream import units
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, verdict_on
from tests.support.wheels import installed


def test_the_control_raises_no_alarm_and_few_cases_say_nothing():
    alarms, counts = [], Counter()
    with closing(open_session(wasmtime.BACKEND, "simd")) as session:
        for case in islice(chain.from_iterable(units(1, [])), 1000):
            prepared = Prepared(case)
            outputs = session.run(prepared.graph, prepared.inputs)
            status = verdict_on(case, prepared, outputs.arrays, outputs.computed_as).status
            alarms += [case.id] * (status not in (Status.PASS, Status.INCONCLUSIVE))
            values = np.concatenate([wide(array).ravel() for array in outputs.arrays.values()])
            counts.update(
                inconclusive=int(status is Status.INCONCLUSIVE),
                nan=int(np.isnan(values).all()),
                zero=int(not values.any()),
            )
    assert alarms == []
    assert counts["inconclusive"] < 20
    assert counts["nan"] < 20
    assert counts["zero"] < 60


def test_a_thousand_cases_find_that_1_26_compares_int64_by_halves(opfarm):
    """Its vectorised maximum takes the lower halves for signed where the upper ones are equal."""
    opfarm.env["PYTHONPATH"] += os.pathsep + str(installed("onnxruntime==1.26.0"))
    for seed in range(1, 6):
        drawing = ("--suite=explore", "--case=max/int64/*", "--count=1000", f"--seed={seed}")
        opfarm("run", *drawing, "--backend=onnxruntime:cpu", "--no-confirm")

        report = opfarm.report()
        assert {target["dimensions"]["library_version"] for target in report["targets"]} == {"1.26.0"}
        assert sum(result["status"] == "fail" for result in report["results"]) >= 5
