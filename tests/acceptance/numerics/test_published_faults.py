"""ONNX Runtime 1.26.0 misorders some int64 values, and ignores the scale of a convolution's bias."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from itertools import chain, islice
from multiprocessing import get_context

from opfarm_results.records.records import Status
from opfarm_suites.exploring.stream import units
from opfarm_worker.backends import onnxruntime
from tests.acceptance.numerics.judging import open_session, run
from tests.support.wheels import installed

FAULTY = "onnxruntime==1.26.0"


def test_standard_finds_both(opfarm):
    opfarm.env["PYTHONPATH"] += os.pathsep + str(installed(FAULTY))
    ordering = [f"{name}/int64/bands" for name in ("sign", "max", "min")] + ["clamp/int64/bands-narrow"]
    usual, other_scale = (f"conv2d/float32/quantized-uint8-{name}" for name in ("usual", "bias-scale"))
    cases = [f"--case={case}" for case in (*ordering, usual, other_scale, "max/int32/bands")]

    opfarm("run", "--no-confirm", "--suite=standard", "--backend=onnxruntime:cpu", *cases)

    report = opfarm.report()
    assert {target["dimensions"]["library_version"] for target in report["targets"]} == {"1.26.0"}
    assert {result["case"]: result["status"] for result in report["results"]} == {
        **dict.fromkeys((*ordering, other_scale), "fail"),
        **dict.fromkeys((usual, "max/int32/bands"), "pass"),
    }


def without_its_bias(case):
    """None unless it has a convolution whose bias is dequantised."""
    dequantized = {step.outputs[0] for step in case.steps if step.operator == "dequantizeLinear"}
    biased = [step for step in case.steps if step.named.get("bias") in dequantized]
    steps = tuple(step.model_copy(update={"named": {}}) if step in biased else step for step in case.steps)
    return case.but(steps=steps) if biased else None


def cases_that_a_bias_fails(seed):
    """Their numbers among the first 1,000. That runtime has other faults, which these cases do not show."""
    found = []
    with closing(open_session(onnxruntime.BACKEND, "cpu")) as session:
        for number, case in enumerate(
            islice(chain.from_iterable(units(seed, ["conv2d/float32/*"])), 1000), 1
        ):
            if unbiased := without_its_bias(case):
                with suppress(Exception):  # It refuses some graphs, and crashes on others.
                    if [run(session, each).status for each in (case, unbiased)] == [Status.FAIL, Status.PASS]:
                        found.append(number)
    return found


def test_a_thousand_drawn_convolutions_find_the_bias_for_most_seeds(monkeypatch):
    monkeypatch.syspath_prepend(installed(FAULTY))
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh_interpreter:
        found = list(fresh_interpreter.map(cases_that_a_bias_fails, range(1, 6)))
    assert sum(map(bool, found)) >= 4, found
