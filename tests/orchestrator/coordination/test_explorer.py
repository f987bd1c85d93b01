import sqlite3
from contextlib import closing
from threading import current_thread

from opfarm_orchestrator.coordination import companion
from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.planning.drawing import FIRST_ROUND
from opfarm_orchestrator.protocol import RunRequest, SuiteSource
from opfarm_results.records.records import RunState
from opfarm_results.store import runs
from tests.support.homes import eventually


def test_an_exploration_waits_for_room_on_a_full_disk(tmp_path, monkeypatch):
    attempts = []

    def every_other_time(write):
        def attempt(*arguments, **options):
            if current_thread().name == "explorer" and (write, "refused") not in attempts[-1:]:
                attempts.append((write, "refused"))
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error
            attempts.append((write, "done"))
            return write(*arguments, **options)

        return attempt

    writes = {name: getattr(runs, name) for name in ("insert", "extend")}
    for name, write in writes.items():
        monkeypatch.setattr(runs, name, every_other_time(write))
    monkeypatch.setattr(companion, "_RETRY_SECONDS", 0)
    drawn = {"suites": (SuiteSource(name="explore"),), "seed": 1, "count": FIRST_ROUND + 10, "seconds": 3600}
    with closing(LocalFarm(tmp_path)) as farm:
        run = farm.launch(RunRequest(**drawn, backends=("numpy",), confirm=False)).run
        eventually(lambda: farm.progress(run).state is not RunState.RUNNING, "the exploration")

        explored = farm.progress(run).explored
    assert (explored.finished, explored.cases) == (True, FIRST_ROUND + 10)
    assert {write for write, fate in attempts if fate == "refused"} == set(writes.values())
