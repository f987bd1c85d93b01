"""What commands take for the latest run, after a run that was made while the clock was nine hours fast."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

from opfarm_results.store import Store
from tests.results.samples import case, stored, target


def test_the_run_after_it_is_the_latest(opfarm):
    ahead = datetime.now(UTC) + timedelta(hours=9)
    with closing(Store(opfarm.path)) as store:
        stored(store, "fast", [case("abs/float32/x")], (target("a"), 99), created=ahead, label="nightly")
    opfarm("report", "--check", status=1)

    opfarm("run", "--case", "abs/float32/*", "--backend", "numpy", "--label", "nightly")

    latest, fast = (run["id"] for run in json.loads(opfarm("runs", "--json").stdout))
    assert fast == "fast"
    opfarm("report", "--check")
    assert f"Run {latest}" in opfarm("wait", "nightly", "--check").stderr
    assert opfarm("prune", "--keep", 1).stdout.split() == ["fast"]


def test_a_run_is_not_old_because_the_clock_was_slow(opfarm):
    days = {"ancient": -50, "fast": 400, "old": -40, "recent": -1, "slow": -3000}
    with closing(Store(opfarm.path)) as store:
        for id, offset in days.items():
            created = datetime.now(UTC) + timedelta(days=offset)
            stored(store, id, [case("abs/float32/x")], (target("a"), 0), created=created)

    assert opfarm("prune", "--older-than", "30d").stdout.split() == ["old", "ancient"]
