"""`prune` frees saved reports and tries too."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from opfarm_orchestrator.home import page_of
from opfarm_results.store import Store
from tests.results.samples import case, stored, target
from tests.support.farms import Farm


@pytest.mark.parametrize("served", [False, True])
def test_old_tries_and_the_pages_of_old_runs_go_and_the_others_stay(homes, opfarm, served):
    keeper = opfarm
    if served:
        farm = Farm(homes)
        keeper = farm.opfarm
        opfarm("login", farm.invite("operator"))
    with closing(Store(keeper.path)) as store:
        for id, days in {"old": 50, "old-try": 40, "new": 2, "new-try": 1}.items():
            facts = {"created": datetime.now(UTC) - timedelta(days=days), "listed": "try" not in id}
            stored(store, id, [case("abs/float32/x")], (target("a"), 0), **facts)
        for page in (page_of(home.path, id) for home in (opfarm, keeper) for id in ("old", "new")):
            page.parent.mkdir(exist_ok=True)
            page.touch()

        assert "Would delete 1 run and 1 try" in opfarm("prune", "--keep", 1, "--dry-run").stderr
        assert store.unlisted(None) == ["new-try", "old-try"]
        assert page_of(opfarm.path, "old").exists()
        assert "Deleted 1 run and 1 try" in opfarm("prune", "--older-than", "30d").stderr

        assert store.unlisted(None) == ["new-try"]
    for home in (opfarm, keeper):
        assert [page.name for page in (home.path / "reports").iterdir()] == ["new.html"]
