"""A backend that misbehaves costs one case, and a run that is stopped keeps what it measured."""

import json
import signal

import pytest

from tests.support.homes import eventually, is_gone

# The planted faults strike the one in the middle.
CASES = ("neg", "abs", "ceil")


@pytest.fixture
def suite(opfarm):
    x = {"data": [-1.5, 2.5, -3], "descriptor": {"shape": [3], "dataType": "float32"}}
    tests = [
        {
            "name": name,
            "graph": {
                "inputs": {"x": x},
                "operators": [{"name": name, "arguments": [{"input": "x"}], "outputs": "y"}],
            },
        }
        for name in CASES
    ]
    path = opfarm.folder / "three.json"
    path.write_text(json.dumps({"tests": tests}))
    return ("--suite", path)


def by_operator(opfarm):
    return {result["operator"]: result for result in opfarm.report()["results"]}


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("aborts", "crash", ["SIGABRT", "planted: about to abort"]),
        ("hangs", "timeout", ["no answer within 8 s", "planted: about to hang"]),
        ("raises", "crash", ["RuntimeError: planted device loss"]),
        ("lacks", "unsupported", ["no abs here"]),
        ("misshapes", "fail", ["wrong-shape"]),
    ],
)
def test_a_fault_costs_one_case_which_is_named(opfarm, suite, fault, status, words):
    limit = ("--timeout", "8s") if status == "timeout" else ()
    done = opfarm("run", *suite, "--backend", f"planted:{fault}", *limit)

    results = by_operator(opfarm)
    assert [results[name]["status"] for name in CASES] == ["pass", status, "pass"]
    assert all(word in json.dumps(results["abs"]) for word in words)
    assert opfarm.report()["run"]["state"] == "complete"
    assert status == "unsupported" or results["abs"]["case"] in done.stdout
    if status == "unsupported":
        assert "nothing to judge" in opfarm("report", "--check", "--case", "*abs", status=3).stderr


def test_check_turns_a_failure_into_the_exit_status(opfarm, suite):
    opfarm("run", *suite, "--backend", "planted:skews", "--check", status=1)
    opfarm("report", "--check", "--case", "*neg", status=0)


def test_an_error_leaves_the_run_incomplete_and_resume_fills_it(opfarm, suite):
    assert "opfarm resume" in opfarm("run", *suite, "--backend", "planted:errs", "--check", status=3).stderr
    assert by_operator(opfarm)["abs"]["status"] == "error"

    (opfarm.planted / "mended").touch()
    assert "1 result to go" in opfarm("resume").stderr
    assert set(opfarm.statuses().values()) == {"pass"}


def test_a_target_that_stays_dead_keeps_its_crash_and_blames_no_other_case(opfarm, suite):
    opfarm("run", *suite, "--backend", "planted:breaks", status=3)

    results = by_operator(opfarm)
    assert [results[name]["status"] for name in CASES] == ["pass", "crash", "error"]
    assert "fell off the bus" in results["ceil"]["detail"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_run_keeps_its_results_and_leaves_no_process(opfarm, suite, how):
    opfarm.cold = True
    run = opfarm.start("run", *suite, "--backend", "planted:hangs", "--backend", "planted:waits")
    eventually((opfarm.planted / "hanging").exists, "the hang")
    children = run.descendants()

    run.process.send_signal(how)

    assert run.process.wait(60) == 130
    assert children
    assert all(is_gone(child.pid) for child in children)
    report = opfarm.report("--on", "variant=hangs")
    assert report["run"]["state"] == "interrupted"
    assert {r["operator"]: r["status"] for r in report["results"]} == {
        "neg": "pass",
        "abs": "missing",
        "ceil": "missing",
    }


@pytest.mark.parametrize("how", ["sleeps", "holds-the-lock"])
def test_a_hung_child_ends_when_its_parent_is_killed(opfarm, suite, how):
    (opfarm.planted / how).touch()
    run = opfarm.start("run", *suite, "--backend", "planted:hangs")
    hanging = opfarm.planted / "hanging"
    pid = int(eventually(lambda: hanging.exists() and hanging.read_text(), "the hang"))

    run.kill()

    eventually(lambda: is_gone(pid), "the child's end")
    assert "interrupted" in opfarm("runs").stdout


def test_two_runs_at_once_in_one_new_home_both_complete(opfarm, suite):
    runs = [opfarm.start("run", *suite, "--backend", "planted:waits", "--label", label) for label in "ab"]
    eventually(lambda: all("Run " in run.stderr for run in runs), "both launches")
    assert [run["state"] for run in json.loads(opfarm("runs", "--json").stdout)] == ["running"] * 2

    (opfarm.planted / "go").touch()

    assert [run.process.wait(120) for run in runs] == [0, 0]
    assert [set(opfarm.statuses(label).values()) for label in "ab"] == [{"pass"}] * 2


def test_a_detached_run_can_be_cancelled_and_resumed_from_other_commands(opfarm, suite):
    run_id = opfarm("run", *suite, "--backend", "planted:waits", "--detach").stdout.strip()
    try:
        eventually((opfarm.planted / "waiting").exists, "the background run")
        opfarm("cancel", run_id)
        assert "cancelled" in opfarm("wait", run_id, status=3).stderr
    finally:
        (opfarm.planted / "go").touch()

    eventually(lambda: opfarm("resume", run_id, status=None).returncode == 0, "the old owner to let go")
    assert set(opfarm.statuses(run_id).values()) == {"pass"}
