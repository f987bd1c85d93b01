"""A model that fails though its nodes pass is narrowed before its run ends."""

import json

import pytest

from opfarm_orchestrator.coordination import inquiry, unexplained
from tests.orchestrator.triage import models
from tests.support.backends.unsteady import calls


@pytest.fixture(autouse=True)
def _no_calls_yet(bench):
    (bench.home.planted / "calls").write_text("")


def verdict(bench, run):
    (model,) = json.loads(bench.report(run, "json"))["models"]
    return model["status"], model["culprits"]


def test_a_bad_fusion_is_narrowed_to_its_nodes_also_when_an_earlier_run_confirmed_it(bench, tmp_path):
    model = models.with_fusion(tmp_path / "m.onnx")

    first, again = bench.run("fusing:wrong", model), bench.run("fusing:wrong", model)

    assert verdict(bench, first) == verdict(bench, again) == ("fail", ["tanh", "neg"])
    assert bench.results(again)["whole"]["confirmation"]["tries"] == 1
    assert verdict(bench, bench.run("fusing:wrong", model, confirm=False)) == ("fail", [])


def test_a_crash_is_narrowed_though_no_failure_is_within_the_bounds(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(inquiry, "MAX_FAILURES", 0)

    run = bench.run("fusing:raises", models.with_fusion(tmp_path / "m.onnx", before=2, after=1))

    assert bench.results(run)["whole"]["status"] == "crash"
    assert verdict(bench, run)[1] == ["tanh", "neg"]


def test_a_flaky_model_is_not_narrowed(bench, tmp_path):
    run = bench.run("fusing:once", models.with_fusion(tmp_path / "m.onnx"))

    assert bench.results(run)["whole"]["confirmation"]["nature"] == "flaky"
    assert verdict(bench, run) == ("fail", [])


def test_a_slow_model_is_run_again_only_twice(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(inquiry, "_LIGHT_MODEL_SECONDS", 0)

    run = bench.run("fusing:wrong", models.with_fusion(tmp_path / "m.onnx", before=3, after=2))

    assert bench.results(run)["whole"]["confirmation"]["tries"] == 3


def test_at_its_bound_narrowing_keeps_the_fewest_nodes_so_far(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(unexplained, "MAX_TRIALS", 1)

    _, culprits = verdict(bench, bench.run("fusing:wrong", models.with_fusion(tmp_path / "m.onnx", after=40)))

    assert {"tanh", "neg"} < set(culprits)
    assert len(culprits) == 20


def test_of_many_failing_nodes_only_the_first_are_run_again_and_nothing_is_narrowed(bench, tmp_path):
    nodes = [
        models.node("Abs", ["x"], "t0"),
        *(models.node("Sqrt", [f"t{n}"], f"t{n + 1}") for n in range(40)),
    ]

    run = bench.run("fusing:sqrt", models.save(tmp_path / "m.onnx", nodes, [3]))

    results = bench.results(run)
    confirmed = [n for n in range(1, 41) if results[str(n)]["confirmation"]["nature"] == "steady"]
    assert confirmed == list(range(1, inquiry.MAX_NODES + 1))
    assert set(calls(bench.home.planted)) == {"1", "41"}
    assert verdict(bench, run) == ("fail", [f"t{n}" for n in range(1, 41)])
