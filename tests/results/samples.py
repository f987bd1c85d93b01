"""Small runs with chosen measurements, for the tests of the store, the matrix and the reports."""

import zlib
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np

from opfarm_results.records.measurement import Deviation, Element, Measurement, Scalar, Tally, Usage
from opfarm_results.records.records import Batch, Outcome, Result, Run, RunState, Target
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.dtypes import DType
from opfarm_suites.graph import Step
from opfarm_suites.reference.expected import Allowance, Caveat

BUDGET = 10
_serial = count()


def case(id, *, ordinary=True, seed=None, **fields):
    row, dtype, _ = id.split("/", 2)
    values = np.array([zlib.crc32(id.encode()) % 100 if seed is None else seed], DType(dtype).numpy)
    return Case(
        id=id,
        operator=row.split()[0],
        row=row,
        dtype=dtype,
        ordinary=ordinary,
        inputs={"x": Tensor.of(values)},
        steps=(Step(operator="abs", inputs=("x",), outputs=("y",)),),
        outputs=("y",),
        **fields,
    )


def target(id, spec=None, *, worker="desk", device="cpu", device_name="", files=None, **dimensions):
    spec = spec or id
    return Target(
        id=id,
        worker=worker,
        worker_id=f"id-{worker}",
        backend=spec.split(":")[0].split("@")[0],
        spec=spec,
        device=device,
        device_name=device_name,
        dimensions={"os": "linux", **dimensions},
        files=files or {},
    )


def run(id, *targets, **fields):
    """Each run is later than the last."""
    created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_serial))
    return Run(**{"id": id, "created": created, "suites": ("quick",), "targets": targets} | fields)


def scalar(value, dtype="float32"):
    array = np.array(value, dtype)
    return Scalar(dtype=dtype, bits=int(array.view(f"u{array.itemsize}")))


def element(x=0.5, expected=1.0, actual=2.0, ulp=None, dtype="float32"):
    expected, actual = scalar(expected, dtype), scalar(actual, dtype)
    return Element(
        output="y", index=(0,), inputs=(scalar(x, dtype),), expected=expected, actual=actual, ulp=ulp
    )


def measured(ulp, worst=None, **fields):
    """It passes the default profile up to BUDGET."""
    worst = worst or (element(ulp=ulp) if ulp else None)
    usage = Usage(ratio=ulp / BUDGET, over=int(ulp > BUDGET), worst=worst, allowed=BUDGET)
    defaults = {
        "elements": 100,
        "max_ulp": ulp,
        "max_abs": ulp * 1e-7,
        "usage": {Allowance.DEFAULT: usage},
        "output_hash": "ab",
    }
    return Measurement(worst=worst, **defaults | fields)


def wrong(ulp=0, *, over=1, nans=0):
    """Of its 100 elements, `over` are outside the budget if `ulp` is, and `nans` are NaN."""
    over *= ulp > BUDGET
    nan = Tally(count=nans, worst=element(actual=np.nan))
    worst = element(ulp=ulp) if ulp else None
    usage = Usage(ratio=ulp / BUDGET, over=over, worst=worst, allowed=BUDGET, non_finite=nans)
    return measured(
        ulp,
        max_ulp=None if nans == 100 else ulp,
        usage={Allowance.DEFAULT: usage},
        deviations={Deviation.NON_FINITE: nan} if nans else {},
        output_hash=f"{zlib.crc32(repr((ulp, over, nans)).encode()):x}",
    )


TOO_WIDE = "an output of zeros would pass"
ROUNDED = "The input -3.4e38 is -Infinity in float16."


def inconclusive(ulp=0):
    return measured(ulp, usage={Allowance.DEFAULT: Usage(ratio=0, inconclusive=TOO_WIDE)})


def rounded():
    return measured(0, caveats={Caveat.ROUNDED_INPUT: ROUNDED})


def result(position, what):
    """`what` is a max ULP, a Measurement, an outcome, or an outcome and its detail."""
    if isinstance(what, int):
        what = measured(what)
    if isinstance(what, Measurement):
        return Result(case=position, outcome=Outcome.MEASURED, measurement=what, seconds=0.25)
    outcome, detail = (what, f"it was {what}") if isinstance(what, str) else what
    return Result(case=position, outcome=outcome, detail=detail)


def batch(results, *, id=None, run="r", target="a", shard=0):
    results = tuple(result(position, what) for position, what in results.items())
    return Batch(id=id or f"job-{next(_serial)}", run=run, target=target, shard=shard, results=results)


def stored(store, id, cases, *columns, **fields):
    """Stores a finished run. A column is a target, then its result for each case or None."""
    made = run(id, *(column[0] for column in columns), **fields)
    store.create_run(made, [cases])
    for on, *results in columns:
        present = {position: what for position, what in enumerate(results) if what is not None}
        store.add(batch(present, run=id, target=on.id))
    summary = store.summary(id)
    whole = summary.done == summary.total and not summary.errors
    store.set_state(id, RunState.COMPLETE if whole else RunState.INCOMPLETE)
    return made
