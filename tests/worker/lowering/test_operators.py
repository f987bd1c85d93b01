"""Every operator's lowering against the reference, and against the Web Platform Tests."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest

from opfarm_results.measuring.measure import measure
from opfarm_results.records.measurement import Deviation
from opfarm_suites import files
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators import options, ordinary
from opfarm_suites.generators.faults import window_geometry
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.reference.reference import evaluate, expect
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode, Unsupported
from opfarm_worker.lowering import windows
from opfarm_worker.lowering.graph import LOWERINGS
from opfarm_worker.translation.webnn import ARGUMENTS
from tests.worker.lowering.checked import case_of, run


@cache
def cases():
    by_operator = defaultdict(list)
    for generator in (ordinary.every_operator, options.every_option, options.ranks):
        for case in generator():
            by_operator[case.operator].append(case)
    return by_operator


def expected(case):
    return expect(case, resolve(case), case.make_inputs())


def passes(expectations, outputs, allowance=Allowance.DEFAULT):
    measurement = measure(expectations, outputs)
    if measurement.wrong_shape or measurement.deviations.keys() & {
        Deviation.OUT_OF_BOUNDS,
        Deviation.NOT_EXACT,
    }:
        return False
    return not (measurement.usage[allowance].over or measurement.usage[allowance].non_finite)


def small_integers(dtype, *shape):
    return (np.arange(np.prod(shape)) % 13 - 6).astype(dtype).reshape(shape)


def test_every_operator_of_webnn_has_a_lowering():
    assert ARGUMENTS.keys() <= LOWERINGS.keys() <= OPERATORS.keys()


@pytest.mark.parametrize("operator", sorted(LOWERINGS))
def test_it_agrees_with_the_reference(operator):
    assert cases()[operator]
    for case in cases()[operator]:
        expectations = expected(case)
        assert passes(expectations, run(case, staged=True)), case.id
        assert passes(expectations, run(case, staged=False)), case.id


@pytest.mark.parametrize("dtype", FLOATS_16)
@pytest.mark.parametrize("mode", [Float16Mode.MIXED, Float16Mode.NATIVE])
def test_it_agrees_with_the_reference_when_computed_in_16_bits(mode, dtype):
    narrow = [[case for case in group if case.dtype is dtype][:3] for group in cases().values()]
    assert sum(map(bool, narrow)) > 85
    for case in (case for group in narrow for case in group):
        assert passes(expected(case), run(case, mode)), case.id


@pytest.mark.parametrize("generator", [window_geometry.convolutions, window_geometry.pools])
def test_windows_agree_when_cut_into_slabs(generator, monkeypatch):
    monkeypatch.setattr(windows, "SLAB", 500)
    for case in list(generator())[::13]:
        assert passes(expected(case), run(case)), case.id


def test_it_passes_the_web_platform_tests(wpt_data):
    suite = files.load(wpt_data)
    budgeted = [case for case in suite.cases if case.tolerance and case.size < 10**6]
    assert len(budgeted) > 2400
    failed = [case.id for case in budgeted if not passes(expected(case), run(case), Allowance.CASE)]
    # This case's own expected value is 34 ULP off, with a budget of 24.
    assert failed == ["subgraph/batchNormalization options.axis=0 + gelu"]


@pytest.mark.parametrize(
    "case",
    [
        case_of("tile", small_integers(np.int8, *[2] * 8), repetitions=(2,) * 8),
        case_of(
            "dequantizeLinear",
            small_integers(np.int8, *[4] * 8),
            small_integers(np.float32, *[2] * 8) + 7,
            small_integers(np.int8, *[2] * 8),
        ),
        case_of("reduceSum", small_integers(np.int32, *[3] * 8), axes=(7, 1, 5, 3)),
        case_of(
            "matmul",
            small_integers(np.float32, *[2, 1] * 3, 2, 3),
            small_integers(np.float32, *[1, 2] * 3, 3, 2),
        ),
    ],
    ids=lambda case: case.id,
)
def test_the_highest_rank_fits_the_views(case):
    np.testing.assert_array_equal(run(case)["y0"], evaluate(resolve(case), case.make_inputs())["y0"])


@pytest.mark.parametrize("mode", Float16Mode)
def test_moving_float16_keeps_every_bit(mode):
    bits = np.arange(2**16, dtype=np.uint16)
    x = bits.view(np.float16)
    for case in (
        case_of("identity", x),
        case_of("gather", x, bits.astype(np.int32)),
        case_of("where", np.ones(1, np.uint8), x, x[:1]),
        case_of("pad", x, beginningPadding=(0,), endingPadding=(2,), mode="reflection"),
    ):
        np.testing.assert_array_equal(run(case, mode)["y0"].view(np.uint16)[: 2**16], bits)


def test_a_bfloat16_accumulator_is_refused_for_a_product_that_is_too_large_to_write_out():
    case = case_of("matmul", *(np.ones(shape, DType.BFLOAT16.numpy) for shape in ((256, 257), (257, 256))))

    with pytest.raises(Unsupported, match="at most 16,777,216 products"):
        run(case, Float16Mode.NATIVE)
    assert (run(case, Float16Mode.MIXED)["y0"] == 256).all()


def test_float16_is_rounded_between_steps():
    case = case_of("add", np.array([2048], np.float16), np.array([1], np.float16))
    (add,) = case.steps
    subtract = add.model_copy(update={"operator": "sub", "inputs": ("y0", "x0"), "outputs": ("z",)})
    assert run(case.but(steps=(add, subtract), outputs=("z",)))["z"] == 0


def test_outputs_that_are_the_same_tensor_get_buffers_of_their_own():
    case = case_of("neg", small_integers(np.int32, 5))
    (negate,) = case.steps
    same = negate.model_copy(update={"operator": "identity", "inputs": ("y0",), "outputs": ("z",)})
    outputs = run(case.but(steps=(negate, same), outputs=("y0", "z")))
    assert outputs["y0"].tolist() == outputs["z"].tolist() == [6, 5, 4, 3, 2]
    assert not np.shares_memory(outputs["y0"], outputs["z"])


def test_the_sign_of_nan_is_zero():
    x = np.array([np.nan, -np.inf, 1e-45], np.float32)
    assert run(case_of("sign", x))["y0"].tolist() == [0, -1, 1]
