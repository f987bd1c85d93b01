"""An exploration in rounds counts what an ordinary run of its seed holds, whatever breaks on the way."""

import re
import shlex
import signal
from collections import Counter
from contextlib import closing

import pytest

from opfarm_orchestrator.coordination.explorer import is_round
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from opfarm_results.web.summary import summary
from tests.support.farms import Farm
from tests.support.homes import eventually

COUNT = 1100
CASES = ("--suite", "explore", "--seed", 7, "--case", "abs/float32/*", "--case", "neg/float32/*")
DRAW = (*CASES, "--count", COUNT, "--no-confirm")
IN_ROUNDS = (*DRAW, "--for", "1h", "--timeout", "10m")
BACKENDS = ("--backend", "planted:skews", "--backend", "planted:waits")


def statuses(report):
    specs = {target["id"]: target["spec"] for target in report["targets"]}
    return {(specs[result["target"]], result["case"]): result["status"] for result in report["results"]}


def totals(report):
    """What each target kept and counted, together."""
    return {t["spec"]: +(Counter(t["counts"]) + Counter(t["counted"])) for t in report["targets"]}


def latest(home):
    """The latest run's summary and ledger, without the command's start-up time."""
    with closing(Store(home.path)) as store:
        return next(((run, store.ledger(run.id)) for run in store.runs()), (None, None))


def to_its_end(home, *arguments):
    """Ends the command with its run, since it would go on to shrink the failures."""
    before, _ = latest(home)
    running = home.start(*arguments)
    eventually(lambda: (now := latest(home)[0]) != before and now.state == "complete", "the run", 300)
    running.end()
    return home.report()


def rounds_left(home):
    with closing(Store(home.path)) as store:
        return list(filter(is_round, store.unlisted(store.find(None).id)))


def hold_after_a_round(home, planted):
    """Lets the backend go until one more round has been taken in."""
    _, before = latest(home)
    (planted / "go").touch()
    floor = before.units if before and before.total else 0
    eventually(lambda: (now := latest(home)[1]) and now.total and now.units > floor, "a round")
    (planted / "go").unlink()
    assert not latest(home)[1].finished


@pytest.fixture(scope="module")
def unbroken(module_homes):
    """The home and the reports of one ordinary run, and of one in rounds."""
    home = module_homes("unbroken")
    (home.planted / "go").touch()
    return home, to_its_end(home, "run", *DRAW, *BACKENDS), to_its_end(home, "run", *IN_ROUNDS, *BACKENDS)


def test_rounds_count_every_result_and_keep_a_few_failures(unbroken):
    home, ordinary, report = unbroken
    every, kept = statuses(ordinary), statuses(report)

    assert len(every) == 2 * COUNT
    assert totals(report) == totals(ordinary)
    assert totals(report)["planted:skews"]["fail"] > 200
    assert kept.items() < every.items()
    assert 200 < len(kept) // 2 < 300
    assert report["run"]["state"] == "complete"
    assert report["runs"][0]["exploration"]["drawn"] == COUNT
    assert rounds_left(home) == []
    with closing(Store(home.path)) as store:
        run = store.find(None)
        assert run.priority < 0
        assert any(f"drew {COUNT:,} cases" in note for note in summary(Matrix.load(store, [run])).notes)


@pytest.mark.parametrize("format", ["table", "md"])
def test_reports_give_the_counts(unbroken, format):
    home, _, report = unbroken
    (counted,) = (target["counted"] for target in report["targets"] if target["spec"] == "planted:skews")

    text = " ".join(home("report", "--format", format).stdout.split())

    assert f"drew {COUNT:,} cases" in text
    assert f"{counted['fail']} fail" in text


def test_the_command_of_a_kept_failure_runs_it_again(unbroken, opfarm):
    home, _, report = unbroken
    case = [case for (_, case), status in statuses(report).items() if status == "fail"][-1]
    command = re.search(r"opfarm run .*", home("report", "--format", "junit", "--case", case).stdout)[0]

    opfarm(*shlex.split(command.partition("<")[0])[1:], "--check", "--no-confirm", status=1)
    assert opfarm.statuses()[case] == "fail"


