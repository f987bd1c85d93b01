"""A reported failure, what other devices might answer in its place, and what opfarm says of an answer."""

import numpy as np
import pytest

from opfarm_orchestrator.triage.repro.answer_key import answer_key
from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.judging.rows import summarize
from opfarm_results.judging.verdict import judge
from opfarm_results.measuring.measure import measure
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Outcome, Result
from opfarm_results.records.statuses import STATUSES
from opfarm_worker.jobs.references import Prepared
from tests.worker.lowering.checked import case_of

ROOTS = case_of("sqrt", np.float32([[4, 9], [16, 25]]))
RIGHT = np.float32([[2, 3], [4, 5]])
REPORTED = Element(
    output="y0",
    index=(0, 1),
    expected=Scalar.first(np.float32([3]), 1)[0],
    actual=Scalar.first(np.float32([100]), 1)[0],
    ulp=42_467_328,
)


def but(position, value):
    answer = RIGHT.copy()
    answer.flat[position] = value
    return answer


ANSWERS = [
    pytest.param(RIGHT, False, id="right"),
    pytest.param(but(1, np.nextafter(np.float32(3), 4)), False, id="within the budget"),
    pytest.param(but(1, 100), True, id="as reported"),
    pytest.param(but(1, 3.001), True, id="nearer than reported"),
    pytest.param(but(1, np.nan), True, id="NaN"),
    pytest.param(but(1, np.inf), True, id="infinity"),
    pytest.param(but(3, 0), True, id="another element"),
    pytest.param(RIGHT.ravel(), True, id="another shape"),
    pytest.param(RIGHT[:1], True, id="too short"),
    pytest.param(RIGHT.astype(np.int32), True, id="another type"),
    pytest.param(None, True, id="no output"),
]


def profile_of(text):
    return BUILT_IN.get(text) or parse_profile("lab.toml", text)


def key_of(case, profile="default"):
    return answer_key(case, Prepared(case).expected(), profile_of(profile), {})


def verdict_of(case, outputs, profile="default"):
    return verdicts_of(case, Prepared(case).expected(), [outputs], profile)[0]


def verdicts_of(case, expected, answers, profile):
    results = [
        Result(case=0, outcome=Outcome.MEASURED, measurement=measure(expected, each)) for each in answers
    ]
    statuses = judge(profile_of(profile), [CaseInfo.of(case)], {}, summarize(results)).status
    return [STATUSES[status] for status in statuses]
