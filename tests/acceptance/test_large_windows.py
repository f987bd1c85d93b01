"""A case that is too much for a backend ends at its time limit, and can be cancelled before that."""

from tests.suites.operators.test_large_pools import pool
from tests.support.farms import Farm
from tests.support.homes import eventually

LARGE_POOL = pool("maxPool2d", [1, 1, 1024, 1024], "windowDimensions = [512, 512]")


def test_its_worker_is_busy_until_a_cancel_and_a_short_limit_ends_it(homes):
    farm = Farm(homes)
    worker = farm.join("lab", "--backend", "numpy", "--slots", 1)
    (suite := farm.opfarm.folder / "pool.toml").write_text(LARGE_POOL)

    def launch(timeout):
        return farm.opfarm("run", suite, "--detach", "--no-confirm", "--timeout", timeout).stdout.strip()

    run = launch("1h")
    eventually(lambda: len(worker.worker.descendants()) > 1, "the backend to start")
    assert farm.worker("lab")["state"] == "busy"
    farm.opfarm("cancel", run)

    [result] = farm.await_end(launch("1s"))["results"]  # in the one slot, which the cancel has freed
    assert result["status"] == "timeout"
    assert "no answer within 1 s" in result["detail"]
