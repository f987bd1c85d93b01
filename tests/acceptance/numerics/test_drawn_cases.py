"""What `explore` draws raises no alarm on the control, and finds a published fault unprompted."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from opfarm_results.records.records import Status
from opfarm_suites.dtypes import wide
from opfarm_suites.exploring.stream import named, units
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, verdict_on
from tests.support.wheels import installed

FIVE_SEEDS = """
from itertools import chain, islice

from opfarm_suites.exploring.stream import units
from opfarm_worker.backend import Setup
from opfarm_worker.backends.onnxruntime import BACKEND
from tests.acceptance.numerics.judging import run

device = next(device for device in BACKEND.devices() if device.variant == "cpu")
session = BACKEND.open(Setup(device=device, options={name: each[0] for name, each in device.options.items()}))
print(device.dimensions["library_version"])
for seed in range(1, 6):
    cases = islice(chain.from_iterable(units(seed, ["max/int64/*"])), 1000)
    lone = (c for c in cases if len(c.steps) == 1 and not any(x.layout for x in c.inputs.values()))
    print(sum(run(session, case).status == "fail" for case in lone))
"""


def test_six_correct_roundings_in_one_direction_raise_no_alarm():
    (case,) = named("rotaryEmbedding/float32/explore-1qha7sb3exb")
    prepared = Prepared(case)
    with closing(open_session(wasmtime.BACKEND, "simd")) as session:
        right = session.run(prepared.graph, prepared.inputs).arrays
    off = {name: values + np.float32(1e-6) for name, values in right.items()}

    assert verdict_on(case, prepared, right, None).status is Status.PASS
    assert verdict_on(case, prepared, off, None).status is Status.FAIL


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


def test_a_thousand_cases_find_that_1_26_compares_int64_by_halves():
    """Its vectorised maximum takes the lower halves for signed where the upper ones are equal."""
    environment = os.environ | {"PYTHONPATH": str(installed("onnxruntime==1.26.0"))}
    command = [sys.executable, "-c", FIVE_SEEDS]
    root = Path(__file__).parents[3]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    version, *failures = done.stdout.split()
    assert version == "1.26.0"
    assert len(failures) == 5
    assert min(map(int, failures)) >= 10
