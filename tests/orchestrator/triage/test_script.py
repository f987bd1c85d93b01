"""A repro script gives the bits that its backend gives, and judges them, without opfarm."""

import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from opfarm_orchestrator.triage.repro.script import python_script
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.tensor import DType
from opfarm_worker import registry
from opfarm_worker.backend import Setup, Unavailable, Unsupported
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import literal
from tests.orchestrator.triage.answers import ANSWERS, REPORTED, ROOTS, key_of, verdict_of
from tests.support.needs import lacks
from tests.worker.lowering.checked import case_of

WITHOUT_OPFARM = """
import runpy, sys
sys.modules.update(dict.fromkeys(f"opfarm_{n}" for n in ("suites", "results", "worker", "orchestrator")))
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def opened(name, **options):
    backend = registry.load(name)
    try:
        device = next(iter(backend.devices()))
    except Unavailable as error:
        lacks(f"{name}: {error}")
    offer, spec = Offer(backend=name, device=device), Spec(name, options=options)
    target = Inventory().target(offer, spec, worker_id="w", worker="w")
    return target, closing(backend.open(Setup(device=device, options=options)))


def smallest(*operators):
    """One case of each operator in each type."""
    cases = sorted((case for case in built_in("standard").cases if case.ordinary), key=lambda c: -c.size)
    chosen = {(case.operator, case.dtype): case for case in cases if case.size > 3}
    return [case for case in chosen.values() if not operators or case.operator in operators]


@pytest.mark.parametrize(
    ("name", "options", "operators"),
    [
        ("numpy", {}, ()),
        ("numpy", {"float16": "native"}, ("matmul", "reduceSum", "erf")),
        ("wasmtime", {}, ("softmax", "gather", "dequantizeLinear")),
        ("wgpu", {}, ("pad", "reduceMean", "dequantizeLinear")),
        ("onnxruntime", {}, ("sigmoid", "conv2d", "equal")),
    ],
)
def test_a_script_computes_what_its_backend_does(name, options, operators):
    (target, session), cases = opened(name, **options), smallest(*operators)
    script = {"__name__": "repro"}
    exec(python_script(target, tuple(cases), key_of(cases[-1]), None), script)
    compared = 0
    with session as backend, np.errstate(all="ignore"):
        for number, case in enumerate(cases, 1):
            try:
                outputs = backend.run(resolve(case), case.make_inputs()).arrays
            except Unsupported:
                continue
            ours = script[f"case_{number}"]()
            assert [ours[n].tobytes() for n in outputs] == [x.tobytes() for x in outputs.values()], case.id
            compared += 1
    assert compared >= max(len(operators), 2)


def ran(folder, source):
    (path := folder / "repro.py").write_text(source)
    done = subprocess.run([sys.executable, "-c", WITHOUT_OPFARM, path], capture_output=True, text=True)
    return done.returncode, done.stdout.strip() or done.stderr


@pytest.mark.parametrize(("profile", "status", "verdict"), [("exact", 1, "WRONG"), ("default", 0, "right")])
def test_a_script_runs_without_opfarm_and_judges_by_its_runs_profile(tmp_path, profile, status, verdict):
    target, case = (
        opened("numpy", float16="native")[0],
        case_of("reduceSum", np.float16([[1, 2**-11, 2**-11]])),
    )

    code, words = ran(tmp_path, python_script(target, (case,), key_of(case, profile), None))

    assert (code, words.partition(":")[0]) == (status, verdict), words


@pytest.mark.parametrize(("answer", "wrong"), ANSWERS)
def test_a_script_calls_wrong_whatever_opfarm_does(answer, wrong):
    script = {"__name__": "repro"}
    exec(python_script(opened("onnxruntime")[0], (ROOTS,), key_of(ROOTS), REPORTED), script)

    status, words = script["judge"]({} if answer is None else {"y0": answer})

    assert (status, words.partition(":")[0]) == ((1, "WRONG") if wrong else (0, "right"))
    assert (verdict_of(ROOTS, {} if answer is None else {"y0": answer}) == "fail") is wrong


@pytest.mark.parametrize("operator", ["equal", "argMax", "logicalAnd"])
def test_onnxs_own_types_are_no_wrong_answer(tmp_path, operator):
    case = smallest(operator)[0]

    assert ran(tmp_path, python_script(opened("onnxruntime")[0], (case,), key_of(case), None))[0] == 0


def test_a_script_does_not_answer_for_a_provider_with_the_cpus_result(tmp_path):
    target = opened("onnxruntime")[0]
    sources = {
        variant: python_script(target.model_copy(update={"spec": spec}), (ROOTS,), key_of(ROOTS), None)
        for variant, spec in {"absent": "onnxruntime:cuda", "idle": "onnxruntime:azure"}.items()
    }

    assert ran(tmp_path, sources["absent"]) == (
        3,
        "not judged: this onnxruntime has no cudaexecutionprovider",
    )
    assert "fallback to CPU EP" in ran(tmp_path, sources["idle"])[1]


def test_a_plugins_script_does_not_judge_without_the_plugin(tmp_path):
    target = opened("numpy")[0].model_copy(update={"backend": "absent", "spec": "absent"})
    (path := tmp_path / "repro.py").write_text(python_script(target, (ROOTS,), key_of(ROOTS), None))

    done = subprocess.run([sys.executable, path], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (3, "not judged: the plugin is not installed\n")


def test_a_script_gives_no_all_clear_on_an_inconclusive_case(tmp_path):
    key = replace(key_of(ROOTS), inconclusive='A "zero" would pass.')

    source = python_script(opened("numpy")[0], (ROOTS,), key, REPORTED)

    assert ran(tmp_path, source) == (3, 'inconclusive: A "zero" would pass.')


@pytest.mark.parametrize(
    "array",
    [
        np.array([[np.nan, -0.0], [np.inf, 1e-45]], np.float32),
        np.array([2**64 - 1, 0], np.uint64),
        np.array([0xFFC00001], np.uint32).view(np.float32),
        np.arange(1000).astype(np.float16),
        np.array(0.1, np.float16),
    ],
)
def test_a_literal_keeps_every_bit(array):
    script = {"__name__": "repro"}
    exec(python_script(opened("numpy")[0], (ROOTS,), key_of(ROOTS), None), script)

    again = eval(literal(array), script)

    assert (again.dtype, again.shape, again.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("dtype", [DType.INT4, DType.UINT4, DType.FLOAT8_E4M3FN])
def test_a_script_judges_a_type_that_numpy_lacks(dtype):
    case = case_of("quantizeLinear", np.float32([-3, 2, 7]), np.float32([1]), dtype.rounded([0]))
    script, right = {"__name__": "repro"}, [0 if dtype is DType.UINT4 else -3, 2, 7]
    exec(python_script(opened("numpy")[0], (case,), key_of(case), None), script)

    answers = (right, [right[0], 2, 5], [5, 2, 7])
    assert [script["judge"]({"y0": dtype.rounded(answer)})[0] for answer in answers] == [0, 1, 1]
    assert script["attempt"]()[0] == 0


def test_a_script_in_bfloat16_imports_what_it_needs_and_without_that_is_not_judged(tmp_path):
    case = case_of("reduceSum", DType.BFLOAT16.rounded([[1, 2**-8, 2**-8]]))
    source = python_script(opened("numpy", float16="native")[0], (case,), key_of(case, "exact"), None)

    assert ran(tmp_path, source) == (1, "WRONG: element [] is 1; expected 1.00781")
    without = f"import sys; sys.modules['ml_dtypes'] = None\n{source}"
    assert ran(tmp_path, without) == (3, "not judged: ml_dtypes is not installed")