def test_a_kill_and_an_interruption_lose_and_double_nothing(unbroken, opfarm, homes):
    running = opfarm.start("run", *IN_ROUNDS, *BACKENDS)
    hold_after_a_round(opfarm, opfarm.planted)
    running.end()
    opfarm("report", "--format", "zip", "-o", "early.zip")
    assert opfarm.report()["run"]["state"] == "interrupted"

    running = opfarm.start("resume")
    hold_after_a_round(opfarm, opfarm.planted)
    running.process.send_signal(signal.SIGINT)
    assert running.process.wait() == 130
    (opfarm.planted / "go").touch()

    report = to_its_end(opfarm, "resume")
    assert (statuses(report), totals(report)) == (statuses(unbroken[2]), totals(unbroken[2]))
    assert rounds_left(opfarm) == []

    opfarm("report", "--format", "zip", "-o", "late.zip")
    other = homes("other")
    for bundle in ("early.zip", "late.zip", "early.zip"):
        other("import", opfarm.folder / bundle)
    assert other.report() == report


def test_a_served_farm_goes_on_after_its_restart_and_its_client_gets_the_counts(unbroken, homes):
    farm = Farm(homes)
    worker = farm.join("lab", *BACKENDS)
    run = farm.opfarm("run", *IN_ROUNDS, "--detach").stdout.strip()
    hold_after_a_round(farm.opfarm, worker.planted)

    farm.server.kill()
    (worker.planted / "go").touch()
    farm.serve()

    report = farm.await_end(run)
    assert report["run"]["state"] == "complete"
    assert (statuses(report), totals(report)) == (statuses(unbroken[2]), totals(unbroken[2]))
    [results] = farm.call("GET", "/results", params={"run": run})
    assert results["ledger"]["cases"] == COUNT


def test_a_worker_that_goes_away_is_counted_as_missing_and_the_other_goes_on(homes):
    farm = Farm(homes)
    farm.join("steady", "--backend", "numpy")
    leaving = farm.join("leaving", "--backend", "planted:waits")
    run = farm.opfarm("run", *IN_ROUNDS, "--patience", "1s", "--detach").stdout.strip()
    hold_after_a_round(farm.opfarm, leaving.planted)

    leaving.worker.end()
    done = farm.opfarm("wait", run, "--check", status=3)

    found = totals(farm.await_end(run))
    assert found["numpy"].total() == found["planted:waits"].total() == COUNT
    assert not found["numpy"]["missing"]
    assert f"{found['planted:waits']['missing']} results missing" in done.stderr


def test_a_pool_explores_lets_another_run_through_and_resumes_after_a_cancel(homes):
    farm = Farm(homes)
    for name in ("one", "two"):
        farm.join(name, "--backend", "planted:skews")
    run = farm.opfarm("run", *CASES, "--for", "1h", "--pool", "--detach").stdout.strip()

    def drawn():
        return farm.call("GET", f"/runs/{run}/progress")["explored"]["cases"]

    eventually(lambda: drawn() > 300, "a round")
    farm.opfarm("run", "--case", "neg/*", "--check")
    farm.opfarm("cancel", run)
    stopped = drawn()
    farm.opfarm("resume", run, "--detach")
    eventually(lambda: drawn() > stopped, "a further round")
    farm.opfarm("cancel", run)

    report = farm.await_end(run)
    assert report["run"]["state"] == "cancelled"
    assert totals(report)["planted:skews"].total() == report["runs"][0]["exploration"]["drawn"]
    assert {result["member"] for result in report["results"]} <= {"one", "two"}


def test_it_ends_in_its_time_with_a_new_seed_that_it_prints(opfarm):
    done = opfarm("run", "explore", "--for", "2s", "--case", "neg/int32/*", "--backend", "numpy", "--check")

    report = opfarm.report()
    exploration = report["runs"][0]["exploration"]
    assert f"--seed {exploration['seed']} " in done.stderr
    assert "refused" not in done.stderr
    assert exploration["seconds_spent"] >= 2
    assert totals(report)["numpy"].total() == exploration["drawn"]


def test_a_kernel_answers_only_the_cases_that_call_it_in_every_round(opfarm):
    (opfarm.folder / "wrong.wat").write_text(
        '(module (func (export "op") (param f32) (result f32) (local.get 0)))'
    )
    arguments = (*CASES, "--count", 500, "--backend", "wasmtime:simd", "--kernel", "neg=wrong.wat")

    def by_kernel(*flags):
        targets = to_its_end(opfarm, "run", *arguments, "--no-confirm", *flags)["targets"]
        return {t["dimensions"].get("kernel"): Counter(t["counts"]) + Counter(t["counted"]) for t in targets}

    ordinary = by_kernel()

    assert by_kernel("--for", "1h") == ordinary
    assert 0 < ordinary["neg=wrong.wat"]["fail"] <= ordinary["neg=wrong.wat"].total() < 500
