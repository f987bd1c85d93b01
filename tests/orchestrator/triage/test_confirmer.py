"""Every failure is classified before its run ends, within bounds, and stays a failure."""

import io
from contextlib import closing

import pytest

from opfarm_orchestrator.coordination import inquiry
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Nature, nature_of
from opfarm_results.records.records import Finding, RunState
from opfarm_results.store import Store, bundle
from opfarm_suites.errors import BadInput
from tests.orchestrator.triage.bench import suite_file
from tests.support.backends.unsteady import calls
from tests.support.homes import eventually

THREE = (("ceil", 5, "primer"), ("neg", 5, "bystander"), ("abs", 5, "victim"))


@pytest.fixture(autouse=True)
def _no_calls_yet(bench):
    (bench.home.planted / "calls").write_text("")
    (bench.home.planted / "go").unlink(missing_ok=True)


def test_a_steady_failure_is_repeated_once_and_then_taken_over(bench, tmp_path):
    suite = suite_file(tmp_path, *THREE)
    first = bench.run("unsteady:steady", suite)
    assert bench.results(first)["victim"]["confirmation"] == {
        "nature": "steady",
        "failed": 9,
        "tries": 9,
        "rate": None,
        "peer": None,
        "peer_passed": None,
    }
    assert bench.results(first)["primer"]["confirmation"] is None

    second = bench.run("unsteady:steady", suite)
    assert bench.results(second)["victim"]["confirmation"]["nature"] == "steady"
    assert len(calls(bench.home.planted)) == 9 + 1

    (trial,) = bench.farm.store.unlisted(first)
    assert [run.id for run in bench.farm.runs()][:2] == [second, first]
    bench.farm.prune([first])
    with pytest.raises(BadInput, match="unknown run"):
        bench.farm.find(trial)


def test_a_backend_that_is_wrong_one_time_in_five_is_flaky_at_about_that_rate(bench, tmp_path):
    run = bench.run("unsteady:flaky", suite_file(tmp_path, *(("abs", n, f"n{n}") for n in range(1, 31))))

    failures = [result for result in bench.results(run).values() if result["status"] != "pass"]
    assert len(failures) >= 3
    for result in failures:
        assert (result["status"], result["findings"]) == ("fail", ["inaccurate", "flaky"])
        assert 0.05 <= result["confirmation"]["rate"] <= 0.45
    assert bench.farm.find(None).id == run
    assert b"It is flaky, failing " in bench.report(run)


@pytest.mark.parametrize("variant", ["primed", "sticky"])
def test_a_failure_that_needs_its_history_is_order_dependent_also_in_a_bundle(bench, tmp_path, variant):
    run = bench.run(f"unsteady:{variant}", suite_file(tmp_path, *THREE))

    victim = bench.results(run)["victim"]
    assert (victim["status"], victim["confirmation"]["nature"]) == ("fail", "order-dependent")
    with closing(Store(tmp_path)) as other:
        matrix = Matrix.load(other, bundle.import_bundle(other, io.BytesIO(bench.report(run, "zip"))))
        assert matrix.entry(0, 2).findings == (Finding.INACCURATE, Finding.ORDER_DEPENDENT)


def test_a_broken_target_is_confirmed_only_up_to_the_bound(bench, tmp_path):
    count = inquiry.MAX_FAILURES + 6
    run = bench.run("unsteady:steady", suite_file(tmp_path, *(("abs", 100 + n, n) for n in range(count))))

    natures = [result["confirmation"]["nature"] for result in bench.results(run).values()]
    assert (natures.count("steady"), natures.count("unconfirmed")) == (inquiry.MAX_FAILURES, 6)
    assert b"64 steady and 6 not confirmed" in bench.report(run)

    bench.farm.resume(run)
    assert b"when run again: 70 steady." in bench.report(bench.wait(run))


def test_a_timeout_is_waited_for_only_once_more(bench, tmp_path):
    run = bench.run("unsteady:hangs", suite_file(tmp_path, ("abs", 1, "a"), ("abs", 2, "b")), case_timeout=6)

    results = bench.results(run).values()
    assert [(r["status"], r["confirmation"]["nature"]) for r in results] == [
        ("timeout", "steady"),
        ("timeout", "unconfirmed"),
    ]
    assert len(calls(bench.home.planted)) == 3


def test_a_crash_is_confirmed_unless_the_run_says_not_to(bench, tmp_path):
    suite = suite_file(tmp_path, ("abs", 1, "a"))
    for confirm, nature in ((False, "unconfirmed"), (True, "steady")):
        result = bench.results(bench.run("unsteady:aborts", suite, confirm=confirm))["a"]
        assert (result["status"], result["confirmation"]["nature"]) == ("crash", nature)


def stalled_in_confirming(bench, tmp_path, length):
    run = bench.launch("unsteady:stalls", suite_file(tmp_path, ("abs", length, "a")))
    eventually(lambda: len(calls(bench.home.planted)) == 2, "the first repeat")
    assert bench.farm.progress(run).state is RunState.RUNNING
    return run


def test_a_cancel_while_confirming_leaves_the_run_complete(bench, tmp_path):
    run = stalled_in_confirming(bench, tmp_path, 1)

    bench.farm.cancel(run)

    assert bench.farm.progress(run).state is RunState.COMPLETE
    (trial,) = bench.farm.store.unlisted(run)
    assert bench.farm.progress(bench.wait(trial)).state is RunState.CANCELLED


def test_a_worker_that_leaves_while_confirming_leaves_the_run_complete(bench, tmp_path):
    run = bench.launch("unsteady:stalls", suite_file(tmp_path, ("abs", 2, "a")), patience=2)
    eventually(lambda: len(calls(bench.home.planted)) == 2, "the first repeat")

    bench.farm.stop_working()

    assert bench.farm.progress(bench.wait(run)).state is RunState.COMPLETE
    assert bench.results(run)["a"]["confirmation"]["nature"] == "unconfirmed"


def test_confirming_goes_on_after_a_restart(bench, tmp_path):
    run = stalled_in_confirming(bench, tmp_path, 3)

    bench.restart()
    (bench.home.planted / "go").touch()
    bench.farm.resume(run)

    assert bench.farm.progress(bench.wait(run)).state is RunState.COMPLETE
    assert bench.results(run)["a"]["confirmation"]["nature"] == "steady"


@pytest.mark.parametrize(
    ("stretches", "replays", "nature"),
    [
        (["xxx", "xx"], "", Nature.STEADY),
        (["...", ".."], "xx", Nature.ORDER_DEPENDENT),
        (["...", ".."], "x.", Nature.FLAKY),
        (["...", ".."], "..", Nature.FLAKY),
        (["...", "..x."], "xx", Nature.FLAKY),
        ([".xx", ".xxx"], "..", Nature.ORDER_DEPENDENT),
        (["x..", "...."], "..", Nature.FLAKY),
    ],
)
def test_what_the_tries_amount_to(stretches, replays, nature):
    def failed(marks):
        return [mark == "x" for mark in marks]

    assert nature_of(list(map(failed, stretches)), failed(replays)) is nature
