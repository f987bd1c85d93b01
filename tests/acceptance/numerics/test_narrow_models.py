"""Models in bfloat16, float8 and 4-bit integers run on any backend, and can fail there."""

from contextlib import closing

import numpy as np
import onnx
import pytest

from opfarm_results.measuring import folder_check
from opfarm_results.records.records import Finding, Status
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.precision import not_allowed
from opfarm_suites.models.reading import read_model
from opfarm_suites.tensor import DType
from opfarm_worker import registry
from opfarm_worker.backend import Unsupported
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, verdict_on
from tests.acceptance.numerics.test_models import blocks, normal

BF16 = DType.BFLOAT16


@pytest.fixture
def read(tmp_path):
    """Gives each case with what it needs to run. The whole comes first."""
    shelf = Shelf(tmp_path)

    def read(body, feeds, weights=None, outputs="y", opset=21, native=False, **options):
        header = f'<ir_version: 10, opset_import: ["": {opset}]>'
        model = onnx.parser.parse_model(f"{header} g ({', '.join(feeds)}) => ({outputs}) {{ {body} }}")
        cases = read_model("m", Loaded(model, weights or {}), feeds, shelf, **options)
        return [(case, Prepared(case, shelf, onnx=native)) for case in cases]

    return read


def verdicts(cases, change=lambda x: x, backend=("numpy",)):
    found = []
    with closing(open_session(registry.load(backend[0]), *backend[1:])) as session:
        for case, prepared in cases:
            outputs = session.run(prepared.graph, prepared.inputs)
            arrays = {name: change(x) for name, x in outputs.arrays.items()}
            found.append(verdict_on(case, prepared, arrays, outputs.computed_as))
    return found


def statuses(*arguments, **keywords):
    return {verdict.status for verdict in verdicts(*arguments, **keywords)}


def a_step_off(x):
    return (x.view(DType.of(x).bits) ^ 1).view(x.dtype) if x.itemsize == 1 else x * x.dtype.type(1.25)


def test_a_model_in_bfloat16_maps(read):
    feeds, weights = {"x": BF16.rounded(normal(4, 16))}, {"w": BF16.rounded(normal(16, 16))}
    cases = read("m = MatMul(x, w)  y = Tanh(m)", feeds, weights)

    assert {case.dtype for case, _ in cases} == {BF16}
    assert (statuses(cases), statuses(cases, a_step_off)) == ({Status.PASS}, {Status.FAIL})


@pytest.mark.parametrize("backend", [("numpy",), ("onnxruntime", "cpu")], ids=["numpy", "onnxruntime"])
@pytest.mark.parametrize("dtype", [DType.INT4, DType.UINT4, DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2])
def test_quantisation_along_an_axis_is_judged_to_the_step(read, dtype, backend):
    zero = dtype.rounded([0, 0, 0] if dtype.is_float else [1, 2, 3])
    weights = {"s": np.float32([0.3, 0.002, 1e-5]), "z": zero}
    body = "q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z)"
    cases = read(body, {"x": normal(33, 3)}, weights, "q, y", native=backend[0] != "numpy")

    assert statuses(cases, backend=backend) == {Status.PASS}
    assert statuses(cases[:2], lambda x: a_step_off(x) if x.dtype == dtype.numpy else x, backend) == {
        Status.FAIL
    }


@pytest.mark.parametrize(("saturate", "last"), [(1, 57344), (0, np.inf)])
def test_a_cast_to_float8_rounds_inside_a_model_and_saturates_as_its_node_says(read, saturate, last):
    body = f"n = Cast<to=19, saturate={saturate}>(x)  y = Cast<to=1>(n)"
    cases = read(body, {"x": np.float32([1.1, 0.3, 1e6])})

    assert cases[0][1].expected()[0].values.tolist() == [1, 0.3125, last]
    assert statuses(cases) == {Status.PASS}
    assert statuses(cases[:1], lambda _: np.float32([1.1, 0.3, last])) == {Status.FAIL}


def test_bfloat16_has_the_range_that_float16_lacks_and_not_its_digits(read):
    def first_findings(precision, *model):
        return verdicts(read(*model, precision=precision))[1].findings[:1]

    large = "y = Mul(x, x)", {"x": normal(64, scale=200)}
    close = "y = Sub(x, w)", {"x": 20 + normal(64)}, {"w": np.array(20, np.float32)}
    assert [first_findings(DType.FLOAT16, *model) for model in (large, close)] == [
        (Finding.OUT_OF_RANGE,),
        (),
    ]
    assert [first_findings(BF16, *model) for model in (large, close)] == [(), (Finding.INACCURATE,)]
    assert statuses(read(*blocks(2), precision=BF16)) == {Status.PASS}


def test_a_node_whose_opset_has_no_bfloat16_is_tried_in_it_and_onnx_runtime_declines(read):
    model = "y = Conv(x, w)", {"x": normal(1, 2, 4, 4)}, {"w": normal(2, 2, 3, 3)}
    cases = read(*model, opset=17, precision=BF16)

    assert {x.dtype for case, _ in cases for x in case.model_tensors} == {BF16}
    assert statuses(cases) == {Status.PASS}
    assert next(not_allowed(cases[0][0])).startswith("opset 17 has no bfloat16 for Conv.")
    assert not list(not_allowed(read(*model, opset=22, precision=BF16)[0][0]))
    with pytest.raises(Unsupported, match=r"bfloat16.*Conv"):
        verdicts(read(*model, opset=17, precision=BF16, native=True), backend=("onnxruntime", "cpu"))


@pytest.mark.parametrize(("stated", "agrees"), [(1 + 2**-7, True), (1 + 2**-5, False)])
def test_a_stated_output_in_bfloat16_has_the_tolerance_of_onnxs_runner(read, tmp_path, stated, agrees):
    whole = read("y = Abs(x)", {"x": BF16.rounded([1])}, expected={"y": BF16.rounded([stated])})[:1]

    assert (folder_check.difference(whole[0][0], Shelf(tmp_path)) == "") is agrees
    assert statuses(whole) == {Status.PASS if agrees else Status.FAIL}
