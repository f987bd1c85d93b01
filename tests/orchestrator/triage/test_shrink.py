"""Shrinking, on faults whose smallest form is known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from opfarm_orchestrator.protocol import ReportRequest
from opfarm_orchestrator.triage.axes import SMALL, axes_of, resized
from opfarm_orchestrator.triage.culprit import find_culprit
from opfarm_orchestrator.triage.oracle import Isolation, Oracle
from opfarm_orchestrator.triage.repro import folder
from opfarm_orchestrator.triage.shrink import shrink
from opfarm_results.records.records import Finding
from opfarm_suites import files
from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.notation.draft import case, literal
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.tensor import DType
from tests.orchestrator.triage.bench import suite_file
from tests.support.backends.unsteady import LIMIT

HISTORY = [("neg", n, f"neg{n}") for n in range(1, 6)]


def culprit_of(bench, run, glob="*", target=None):
    with bench.farm.matrix(ReportRequest(runs=(run,), cases=(glob,))) as matrix:
        return find_culprit(matrix, glob, target)


def shrunk(bench, backend, suite, seconds=600, glob="*", **request):
    culprit = culprit_of(bench, bench.run(backend, suite, **request), glob)
    return culprit, shrink(Oracle(bench.farm, culprit, seconds), culprit, lambda unit: None)


def inputs(unit):
    return [(each.operator, each.make_inputs()["input"].tolist()) for each in unit]


def test_a_size_fault_shrinks_to_its_threshold_and_to_the_plainest_values(bench, tmp_path):
    culprit, result = shrunk(bench, "unsteady:long", suite_file(tmp_path, ("abs", 5000, "a")))

    assert inputs(result.unit) == [("abs", [-1.0] * LIMIT)]
    assert inputs(result.neighbour.unit) == [("abs", [-1.0] * (LIMIT - 1))]
    assert bench.farm.find(None).id == culprit.run.id

    shelf = bench.farm.shelf
    written = folder.case_files(result, shelf) | folder.repro_file(culprit, result, shelf)
    for name, content in written.items():
        (tmp_path / name).write_bytes(content)
    assert bench.results(bench.run("unsteady:long", tmp_path / "case.json"))["fails"]["status"] == "fail"
    done = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "WRONG: element [0] is 2.0; expected 1.0; reported 2.0\n")
    report = folder.report(culprit, result, "repro.py", shelf)
    assert "With 36 for 37 on `axis 0 of input`, it passes." in report
    assert "| `variant` | `long` |" in report


def test_the_finding_that_fails_is_followed_and_not_one_that_the_profile_tolerates(bench, tmp_path):
    culprit = culprit_of(bench, bench.run("unsteady:steady", suite_file(tmp_path, ("abs", 3, "a"))))
    flushed, signed = (Finding.FLUSHED_SUBNORMAL,), (Finding.SIGNED_ZERO,)
    entry = replace(culprit.entry, findings=flushed + signed, faults=signed)
    oracle = Oracle(bench.farm, replace(culprit, entry=entry), 0)
    oracle.isolation = Isolation.NONE

    assert oracle.fails(replace(entry, findings=signed))
    assert not oracle.fails(replace(entry, faults=flushed + signed))


def test_what_was_found_is_kept_when_time_runs_out(bench, tmp_path):
    _, result = shrunk(bench, "unsteady:long", suite_file(tmp_path, ("abs", 5000, "a")), seconds=0)

    assert (result.unit[0].size, result.finished, result.neighbour) == (5000, False, None)


@pytest.mark.parametrize(
    ("variant", "cases"),
    [
        ("primed", [*HISTORY, ("ceil", 40, "primer"), *HISTORY, *HISTORY, ("abs", 50, "victim")]),
        ("sticky", [("ceil", 3, "primer"), ("abs", 1, "victim")]),
    ],
)
def test_an_order_dependent_fault_shrinks_to_its_primer_and_itself(bench, tmp_path, variant, cases):
    _, result = shrunk(bench, f"unsteady:{variant}", suite_file(tmp_path, *cases))

    assert inputs(result.unit) == [("ceil", [1.0] * 3), ("abs", [1.0])]
    assert result.passes_alone


def test_a_flaky_fault_shrinks_by_repeating_each_candidate(bench, tmp_path):
    suite = suite_file(tmp_path, *(("abs", 20 + n, n) for n in range(25)))

    _, result = shrunk(bench, "unsteady:flaky", suite)

    assert inputs(result.unit) == [("abs", [1.0])]
    assert result.repeats > 5


def deep_graph(folder, operators):
    """Each step reads the one before, and is too large to be written out as a small literal."""
    calls = ramp(SMALL + 1)
    for operator in operators:
        calls = call(operator, calls)
    (path := folder / "deep.json").write_text(files.dump([case("deep", DType.FLOAT32, calls)]))
    return path


@pytest.mark.parametrize(
    ("variant", "middle", "steps"),
    [("sqrt", ["abs", "sqrt"], ["sqrt"]), ("wrong", ["tanh", "neg"], ["tanh", "neg"])],
)
def test_a_graph_of_50_steps_shrinks_to_those_that_are_at_fault(bench, tmp_path, variant, middle, steps):
    suite = deep_graph(tmp_path, [*["identity", "relu"] * 18, *middle, *["identity"] * 12])

    _, result = shrunk(bench, f"fusing:{variant}", suite)

    (smallest,) = result.unit
    assert ([step.operator for step in smallest.steps], smallest.size) == (steps, 1)


def test_a_case_that_passes_or_an_unknown_target_is_refused(bench, tmp_path):
    run = bench.run("unsteady:long", suite_file(tmp_path, ("abs", 3, "a")))

    with pytest.raises(BadInput, match="nothing to shrink"):
        culprit_of(bench, run, target="unsteady:*")
    with pytest.raises(BadInput, match="Did you mean 'unsteady:long'"):
        culprit_of(bench, run, target="unsteady:lung")


def ramp(*shape):
    return Operand(shape, Ramp())


def test_sizes_that_must_agree_change_together():
    product = (case("v", DType.FLOAT32, call("matmul", ramp(7, 5), ramp(5, 5))),)
    assert [str(axis) for axis in axes_of(product)] == [
        "axis 0 of x",
        "axis 1 of x1",
        "axis 1 of x and axis 0 of x1",
    ]

    reshape = (case("v", DType.FLOAT32, call("reshape", ramp(6, 4), newShape=(4, 6))),)
    (smaller,) = resized(reshape, axes_of(reshape)[0], 2, tail=True)
    assert smaller.steps[0].options == {"newShape": (4, 2)}
    assert np.array_equal(smaller.make_inputs()["x"], np.arange(16, 24).reshape(2, 4))


def test_an_axis_does_not_shrink_from_under_its_indices():
    gather = (case("v", DType.FLOAT32, call("gather", ramp(9), literal(DType.INT32, [4]))),)

    assert [resized(gather, axes_of(gather)[0], size) is not None for size in (4, 5)] == [False, True]
