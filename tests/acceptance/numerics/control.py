"""What the control measures on every case of `standard`, a row each. An addition adds rows, and changes none.

To record additions: python -m tests.acceptance.numerics.control
A row may change only with NUMERICS_VERSION, or with the control's own kernels. Delete it first.
"""

import csv
from contextlib import closing
from pathlib import Path

import numpy as np

from opfarm_suites.generators.catalog import built_in
from opfarm_suites.reference.expected import Allowance
from opfarm_worker.backends import wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, verdict_on

ROWS = Path(__file__).with_name("control.csv")
EXACT = ("case", "status", "findings", "output", "max_ulp")
CLOSE = ("used", "default", "wgsl", "webnn")
"""Their last digits depend on the machine's libm and BLAS."""


def _typical_limit(outputs, allowance):
    """Most results are exact and use none of their allowance, so its size is recorded: ULP, and absolute."""
    limits = [output.limits[allowance] for output in outputs]
    absolute = np.concatenate([np.ravel(limit.absolute) for limit in limits]).astype(np.float64)
    finite = absolute[np.isfinite(absolute)]
    return f"{sum(limit.ulp for limit in limits):g} {finite.mean() if finite.size else 0:.4g}"


def measured(cases):
    with closing(open_session(wasmtime.BACKEND, "simd")) as session:
        for case in cases:
            prepared = Prepared(case)
            outputs = session.run(prepared.graph, prepared.inputs)
            verdict = verdict_on(case, prepared, outputs.arrays, outputs.computed_as)
            measurement, expected = verdict.measurement, prepared.expected(outputs.computed_as)
            yield {
                "case": case.id,
                "status": str(verdict.status),
                "findings": " ".join(verdict.findings),
                "output": measurement.output_hash[:8],
                "max_ulp": str(measurement.max_ulp),
                "used": f"{measurement.usage[Allowance.DEFAULT].ratio:.4g}",
                **{name: _typical_limit(expected, Allowance(name)) for name in CLOSE[1:]},
            }


def figures(row):
    return [float(part) for name in CLOSE for part in row[name].split()]


def recorded():
    with ROWS.open(encoding="utf-8", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


if __name__ == "__main__":
    rows = recorded()
    rows |= {row["case"]: row for row in measured(c for c in built_in("standard").cases if c.id not in rows)}
    with ROWS.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, (*EXACT, *CLOSE), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[case] for case in sorted(rows))
