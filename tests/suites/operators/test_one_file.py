"""A new operator is one new file. Each test drops one into a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opfarm_suites

HERE = Path(__file__).parent
NEW = (HERE / "new_operators.py").read_text("utf-8")
GENERATORS = HERE.parent / "generators" / "test_generators.py"

CASES = """
from tests.suites import pins

assert pins.recorded() <= pins.current()
print(*(line.split()[0] for line in pins.current() - pins.recorded()))
"""

EXPLORED = """
import json
from itertools import chain, islice

from opfarm_suites.exploring.stream import units
from opfarm_worker.backends import wasmtime
from tests.acceptance.numerics.judging import open_session, run
from tests.suites.exploring import pins

assert all(pins.digest_of(name) == digest for name, digest in list(pins.recorded().items())[::5])
session, drawn = open_session(wasmtime.BACKEND, "simd"), {}
for operator in ("mish", "softmin", "l2Normalization"):
    cases = list(islice(chain.from_iterable(units(1, [f"{operator}/float32/*"])), 60))
    options = [step.options for case in cases for step in case.steps if step.operator == operator]
    drawn[operator] = {
        "varied": sorted(name for name in set().union(*options) if len({o.get(name) for o in options}) > 2),
        "shapes": len({tensor.shape for case in cases for tensor in case.inputs.values()}),
        "statuses": [run(session, case).status for case in cases],
    }
print(json.dumps(drawn))
"""


@pytest.fixture
def python(tmp_path):
    package = tmp_path / "opfarm_suites"
    shutil.copytree(Path(opfarm_suites.__file__).parent, package)

    def run(module, *arguments):
        (package / "operators" / "extended" / "new.py").write_text(module, "utf-8")
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "OPFARM_HOME": str(tmp_path / "home")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, env=environment, cwd=HERE.parents[2], capture_output=True, text=True, check=False
        )

    return run


def pytest_on(*arguments):
    return "-m", "pytest", "-v", "-p", "no:cacheprovider", *arguments


def test_it_joins_the_suites_and_changes_no_other_case(python):
    done = python(NEW, "-c", CASES)
    assert done.returncode == 0, done.stderr
    added = set(done.stdout.split())
    assert {name.split("/")[0] for name in added} == {"mish", "softmin", "l2Normalization"}
    assert added >= {
        "mish/float16/ordinary",
        "mish/float16/range-every-negative",
        "mish/float32/cancellation-tail-8",
        "mish/float32/exhaustive/ff",
        "softmin/float32/limits-lanes-65539",
        "softmin/float32/cache-axis-forward-2",
        "l2Normalization/float16/options-epsilon0.25",
        "l2Normalization/float32/cancellation-mean-1000",
    }


def test_the_tests_of_records_and_of_generated_cases_take_it_in(python):
    done = python(
        NEW, *pytest_on(HERE / "test_records.py", GENERATORS, "-k", "records or every_o or is_valid")
    )
    assert done.returncode == 0, done.stdout
    assert "precise_formula[mish-float32] PASSED" in done.stdout


def test_those_tests_catch_a_wrong_reference_and_a_wrong_decomposition(python):
    wrong = NEW.replace("np.exp(x)", "np.exp(1.0001 * x)").replace("axes) + epsilon", "axes)")
    done = python(wrong, *pytest_on(HERE / "test_records.py", "-k", "not description"))
    for test in ("precise_formula[mish-float32]", "worked_example", "on_the_ordinary_cases"):
        assert f"{test} FAILED" in done.stdout


def test_backends_run_its_decomposition_and_without_one_it_is_unsupported(python):
    command = ("-m", "opfarm_orchestrator")
    backends = ("--backend", "wasmtime:simd", "--backend", "onnxruntime:cpu")
    module = NEW.replace("decomposition=_l2_in_parts,", "")
    cases = ("--case", "mish/float32/ordinary", "--case", "l2Normalization/float32/ordinary")
    python(module, *command, "run", "--suite", "standard", *cases, *backends)

    results = json.loads(python(module, *command, "report", "--format", "json").stdout)["results"]

    assert len(results) == 4
    for result in results:
        if result["operator"] == "mish":
            # ONNX Runtime's own functions may be over their budgets, so only the control must pass.
            assert result["status"] == "pass" or "onnxruntime" in result["target"]
            assert result["max_abs"] < 1e-6
            assert "lacks mish, and ran its decomposition" in result["detail"]
        else:
            assert result["status"] == "unsupported"
            assert "has nothing for l2Normalization" in result["detail"]


def test_it_is_described_with_the_budgets_that_judge_it(python):
    """Its record says 35 ULP in both types, and no step gets more than 32 in float16."""
    shown = python(NEW, "-m", "opfarm_orchestrator", "operators", "mish").stdout
    assert [" ".join(line.split()) for line in shown.splitlines() if line.startswith("its")] == [
        "its budget 35 ULP in float32",
        "its budget 32 ULP in float16, which is the cap",
        "its budget 4 ULP in bfloat16",
        "its decomposition inner1 = softplus(x), where x is float32[4,6]",
        "its decomposition inner0 = tanh(inner1), where inner1 is float32[4,6]",
        "its decomposition y = mul(x, inner0), where x is float32[4,6], inner0 is float32[4,6]",
    ]


def test_a_name_cannot_be_taken_twice(python):
    done = python(NEW.replace('"mish"', '"relu"'), "-c", "import opfarm_suites.operators")
    assert "the operator relu is defined twice" in done.stderr


def test_it_is_explored_in_all_its_options_and_changes_no_other_drawn_case(python):
    done = python(NEW, "-c", EXPLORED)
    assert done.returncode == 0, done.stderr
    for operator, options in {
        "mish": [],
        "softmin": ["axis"],
        "l2Normalization": ["axes", "epsilon"],
    }.items():
        drawn = json.loads(done.stdout)[operator]
        assert drawn["varied"] == options
        assert drawn["shapes"] > 30
        assert drawn["statuses"].count("pass") >= 57
        assert set(drawn["statuses"]) <= {"pass", "inconclusive"}
