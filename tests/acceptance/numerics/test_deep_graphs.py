"""A graph of many steps passes sound arithmetic in every mode, and fails small faults."""

from contextlib import closing
from functools import cache

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.records.records import Finding, Status
from opfarm_suites.generators.notation.draft import call, case, literal
from opfarm_suites.reference.evaluation import results_of
from opfarm_suites.tensor import DType
from opfarm_worker.backends import numpy, wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics import graphs
from tests.acceptance.numerics.judging import open_session, run, verdict_on

F32, F16 = DType.FLOAT32, DType.FLOAT16
FAULTY_STEP = {
    graphs.blocks: "gelu",
    graphs.convolutions: "conv2d",
    graphs.classifier: "hardSwish",
    graphs.gru: "gru",
    graphs.lstm: "lstm",
    graphs.encoder: "erf",
    graphs.quantized: "matmul",
    graphs.elementwise: "tanh",
    graphs.gated: "tanh",
}
each_graph = pytest.mark.parametrize("build", FAULTY_STEP, ids=lambda build: build.__name__)


@cache
def prepared_case(build, dtype):
    deep = case(build.__name__, dtype, build(dtype))
    return deep, Prepared(deep)


@np.errstate(all="ignore")
def with_fault(prepared, operator, fault):
    """Each step is rounded correctly, but for the results of one operator."""
    graph, values = prepared.graph, dict(prepared.inputs)
    for step in graph.steps:
        for name, result in results_of(graph, step, values).items():
            wrong = fault(result) if step.operator == operator else result
            values[name] = wrong.astype(graph.types[name].dtype.numpy)
    return {name: values[name] for name in graph.outputs}


@each_graph
@pytest.mark.parametrize(
    ("dtype", "mode"), [(F32, "float32"), (F16, "float32"), (F16, "mixed"), (F16, "native")]
)
@pytest.mark.parametrize(("backend", "variant"), [(wasmtime, "simd"), (numpy, "")], ids=["wasmtime", "numpy"])
def test_a_sound_backend_passes(backend, variant, dtype, mode, build):
    with closing(open_session(backend.BACKEND, variant, float16=mode)) as session:
        verdict = run(session, *prepared_case(build, dtype))
    assert (verdict.status, verdict.findings) == (Status.PASS, ())


@each_graph
@pytest.mark.parametrize(
    ("dtype", "mode", "error"), [(F32, None, 1e-4), (F16, "float32", 0.1), (F16, "native", 0.3)]
)
def test_a_step_that_is_slightly_off_fails(dtype, mode, error, build):
    deep, prepared = prepared_case(build, dtype)
    statuses = [
        verdict_on(deep, prepared, with_fault(prepared, FAULTY_STEP[build], fault), mode).status
        for fault in (lambda y: y, lambda y: y - error * abs(y))
    ]
    assert statuses == [Status.PASS, Status.FAIL]


@pytest.mark.parametrize("dtype", [F32, F16])
@pytest.mark.parametrize(
    "profile", [BUILT_IN["default"], BUILT_IN["webnn"], parse_profile("flat", "absolute = 0.01")]
)
def test_an_encoder_whose_erf_is_zero_fails_and_nothing_in_it_is_unspecified(profile, dtype):
    deep, prepared = prepared_case(graphs.encoder, dtype)
    verdict = verdict_on(deep, prepared, with_fault(prepared, "erf", np.zeros_like), profile=profile)
    assert verdict.status is Status.FAIL
    assert Finding.UNSPECIFIED not in verdict.findings
    assert prepared.expected()[0].unspecified is None


def test_ten_bit_operands_of_a_float32_product_fail():
    deep, prepared = prepared_case(graphs.blocks, F32)
    wrong = with_fault(prepared, "layerNormalization", lambda y: y.astype(np.float16))
    assert verdict_on(deep, prepared, wrong).status is Status.FAIL


def test_two_conditions_of_one_row_may_both_be_tipped():
    third = call("div", literal(F32, [[1, 1]]), literal(F32, 3))
    tipped = call("greater", third, literal(F32, 1 / 3))
    total = call(
        "matmul", call("where", tipped, literal(F32, 11), literal(F32, 10)), literal(F32, [[1], [1]])
    )
    both = case("both", F32, total)
    statuses = [verdict_on(both, Prepared(both), {"y": np.float32([[y]])}).status for y in (20, 21, 22, 24)]
    assert statuses == [Status.PASS, Status.PASS, Status.PASS, Status.FAIL]


def chaos(dtype):
    x = graphs.between(0.1, 0.9, 200)
    for _ in range(60):
        x = call("mul", call("mul", x, literal(dtype, 3.9)), call("sub", literal(dtype, 1), x))
    return x


@pytest.mark.parametrize("dtype", [F32, F16])
def test_a_graph_that_amplifies_every_rounding_is_inconclusive_and_not_unspecified(dtype):
    deep, prepared = prepared_case(chaos, dtype)
    for fault in (lambda y: y, np.zeros_like):
        verdict = verdict_on(deep, prepared, with_fault(prepared, "sub", fault))
        assert (verdict.status, verdict.findings) == (Status.INCONCLUSIVE, ())
        assert "rounding may change" in verdict.reason


def test_wgsl_cannot_judge_a_deep_graph_and_says_so():
    deep, prepared = prepared_case(graphs.blocks, F16)
    wrong = with_fault(prepared, "gelu", np.negative)
    assert verdict_on(deep, prepared, wrong, profile=BUILT_IN["wgsl"]).status is Status.INCONCLUSIVE


@pytest.mark.parametrize(("dtype", "terms", "error"), [(F16, 4096, 0.02), (F32, 2**16, 0.01)])
def test_a_lone_long_sum_of_signed_terms_is_not_judged_by_its_worst_case(dtype, terms, error):
    product = call("matmul", graphs.between(-1, 1, 2, terms), graphs.between(-1, 1, terms, 8))
    long = case("long", dtype, product)
    prepared = Prepared(long)
    wrong = with_fault(prepared, "matmul", lambda y: y * (1 + error))
    assert verdict_on(long, prepared, wrong, "float32").status is Status.FAIL
    for mode in ("float32", "native"):
        with closing(open_session(wasmtime.BACKEND, "scalar", float16=mode)) as session:
            assert run(session, long, prepared).status is Status.PASS
