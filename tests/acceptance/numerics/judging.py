"""Runs cases on a session in this process, through the same measuring and judging as a farm."""

from dataclasses import dataclass

from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.judging.rows import summarize
from opfarm_results.judging.verdict import findings_of, judge, why_inconclusive
from opfarm_results.measuring.likeness import measure_model
from opfarm_results.measuring.measure import measure
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Finding, Outcome, Result, Status
from opfarm_results.records.statuses import STATUSES
from opfarm_worker.backend import Setup
from opfarm_worker.jobs.references import Prepared


@dataclass(frozen=True)
class Verdict:
    status: Status
    findings: tuple[Finding, ...]
    measurement: Measurement
    reason: str
    """Why it is inconclusive, if it is."""


def open_session(backend, variant="", **options):
    (device,) = (device for device in backend.devices() if device.variant == variant)
    return backend.open(Setup(device=device, options=options))


def verdict_on(case, prepared, arrays, computed_as=None, profile=BUILT_IN["default"]):
    measurement = (measure_model if case.model else measure)(prepared.expected(computed_as), arrays)
    rows = summarize([Result(case=0, outcome=Outcome.MEASURED, measurement=measurement)])
    info = CaseInfo.of(case)
    verdicts = judge(profile, [info], {}, rows)
    status = STATUSES[verdicts.status[0]]
    reason = why_inconclusive(profile, info, {}, measurement) if status is Status.INCONCLUSIVE else ""
    return Verdict(status, findings_of(verdicts.findings[0]), measurement, reason)


def run(session, case, prepared=None):
    prepared = prepared or Prepared(case)
    outputs = session.run(prepared.graph, prepared.inputs)
    return verdict_on(case, prepared, outputs.arrays, outputs.computed_as)
