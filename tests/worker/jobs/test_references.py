import math

import numpy as np

from opfarm_suites.cases.case import Case, Tensor, Tolerance
from opfarm_suites.graph import Step
from opfarm_worker.jobs.references import References


def clamp(x=1.0, high=1.0):
    return Case(
        id="one",
        operator="clamp",
        row="clamp",
        dtype="float32",
        inputs={"x": Tensor.of(np.float32([x]))},
        steps=(Step(operator="clamp", inputs=("x",), options={"maxValue": high}, outputs=("y",)),),
        outputs=("y",),
    )


def test_a_case_under_another_name_shares_its_reference():
    references = References(2**20)

    assert references.prepare(clamp()) is references.prepare(clamp().but(id="two", row="r", sequence="s"))


def test_cases_that_differ_in_what_is_computed_or_allowed_share_nothing():
    references = References(2**20)
    cases = [
        *(clamp(x=x) for x in (0.0, -0.0, math.nan, math.inf)),
        *(clamp(high=high) for high in (1.0, 0.0, -0.0, math.inf, -math.inf)),
        clamp().but(exact=True),
        clamp().but(tolerance=Tolerance(metric="ULP", value=1)),
    ]

    assert len({references.prepare(case) for case in cases}) == len(cases)
