"""A graph of many steps passes sound arithmetic in every mode, and fails small faults."""

from contextlib import closing
from functools import cache

import numpy as np
import pytest

from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.records.records import Finding, Status
from opfarm_suites.generators.notation.draft import case, literal
from opfarm_suites.operators.calls import call
from opfarm_suites.reference.evaluation import results_of
from opfarm_suites.tensor import DType
from opfarm_worker.backends import numpy, wasmtime
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics import graphs
from tests.acceptance.numerics.judging import open_session, run, verdict_on

F32, F16, BF16 = DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16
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
    ("dtype", "mode"), [(F32, "float32"), (F16, "float32"), (F16, "mixed"), (F16, "native"), (BF16, "mixed")]
)
@pytest.mark.parametrize(("backend", "variant"), [(wasmtime, "simd"), (numpy, "")], ids=["wasmtime", "numpy"])
def test_a_sound_backend_passes(backend, variant, dtype, mode, build):
    with closing(open_session(backend.BACKEND, variant, float16=mode)) as session:
        verdict = run(session, *prepared_case(build, dtype))
    assert (verdict.status, verdict.findings) == (Status.PASS, ())


@each_graph
@pytest.mark.parametrize(
    ("dtype", "mode", "error"),
    [(F32, None, 1e-4), (F16, "float32", 0.1), (F16, "native", 0.3), (BF16, "float32", 0.1)],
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


def requantized(dtype):
    scale, zero = literal(dtype, [[0.05]]), literal(DType.INT8, [[0]])
    product = call("matmul", graphs.between(-1, 1, 16, 32), graphs.weights(32, 32, 32))
    return call("dequantizeLinear", call("quantizeLinear", product, scale, zero), scale, zero)


def two_floors(dtype):
    tens = literal(dtype, [*range(10, 400, 10), 15, 25])
    floors = [call("floor", call("mul", tens, literal(dtype, factor))) for factor in (0.9, 0.7)]
    return call("tanh", call("mul", call("add", *floors), literal(dtype, 0.003)))


def small_bias(dtype):
    image = call("add", graphs.between(-1, 1, 1, 4, 64, 64), graphs.between(-0.01, 0.01, 4, 1, 1))
    return call("averagePool2d", image)


def two_levels(dtype):
    levels = call("mul", literal(dtype, [[0.3, 0.31] * 128]), literal(dtype, 1.1))
    return call("matmul", levels, literal(dtype, [[1], [-1]] * 128))


def runs_of_equal_terms(dtype):
    return call("reduceSum", literal(dtype, [[0.3] * 200 + [-0.7] * 85, [1] * 285]), axes=(1,))


def steady_gate(dtype, steps=200, size=4):
    x = literal(dtype, np.full((steps, 1, size), 0.5))
    forget = literal(dtype, np.repeat([[0, 0, 5, 0]], size, axis=1))
    matrices = [graphs.weights(100, 1, 4 * size, size) for _ in range(2)]
    return call("lstm", x, *matrices, bias=forget, steps=steps, hiddenSize=size)


def masked_attention(dtype):
    mask = literal(dtype, np.triu(np.full((8, 8), np.finfo(dtype.numpy).min), 1))
    scores = call("add", call("matmul", graphs.between(-1, 1, 8, 8), graphs.weights(8, 8, 8)), mask)
    powers = call("exp", call("sub", scores, call("reduceMax", scores, axes=(1,), keepDimensions=True)))
    return call("div", powers, call("reduceSum", powers, axes=(1,), keepDimensions=True))


@pytest.mark.parametrize(("dtype", "mode"), [(F32, "float32"), (F16, "float32"), (F16, "mixed")])
@pytest.mark.parametrize(
    "build",
    [requantized, two_floors, small_bias, two_levels, runs_of_equal_terms, steady_gate, masked_attention],
    ids=lambda build: build.__name__,
)
def test_errors_that_come_whole_or_repeat_are_no_false_alarm(build, dtype, mode):
    for backend, variant in ((wasmtime, "simd"), (numpy, "")):
        with closing(open_session(backend.BACKEND, variant, float16=mode)) as session:
            assert run(session, *prepared_case(build, dtype)).status is Status.PASS


@pytest.mark.parametrize("dtype", [F32, F16])
def test_a_mask_of_the_lowest_value_excuses_no_nan(dtype):
    deep, prepared = prepared_case(masked_attention, dtype)
    wrong = with_fault(prepared, "exp", lambda y: np.where(y == 0, np.nan, y))
    assert verdict_on(deep, prepared, wrong).status is Status.FAIL


def test_padding_does_not_hide_that_nothing_computed_can_be_judged():
    padded = case("padded", F32, call("concat", chaos(F32), graphs.between(1, 2, 2000), axis=0))
    prepared = Prepared(padded)
    assert (
        verdict_on(padded, prepared, with_fault(prepared, "sub", np.zeros_like)).status is Status.INCONCLUSIVE
    )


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
