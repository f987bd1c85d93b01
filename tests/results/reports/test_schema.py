import json

import jsonschema
import pytest

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.reports.schema import Report
from tests.results.samples import case, stored, target
from tests.support.needs import ROOT

PUBLISHED = json.loads((ROOT / "docs" / "report.schema.json").read_text("utf-8"))


def test_the_published_schema_is_current():
    renew = "python -m opfarm_results.reports.schema > docs/report.schema.json"
    assert Report.model_json_schema() == PUBLISHED, renew


def test_it_accepts_a_report_and_refuses_a_wrong_one(store):
    results = 0, 99, "crash", "timeout", "unsupported", "error", None
    run = stored(store, "r", [case(f"abs/float32/{n}") for n in range(len(results))], (target("a"), *results))
    report = json.loads(reports.render(Matrix.load(store, [run]), "json"))

    jsonschema.validate(report, PUBLISHED)
    report["results"][0]["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, PUBLISHED)
