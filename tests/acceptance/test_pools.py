"""Two workers that look identical share one column."""

from tests.acceptance.test_farm_faults import assert_whole, launch, write_suite
from tests.support.farms import Farm
from tests.support.homes import eventually

# Every shard has an `abs`, which is where the planted faults strike.
OPERATORS = (["neg"] * 24 + ["abs"]) * 10


def test_a_pool_shares_the_work_names_its_odd_member_and_outlives_it(homes):
    farm = Farm(homes)
    backends = "--backend", "planted:afflicts", "--backend", "planted:waits", "--slots", "1"
    sound, odd = (farm.join(name, *backends, wait=False) for name in ("sound", "odd"))
    (odd.planted / "afflicted").touch()
    (sound.planted / "go").touch()
    for name in ("sound", "odd"):
        farm.await_state(name, "idle")

    suite = write_suite(farm.opfarm, OPERATORS)
    done = farm.opfarm("run", "--pool", "--suite", suite, "--backend", "planted:afflicts")

    assert "Pooled planted:afflicts over odd and sound." in done.stderr
    table = " ".join(done.stdout.split())
    assert "was measured by odd. It is steady, but passes on sound." in table
    assert "A pool's members are not alike" in table
    report = farm.call("GET", "/report", params={"on": "worker=odd"})
    assert [(target["worker"], target["members"]) for target in report["targets"]] == [
        ("pool", ["odd", "sound"])
    ]
    struck = [result for result in report["results"] if result["operator"] == "abs"]
    assert {(result["member"], result["status"]) for result in struck} == {("odd", "fail"), ("sound", "pass")}
    failures = [result for result in struck if result["status"] == "fail"]
    for found in (result["confirmation"] for result in failures):
        assert (found["nature"], found["peer"], found["peer_passed"]) == ("steady", "sound", True)
        assert found["failed"] == found["tries"] > 1
    assert "in a pool, on odd" in farm.opfarm("shrink", failures[0]["case"], "--target", "odd").stdout

    run = launch(farm, "--pool", "--backend", "planted:waits", "--timeout", "10m", operators=OPERATORS)
    eventually((odd.planted / "waiting").exists, "the run to be under way")
    odd.worker.kill()

    assert_whole(farm, run)
    assert_that_ctrl_c_leaves_no_exhaustive_run_going(farm, sound)


def assert_that_ctrl_c_leaves_no_exhaustive_run_going(farm, worker):
    for name in ("go", "waiting"):
        (worker.planted / name).unlink(missing_ok=True)
    chosen = "--suite", "exhaustive", "--case", "abs/*", "--backend", "planted:waits", "--on", "worker=sound"
    command = farm.opfarm.start("run", *chosen)
    eventually((worker.planted / "waiting").exists, "the run to be under way")

    command.process.terminate()  # which it takes as Ctrl-C
    command.process.wait()
    (worker.planted / "go").touch()

    eventually(lambda: "cancelled" in [run["state"] for run in farm.call("GET", "/runs")], "it to be dropped")
