"""A kernel's column holds the cases that call the kernel, and no others."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.kernel_cases import Calls
from opfarm_orchestrator.planning.plan import plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import KernelSource, RunRequest, SuiteSource, WorkerState
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.suite import select
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Device, Float16Mode, Kernel, Setup, Unsupported
from opfarm_worker.backends.kernel_session import KernelSession
from opfarm_worker.backends.numpy import BACKEND as NUMPY
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.kernel_rules import call_of

STANDARD = (SuiteSource(name="standard"),)
DEVICE = Device(kernels="wasm", options={"float16": ("float32", "native")})
LAB = Machine("lab", "lab", Inventory(offers=(Offer(backend="b", device=DEVICE),)))


def planned(*operators, suites=STANDARD, **options):
    kernels = tuple(KernelSource(operator=operator, name="k.wat", content=b"") for operator in operators)
    request = RunRequest(suites=suites, kernels=kernels, **options)
    return plan(request, selection_of(request).cases, [(LAB, WorkerState.IDLE)], datetime.now(UTC))


def held(result):
    """The ids of each column's cases, by its kernel's operator."""
    ids = [case.id for shard in result.shards for case in shard]
    scoped = result.run.scoped()
    return {
        target.dimensions.get("kernel", "stock").partition("=")[0]: [
            ids[position] for position in scoped.get(target.id, range(len(ids)))
        ]
        for target in result.run.targets
    }


class Counting:
    calls = 0

    def apply(self, operands, out):
        self.calls += 1
        out[:] = 1


@pytest.mark.parametrize("mode", [Float16Mode.FLOAT32, Float16Mode.NATIVE])
@pytest.mark.parametrize("operator", ["elu", "relu", "max"])
def test_the_plan_foresees_which_cases_a_real_session_answers_with_the_kernel(operator, mode):
    cases = [
        case
        for case in built_in("standard").cases
        if any(step.operator == operator for step in case.steps)
        and sum(tensor.size for tensor in case.inputs.values()) < 5000
    ]
    stock = NUMPY.open(Setup(device=next(iter(NUMPY.devices()))))
    answered = []
    for position, case in enumerate(cases):
        counting = Counting()
        session = KernelSession(stock, Kernel(call=call_of(operator), name="k", path=Path()), counting, mode)
        inputs = {name: np.ones(tensor.shape, tensor.dtype.numpy) for name, tensor in case.inputs.items()}
        with suppress(Unsupported):
            session.run(resolve(case), inputs)
            answered += [position] if counting.calls else []

    assert 0 < len(answered) < len(cases)
    assert list(Calls.among(cases, operator, mode).served) == answered


def test_each_kernel_has_its_own_cases_and_the_stock_column_has_all():
    ids = ["abs/float32/ordinary", "abs/int32/ordinary", "cos/float16/ordinary", "neg/float32/ordinary"]

    result = planned("abs", "cos", cases=tuple(ids))

    assert {name: sorted(own) for name, own in held(result).items()} == {
        "stock": ids,
        "abs": ["abs/float32/ordinary"],
        "cos": ["cos/float16/ordinary"],
    }
    assert any("1 case that it cannot compute, such as abs/int32/ordinary" in note for note in result.notes)


def test_a_run_of_kernels_alone_has_no_case_that_nothing_answers():
    result = planned("abs", cases=("abs/float32/ordinary", "neg/float32/ordinary"), on=("kernel=*",))

    assert [case.id for shard in result.shards for case in shard] == ["abs/float32/ordinary"]


@pytest.mark.parametrize(
    ("operators", "options", "words"),
    [
        (["gelu"], {"cases": ("abs/*",)}, "These do: gelu/float32/ordinary"),
        (["abs", "gelu"], {"cases": ("abs/*",)}, "calls the kernel gelu=k.wat"),
        (["abs"], {"cases": ("abs/int32/*",)}, "takes float32, not int32"),
        (["abs"], {"cases": ("abs/float16/*",), "backends": ("b,float16=native",)}, "has float16=native"),
    ],
)
def test_a_kernel_that_nothing_calls_is_refused(operators, options, words):
    with pytest.raises(BadInput, match=words):
        planned(*operators, **options)


def test_a_step_whose_result_reaches_no_output_does_not_test_the_kernel():
    (case,) = select(built_in("standard").cases, ["abs/float32/ordinary"])
    unused = Step(operator="neg", inputs=tuple(case.inputs), outputs=("unused",))
    suite = SuiteSource(name="mine", cases=pack([case.but(steps=(unused, *case.steps))]))

    with pytest.raises(BadInput, match="no chosen case calls the kernel neg"):
        planned("neg", suites=(suite,))
