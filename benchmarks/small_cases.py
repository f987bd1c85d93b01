"""Small cases on ONNX Runtime's CPU provider: the whole farm against ONNX's backend test runner.

Both sides get the same graphs and inputs: of every third case of `standard`, those that have no tensor above
`SMALL` elements, stand in no sequence, and pass on both. The runner gets each as a node test, with the model
that opfarm makes of it and with opfarm's reference as its expected output. All that is built beforehand, so
its time is only that of loading, running and comparing, which takes one core. The farm uses several.

The farm's time runs from uploading the cases as a suite until the run is seen to be complete, with one
worker. That worker's processes have always started, as the runner has done its imports. Its references are
cached as well, except in the figure that says otherwise: there it has run only other cases before, and so
makes every input, and computes every reference and allowance.
A backend reuses its last 16 sessions within a job, where the runner makes one for each case.
"""

import gc
import statistics
import time
import unittest
from collections.abc import Iterator, Sequence
from unittest import mock

import onnx
import onnxruntime.backend  # type: ignore[import-untyped]
from onnx.backend.test import BackendTest
from onnx.backend.test.case.test_case import TestCase

from benchmarks.farm import ServedFarm, served_farm
from benchmarks.figures import Figure
from opfarm_orchestrator.protocol import ReportRequest, RunRequest, SuiteSource
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import STATUSES
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.packing import pack
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import evaluate
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.model import translate

TARGET = "onnxruntime:cpu"
SMALL = 1024
ROUNDS = 5
_FATAL = 4


def _small_cases(first: int = 0) -> list[Case]:
    lone = (case for case in built_in("standard").cases[first::3] if case.sequence is None)
    return [case for case in lone if all(tensor.size <= SMALL for tensor in resolve(case).types.values())]


def _node_test(case: Case) -> TestCase:
    """With the tolerances that ONNX gives its own node tests."""
    graph, inputs = resolve(case), case.make_inputs()
    translated, reference = translate(graph, inputs), evaluate(graph, inputs)
    model = onnx.load_from_string(translated.serialized)
    outputs = []
    for name, output in zip(graph.outputs, model.graph.output, strict=True):
        element = output.type.tensor_type.elem_type
        # ONNX's checker, which the backend calls, wants a shape.
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, reference[name].shape))
        outputs.append(reference[name].astype(onnx.helper.tensor_dtype_to_np_dtype(element)))
    data = [(list(translated.feeds.values()), outputs)]
    return TestCase(f"test_{case.id}", case.id, None, None, model, data, "node", rtol=1e-3, atol=1e-7)


class _Runner:
    """`BackendTest` on `onnxruntime.backend`, with these node tests in place of all that it comes with."""

    def __init__(self, cases: Sequence[Case]) -> None:
        tests = []
        for case in cases:
            try:
                tests.append(_node_test(case))
            except Unsupported:
                continue
        self.ids = {test.model_name for test in tests}
        # A thread pool for each session would only slow the runner down, and opfarm starts none either.
        options = {test.name: {"intra_op_num_threads": 1, "log_severity_level": _FATAL} for test in tests}
        with mock.patch(
            "onnx.backend.test.runner.load_model_tests", lambda kind: tests if kind == "node" else []
        ):
            self._tests = BackendTest(onnxruntime.backend, test_kwargs=options).tests

    def passing(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.id in self.ids and self._passes([case])]

    def seconds(self, cases: Sequence[Case]) -> float:
        started = time.perf_counter()
        if not self._passes(cases):
            raise RuntimeError("ONNX's runner failed a case that it had passed")
        return time.perf_counter() - started

    def _passes(self, cases: Sequence[Case]) -> bool:
        suite = unittest.TestSuite(self._tests(f"test_{case.id}_cpu") for case in cases)
        result = suite.run(unittest.TestResult())
        return result.wasSuccessful() and not result.skipped and result.testsRun == len(cases)


def _on_farm(farm: ServedFarm, cases: Sequence[Case], worker: str) -> tuple[list[Case], float]:
    """The cases that pass, and the run's seconds."""
    suite = SuiteSource(name="small", cases=pack(cases))
    request = RunRequest(suites=(suite,), backends=(TARGET,), on=(f"worker={worker}",), confirm=False)
    run_id, seconds = farm.complete(request, poll=0.1)
    with farm.api.matrix(ReportRequest(runs=(run_id,))) as matrix:
        (codes,) = matrix.grid["status"]
        statuses = {info.id: STATUSES[code] for info, code in zip(matrix.cases, codes, strict=True)}
    return [case for case in cases if statuses[case.id] is Status.PASS], seconds


def _farm_seconds(farm: ServedFarm, cases: Sequence[Case], worker: str) -> float:
    passed, seconds = _on_farm(farm, cases, worker)
    if len(passed) < len(cases):
        raise RuntimeError("the farm failed a case that it had passed")
    return seconds


def _figure(what: str, count: int, ours: float, theirs: float, at_least: float | None = None) -> Figure:
    basis = f"{count / ours:,.0f} against {count / theirs:,.0f} cases/s, over {count:,}"
    return Figure(what, theirs / ours, "x", at_least=at_least, basis=basis)


def run() -> Iterator[Figure]:
    cases = _small_cases()
    runner = _Runner(cases)
    with served_farm() as farm:
        worker = farm.join("first", "--backend", TARGET)
        cases, _ = _on_farm(farm, runner.passing(cases), "first")
        gc.freeze()  # or the runner would pay for searching all that this process has built
        rounds = [(_farm_seconds(farm, cases, "first"), runner.seconds(cases)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield _figure("Small cases through the farm, against ONNX's runner", len(cases), ours, theirs, 1)

        worker.stop()
        farm.join("second", "--backend", TARGET)
        digests = {case.digest for case in cases}
        _on_farm(farm, [case for case in _small_cases(1) if case.digest not in digests], "second")
        cold = _farm_seconds(farm, cases, "second")
        yield _figure("The same, with every reference still to be computed", len(cases), cold, theirs, 1)
