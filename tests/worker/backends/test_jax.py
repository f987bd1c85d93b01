"""JAX 0.10.2 on the CPU, and each fault that `standard` finds in it.

JAX compiles each new shape, so all of `standard` would take many minutes. These tests choose from it.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

from opfarm_orchestrator.triage.repro.script import python_script
from opfarm_suites import files
from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_worker import registry
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from tests.acceptance.numerics.judging import open_session, run
from tests.orchestrator.triage.answers import key_of
from tests.support.wheels import installed
from tests.worker.backends.test_torch import run_without_opfarm
from tests.worker.lowering.checked import case_of

CANCELLING = "layerNormalization/float32/cancellation-mean-1000"
CANCELLING_SOON = "layerNormalization/bfloat16/cancellation-mean-10"
FAULTS = {
    # The variance is mean(x^2) - mean(x)^2, which cancels.
    CANCELLING: "jax.nn.standardize(",
    # In bfloat16 both means are rounded first, so that a mean of 10 is enough.
    CANCELLING_SOON: "jax.nn.standardize(",
    # It goes by way of float32, and so rounds twice.
    "cast/int32/ties-above-bfloat16-large": ".astype(jnp.bfloat16)",
    # Squares are not scaled, so they overflow and underflow.
    "instanceNormalization/float32/range-times-2e70": "jax.nn.standardize(",
    "reduceL2/float32/range-times-2e70": "jnp.linalg.vector_norm(",
    "reduceL2/bfloat16/range-times-2e70": "jnp.linalg.vector_norm(",
    # XLA compares a negative subnormal as zero, and then selects it unscaled and unflushed.
    "leakyRelu/float32/special-subnormals": "jax.nn.leaky_relu(",
    "prelu/bfloat16/special-subnormals": "jax.nn.leaky_relu(",
    # Every subnormal base counts as 2^-150, which is neither itself nor zero.
    "pow/float32/special-subnormals": "jnp.power(",
    # It is a product with a dense matrix of weights, whose zeros spread a NaN or an infinity.
    "resample2d/float32/special-lanes-nan": "'linear'",
    # XLA multiplies by a rounded reciprocal, so that 41 / 41 is below 1 and this tie falls the other way.
    "resample2d/float32/ties-nearest-neighbor-2x41": "'nearest'",
}
"""One case for each cause, with the call that is to blame."""
DIFFERENCES = (
    "equal/int64/integers-minus-2e53",
    "div/int64/integers-minus-2e53",
    "gelu/float32/cancellation-tail-4",
    "sign/float32/special-lanes-nan",
    "l2Pool2d/float32/range-times-2e70",
    "l2Pool2d/float16/range-times-2e8",
)
"""These pass only because the translation allows for a default or a convention of JAX."""


@pytest.fixture
def opfarm(homes):
    home = homes("user")
    home.env["PYTHONPATH"] += os.pathsep + str(installed("jax==0.10.2", dependencies=True))
    home.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, each import takes seconds longer.
    return home


def script_of(*cases):
    offer = Offer(backend="jax", device=Device(variant="cpu"))
    target = Inventory().target(offer, Spec.parse("jax:cpu"), worker_id="w", worker="w")
    return python_script(target, cases, key_of(cases[-1]), None)


def standard(name):
    (case,) = (case for case in built_in("standard").cases if case.id == name)
    return case


def outcome(home, source):
    (script := home.folder / "repro.py").write_text(source)
    done = run_without_opfarm(home, script)
    return done.returncode, done.stderr


@pytest.mark.parametrize("spec", ["jax:cpu", "jax:cpu,compile=true"])
def test_every_operator_passes_but_where_the_library_is_known_to_be_wrong(opfarm, spec):
    cases = ("*/float32/ordinary", "*/*int8/ordinary", *DIFFERENCES, *FAULTS)

    opfarm("run", "--no-confirm", "--suite", "standard", "--backend", spec, *(f"--case={c}" for c in cases))

    statuses = opfarm.statuses()
    others = {case: status for case, status in statuses.items() if status != "pass"}
    assert others == dict.fromkeys(FAULTS, "fail")
    assert {case.partition("/")[0] for case in statuses} >= set(OPERATORS)


def test_every_operator_passes_in_the_types_that_numpy_lacks(opfarm):
    cases = ("*/bfloat16/ordinary", "*/*int4/ordinary", "matmul/float8*", "*/float32/range-beyond-float8*")

    opfarm("run", "--no-confirm", "--suite=standard", "--backend=jax:cpu", *(f"--case={c}" for c in cases))

    results = opfarm.report()["results"]
    assert {result["status"] for result in results} == {"pass"}
    assert {result["dtype"] for result in results} >= {"bfloat16", *FLOATS_8, *INTEGERS_4}
    takers = {name for name, operator in OPERATORS.items() if "bfloat16" in operator.dtypes}
    assert {result["operator"] for result in results if result["dtype"] == "bfloat16"} >= takers


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_shows_in_a_script_that_needs_no_opfarm(opfarm, name):
    source = script_of(standard(name))

    assert FAULTS[name] in source
    assert outcome(opfarm, source) == (1, "")


@pytest.mark.parametrize("name", [CANCELLING, CANCELLING_SOON])
def test_jaxs_other_algorithm_for_the_variance_is_right(opfarm, name):
    source = script_of(standard(name)).replace("epsilon=", "algorithm='stable', epsilon=")

    assert outcome(opfarm, source) == (0, "")


@pytest.mark.parametrize("indices", [np.uint32([1, 2**32 - 1]), np.int64([2 - 2**40, 2**40 + 1, -2])])
def test_an_index_beyond_32_bits_is_clamped(opfarm, indices):
    assert outcome(opfarm, script_of(case_of("gather", np.float32([1, 2, 3, 4, 5]), indices))) == (0, "")


@pytest.mark.parametrize("x", [np.uint8([8, 0]), np.int32([5, -(2**31)])])
def test_the_lowest_integer_of_a_type_is_among_the_smallest(opfarm, x):
    assert outcome(opfarm, script_of(case_of("topK", x, k=1, largest=False))) == (0, "")


def test_float16_attention_runs_step_by_step_and_cannot_be_compiled(opfarm):
    """It asks for a precision that the CPU lacks, and falls back only if that is refused at once."""
    case = ("--suite", "standard", "--case", "attention/float16/options-causal-more-queries")

    opfarm("run", "--no-confirm", *case, "--backend", "jax:cpu", "--backend", "jax:cpu,compile=true")

    report = opfarm.report()
    compiles = {target["id"]: target["dimensions"]["compile"] for target in report["targets"]}
    results = {compiles[result["target"]]: result for result in report["results"]}
    assert (results["false"]["status"], results["true"]["status"]) == ("pass", "crash")
    assert "'F16_F16_F32' is not supported" in results["true"]["detail"]


def test_a_failure_shrinks_to_one_number_and_its_script_keeps_the_settings(opfarm):
    case, flags = "leakyRelu/float32/special-subnormals", "--xla_cpu_enable_fast_math=false"
    opfarm.env["XLA_FLAGS"] = flags
    spec = "jax:cpu,matmul_precision=highest"
    opfarm("run", "--no-confirm", "--suite", "standard", "--case", case, "--backend", spec)
    (target,) = opfarm.report()["targets"]
    settings = {"compile": "false", "matmul_precision": "highest", "xla_flags": flags}
    assert target["dimensions"].items() >= (settings | {"library_version": "0.10.2"}).items()

    opfarm("shrink", case)

    (failing,) = files.load(opfarm.folder / "repro" / "case.json").cases
    source = (opfarm.folder / "repro" / "repro.py").read_text()
    assert failing.size == 1
    assert "\"jax_default_matmul_precision\", 'highest'" in source
    assert flags in source
    assert outcome(opfarm, source) == (1, "")


def test_a_device_that_the_machine_lacks_says_what_it_needs(opfarm):
    words = " ".join(opfarm("run", "--backend", "jax:tpu", status=2).stderr.split())

    assert "jax:tpu is not available" in words
    assert 'pip install "jax[tpu]"' in words


def test_a_reset_frees_what_was_compiled(opfarm):
    command = [sys.executable, "-m", __name__]

    done = subprocess.run(command, env=opfarm.env, capture_output=True, text=True, check=True)

    assert done.stdout.split() == ["5", "0"]


def count_programs_around_a_reset():
    session = open_session(registry.load("jax"), "cpu", compile="true")
    client = sys.modules["jax"].devices()[0].client
    for size in range(1, 6):
        run(session, case_of("exp", np.ones(size, np.float32)))
    print(len(client.live_executables()))
    session.reset()
    print(len(client.live_executables()))


if __name__ == "__main__":
    count_programs_around_a_reset()
